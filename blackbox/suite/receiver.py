"""Stands in for Sentry and for an OTLP collector, and keeps what they are sent."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from acceptance.paths import look_up

from suite.loopback import Request, Response
from suite.otlp import Span, decode_spans

SENTRY, COLLECTOR = "Sentry", "the collector"
_SPAN_PATHS = {"/api/1/integration/otlp/v1/traces": SENTRY, "/v1/traces": COLLECTOR}
_ENVELOPE_PATH = "/api/1/envelope"


@dataclass(frozen=True)
class SentryError:
    trace_id: object
    title: str


def variables(address: str) -> dict[str, str]:
    """What makes a build report to the receiver at `address`."""
    return {"SENTRY_DSN": f"http://publickey@{address}/1", "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}"}


class Receiver:
    def __init__(self) -> None:
        self.spans: dict[str, list[Span]] = {SENTRY: [], COLLECTOR: []}
        self.errors: list[SentryError] = []
        self.unreadable: list[str] = []

    def respond(self, request: Request) -> Response:
        path = request.path.rstrip("/")
        try:
            if path in _SPAN_PATHS:
                self.spans[_SPAN_PATHS[path]].extend(decode_spans(_inflated(request)))
                return Response(200, b"", "application/x-protobuf")
            if path == _ENVELOPE_PATH:
                self.errors.extend(envelope_errors(_inflated(request)))
                return Response(200, b"{}")
        except (ValueError, OSError, EOFError, zlib.error) as error:
            self.unreadable.append(f"{path}: {error}")
            return Response(400)
        return Response(404)

    def spans_in(self, trace_id: object) -> dict[str, list[Span]]:
        return {
            destination: [span for span in spans if span.trace_id == trace_id]
            for destination, spans in self.spans.items()
        }

    def errors_in(self, trace_id: object) -> list[str]:
        return [error.title for error in self.errors if error.trace_id == trace_id]


def _inflated(request: Request) -> bytes:
    encoding = request.headers.get("Content-Encoding", "identity")
    if encoding == "gzip":
        return gzip.decompress(request.body)
    if encoding == "deflate":
        return zlib.decompress(request.body)
    if encoding != "identity":
        raise ValueError(f"the standard library cannot read Content-Encoding {encoding}")
    return request.body


def envelope_errors(envelope: bytes) -> Iterator[SentryError]:
    """An envelope is a header line, then items: a header line and a payload of `length` bytes or one line."""
    stream = io.BytesIO(envelope)
    stream.readline()
    while line := stream.readline():
        if not line.strip():
            continue
        header = json.loads(line)
        length = look_up(header, ("length",))
        payload = stream.read(length) if isinstance(length, int) else stream.readline()
        if look_up(header, ("type",)) != "event":
            continue
        event = json.loads(payload)
        if look_up(event, ("level",)) not in ("debug", "info", "warning"):
            titles = (look_up(event, path) for path in (("exception", "values", 0, "type"), ("message",)))
            title = next((title for title in titles if isinstance(title, str)), "error")
            yield SentryError(look_up(event, ("contexts", "trace", "trace_id")), title)
