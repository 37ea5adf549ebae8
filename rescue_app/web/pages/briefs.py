"""The pages for a brief: editing it, and its approved text."""

from collections.abc import Mapping

from flask import Blueprint, Response, abort, jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.recovery.briefs import AFFECTED, BEING_DONE, KNOWN, Brief, BriefText
from rescue_app.services.recovery.briefing import BriefOutdated
from rescue_app.web.auth.visitors import LONGEST_TEXT, kept_text, signature
from rescue_app.web.context import application, find, find_investigation, is_browsing
from rescue_app.web.forms import is_sent_in_place

routes = Blueprint("briefs", __name__)

_FIELDS = {heading: heading.lower().replace(" ", "_") for heading in (AFFECTED, KNOWN, BEING_DONE)}


@routes.get("/investigations/<investigation_id>/brief")
def draft(investigation_id: str) -> str:
    return _page(investigation_id)


@routes.post("/investigations/<investigation_id>/brief")
def approve(investigation_id: str) -> ResponseReturnValue:
    seen, form = find_investigation(investigation_id), request.form
    typed = {heading: kept_text(form[name]) for heading, name in _FIELDS.items() if name in form}
    if long := [heading for heading, text in typed.items() if len(text) > LONGEST_TEXT]:
        abort(422, f'"{long[0]}" is too long. Each part of a brief can have {LONGEST_TEXT} characters.')
    if form.get("decision") == "update":
        return _redraft(application().briefing.investigate_again(seen).id, typed, "Nothing is approved yet.")
    who, why = signature(needs_reason=False)
    try:
        approved = application().briefing.approve(seen, form.get("digest", ""), typed, who, why)
    except BriefOutdated as refusal:
        if not (is_browsing() or is_sent_in_place()):
            raise
        return _redraft(refusal.newest_id, typed, str(refusal))
    return redirect(url_for(".brief", brief_id=approved.id), 303)


@routes.get("/briefs/<brief_id>")
def brief(brief_id: str) -> str:
    found = _find_brief(brief_id)
    return _page(found.investigation_id, found)


@routes.get("/briefs/<brief_id>/markdown")
def markdown(brief_id: str) -> Response:
    return Response(_find_brief(brief_id).markdown, mimetype="text/plain")


def _find_brief(brief_id: str) -> Brief:
    return find("brief", brief_id, application().store.briefs.get)


def _redraft(investigation_id: str, typed: Mapping[str, str], reason: str) -> ResponseReturnValue:
    """Answer with the draft of a newer investigation, into which the person's edits are carried."""
    ours = application().briefing.draft(find_investigation(investigation_id))
    merged = ours.with_edits_of(typed, request.form.get("marks", "").split())
    message = f"{reason} This is a new draft, with your own points kept. Check that they still hold."
    if not is_sent_in_place():
        return _page(investigation_id, ours=ours, shown=merged, refusal=message), 409
    fields = {_FIELDS[heading]: "\n".join(lines) for heading, lines in merged.sections}
    redraft = {  # drafts.js opens it
        "location": url_for(".draft", investigation_id=investigation_id),
        "fields": fields | {"digest": ours.digest, "marks": " ".join(ours.marks)},
    }
    return jsonify(ok=False, error=message, redraft=redraft), 409


def _page(
    investigation_id: str,
    approved: Brief | None = None,
    *,
    ours: BriefText | None = None,
    shown: BriefText | None = None,
    refusal: str | None = None,
) -> str:
    """`ours` is the draft as we wrote it, and `shown` the same with a person's edits."""
    app, seen = application(), find_investigation(investigation_id)
    text = approved.text if approved else ours or app.briefing.draft(seen)
    return render_template(
        "brief.html",
        text=text,
        sections=(shown or text).sections,
        outcome=seen.outcome,
        current=app.briefing.is_current(seen),
        brief=approved,
        fields=_FIELDS,
        refusal=refusal,
        now=app.clock(),
    )
