"""A span around each request that writes, so that errors and decisions share its trace."""

from contextlib import ExitStack

from flask import Flask, Response, g, request

from rescue_app.telemetry import Telemetry


def trace_requests(app: Flask, telemetry: Telemetry) -> None:
    @app.before_request
    def open_span() -> None:
        # Pages poll and probes call /healthz; tracing reads would bury the decisions.
        if request.method == "POST" and request.url_rule:
            # The route's pattern, not the URL, which holds the caller's text.
            route = request.url_rule.rule
            g.spans = ExitStack()
            parent = request.headers.get("traceparent", "")
            g.span = g.spans.enter_context(telemetry.request_span(f"POST {route}", parent))
            g.span.set_attributes(
                {"sentry.op": "http.server", "http.request.method": "POST", "http.route": route}
            )

    @app.after_request
    def note_status(response: Response) -> Response:
        if "span" in g:
            g.span.set_attribute("http.response.status_code", response.status_code)
        return response

    @app.teardown_request
    def close_span(_error: BaseException | None) -> None:
        if "spans" in g:
            g.spans.close()
