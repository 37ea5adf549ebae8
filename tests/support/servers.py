"""A loopback HTTP server that a test can make misbehave."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.seen = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(self.seen)
        self.server.respond(self)

    do_POST = do_PATCH = do_GET

    def reply(self, status, body=b"", **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, respond=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.closing = [], threading.Event()
        if respond:
            self.respond = respond
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on misbehaving servers; that is the point."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def answer(status, body=b"", **headers):
    return lambda http: http.reply(status, body, **headers)


def hang(http):
    http.server.closing.wait()


def hang_up(http):
    http.connection.close()


def drip(start):
    def respond(http):
        http.wfile.write(start)
        while not http.server.closing.wait(0.05):
            http.wfile.write(b" ")

    return respond


drip_headers = drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")
drip_body = drip(b"HTTP/1.1 200 OK\r\n\r\n{")
