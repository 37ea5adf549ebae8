"""Scripted HTTP servers on loopback, and a way to run a tool as its users do."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BLACKBOX = Path(__file__).parents[2] / "blackbox"


def tool_command(tool, *args, folder=BLACKBOX):
    # -S hides site-packages, so an import from outside the standard library fails here.
    return [sys.executable, "-S", str(folder / tool), *map(str, args)]


def tool_environment(**extra):
    left_out = ("PIPELINE_RESCUE_", "PYTHON", "NO_PROXY", "HTTP_PROXY", "HTTPS_PROXY")
    return {
        name: value for name, value in os.environ.items() if not name.upper().startswith(left_out)
    } | extra


def run(tool, *args, folder=BLACKBOX, seconds=60, **env):
    command = tool_command(tool, *args, folder=folder)
    result = subprocess.run(
        command, env=tool_environment(**env), cwd=folder, capture_output=True, text=True, timeout=seconds
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


@dataclass
class Request:
    number: int
    method: str
    path: str
    headers: Message
    body: object


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = self.server.requests
        # self.path has its leading slashes merged, which would hide a doubled one.
        path = self.requestline.split()[1]
        self.call = Request(len(seen) + 1, self.command, path, self.headers, json.loads(raw or "null"))
        seen.append(self.call)
        with contextlib.suppress(OSError):  # Clients hang up on slow answers.
            self.server.behaviour(self)

    do_GET = do_POST

    def log_message(self, *args):
        pass

    def reply(self, body, status=200, **headers):
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(raw), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw)

    def pause(self, seconds):
        """False once the test is over."""
        return not self.server.closing.wait(seconds)

    def drip(self, start):
        self.wfile.write(start)
        while self.pause(0.05):
            self.wfile.write(b" ")


class Server(ThreadingHTTPServer):
    def __init__(self, behaviour, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.behaviour = behaviour
        self.requests = []
        self.closing = threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


def answering(body, status=200, **headers):
    return lambda http: http.reply(body, status, **headers)


def hang(http):
    http.pause(None)


def drip_headers(http):
    http.drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")


def drip_body(http):
    http.drip(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n{}")


def cut_short(http):
    http.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{}")


def hang_up(http):
    http.close_connection = True


def never_end(http):
    http.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while http.pause(0):
        http.wfile.write(b" " * 65536)
