"""Reads who is acting, and the reason that they give."""

from flask import abort, request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rescue_app.core.escape import as_typed
from rescue_app.web.auth.access import visitor
from rescue_app.web.context import application

_LONGEST_NAME, LONGEST_TEXT = 100, 4000


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    who: str = Field("", max_length=_LONGEST_NAME)
    why: str = Field("", max_length=LONGEST_TEXT)


def visitor_name(otherwise: str = "someone at this machine") -> str:
    found = visitor()
    return found.name if found and found.name else otherwise


def kept_text(typed: str) -> str:
    """Return the text as it was typed, with any secret from the settings redacted."""
    return application().redact(as_typed(typed))


def signature(
    given: Signed | None = None, *, needs_reason: bool = True, asks: str = "the reason"
) -> tuple[str, str]:
    """Who and why, from `given` or the form. A signed-in identity replaces any name that was typed.

    `asks` is what this form calls `why`, so that a refusal can name the field.
    """
    labels = {"who": "your name", "why": asks}
    if request.is_json:
        labels = {name: f"{label} (`{name}`)" for name, label in labels.items()}
    try:
        given = given or Signed(**{name: as_typed(request.form.get(name, "")) for name in labels})
    except ValidationError as error:
        first = error.errors()[0]
        label, most = labels[str(first["loc"][0])], first["ctx"]["max_length"]
        abort(422, f"Shorten {label}. It can have {most} characters.")
    who, why = visitor_name(" ".join(kept_text(given.who).split())), kept_text(given.why)
    is_missing = {"who": not who, "why": needs_reason and not why}
    if missing := [label for name, label in labels.items() if is_missing[name]]:
        abort(422, f"Fill in {' and '.join(missing)}, for the audit trail.")
    return who, why
