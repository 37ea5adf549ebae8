"""Every failure as JSON that names its cause, or as a page for someone browsing."""

from flask import Response, jsonify, make_response, render_template, request
from werkzeug.exceptions import (
    Conflict,
    HTTPException,
    InternalServerError,
    NotFound,
    RequestEntityTooLarge,
    ServiceUnavailable,
)

from rescue_app.core.refusal import Refused
from rescue_app.store import StoreError
from rescue_app.web.context import application


def respond(error: Exception) -> Response:
    problem = _as_http(error)
    status = problem.code or 500
    browsing = request.accept_mimetypes.best == "text/html" and not request.path.startswith("/api/")
    if browsing and status not in (400, 403):  # a refused caller gets nothing but the reason
        response = make_response(
            render_template("error.html", name=problem.name, message=problem.description)
        )
    else:
        response = jsonify(ok=False, error=problem.description)
    response.status_code = status
    response.headers.extend((name, value) for name, value in problem.get_headers() if name == "Allow")
    return response


def _as_http(error: Exception) -> HTTPException:
    if isinstance(error, RequestEntityTooLarge):
        return RequestEntityTooLarge(f"The request's body is over {request.max_content_length} bytes.")
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, Refused):
        return NotFound(str(error)) if request.method == "GET" else Conflict(str(error))
    if isinstance(error, StoreError):
        return ServiceUnavailable(f"The store failed: {error}.")
    application().telemetry.report(error)
    return InternalServerError("Pipeline Rescue hit a fault of its own. Its log has the details.")
