"""What the connector can be made to say. Whether a reply is good is stated here, never asked of the product."""

import gzip
import json
import socket
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.databases import ago
from tests.support.fivetran import ABSENT, payload, success
from tests.support.servers import answer, drip_body, drip_headers, hang_up

_MIB = b" " * 2**20
_BOMB = gzip.compress(_MIB * 32, 1)
_ALERT = [{"code": "reconnect", "message": "The source refused us"}]
_NOT_A_WORD = (ABSENT, None, "", 0, True, [], {}, "brand_new_state")
_NOT_FALSE = (ABSENT, None, True, "false", 0, [])
_NOT_A_TIME = ("yesterday", "", 0, True, [], "0001-01-01T00:00:00Z", "2026-13-40T00:00:00Z")
_SPOILT = {
    "id": (*_NOT_A_WORD, "another_connection"),
    "status": (ABSENT, None, "connected", [], {}),
    "setup_state": (*_NOT_A_WORD, "broken", "incomplete", " connected", "connected\0", ["connected"]),
    "sync_state": (*_NOT_A_WORD, "paused", "rescheduled"),
    "update_state": (*_NOT_A_WORD, "delayed", "on_schedule\n"),
    "schema_status": ("blocked_on_customer", "brand_new_state", 0),
    "paused": _NOT_FALSE,
    "is_historical_sync": _NOT_FALSE,
    "tasks": (ABSENT, None, "", {}, [None], [{}], _ALERT),
    "warnings": (ABSENT, None, "", {}, [None], [{}], _ALERT),
    "succeeded_at": (ABSENT, None, *_NOT_A_TIME, "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"),
    "failed_at": (ABSENT, *_NOT_A_TIME, "2999-01-01T00:00:00Z"),
    "sync_frequency": (ABSENT, None, "hourly", -60, 10**30),
}
_MUTATIONS = [(field, value) for field, values in _SPOILT.items() for value in values]


@dataclass(frozen=True)
class Reply:
    name: str
    send: Callable
    good: bool = False
    detail: str = ""


def _body(http, **changes):
    return json.dumps(success(payload(**{"id": http.connection_id} | changes))).encode()


def _fields(**changes):
    return lambda http: http.reply(200, _body(http, **changes))


def _with_status(status, **headers):
    # A body that would pass, so that only the status says that something is wrong.
    return lambda http: http.reply(status, _body(http), **headers)


def _slow(http):
    time.sleep(0.2)
    http.reply(200, _body(http))


def _chunked(http):
    body = _body(http)
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:40], body[40:], b""))
    http.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks)


def hang(http):
    """Until the client gives up, so that a long run piles up no threads here."""
    http.connection.recv(1)


def _reset(http):
    http.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(http.connection.detach())


def _oversized(http):
    http.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + _body(http))
    for _ in range(64):
        http.wfile.write(_MIB)


def _nested(http):
    http.reply(200, _body(http)[:-1] + b', "more": ' + b"[" * 100_000 + b"]" * 100_000 + b"}")


def _cut_short(http):
    body = _body(http)
    http.reply(200, body, Content_Length=len(body) + 100)


WELL = Reply("well", _fields(), good=True)
RATE_LIMITED = Reply("429 with Retry-After", _with_status(429, Retry_After=1))
FAILED_SYNC = Reply("failed sync", lambda http: http.reply(200, _body(http, failed_at=ago(minutes=1))))
HARMLESS = [
    Reply("slow", _slow, good=True),
    Reply("chunked", _chunked, good=True),
    Reply("gzip", lambda http: http.reply(200, gzip.compress(_body(http)), Content_Encoding="gzip"), True),
    Reply("syncing", _fields(sync_state="syncing"), good=True),
    Reply("new fields", _fields(novelty={"paused": True}, service=None), good=True),
    Reply("old failure", lambda http: http.reply(200, _body(http, failed_at=ago(days=3))), good=True),
]
# A retry gets past these.
PASSING = [
    Reply("reset", _reset),
    Reply("hung up", hang_up),
    *(Reply(str(status), _with_status(status)) for status in (500, 502, 503, 504)),
]
HARMFUL = [
    *PASSING,
    *(Reply(str(status), _with_status(status)) for status in (401, 403, 404, 429)),
    Reply("hanging", hang),
    Reply("dripping headers", drip_headers),
    Reply("dripping body", drip_body),
    Reply("truncated JSON", lambda http: http.reply(200, _body(http)[:-1])),
    Reply("truncated transfer", _cut_short),
    Reply("oversized", _oversized),
    Reply("compression bomb", answer(200, _BOMB, Content_Encoding="gzip")),
    Reply("deeply nested", _nested),
    Reply("HTML with a 200", answer(200, b"<html><h1>Sign in</h1></html>", Content_Type="text/html")),
    Reply("empty 200", answer(200)),
    Reply("not HTTP", lambda http: http.wfile.write(b"\x15\x03\x01\x00\x02\x02\x50")),
    FAILED_SYNC,
]
MUTATED = "mutated field"


def mutated(random):
    field, value = random.choice(_MUTATIONS)
    shown = "absent" if value is ABSENT else repr(value)
    return Reply(MUTATED, _fields(**{field: value}), detail=f"{field} {shown}")
