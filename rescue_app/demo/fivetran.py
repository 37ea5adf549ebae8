"""A simulated Fivetran that speaks the real API's HTTP, on loopback."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flask import Flask, abort, g, jsonify, make_response, request
from flask.typing import ResponseReturnValue
from werkzeug.serving import make_server

Json = dict[str, Any]


@dataclass
class Account:
    secret: str
    connections: dict[str, Json] = field(default_factory=dict)
    schemas: dict[str, Json] = field(default_factory=dict)
    down: bool = False


class FivetranSimulator:
    def __init__(self, accounts: dict[str, Account], start_sync: Callable[[str], None]) -> None:
        """`accounts` is keyed by API key. Change them at any time."""
        self.accounts, self._start_sync = accounts, start_sync
        app = Flask(__name__)
        app.before_request(self._admit)
        app.get("/v1/connections")(self._list)
        app.get("/v1/connections/<connection_id>")(self._details)
        app.get("/v1/connections/<connection_id>/schemas")(self._schemas)
        app.post("/v1/connections/<connection_id>/sync")(self._sync)
        app.post("/v1/connections/<connection_id>/test")(self._test)
        app.patch("/v1/connections/<connection_id>")(self._change)
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.base_url = f"http://127.0.0.1:{self._server.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()

    def _admit(self) -> ResponseReturnValue | None:
        login = request.authorization
        account = self.accounts.get(login.username or "") if login else None
        if login is None or account is None or login.password != account.secret:
            return {"code": "AuthFailed", "message": "Invalid authorization credentials"}, 401
        if account.down:
            return "<html><body><h1>503 Service Unavailable</h1></body></html>", 503
        g.account = account
        return None

    def _list(self) -> ResponseReturnValue:
        start, limit = request.args.get("cursor", 0, int), request.args.get("limit", 100, int)
        items = list(g.account.connections.values())
        more = {"next_cursor": str(start + limit)} if start + limit < len(items) else {}
        return _success({"items": items[start : start + limit], **more})

    def _details(self, connection_id: str) -> ResponseReturnValue:
        return _success(_connection(connection_id))

    def _schemas(self, connection_id: str) -> ResponseReturnValue:
        return _success(_find(g.account.schemas, connection_id, "NotFound_SchemaConfig"))

    def _sync(self, connection_id: str) -> ResponseReturnValue:
        if _connection(connection_id)["status"]["sync_state"] == "scheduled":
            self._start_sync(connection_id)
        return jsonify(code="Success", message="The sync has been triggered")

    def _test(self, connection_id: str) -> ResponseReturnValue:
        connection = _connection(connection_id)
        works = connection["status"]["setup_state"] == "connected"
        result = {"status": "PASSED"} if works else {"status": "FAILED", "message": "Invalid password"}
        return _success(connection | {"setup_tests": [{"title": "Signing in to the source", **result}]})

    def _change(self, connection_id: str) -> ResponseReturnValue:
        if _connection(connection_id)["paused"] and request.get_json().get("paused") is False:
            self._start_sync(connection_id)
        return _success(_connection(connection_id))


def _connection(connection_id: str) -> Json:
    return _find(g.account.connections, connection_id, "NotFound_Connection")


def _success(data: Json) -> ResponseReturnValue:
    return jsonify(code="Success", data=data)


def _find(items: dict[str, Json], connection_id: str, code: str) -> Json:
    if connection_id not in items:
        abort(make_response({"code": code, "message": f"Nothing found for id '{connection_id}'"}, 404))
    return items[connection_id]
