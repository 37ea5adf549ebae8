"""Is the last successful sync recent enough?"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from rescue_app.core import format, schedules
from rescue_app.core.checks.model import NOT_LIVE, UNRECOGNISED, Finding, Status
from rescue_app.core.evidence import CLOCK_SKEW, HISTORY, STATE
from rescue_app.core.facts import runs
from rescue_app.core.facts.jobs import HistoryFacts, JobFacts
from rescue_app.core.facts.runs import Run
from rescue_app.core.nodes import Job
from rescue_app.core.situation import Situation

LATE, NEVER_SYNCED, MAY_BE_USUAL = "late", "never_synced", "may_be_usual"
TOO_NEW = "too_new"
_DOUBTED_FOR = timedelta(days=1)  # after this long, a running sync is late even without its history


def never_synced(now: datetime, job: Job, facts: JobFacts, expected: str) -> Finding:
    if facts.due_at and all(run.is_active for run in facts.runs):
        first = facts.runs[-1].started_at if facts.runs else facts.due_at
        if now < first + min(schedules.MIN_GRACE, job.max_sync_age or schedules.MIN_GRACE):
            told = "has been queued or running since" if facts.runs else "is due at"
            reason = f"Its first {job.wording.run} {told} {format.moment(first)}."
            return Finding(Status.UNKNOWN, expected, "not late yet", reason, TOO_NEW)
    # A first load in progress is not broken; it is only not proven.
    status = Status.UNKNOWN if facts.historical and facts.is_busy else Status.FAIL
    observed = "never synced" if job.wording.run == "sync" else "never succeeded"
    return Finding(status, expected, observed, f"No {job.wording.run} has succeeded yet.", NEVER_SYNCED)


def recent_runs(situation: Situation, job: Job, facts: JobFacts) -> Sequence[Run]:
    history = situation.live(job.evidence_key(HISTORY), HistoryFacts)
    return history.runs if history else facts.runs


def sync_age(situation: Situation, job: Job, facts: JobFacts, expected: str) -> Finding:
    now, succeeded, run = situation.now, facts.succeeded_at, job.wording.run
    if succeeded is None:
        return never_synced(now, job, facts, expected)
    if succeeded > now + CLOCK_SKEW:
        reason = "The last success is dated in the future. Check this machine's clock."
        return Finding(Status.UNKNOWN, expected, format.moment(succeeded), reason, UNRECOGNISED)

    observed, history = f"succeeded {format.ago(succeeded, now)}", job.evidence_key(HISTORY)
    if facts.as_of and facts.as_of < succeeded:
        succeeded = facts.as_of
        observed += f", for a period due {format.ago(succeeded, now)}"
    limit = job.max_sync_age or (job.manual_sync_age if facts.schedule.kind == "manual" else None)
    deadline = succeeded + limit if limit else _by_schedule(facts, succeeded)
    schedule = f"schedule: {schedules.describe(facts.schedule)}"
    if deadline is None and (trigger := situation.scope.job(job.trigger)):
        return _behind_trigger(situation, job, facts, trigger, observed)
    if deadline is None:
        reason = (
            f"The schedule is {schedules.describe(facts.schedule)}, so nothing says when a {run} is late. "
            "Set max_sync_age."
        )
        return Finding(Status.UNKNOWN, expected, observed, reason, "no_limit")

    # Syncs may always take longer than their interval.
    may_run_on = facts.is_busy and limit is None
    recent = recent_runs(situation, job, facts) if may_run_on else ()
    usual = runs.usual_duration(recent)
    other_evidence: tuple[str, ...] = ()
    if usual and (longer := _usual_end(recent, usual, succeeded, deadline)) > deadline:
        deadline, other_evidence = longer, (history,) if recent is not facts.runs else ()
        schedule += f"; {run}s usually take up to {format.duration(usual)}"
    by_calendar = limit is None and (facts.due_at or facts.schedule.cron or facts.schedule.weekdays)
    when = (
        f"by {format.moment(deadline)}" if by_calendar else f"within {format.duration(deadline - succeeded)}"
    )
    expected = f"a success {when}"
    if now < deadline:
        reason = f"The next success is needed by {format.moment(deadline)} ({schedule})."
        return Finding(Status.PASS, expected, observed, reason, "ok", deadline, other_evidence)
    reason = f"No {run} has succeeded since {format.moment(succeeded)} ({schedule})."
    if succeeded != facts.succeeded_at:
        reason = f"The newest success brought the data only up to {format.moment(succeeded)} ({schedule})."
    if limit is None and facts.due_at:
        reason += f" One was due at {format.moment(facts.due_at)}."
    if facts.historical and facts.is_busy:
        return Finding(Status.UNKNOWN, expected, observed, reason, LATE, deadline, other_evidence)
    if (
        may_run_on
        and not recent
        and now < deadline + _DOUBTED_FOR
        and (why := _unread_history(situation, history))
    ):
        reason += f" Only the sync history shows whether syncs usually take this long. {why}"
        return Finding(Status.UNKNOWN, expected, observed, reason, MAY_BE_USUAL, deadline)
    return Finding(Status.FAIL, expected, observed, reason, LATE, deadline, other_evidence)


def _by_schedule(facts: JobFacts, succeeded: datetime) -> datetime | None:
    if facts.due_at:
        return schedules.run_deadline(facts.due_at, succeeded, running=facts.is_busy)
    return schedules.sync_deadline(facts.schedule, succeeded, running=facts.is_busy)


def _behind_trigger(situation: Situation, job: Job, facts: JobFacts, trigger: Job, observed: str) -> Finding:
    """Check that a job with no schedule or limit of its own keeps up with the job that triggers it."""
    assert facts.succeeded_at is not None
    key, expected = trigger.evidence_key(STATE), f"a success for each {trigger.wording.run} of {trigger.name}"
    above = situation.last_known(key, JobFacts)
    if above is None and (refusal := situation.refusal(key)):
        return Finding(Status.UNKNOWN, expected, observed, refusal, NOT_LIVE, None, (key,))
    listed = above.runs if above else ()
    started = [run for run in listed if run.loaded]
    if not started:
        reason = f"No success of {trigger.name} is known, so nothing says when this is late."
        return Finding(Status.UNKNOWN, expected, observed, f"{reason} Set max_sync_age.", "no_limit")
    # Take the oldest missed run. With the newest, a frequent trigger would keep renewing the grace period.
    missed = next(
        (run for run in reversed(started) if run.started_at > facts.succeeded_at + CLOCK_SKEW), None
    )
    if missed is None:
        reason = f"It has succeeded since {trigger.name} last started it."
        return Finding(Status.PASS, expected, observed, reason, "ok", None, (key,))
    due, usual = missed.ended_at or missed.started_at, runs.usual_duration(facts.runs) or timedelta(0)
    if missed is started[-1] and len(listed) >= runs.KEPT_RUNS:  # it may have missed older ones too
        due = min(due, facts.succeeded_at + (listed[0].started_at - listed[-1].started_at))
    deadline = schedules.run_deadline(due, facts.succeeded_at, running=facts.is_busy)
    deadline = max(deadline, due + usual * runs.USUAL_SLACK)
    if situation.now >= deadline:
        reason = (
            f"No {job.wording.run} has succeeded since {format.moment(facts.succeeded_at)}, "
            f"although {trigger.name} ran at {format.moment(missed.started_at)}."
        )
        return Finding(Status.FAIL, expected, observed, reason, LATE, deadline, (key,))
    reason = f"{trigger.name} has run since, so the next success is needed by {format.moment(deadline)}."
    return Finding(Status.PASS, expected, observed, reason, "ok", deadline, (key,))


def _usual_end(recent: Sequence[Run], usual: timedelta, succeeded: datetime, deadline: datetime) -> datetime:
    # A sync that the history does not list yet cannot have begun before the last one ended.
    began = run.started_at if (run := runs.under_way(recent)) else succeeded
    # A sync that began late gets no extra time, since starting it makes no data newer.
    return began + usual * runs.USUAL_SLACK if began <= deadline else deadline


def _unread_history(situation: Situation, key: str) -> str | None:
    """Return why the sync history was not read.

    None if the API key or plan offers no history, since waiting for it would never end.
    """
    found = situation.evidence.get(key)
    if found is None:
        return "It was not read, because the watcher's requests_per_hour are spent."
    return None if found.source_answered else situation.refusal(key)
