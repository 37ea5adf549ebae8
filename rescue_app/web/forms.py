"""Makes every form count once if it is sent twice, and keeps what was typed if it is refused.

A form that saves something holds `{{ once() }}`, and its route ends in a redirect, `abort` or `Refused`.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from flask import Flask, Response, g, redirect, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from werkzeug.datastructures import ImmutableMultiDict
from werkzeug.exceptions import Conflict, HTTPException

from rescue_app.core.escape import as_typed
from rescue_app.core.spec import digest
from rescue_app.store import StoreError
from rescue_app.web.auth.visitors import visitor_name
from rescue_app.web.context import application

_TOKEN = "once"
_IN_PLACE = "Rescue-In-Place"  # forms.js sends the form, so that a refusal can be shown inside it
_WITH_TOKEN, _WITHOUT_TOKEN = timedelta(days=1), timedelta(seconds=10)
_WAITS, _WAIT_SECONDS = 100, 0.1
# Set by a button or by the page. Any other field is shown, so that a new form can lose nothing.
_NOT_TYPED = ("decision", "response", "digest", "marks")
_LABELS = {"who": "Your name", "why": "What you wrote"}


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    label: str | None  # None if nobody typed it


def install(app: Flask) -> None:
    """Call this after installing the access check, so that an outsider cannot write to the store."""
    app.before_request(_claim)
    app.after_request(_settle)
    app.jinja_env.globals["once"] = _token_field


def sent_fields() -> list[Field]:
    """Return the fields of this request's form, if it can be read."""
    try:
        sent = [each for each in request.form.items(multi=True) if each[0] != _TOKEN] if _is_form() else []
    except HTTPException:
        return []
    return [Field(as_typed(name), as_typed(value), _label(name)) for name, value in sent]


def is_sent_in_place() -> bool:
    return _IN_PLACE in request.headers


def _label(name: str) -> str | None:
    return None if name in _NOT_TYPED else _LABELS.get(name, as_typed(name).replace("_", " ").capitalize())


def _token_field() -> Markup:
    # A refresh of the open page keeps the token, or it could come between two clicks.
    return Markup('<input type="hidden" name="{}" value="{}" data-keep>').format(_TOKEN, secrets.token_hex(8))


def _is_form() -> bool:
    is_encoded = request.mimetype == "application/x-www-form-urlencoded"
    return request.method == "POST" and is_encoded and not request.path.startswith(("/api/", "/webhooks/"))


def _claim() -> ResponseReturnValue | None:
    if not (_is_form() and g.get("visitor") and (_TOKEN in request.form or request.form.get("why"))):
        return None
    app, life = application(), _WITH_TOKEN if _TOKEN in request.form else _WITHOUT_TOKEN
    key = digest([visitor_name(), request.full_path, list(request.form.items(multi=True))])
    # Routes that refuse unknown fields need not know of the token.
    request.form = ImmutableMultiDict([each for each in request.form.items(multi=True) if each[0] != _TOKEN])
    for _ in range(_WAITS):
        if app.store.submissions.claim(key, app.clock(), app.clock() + life):
            g.submission = key
            return None
        if location := app.store.submissions.location(key):
            return redirect(location, 303)
        time.sleep(_WAIT_SECONDS)
    raise Conflict(
        "This was sent before, and we cannot tell whether it was saved. Look before you resend it."
    )


def _settle(response: Response) -> Response:
    if key := g.pop("submission", None):
        submissions = application().store.submissions
        with suppress(StoreError):  # a repeat is then told that we cannot tell
            if response.status_code == 303:
                submissions.finish(key, response.location)
            elif response.status_code < 500:  # after a server error, the form may already have been saved
                submissions.release(key)
    if response.status_code == 303 and is_sent_in_place():
        response.status_code = 204  # fetch would follow a redirect, and hide where it led
    return response
