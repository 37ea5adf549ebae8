"""The JSON routes for recoveries."""

from typing import Literal

from flask import Blueprint, Response

from rescue_app.core.actions import Action
from rescue_app.core.plans import Plan
from rescue_app.core.plans.drafts import ModelDraft
from rescue_app.core.recovery.model import Recovery
from rescue_app.services.investigate.answer import PublicModel
from rescue_app.services.investigate.stored import stored_answer
from rescue_app.services.recovery.audit_page import AuditPage
from rescue_app.web.api.json_io import documented, read_body, reply
from rescue_app.web.auth.visitors import Signed, signature
from rescue_app.web.context import (
    application,
    find_investigation,
    find_recovery,
    requested_audit_page,
)

routes = Blueprint("recovery_api", __name__, url_prefix="/api")


class DecisionRequest(Signed):
    action: Action
    decision: Literal["approve", "reject"]


class FixRequest(Signed):
    node: str | None = None  # the node whose fault was fixed. By default, those of the plan's first cause


class PlanReply(PublicModel):
    recovery_plan: Plan
    model_draft: ModelDraft | None
    attempts: list[Recovery]  # decisions and fixes for this fault, from any plan. Newest first


class RecoveryReply(PublicModel):
    recovery: Recovery


@routes.get("/investigations/<investigation_id>/plan")
@documented(PlanReply)
def plan(investigation_id: str) -> Response:
    """The plan from the rules, what has been tried or rejected, and the LLM's draft."""
    app, stored = application(), find_investigation(investigation_id)
    answer, attempts = stored_answer(stored), app.approvals.attempts(stored.outcome)
    draft = app.drafter.draft_of(answer)
    return reply(PlanReply(recovery_plan=answer.recovery_plan, model_draft=draft, attempts=attempts))


@routes.post("/investigations/<investigation_id>/decisions")
@documented(RecoveryReply, DecisionRequest)
def decide(investigation_id: str) -> Response:
    """Approve or reject one action of this investigation's plan."""
    asked, approvals = read_body(DecisionRequest), application().approvals
    choice = approvals.approve if asked.decision == "approve" else approvals.reject
    return reply(
        RecoveryReply(recovery=choice(find_investigation(investigation_id), asked.action, *signature(asked)))
    )


@routes.post("/investigations/<investigation_id>/fixes")
@documented(RecoveryReply, FixRequest)
def record_fix(investigation_id: str) -> Response:
    """Record a fix made by hand, and have it verified."""
    asked = read_body(FixRequest)
    who, why = signature(asked)
    fix = application().approvals.record_fix(find_investigation(investigation_id), who, why, asked.node)
    return reply(RecoveryReply(recovery=fix))


@routes.get("/recoveries/<recovery_id>")
@documented(RecoveryReply)
def recovery(recovery_id: str) -> Response:
    """One recovery's progress, or how it ended."""
    return reply(RecoveryReply(recovery=find_recovery(recovery_id)))


@routes.get("/audit")
@documented(AuditPage, query=("before",))
def audit() -> Response:
    """Every approval and action, newest first. Pass `older` as `before` for the next page."""
    return reply(requested_audit_page())
