"""Decides whether an approval still applies. It is valid only for the situation in which it was given."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.actions import Action
from rescue_app.core.checks.model import Check, Status
from rescue_app.core.evidence import STATE
from rescue_app.core.facts.jobs import JobFacts
from rescue_app.core.job_rules import StateRule
from rescue_app.core.judgement import Judgement, judge
from rescue_app.core.nodes import Job
from rescue_app.core.recovery.model import Recovery, RecoveryRules, State
from rescue_app.core.recovery.verification import took_effect
from rescue_app.core.situation import Situation
from rescue_app.core.verdict import Verdict

_MOST_CHANGES = 3
_NOW = {Status.PASS: "now passes", Status.FAIL: "now fails", Status.UNKNOWN: "is now UNKNOWN"}


def what_changed(action: Action, job: Job, approved: Situation, fresh: Situation) -> str | None:
    key = job.evidence_key(STATE)
    then, now = approved.last_known(key, JobFacts), fresh.job_facts(job)
    if then is None or now is None:
        return f"A new investigation had no live evidence of the connection. {fresh.refusal(key)}"
    before, after = judge(approved), judge(fresh)
    if after.verdict is Verdict.HEALTHY:
        return "The pipeline is already Healthy."
    if changes := list(dict.fromkeys(_changes(job, then, now, before, after))):
        return " ".join(["Things changed after the plan was made.", *changes[:_MOST_CHANGES]])
    if after.plan.job_for(action) != job.key:
        return "A fresh plan no longer offers this action."
    return None


def on_same_job(recovery: Recovery, of_its_action: Iterable[Recovery], now: datetime) -> list[Recovery]:
    """Return the recoveries on the same job that were approved from other plans."""
    return [
        each
        for each in of_its_action
        if (each.pipeline == recovery.pipeline or (each.lock and each.lock == recovery.lock))
        and each.before_id != recovery.before_id
        and not each.timed_by_a_fast_clock(now)
    ]


def rejected_since(plan: Situation, newest_first: Iterable[Recovery], now: datetime) -> str | None:
    """Refuse an approval whose plan is older than a rejection, since the approver has not seen that
    rejection.
    """
    for each in newest_first:
        if each.state is State.REJECTED and each.decided_at > plan.now:
            rejected = f'{each.who} rejected this {format.ago(each.decided_at, now)}: "{each.why}".'
            return f"{rejected} This plan is older than that. Investigate again to approve it anyway."
    return None


def stopped(approved: Recovery, who: str, why: str, now: datetime) -> Recovery:
    """Turn an approval that has not been sent into a rejection. The audit trail keeps both decisions."""
    note = f"This stopped the approval by {approved.who} before it was sent. Nothing was done."
    return replace(approved, who=who, why=why, decided_at=now).ended(State.REJECTED, note, now)


def last_sent(newest_first: Iterable[Recovery]) -> Recovery | None:
    ended = (each for each in newest_first if not each.is_acting and each.state is not State.REFUSED)
    return next((each for each in ended if each.acted_at), None)


def why_not_again(
    earlier: Recovery, job: Job, its_plan: Situation, plan: Situation, rules: RecoveryRules, now: datetime
) -> str | None:
    assert earlier.action is not None
    assert earlier.acted_at is not None
    sent = f"This was sent to the same connection {format.ago(earlier.acted_at, now)}, for {earlier.who}."
    if plan.now < earlier.acted_at:
        return f"{sent} This plan is older than that. Investigate again."
    then, facts = (each.last_known(job.evidence_key(STATE), JobFacts) for each in (its_plan, plan))
    cut_short = earlier.state in (State.SUPERSEDED, State.UNVERIFIED)
    shown = earlier.effect_seen or (then and facts and took_effect(earlier.action, job, then, facts))
    wait = earlier.acted_at + rules.sign_within - now
    if cut_short and not shown and wait.total_seconds() > 0:
        return f"{sent} It may still be under way. Investigate again in {format.duration(wait)}."
    return None


def _changes(job: Job, then: JobFacts, now: JobFacts, before: Judgement, after: Judgement) -> Iterator[str]:
    run = job.wording.run
    if now.is_busy and now.activity != then.activity:
        yield f"A {run} is now {now.activity}."
    if now.succeeded_at != then.succeeded_at:
        yield f"A {run} has succeeded since."
    if now.failed_at != then.failed_at:
        yield f"Another {run} has failed." if now.last_sync_failed else "The failure is no longer reported."
    old, new = _required(job, before), _required(job, after)
    reworded = {
        rule.id
        for rule in job.checks
        if isinstance(rule, StateRule) and then.reported.get(rule.source) != now.reported.get(rule.source)
    }
    # Some checks are required only when freshly read, so a passing check that appears or disappears is not a
    # change.
    turned = [
        check
        for ref, check in new.items()
        if (old[ref].status if ref in old else Status.PASS) != check.status
        or (check.of_job and check.id in reworded)
    ]
    for check in sorted(turned, key=lambda check: check.passed):
        yield check.reason if check.of_job else f"{check.title} of {check.subject} {_NOW[check.status]}."
    if any(not old[ref].passed for ref in old.keys() - new.keys()):
        yield "One of its checks no longer applies."
    if not turned and (then.state, then.reported) != (now.state, now.reported):
        yield f"{job.vendor} now reports another state for the {job.wording.job}."


def _required(job: Job, judgement: Judgement) -> dict[str, Check]:
    return {each.ref: each for each in judgement.checks if each.pipeline == job.pipeline and each.required}
