"""A stand-in for Sentry and for any OTLP collector, which decodes what it is really sent."""

import gzip
import json
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.servers import LoopbackServer


@dataclass
class Span:
    name: str
    trace_id: str
    span_id: str
    parent_id: str
    attributes: dict
    resource: dict


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def _content(seen):
    return gzip.decompress(seen.body) if seen.headers.get("content-encoding") == "gzip" else seen.body


class Receiver(LoopbackServer):
    def respond(self, http):
        http.reply(200)

    @property
    def dsn(self):
        return f"http://dsnpublickey@127.0.0.1:{self.server_port}/42"

    def spans(self, name=None):
        return [
            Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                _plain(span.attributes),
                _plain(resource.resource.attributes),
            )
            for seen in list(self.requests)
            if "/v1/traces" in seen.path
            for resource in ExportTraceServiceRequest.FromString(_content(seen)).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
            if name in (None, span.name)
        ]

    def errors(self):
        envelopes = [_content(seen) for seen in list(self.requests) if seen.path.endswith("/envelope/")]
        items = [json.loads(line) for envelope in envelopes for line in envelope.splitlines()]
        return [item for item in items if "exception" in item]

    def everything(self):
        return b"\n".join(_content(seen) + repr(seen.headers).encode() for seen in self.requests)
