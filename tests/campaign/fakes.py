"""Fivetran and Sentry, as the campaign plays them."""

import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.support.fivetran import success
from tests.support.programs import free_port
from tests.support.servers import LoopbackServer, answer


class Connector(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.cases = {}  # by connection
        self.override = None  # answers for every connection while set

    def server_bind(self):
        # A port that was asked for by number stays ours while we are not listening.
        self.server_address = ("127.0.0.1", free_port())
        super().server_bind()

    @contextmanager
    def refusing(self):
        self.shutdown()
        self.socket.shutdown(socket.SHUT_RD)
        try:
            yield
        finally:
            self.server_activate()
            threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def respond(self, http):
        self.requests.clear()
        name, _, context = urlsplit(http.path).path.removeprefix("/v1/connections")[1:].partition("/")
        http.connection_id, case = name, self.cases.get(name)
        if case and not context:
            reply = self.override or case.script[min(len(case.served), len(case.script) - 1)]
            case.served.append(reply)
            reply.send(http)
        elif case and case.context:
            case.context.send(http)
        else:
            http.reply(200, success({"items": [], "schemas": {}}))


class Sentry(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.dsn = f"http://dsnpublickey@127.0.0.1:{self.server_port}/42"
        self.fault, self.turned_away = None, 0

    def respond(self, http):
        self.requests.clear()
        fault = self.fault
        self.turned_away += bool(fault)
        (fault or answer(200))(http)
