"""Reads spans from an OTLP ExportTraceServiceRequest, in protobuf's wire format."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5

# Field numbers from opentelemetry-proto's trace_service.proto, trace.proto and common.proto.
_RESOURCE_SPANS, _SCOPE_SPANS, _SPANS = 1, 2, 2
_TRACE_ID, _NAME, _ATTRIBUTES = 1, 5, 9
_KEY, _VALUE = 1, 2
_STRING, _BOOL, _INT, _DOUBLE = 1, 2, 3, 4

Scalar = str | bool | int | float


@dataclass(frozen=True)
class Span:
    trace_id: str
    name: str
    attributes: dict[str, Scalar | None]  # None stands for an array, a map, bytes or no value


def decode_spans(request: bytes) -> list[Span]:
    """Raises ValueError on a malformed message."""
    return [
        Span(
            _last(span, _TRACE_ID).hex(),
            _last(span, _NAME).decode(),
            {_last(pair, _KEY).decode(): _scalar(_last(pair, _VALUE)) for pair in _every(span, _ATTRIBUTES)},
        )
        for resource in _every(request, _RESOURCE_SPANS)
        for scope in _every(resource, _SCOPE_SPANS)
        for span in _every(scope, _SPANS)
    ]


def _scalar(any_value: bytes) -> Scalar | None:
    for number, value in _fields(any_value):
        if isinstance(value, int):
            if number == _BOOL:
                return bool(value)
            if number == _INT:
                return value - 2**64 if value >= 2**63 else value
        elif number == _STRING:
            return value.decode()
        elif number == _DOUBLE and len(value) == 8:
            return float(struct.unpack("<d", value)[0])
    return None


def _every(message: bytes, wanted: int) -> list[bytes]:
    return [value for number, value in _fields(message) if number == wanted and isinstance(value, bytes)]


def _last(message: bytes, wanted: int) -> bytes:
    return [b"", *_every(message, wanted)][-1]


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _VARINT:
            value, position = _varint(message, position)
            yield number, value
            continue
        if wire_type == _BYTES:
            size, position = _varint(message, position)
        elif wire_type in (_FIXED64, _FIXED32):
            size = 8 if wire_type == _FIXED64 else 4
        else:
            raise ValueError(f"unknown protobuf wire type {wire_type}")
        if position + size > len(message):
            raise ValueError("a protobuf field is cut short")
        yield number, message[position : position + size]
        position += size


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a protobuf varint has no end")
