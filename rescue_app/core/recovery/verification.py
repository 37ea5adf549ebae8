"""Verifies a recovery: its fault must be gone, on evidence that was requested after the action."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.actions import Action, Delivery, Receipt
from rescue_app.core.causes.catalogue import CAUSES
from rescue_app.core.checks.builds import DEFAULT_LAG
from rescue_app.core.evidence import STATE
from rescue_app.core.facts.jobs import JobFacts
from rescue_app.core.job_rules import AlertRule
from rescue_app.core.nodes import Job
from rescue_app.core.plans.steps import PlanStep
from rescue_app.core.recovery.model import Recovery, RecoveryRules, State
from rescue_app.core.recovery.progress import Progress
from rescue_app.core.situation import Situation
from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import DataStatus, data_status

STILL_STALE = "Sync succeeded, data still stale"
_BACK_OFF = 5  # the pause between investigations is a fifth of the time so far
_GRACE = timedelta(minutes=5)
_REBUILD_WITHIN = DEFAULT_LAG  # long enough for a nightly build


def begin(recovery: Recovery, receipt: Receipt | None, rules: RecoveryRules, now: datetime) -> Recovery:
    """With no receipt, the fix was made by hand."""
    recovery = replace(recovery, receipt=receipt, acted_at=now)
    if receipt and receipt.delivery is Delivery.REFUSED:
        return recovery.ended(State.REFUSED, f"Nothing was done. {receipt.detail}", now)
    if receipt and receipt.delivery is Delivery.UNSUCCESSFUL:
        return recovery.ended(State.FAILED, receipt.detail, now)
    note = "Investigating again."
    if receipt and receipt.delivery is Delivery.UNKNOWN:
        note = (
            f"Outcome unknown. {receipt.detail} It is not sent again; we will check whether it took effect."
        )
    elif receipt:
        note = f"{receipt.detail} That is not yet a recovery."
    return replace(
        recovery, state=State.VERIFYING, note=note, due_at=now, verify_until=now + rules.verify_for
    )


def came_too_late(fix: Recovery, healthy: Outcome, now: datetime) -> Recovery:
    """End a fix that was recorded after the target was already Healthy.

    It stays on record but gets no credit.
    """
    when = format.moment(healthy.evaluated_at)
    note = (
        f"It was already Healthy at {when}, before this was recorded. This fix is not counted as the cause."
    )
    return replace(fix, after_id=healthy.id).ended(State.HEALTHY_AGAIN, note, now)


def assess(
    recovery: Recovery, before: Situation, own: Progress, below: Sequence[Progress], rules: RecoveryRules
) -> Recovery:
    """Take the next step. `own` is of the recovery's target, and `below` of the pipelines downstream."""
    acted, until, now = recovery.acted_at, recovery.verify_until, own.situation.now
    assert acted is not None
    assert until is not None
    recovery = replace(recovery, looks=recovery.looks + 1, other_faults=tuple(own.other_faults))
    # An investigation may have joined a request that was already in flight.
    asked = [
        each.situation.evidence[key]
        for each in (own, *below)
        for check in each.checks
        for key in check.rests_on
        if key in each.situation.evidence
    ]
    if any(each.is_live and each.observed_at and each.observed_at < acted for each in asked) and now < until:
        return replace(recovery, note="Waiting for evidence requested after the action.", due_at=now)

    recovery = replace(recovery, waits_for=())
    if now > until + _GRACE:
        note = f"Nothing was watching when time ran out. The pipeline now shows: {own.judgement.verdict}."
        return recovery.ended(State.UNVERIFIED, note, now)
    unmended = [each for each in below if each.left or each.waiting] if own.is_mended else [own]
    job = own.situation.scope.job_of(recovery.pipeline)
    facts = own.situation.job_facts(job)
    then = before.last_known(job.evidence_key(STATE), JobFacts) if job else None
    # Retrying a run in place can erase its failure before the retry has done anything.
    is_retrying = (
        then and facts and facts.is_busy and then.last_sync_failed and facts.succeeded_at == then.succeeded_at
    )
    if (
        not unmended
        and not is_retrying
        and all(each.observed_at and each.observed_at >= acted for each in asked)
    ):
        return _verified(recovery, own)

    if recovery.action and job and then and facts:
        if failure := _failure(recovery, job, then, facts, own, rules):
            return recovery.ended(State.FAILED, failure, now)
        synced = facts.succeeded_at != then.succeeded_at and not facts.last_sync_failed
        seen = recovery.effect_seen or took_effect(recovery.action, job, then, facts)
        recovery = replace(recovery, effect_seen=seen, success_seen=synced)

    pause = max(rules.check_every, (now - acted) / _BACK_OFF)
    if unmended and all(each.only_waits for each in unmended):
        # This can last a day, and each look may be billed, so it slows to the pace of sweeps.
        sweeps = max(each.situation.scope.verdict_ttl for each in (own, *below)) / 2
        return _waiting(recovery, own, unmended, max(rules.check_every, min(pause, sweeps)))
    lead = next((each for each in unmended if each.left), own)
    note = _progress(recovery, own.situation.scope.wording_of(recovery.pipeline).run, facts, lead)
    if step := _next_step(recovery, job, own):
        note = f"{_done(recovery)}, but that is not enough. The next step: {step.text} {lead.summary}"
    if now >= until:
        note = f"Not Healthy within {format.duration(until - acted)}. {note}"
        return recovery.ended(State.FAILED if lead.is_broken else State.UNVERIFIED, note, now)
    until = min(until, now + rules.verify_for)  # the longer time is only for a rebuild
    return replace(
        recovery,
        note=note,
        verify_until=until,
        due_at=min(now + pause, until),
        next_action=step.action if step else None,
    )


