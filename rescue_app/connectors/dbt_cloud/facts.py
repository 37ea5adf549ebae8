"""Turns a job and its runs into facts. Runs with overrides do not count as runs of the job."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.connectors import orchestrators
from rescue_app.connectors.dbt_cloud import replies, states
from rescue_app.connectors.dbt_cloud.steps import Findings, named
from rescue_app.core import format
from rescue_app.core.facts.dbt import Handover
from rescue_app.core.facts.jobs import Alert, JobFacts, Schedule
from rescue_app.core.facts.runs import Run
from rescue_app.core.schedules import is_cron, next_run
from rescue_app.core.spec import Due
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

_STATES = {1: "active", 2: "deleted"}
_DEACTIVATED_AFTER = 100  # failures in a row
_LONGEST_QUEUE = timedelta(minutes=30)
_RUNS_READ, _MOST_FAILED_NODES = 4, 200
_REUSING = {"state_aware_orchestration", "dbt_state"}


def schedule_of(job: replies.Job) -> Schedule:
    """Return the schedule. dbt Cloud fills in the cron even when the schedule trigger is off."""
    if not job.triggers.schedule:
        return Schedule("manual")
    cron = " ".join((job.schedule.cron or "").split()) if job.schedule else ""
    return Schedule("cron", cron=cron) if len(cron) < 200 and is_cron(cron) else Schedule("unknown")


def state_of(job: replies.Job, runs: Sequence[replies.Run] = ()) -> str:
    if (state := _STATES.get(job.state, str(job.state))) != "active":
        return state
    if job.job_type == "ci":
        return "ci"
    if job.deactivated or (job.run_failure_count or 0) >= _DEACTIVATED_AFTER:
        return "deactivated"
    # A run by hand says nothing of what usually starts it.
    causes = (run.trigger.cause_category for run in runs if not run.trigger.unusual)
    was_scheduled = next((each for each in causes if each != "ui"), None) == "scheduled"
    return "unscheduled" if was_scheduled and not (job.triggers.schedule or job.parent) else state


def judged_run(runs: Sequence[replies.Run]) -> replies.Run | None:
    return next((run for run in runs if run.is_over and _counts(run, runs)), None)


def worth_reading(runs: Sequence[replies.Run]) -> list[replies.Run]:
    """Return the judged run, and the newest runs since the last success that may have written the job's
    tables.
    """
    found = []
    for run in runs:
        if run.is_over and not run.trigger.elsewhere and not _was_dropped(run, runs):
            found.append(run)
        if run.is_plain_success:
            break
    return [run for place, run in enumerate(found) if place < _RUNS_READ or run is judged_run(runs)]


def job_facts(
    job: replies.Job,
    runs: Sequence[replies.Run],
    findings: Mapping[int, Findings],  # by run
    now: datetime,
    redact: Redactor,
) -> JobFacts:
    judged, state = judged_run(runs), state_of(job, runs)
    found = findings[judged.id] if judged else Findings()
    alerts = list(found.alerts)
    if _REUSING & set(job.cost_optimization_features or ()) and "models_reused" not in {
        a.code for a in alerts
    }:
        alerts.append(Alert("models_reused", "the job is set to reuse models that it takes to be unchanged"))
    queued = [now - run.created_at for run in runs if run.status == 1]
    is_stuck = queued and max(queued) > _LONGEST_QUEUE and not _was_held_by_its_own(runs, now)
    facts = JobFacts(
        id=str(job.id),
        reported={"enabled": state, "queue": "stuck" if is_stuck else "moving"},
        details={"queue": format.duration(max(queued))} if is_stuck else {},
        alerts={rule.id: tuple(each for each in alerts if each.code == rule.id) for rule in states.ALERTS},
        steady={"job": state},
        paused=state in ("deactivated", "unscheduled"),
        schedule=schedule_of(job),
        due_at=None if any(run.is_over for run in runs) else _first_due(job),
        dbt=replace(_handover(judged, found, findings), passed_over=_passed_over(runs)),
    )
    # A run with overrides still occupies the job, so no other should be started meanwhile.
    counted = (run for run in runs if _counts(run, runs) or not (run.is_over or run.trigger.elsewhere))
    return orchestrators.with_runs(facts, [_run(run, findings.get(run.id), redact) for run in counted])


def _first_due(job: replies.Job) -> datetime | None:
    cron = schedule_of(job).cron
    return next_run(Due(cron, "UTC", timedelta(0)), job.created_at) if cron and job.created_at else None


def _counts(run: replies.Run, runs: Sequence[replies.Run]) -> bool:
    return not run.trigger.unusual and not _was_dropped(run, runs)


def _was_dropped(run: replies.Run, runs: Sequence[replies.Run]) -> bool:
    """The scheduler cancels a queued run when the one before it overruns."""
    others = (each for each in runs if each.id < run.id and each.started_at)
    overran = any(not each.finished_at or each.finished_at > run.created_at for each in others)
    return run.status == replies.CANCELLED and run.started_at is None and overran


def _was_held_by_its_own(runs: Sequence[replies.Run], now: datetime) -> bool:
    """Whether a queued run was only waiting for another run of the same job."""
    ends = (run.finished_at if run.is_over else now for run in runs if run.status != 1 and run.started_at)
    return any(end and now - end < _LONGEST_QUEUE for end in ends) or any(r.status in (2, 3) for r in runs)


def _passed_over(runs: Sequence[replies.Run]) -> str | None:
    newest = next((run for run in runs if run.is_over), None)
    if newest and newest.status == replies.SUCCESS and newest.trigger.unusual:
        return f"Run {newest.id} succeeded, but does not count: it {newest.trigger.unusual}."
    return None


def _run(run: replies.Run, found: Findings | None, redact: Redactor) -> Run:
    outcome = replies.OUTCOMES.get(run.status, "unknown")
    if outcome != "failed":
        return Run(outcome, run.began, run.finished_at)
    nodes = f"{named(found.failed_nodes, redact)} failed" if found and found.failed_nodes else None
    reason = nodes or error_without_values(run.status_message or "", redact) or None
    return Run(
        outcome, run.began, run.finished_at, reason=reason, steps=tuple(found.failed_steps if found else ())
    )


def _handover(judged: replies.Run | None, found: Findings, findings: Mapping[int, Findings]) -> Handover:
    outputs = {
        run: [f"{run}/{step}" for step in reversed(each.with_results)] for run, each in findings.items()
    }
    is_of_nodes = bool(
        judged and judged.status == replies.ERROR and found.failed_steps and found.nodes_explain_it
    )
    is_of_nodes &= len(found.failed_nodes) <= _MOST_FAILED_NODES
    return Handover(
        outputs=tuple(each for of_run in outputs.values() for each in of_run),
        described_by=next(iter(outputs[judged.id]), None) if judged else None,
        failed_nodes=tuple(found.failed_nodes) if is_of_nodes else (),
        checks=states.OF_SINGLE_MODELS,
    )
