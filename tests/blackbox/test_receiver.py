"""The receiver's own decoders, held against the real libraries' encoders."""

import gzip
from email.message import Message

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from sentry_sdk.envelope import Envelope
from suite.loopback import Request
from suite.otlp import Span
from suite.receiver import COLLECTOR, SENTRY, Receiver

SCALARS = {"text": "é" * 200, "empty": "", "yes": True, "no": False, "zero": 0, "below": -7, "age": 0.25}


def post(receiver, path, body, encoding="identity"):
    headers = Message()
    headers["Content-Encoding"] = encoding
    return receiver.respond(Request("POST", path, headers, body)).status


@pytest.fixture
def exported():
    span = TracerProvider().get_tracer("test").start_span("decision", attributes={**SCALARS, "list": [1]})
    span.end()
    return f"{span.context.trace_id:032x}", encode_spans([span]).SerializeToString()


def test_spans_keep_their_values_and_types(exported):
    (trace_id, body), receiver = exported, Receiver()
    assert post(receiver, "/v1/traces", gzip.compress(body), "gzip") == 200
    wanted = Span(trace_id, "decision", {**SCALARS, "list": None})
    # Compared as text, because False == 0.
    assert repr(receiver.spans_in(trace_id)) == repr({SENTRY: [], COLLECTOR: [wanted]})


def test_a_message_cut_short_is_refused_and_remembered(exported):
    receiver = Receiver()
    assert post(receiver, "/v1/traces", exported[1][:-1]) == 400
    assert receiver.unreadable == ["/v1/traces: a protobuf field is cut short"]


def test_only_error_events_count_and_only_in_their_own_trace():
    def event(trace_id, **fields):
        return {"contexts": {"trace": {"trace_id": trace_id}}, **fields}

    envelope, receiver = Envelope(), Receiver()
    envelope.add_session({"status": "ok"})
    envelope.add_event(event("a", level="warning", message="only a warning"))
    envelope.add_event(event("a", level="error", exception={"values": [{"type": "FalseGreenError"}]}))
    envelope.add_event(event("b", message="elsewhere"))
    assert post(receiver, "/api/1/envelope/", envelope.serialize()) == 200
    assert (receiver.errors_in("a"), receiver.errors_in("b")) == (["FalseGreenError"], ["elsewhere"])