def _verified(recovery: Recovery, own: Progress) -> Recovery:
    passed = own.judgement.summary
    if own.judgement.review_kind:
        passed = f"This fault is fixed: {format.count(len(own.checks), 'check')} passed on live evidence."
    # Reading back shows that a pause was lifted, but not who started a sync.
    is_unknown = recovery.receipt and recovery.receipt.delivery is Delivery.UNKNOWN
    if is_unknown and recovery.action is not Action.RESUME:
        state, credit = State.HEALTHY_AGAIN, "We cannot tell whether our request or the schedule did it."
    else:
        state, credit = State.RECOVERED, "All of that evidence was requested after the action."
    return recovery.ended(state, f"{passed} {credit}{_about_other_faults(own)}", own.situation.now)


def _waiting(recovery: Recovery, own: Progress, unmended: Sequence[Progress], pause: timedelta) -> Recovery:
    """Wait for the models downstream. A rebuild that has not been run is no failure."""
    assert recovery.acted_at is not None
    assert recovery.verify_until is not None
    now, acted = own.situation.now, recovery.acted_at
    until = max(recovery.verify_until, acted + _REBUILD_WITHIN)
    models = {name: model.name for each in unmended for name, model in each.waiting.items()}
    untried = {name: table.name for each in unmended for name, table in each.untried.items()}
    told = [f"dbt has not run on {format.listed(list(untried.values()))} since the fix."] if untried else []
    if old := [model for name, model in models.items() if name not in untried]:
        hold = "holds" if len(old) == 1 else "hold"
        told.append(f"{format.listed(old)} still {hold} the data from before the fix.")
    commands = list(dict.fromkeys(f"`{command}`" for each in unmended for command in each.commands))
    how = format.listed(commands) or f"the job that builds {'it' if len(models) == 1 else 'them'}"
    note = f"{' '.join(told)} To finish, run {how}.{_about_other_faults(own)}"
    recovery = replace(recovery, waits_for=tuple(models), verify_until=until, next_action=None)
    if now >= until:
        note = f"Not rebuilt within {format.duration(until - acted)}: {note}"
        return recovery.ended(State.UNVERIFIED, note, now)
    return replace(recovery, note=note, due_at=min(now + pause, until))


