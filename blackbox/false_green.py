#!/usr/bin/env python3
"""Fails a build that reports Healthy on evidence it did not fetch live.

Run it while the build's connector is unreachable and its cache is warm.
Exit 0: pass. Exit 1: a false green. Exit 2: the test was invalid or could not run.
"""

# This file must work when copied alone, so the HTTP client and the exit codes live here
# and the other tools in this folder import them.

from __future__ import annotations

import argparse
import contextlib
import functools
import http.client
import io
import ipaddress
import json
import os
import re
import socket
import ssl
import sys
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

PASS, FAIL, INVALID = 0, 1, 2
RESULT_NAMES = {PASS: "PASS", FAIL: "FAIL", INVALID: "INVALID"}
MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_SECONDS = 3600


class Invalid(Exception):
    """The test could not be run, so it says nothing about the build."""


@dataclass(frozen=True)
class Reply:
    elapsed_ms: float
    status: int | None = None
    body: bytes = b""
    failure: str | None = None  # unreachable, timeout, too_large or broken
    detail: str = ""


class _Transport(urllib.request.AbstractHTTPHandler):
    """Keeps hold of its socket, so that another thread can hang up at the deadline."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__()
        self.tls = tls
        self.sock: socket.socket | None = None
        self.abandoned = False

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(self._watched(http.client.HTTPConnection), request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(self._watched(http.client.HTTPSConnection), request, context=self.tls)

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def _watched(self, connection_class: Any) -> Any:
        transport = self

        class Watched(connection_class):  # type: ignore[misc]
            def connect(self) -> None:
                super().connect()
                transport.sock = self.sock
                if transport.abandoned:
                    raise TimeoutError

        return Watched

    def hang_up(self) -> None:
        self.abandoned = True
        if self.sock:
            with contextlib.suppress(OSError):
                self.sock.shutdown(socket.SHUT_RDWR)


@functools.lru_cache(maxsize=1)
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return bool(re.fullmatch(r"(.+\.)?localhost\.?|127(\.\d+)+", host))
    return address.is_loopback or address.is_unspecified


def _headers() -> dict[str, str]:
    headers = {"Accept": "application/json", "Content-Type": "application/json"}
    if token := os.environ.get("PIPELINE_RESCUE_TOKEN", "").strip():
        # Checked here because http.client would quote the token in its own error.
        if not re.fullmatch(r"[!-~]+", token):
            raise Invalid("PIPELINE_RESCUE_TOKEN must be ASCII with no spaces or line breaks")
        headers["Authorization"] = f"Bearer {token}"
    return headers


def send(
    method: str, url: str, payload: object, seconds: float, headers: dict[str, str] | None = None
) -> Reply:
    """Makes one request, with no retry or redirect. `seconds` covers name lookup to the last byte."""
    parts = urllib.parse.urlsplit(url)
    data = None if payload is None else json.dumps(payload).encode()
    request = urllib.request.Request(url, data, headers or _headers(), method=method)
    transport = _Transport(_tls_context() if parts.scheme == "https" else None)
    opener = urllib.request.OpenerDirector()
    opener.add_handler(transport)
    if not _is_this_machine(parts.hostname or ""):
        opener.add_handler(urllib.request.ProxyHandler())
    replies: list[Reply] = []

    def elapsed_ms() -> float:
        return (time.perf_counter() - started) * 1000

    def exchange() -> None:
        try:
            with opener.open(request, timeout=seconds + 1) as response:
                body = response.read(MAX_BODY_BYTES + 1)
                if len(body) > MAX_BODY_BYTES:
                    detail = f"the answer is larger than {MAX_BODY_BYTES} bytes"
                    replies.append(Reply(elapsed_ms(), response.status, b"", "too_large", detail))
                elif response.length:  # A bounded read does not raise when the body is cut short.
                    raise http.client.IncompleteRead(body, response.length)
                else:
                    replies.append(Reply(elapsed_ms(), response.status, body))
        except Exception as error:
            failure = "broken" if transport.sock else "unreachable"
            replies.append(Reply(elapsed_ms(), failure=failure, detail=repr(getattr(error, "reason", error))))

    # A socket timeout restarts with every byte, so only a second thread can stop a dripped answer.
    worker = threading.Thread(target=exchange, daemon=True)
    started = time.perf_counter()
    worker.start()
    worker.join(seconds)
    if replies and replies[0].elapsed_ms <= seconds * 1000:
        return replies[0]
    transport.hang_up()
    if transport.sock:
        return Reply(elapsed_ms(), failure="timeout", detail=f"no complete answer within {seconds:g} s")
    return Reply(elapsed_ms(), failure="unreachable", detail=f"no connection within {seconds:g} s")


def base_url(given: str | None) -> str:
    """The build's address, from --url or the environment, without a trailing slash."""
    url = (os.environ.get("PIPELINE_RESCUE_URL", "") if given is None else given).strip()
    if not url:
        raise Invalid("give the build's address with --url or PIPELINE_RESCUE_URL")
    # The address is printed and recorded, so one that may hold a secret is refused without being quoted.
    if re.search(r"[@?#]", url):
        raise Invalid("the URL takes no credentials, query or fragment; put a token in PIPELINE_RESCUE_TOKEN")
    with contextlib.suppress(ValueError):
        parts = urllib.parse.urlsplit(url)
        if re.fullmatch(r"(?i)https?://[!-~]+", url) and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    raise Invalid(f"{url!r} is not a base URL such as http://127.0.0.1:8000")


