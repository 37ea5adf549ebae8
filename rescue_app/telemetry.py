"""Spans to Sentry and to any OTLP endpoint, and errors to Sentry. With neither set, nothing leaves."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

Attributes = Mapping[str, str | bool | int | float]

_OTLP = "OTEL_EXPORTER_OTLP_"
_FLUSH_SECONDS = 2.0
_BATCHING = {"OTEL_BSP_SCHEDULE_DELAY": "500", "OTEL_BSP_MAX_QUEUE_SIZE": "16384"}

log = logging.getLogger(__name__)


class TelemetryError(Exception):
    pass


class _Provider(TracerProvider):
    """Remembers its processors, so that a dead receiver cannot hold up the flush to a live one."""

    def __init__(self, resource: Resource) -> None:
        # ALWAYS_ON: under the default sampler, a caller's traceparent flag could drop the decision.
        super().__init__(ALWAYS_ON, resource, shutdown_on_exit=False)
        self.processors: list[SpanProcessor] = []

    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        super().add_span_processor(span_processor)
        self.processors.append(span_processor)

    def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> trace.Tracer:
        # Libraries such as the MCP SDK trace themselves, and would send unredacted errors out.
        if instrumenting_module_name != "rescue_app":
            return trace.NoOpTracer()
        return super().get_tracer(instrumenting_module_name, *args, **kwargs)


class Telemetry:
    """Makes spans and trace ids. They are sent only after `export`."""

    def __init__(self) -> None:
        named = {
            "service.name": os.environ.get("OTEL_SERVICE_NAME") or "pipeline-rescue",
            # Sentry's own environment and release options do not reach OTLP spans.
            "deployment.environment.name": os.environ.get("SENTRY_ENVIRONMENT"),
            "service.version": os.environ.get("SENTRY_RELEASE"),
        }
        self._provider = _Provider(Resource.create({key: value for key, value in named.items() if value}))
        self._tracer = self._provider.get_tracer("rescue_app")
        self._sentry: Any = None

    def export(self, redact: Redactor) -> None:
        """Call once for each process, after any fork."""
        for name, value in _BATCHING.items():
            os.environ.setdefault(name, value)
        if dsn := _dsn():
            self._start_sentry(dsn, redact)
        if _endpoint_variable():
            if "grpc" in (os.environ.get(f"{_OTLP}PROTOCOL"), os.environ.get(f"{_OTLP}TRACES_PROTOCOL")):
                log.warning("Spans are sent as http/protobuf, not grpc. Use the collector's HTTP port.")
            self._provider.add_span_processor(BatchSpanProcessor(_otlp_exporter()))

    def _start_sentry(self, dsn: str, redact: Redactor) -> None:
        os.environ.setdefault("SENTRY_AGENT_HINTS", "0")
        import sentry_sdk
        from sentry_sdk.integrations.otlp import OTLPIntegration

        def scrub(event: Any, _hint: Any) -> Any:
            for exception in event.get("exception", {}).get("values", []):
                exception["value"] = error_without_values(exception.get("value", ""), redact, 1000)
            return event

        trace.set_tracer_provider(self._provider)  # the integration adds its exporter to the global provider
        # Without this, the headers and client certificate meant for another collector would go to Sentry too.
        with _hidden_variables(_OTLP):
            # No other integration: they attach requests, arguments, SQL and URLs. And no traces_sample_rate:
            # it would start a second trace, and errors would link to that one.
            sentry_sdk.init(
                dsn,
                integrations=[OTLPIntegration()],
                default_integrations=False,
                auto_enabling_integrations=False,
                auto_session_tracking=False,
                trace_propagation_targets=[],
                max_breadcrumbs=0,
                data_collection={"user_info": False, "stack_frame_variables": False},
                before_send=scrub,
            )
        self._sentry = sentry_sdk

    @contextmanager
    def span(self, name: str, attributes: Attributes | None = None) -> Iterator[Span]:
        with self._start(name, attributes=attributes) as span:
            yield span

    @contextmanager
    def request_span(self, name: str, traceparent: str) -> Iterator[Span]:
        parent = TraceContextTextMapPropagator().extract({"traceparent": traceparent})
        with self._start(name, context=parent, kind=SpanKind.SERVER) as span:
            yield span

    def _start(self, name: str, **options: Any) -> Any:
        # A recorded exception would carry its unredacted message out with the span.
        return self._tracer.start_as_current_span(
            name, record_exception=False, set_status_on_exception=False, **options
        )

    def finished_span(
        self, name: str, attributes: Attributes, start_ns: int, end_ns: int, *, ok: bool
    ) -> None:
        span = self._tracer.start_span(name, kind=SpanKind.CLIENT, attributes=attributes, start_time=start_ns)
        span.set_status(StatusCode.OK if ok else StatusCode.ERROR)
        span.end(end_ns)

    def unsent_span(self, name: str) -> ReadableSpan | None:
        """A finished span that no exporter has been given. None under OTEL_SDK_DISABLED."""
        span = _Provider(self._provider.resource).get_tracer("rescue_app").start_span(name)
        span.end()
        return span if isinstance(span, ReadableSpan) else None

    def report(self, error: BaseException) -> None:
        """Log a fault of ours, and send it to Sentry linked to the current trace."""
        log.error("%s", type(error).__name__, exc_info=error)
        trace.get_current_span().set_status(StatusCode.ERROR)
        if self._sentry:
            self._sentry.capture_exception(error)

    def close(self) -> None:
        """Flush for at most two seconds; the exporters alone would wait up to thirty on a dead receiver."""
        flushes: list[Callable[[], object]] = [processor.shutdown for processor in self._provider.processors]
        if self._sentry:
            flushes.append(partial(self._sentry.flush, _FLUSH_SECONDS))
        threads = [threading.Thread(target=flush, daemon=True) for flush in flushes]
        for thread in threads:
            thread.start()
        ends = time.monotonic() + _FLUSH_SECONDS
        for thread in threads:
            thread.join(max(ends - time.monotonic(), 0))


def check_environment() -> None:
    if dsn := _dsn():
        from sentry_sdk.utils import Dsn

        try:
            Dsn(dsn)
        except ValueError:
            raise TelemetryError(
                "SENTRY_DSN is not a DSN. It looks like https://KEY@HOST/PROJECT_ID."
            ) from None


def span_exporters() -> dict[str, Callable[..., Any]]:
    """For each variable that names a receiver, a maker of exporters like the one that `export` uses."""
    makers: dict[str, Callable[..., Any]] = {"SENTRY_DSN": _sentry_exporter} if _dsn() else {}
    if variable := _endpoint_variable():
        makers[variable] = _otlp_exporter
    return makers


def _endpoint_variable() -> str | None:
    return next(filter(os.environ.get, (f"{_OTLP}TRACES_ENDPOINT", f"{_OTLP}ENDPOINT")), None)


def _otlp_exporter(**options: Any) -> Any:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter(**options)


def _sentry_exporter(**options: Any) -> Any:
    from sentry_sdk.consts import VERSION, EndpointType
    from sentry_sdk.utils import Dsn

    auth = Dsn(_dsn()).to_auth(f"sentry.python/{VERSION}")
    address, headers = auth.get_api_url(EndpointType.OTLP_TRACES), {"X-Sentry-Auth": auth.to_header()}
    with _hidden_variables(_OTLP):
        return _otlp_exporter(endpoint=address, headers=headers, **options)


def telemetry_secrets() -> list[str]:
    headers = ",".join(os.environ.get(f"{_OTLP}{name}", "") for name in ("HEADERS", "TRACES_HEADERS"))
    values = [unquote(header.partition("=")[2]).strip() for header in headers.split(",")]
    return [urlsplit(_dsn()).username or "", *values]


def trace_url(trace_id: str) -> str | None:
    """A DSN does not name its organisation, so the link needs SENTRY_ORG."""
    organisation = quote(os.environ.get("SENTRY_ORG", "").strip(), safe="")
    if not organisation:
        return None
    server = os.environ.get("SENTRY_URL", "").strip().rstrip("/")
    hosted = not server.startswith(("http://", "https://")) or server == "https://sentry.io"
    base = f"https://{organisation}.sentry.io" if hosted else f"{server}/organizations/{organisation}"
    return f"{base}/explore/traces/trace/{trace_id}/"


def _dsn() -> str:
    return os.environ.get("SENTRY_DSN", "").strip()


@contextmanager
def _hidden_variables(prefix: str) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)
