"""Messages for the people who read dashboards. They never include a vendor's text."""

from collections.abc import Sequence

from rescue_app.core import format
from rescue_app.core.causes.catalogue import Cause, Certainty
from rescue_app.core.impact import Affected
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation
from rescue_app.core.verdict import ReviewKind


def status_line(situation: Situation, kind: ReviewKind | None) -> str:
    state = "Healthy, on live evidence" if kind is None else f"Needs review ({kind.phrase.lower()})"
    return f"{situation.scope.target.title}: {state}, as of {format.moment(situation.now)}."


def business_risk(scope: Scope, kind: ReviewKind | None, affected: Sequence[Affected]) -> str:
    # A long list is cut short, so the dashboard that was asked about comes first.
    names = [each.name for each in sorted(affected, key=lambda each: each.node != scope.id)]
    readers = format.listed(names) or f"reports built on {scope.target.title}"
    if kind is ReviewKind.BROKEN:
        return f"Figures in {readers} may be out of date or wrong."
    if kind is ReviewKind.CANNOT_TELL:
        return f"Nothing is known to be wrong, but we cannot confirm that figures in {readers} are current."
    return "None known."


def explanation(causes: Sequence[Cause]) -> str:
    if not causes or causes[0].certainty is Certainty.POSSIBLE:
        return "We do not know the cause yet."
    plainly = causes[0].kind.for_stakeholders
    return (
        f"Most likely, {plainly}." if causes[0].certainty is Certainty.LIKELY else f"{plainly.capitalize()}."
    )


def contact(scope: Scope, causes: Sequence[Cause]) -> str | None:
    """Whoever owns the pipeline in which the first cause lies, or else the target."""
    pipeline = causes[0].pipeline if causes else None
    return (scope.pipeline(pipeline).owner if pipeline else None) or scope.target.owner


def stakeholder_message(
    situation: Situation, kind: ReviewKind | None, risk: str, causes: Sequence[Cause]
) -> str:
    status, owner = status_line(situation, kind), contact(situation.scope, causes)
    if kind is None:
        return status
    return f"{status} {risk} {explanation(causes)}" + (f" Questions go to {owner}." if owner else "")
