"""Turns causes into plan steps, each with its risk and a way to verify it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rescue_app.core.actions import Action
from rescue_app.core.causes.catalogue import Cause, Certainty, kind_of
from rescue_app.core.causes.kinds import CHANGES_NOTHING, CauseKind
from rescue_app.core.causes.kinds.rebuilds import FULL_REFRESH_RISK, REBUILD
from rescue_app.core.checks.job_states import can_start
from rescue_app.core.nodes import Job
from rescue_app.core.situation import Situation
from rescue_app.core.spec import Risk


@dataclass(frozen=True)
class PlanStep:
    text: str
    risk: Risk
    risk_note: str
    verify: str
    cause: str | None = None
    action: Action | None = None  # set when Pipeline Rescue can do it, once approved
    job: str | None = None  # the key of the job that the action is on


_READS = (Risk.LOW, CHANGES_NOTHING)
_ACTIONS = {
    Action.SYNC: (
        Risk.LOW,
        "It reads what is new and stops no running sync. It uses some of the source's quota.",
        "A new {run} succeeds, and every required check then passes.",
    ),
    Action.TEST: (
        Risk.LOW,
        "It contacts the source and moves no data. It approves no certificate.",
        "The setup is connected, and every required check then passes.",
    ),
    Action.RESUME: (
        Risk.MEDIUM,
        "Syncs restart and catch up. That may undo a pause made on purpose, as for a migration.",
        "The connection is enabled, and every required check then passes.",
    ),
}


def plan_steps(situation: Situation, causes: Sequence[Cause]) -> tuple[PlanStep, ...]:
    """Each action is offered once, on the job of the first cause that it helps."""
    steps: dict[str, PlanStep] = {}
    offered: dict[Action, str | None] = {}
    by_pipeline: dict[str | None, list[Cause]] = {}
    for cause in causes:
        by_pipeline.setdefault(cause.pipeline, []).append(cause)
    for cause in causes:
        job, wanted = situation.scope.job_of(cause.pipeline), cause.kind.helped_by
        job = job if job and wanted and offered.get(wanted, job.key) == job.key else None
        for step in _steps_for(situation, job, cause, by_pipeline[cause.pipeline]):
            if len(by_pipeline) > 1 and cause.pipeline:
                step = replace(step, text=f"{situation.scope.pipeline(cause.pipeline).title}: {step.text}")
            steps.setdefault(step.text, step)
            if step.action:
                offered[step.action] = step.job
    for step in filter(None, map(_rebuild_step, causes)):
        steps.setdefault(step.text, step)
    return tuple(steps.values())


def _rebuild_step(cause: Cause) -> PlanStep | None:
    """Return the step that ends the repair of bad rows."""
    if cause.rebuild is None or not cause.rebuild.after_repair or _is_a_guess(cause):
        return None
    # An investigation between the repair and the rebuild is the one sure evidence of their order.
    text = (
        "Investigate again to confirm that the rows are right. "
        f"Then rebuild the models that were built from them. {cause.rebuild.how}"
    )
    return PlanStep(text, *_risk_of(cause, REBUILD), REBUILD.done_when, cause.id)


def _risk_of(cause: Cause, kind: CauseKind) -> tuple[Risk, str]:
    is_full_refresh = kind == REBUILD and cause.rebuild and cause.rebuild.in_full
    return FULL_REFRESH_RISK if is_full_refresh else (kind.risk, kind.risk_note)


def _is_a_guess(cause: Cause) -> bool:
    return cause.certainty is Certainty.POSSIBLE or cause.advisory


def _steps_for(
    situation: Situation, job: Job | None, cause: Cause, causes: Sequence[Cause]
) -> Iterator[PlanStep]:
    # A repair for a cause that is only possible would be a guess: find out first.
    if _is_a_guess(cause):
        yield PlanStep(cause.next_check, *_READS, f"You know whether this holds: {cause.title}.", cause.id)
        return
    wording = situation.scope.wording_of(cause.pipeline, cause.node)
    kind = kind_of(cause.id, cause.blind_spot, wording, cause.remedy)
    action, repair = kind.helped_by, (*_risk_of(cause, kind), kind.done_when)
    if job and action and _is_safe(action, situation, job, causes):
        known = "You know why it happened, and that it is over."
        if action is Action.TEST:
            yield PlanStep("Re-authorise the connection.", *repair[:2], known, cause.id)
        elif cause.id == "schedule_too_slow":  # one run brings the rows, but mends nothing
            yield PlanStep(cause.action, *repair, cause.id)
        else:
            yield PlanStep(cause.next_check, *_READS, known, cause.id)
        yield _action_step(action, job, cause)
    elif action is Action.SYNC and _blocked(causes):
        yield PlanStep(cause.next_check, *_READS, kind.done_when, cause.id)
    else:
        yield PlanStep(cause.action, *repair, cause.id)


def _action_step(action: Action, job: Job, cause: Cause) -> PlanStep:
    (risk, note, proof), wording = _ACTIONS[action], job.wording
    if action is Action.SYNC and wording.run_risk:
        risk, note = Risk.MEDIUM, wording.run_risk
    return PlanStep(
        f"{action.worded(wording)}.", risk, note, proof.format(run=wording.run), cause.id, action, job.key
    )


def _blocked(causes: Sequence[Cause]) -> bool:
    return any(each.kind.blocks_sync and each.certainty is not Certainty.POSSIBLE for each in causes)


def _is_safe(action: Action, situation: Situation, job: Job, causes: Sequence[Cause]) -> bool:
    facts = situation.job_facts(job)
    if facts is None or action not in job.actions:
        return False
    if action is not Action.SYNC:
        return True
    return can_start(job, facts) and not _blocked(causes)