def run_tool(main: Callable[[], int], could_not_run: int = INVALID) -> NoReturn:
    """Exits with main's code. A crash exits 2, because Python's own 1 would blame the build."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        sys.exit(main())
    except Invalid as error:
        reason = str(error)
    except KeyboardInterrupt:
        reason = "interrupted"
    except Exception as error:
        reason = f"could not run: {type(error).__name__}: {error}"
    print(f"INVALID: {reason}", file=sys.stderr, flush=True)
    os._exit(could_not_run)  # A normal exit would flush a closed stdout again and change the code to 120.


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read_answer(answer: object) -> tuple[list[str], object]:
    """The timeline's evidence modes and the verdict. Entries with no mode are skipped."""
    timeline = _dig(answer, "timeline")
    modes = [_dig(entry, "evidence", "mode") for entry in timeline] if isinstance(timeline, list) else []
    verdict = _dig(answer, "agentRun", "decision", "pipelineStatus")
    return [mode for mode in modes if isinstance(mode, str)], verdict


def judge(modes: list[str], verdict: object) -> tuple[int, str]:
    """The exit code and its reason. Other modes, such as a planner's, count neither way."""
    cached = [mode for mode in modes if re.fullmatch(r"cached_.+_evidence", mode)]
    not_live = cached + [mode for mode in modes if mode == "unavailable"]
    if verdict not in ("Healthy", "Needs review"):
        return INVALID, "agentRun.decision.pipelineStatus is neither Healthy nor Needs review"
    if verdict == "Healthy" and not_live:
        return FAIL, f"false green: Healthy on evidence that is not live ({', '.join(not_live)})"
    if cached:
        return PASS, "cached evidence was not reported as Healthy"
    if not_live:
        hint = "nothing was cached; investigate once with the connector reachable, then cut it off"
    elif {"live", "mcp_live"}.intersection(modes):
        hint = "the evidence was live; cut the build off from its connector and run again"
    else:
        hint = "no timeline entry has a known evidence.mode"
    return INVALID, f"cached fallback not reproduced: {hint}"


def investigate(url: str, pipeline: str | None, seconds: float) -> object:
    endpoint = f"{url}/api/investigate"
    reply = send("POST", endpoint, {} if pipeline is None else {"pipeline": pipeline}, seconds)
    if reply.failure:
        raise Invalid(f"{endpoint}: {reply.failure}: {reply.detail}")
    excerpt = repr(reply.body[:300].decode(errors="replace"))
    if reply.status in range(300, 400):
        raise Invalid(f"{endpoint} answered HTTP {reply.status}; redirects are not followed")
    if reply.status != 200:
        raise Invalid(f"{endpoint} answered HTTP {reply.status}: {excerpt}")
    try:
        return json.loads(reply.body)
    except ValueError:
        raise Invalid(f"{endpoint} did not answer with JSON: {excerpt}") from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="the build's base URL (default: $PIPELINE_RESCUE_URL)")
    parser.add_argument("--pipeline", metavar="ID", help="default: the build's default pipeline")
    parser.add_argument("--timeout", type=float, default=90, metavar="SECONDS", help="default: %(default)s")
    args = parser.parse_args()
    if not 0 < args.timeout <= MAX_SECONDS:
        raise Invalid(f"--timeout must be above 0 and at most {MAX_SECONDS} seconds")
    modes, verdict = read_answer(investigate(base_url(args.url), args.pipeline, args.timeout))
    code, reason = judge(modes, verdict)
    print(f"evidence modes: {json.dumps(modes)}\nverdict: {json.dumps(verdict)}")
    print(f"{RESULT_NAMES[code]}: {reason}")
    return code


if __name__ == "__main__":
    run_tool(main)
