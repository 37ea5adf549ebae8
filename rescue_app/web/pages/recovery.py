"""The pages for approvals, recoveries and the audit trail."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.actions import Action
from rescue_app.core.recovery.model import Recovery
from rescue_app.core.refusal import Refused
from rescue_app.services.investigate.stored import stored_answer
from rescue_app.services.recovery.audit_page import PAGE_SIZE
from rescue_app.services.replay import diff
from rescue_app.web.auth.visitors import signature
from rescue_app.web.context import (
    application,
    find_answer,
    find_investigation,
    find_recovery,
    requested_audit_page,
)
from rescue_app.web.views.plan import faults_in, fixable

routes = Blueprint("recovery", __name__)

_INVESTIGATION = "/investigations/<investigation_id>"


@routes.post(f"{_INVESTIGATION}/actions/<any({', '.join(Action)}):action>")
def decide(investigation_id: str, action: str) -> ResponseReturnValue:
    approvals = application().approvals
    choice = {"approve": approvals.approve, "reject": approvals.reject}.get(request.form.get("decision", ""))
    if choice is None:
        abort(422, "decision must be approve or reject.")
    return _follow(choice(find_investigation(investigation_id), Action(action), *signature()))


@routes.post(f"{_INVESTIGATION}/fixes")
def record_fix(investigation_id: str) -> ResponseReturnValue:
    plan, (who, why) = find_investigation(investigation_id), signature(asks="what you did")
    return _follow(application().approvals.record_fix(plan, who, why, request.form.get("node")))


def _follow(started: Recovery) -> ResponseReturnValue:
    return redirect(url_for(".recovery", recovery_id=started.id), 303)


@routes.post(f"{_INVESTIGATION}/draft")
def ask_model(investigation_id: str) -> ResponseReturnValue:
    drafter, answer = application().drafter, find_answer(investigation_id)
    if not drafter.can_draft(answer):
        raise Refused("No language model is configured, or this plan has no steps to ask about.")
    draft = drafter.draft_of(answer)
    if (draft is None or draft.state == "discarded") and not drafter.begin(answer):
        raise Refused("The language model is busy. Try again in a moment.")
    return redirect(url_for("pages.investigation", investigation_id=answer.id, _anchor="plan-title"), 303)


@routes.get("/recoveries/<recovery_id>")
def recovery(recovery_id: str) -> str:
    app, found = application(), find_recovery(recovery_id)
    before = find_answer(found.before_id)
    latest = find_investigation(found.after_id) if found.after_id else None
    after = stored_answer(latest) if latest else None
    return render_template(
        "recovery.html",
        recovery=found,
        before=before,
        after=after,
        fixable=fixable(before),
        others=faults_in(after, found.other_faults) if after else {},
        current=bool(latest and app.board.still_describes(latest.outcome)),
        turned=[
            pair for pair in diff.check_pairs(before, after) if pair.turned and pair.before and pair.after
        ]
        if after
        else [],
        entries=list(app.store.read(app.store.audit.entries, PAGE_SIZE, ref=found.id).values()),
        now=app.clock(),
    )


@routes.get("/audit")
def audit() -> str:
    return render_template("audit.html", page=requested_audit_page())