def _about_other_faults(own: Progress) -> str:
    if not own.other_faults:
        return ""
    faults = "another fault" if len(own.other_faults) == 1 else "other faults"
    return f" {own.situation.scope.target.title} still needs review, because of {faults}."


def _next_step(recovery: Recovery, job: Job | None, own: Progress) -> PlanStep | None:
    """Return another action that the new plan offers on the same job, once it no longer offers this one."""
    offered = [step for step in own.judgement.plan.steps if job and step.action and step.job == job.key]
    if _is_unknown(recovery) or any(step.action is recovery.action for step in offered):
        return None
    return next(iter(offered), None)


def _done(recovery: Recovery) -> str:
    if recovery.action is None:
        return "Your fix is recorded"
    return "The setup tests passed" if recovery.action is Action.TEST else "That step is done"


def took_effect(action: Action, job: Job, then: JobFacts, facts: JobFacts) -> bool:
    if action is Action.RESUME:
        return not facts.paused
    if action is Action.TEST:
        return _states_helped_by(action, job, facts) != _states_helped_by(action, job, then)
    moved = (facts.succeeded_at, facts.failed_at) != (then.succeeded_at, then.failed_at)
    return moved or facts.activity != then.activity


def _states_helped_by(action: Action, job: Job, facts: JobFacts) -> list[object]:
    """What the vendor says of the faults that this action helps with."""
    return [
        facts.alerts.get(rule.id) if isinstance(rule, AlertRule) else facts.reported.get(rule.source)
        for rule in job.checks
        if not isinstance(rule, str) and rule.cause and CAUSES[rule.cause].helped_by is action
    ]


def _failure(
    recovery: Recovery, job: Job, then: JobFacts, facts: JobFacts, own: Progress, rules: RecoveryRules
) -> str | None:
    """Return why the recovery has failed, if that is clear before its time runs out."""
    assert recovery.action is not None
    assert recovery.acted_at is not None
    fresh = own.situation
    if facts.last_sync_failed and facts.failed_at != then.failed_at and not facts.is_busy:
        return f"The next {job.wording.run} failed too. {own.summary}"
    # A model is rebuilt by another job, so only tables that the sync itself loads count here.
    loaded = {
        table.name for table in fresh.scope.tables if table.pipeline == recovery.pipeline and not table.after
    }
    stale = [
        check.subject
        for check in own.left
        if check.id in ("freshness", "event") and check.failed and check.subject in loaded
    ]
    # success_seen is from the previous investigation, so these tables were read after the sync had ended.
    if stale and recovery.success_seen and not facts.is_busy:
        return f"{STILL_STALE}: {format.listed(list(dict.fromkeys(stale)))}. {own.summary}"
    # The vendor gets time to withdraw a warning. After that, waiting will not fix the job or its own tables.
    ours = (each for each in own.left if each.pipeline == recovery.pipeline)
    left = any(each.failed and (each.of_job or each.subject in loaded) for each in ours)
    had_time = fresh.now - recovery.acted_at >= rules.sign_within
    if left and had_time and recovery.action is Action.SYNC and recovery.success_seen and not facts.is_busy:
        return f"The {job.wording.run} succeeded, but that was not enough. {own.summary}"
    lost = own.left and _is_unknown(recovery) and not took_effect(recovery.action, job, then, facts)
    if lost and had_time:
        return "Outcome unknown, and the job's state shows no effect. It was not sent again."
    return None


def _is_unknown(recovery: Recovery) -> bool:
    return bool(
        recovery.receipt and recovery.receipt.delivery is Delivery.UNKNOWN and not recovery.effect_seen
    )


def _progress(recovery: Recovery, run: str, facts: JobFacts | None, lead: Progress) -> str:
    if facts and facts.is_busy:
        return f"A {run} is {'queued' if facts.queued else 'running'}."
    if recovery.success_seen and data_status(lead.left) is DataStatus.STALE:
        return f"{STILL_STALE}. {lead.summary}"
    if _is_unknown(recovery):
        return f"Outcome unknown: no effect shows yet. {lead.summary}"
    return lead.summary
