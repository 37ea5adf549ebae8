"""An orchestrator's run counts only for the period that it covered: its date, interval or partition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal

from rescue_app.core import format
from rescue_app.core.facts.jobs import Alert, Schedule
from rescue_app.core.facts.runs import Run, RunOutcome
from rescue_app.core.job_rules import AlertRule
from rescue_app.core.schedules import MIN_GRACE, next_run
from rescue_app.core.spec import Due

DAY = timedelta(days=1)
OTHER_RUNS = AlertRule("other_runs", "Other runs", "failed run", "sync_failed", acceptable=True)
_NEVER = datetime.max.replace(tzinfo=UTC)
_TICKS_COMPARED = 8  # enough to pass a weekend or a long month

Origin = Literal["schedule", "event", "hand", "backfill"]


@dataclass(frozen=True)
class Claim:
    """What one run set out to cover. Lists of these are always newest first."""

    id: str
    outcome: RunOutcome
    origin: Origin
    began: datetime
    ended: datetime | None
    period: datetime  # for a run with no date of its own, when it was asked for
    is_dated: bool
    part: str = ""  # a partition that is no date, such as a region

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "cancelled")


def counted(claims: Sequence[Claim]) -> list[Claim]:
    """Leave out each run for an earlier period than a run before it. It is a backfill, whatever its name."""
    kept: list[Claim] = []
    reached: dict[str, datetime] = {}
    for claim in reversed(claims):
        newest = reached.get(claim.part)
        is_current = newest is None or claim.period >= newest
        if claim.origin == "backfill":
            # It can stand in for the job's own run, but only of the newest period.
            own = (each.period for each in claims if each.origin != "backfill" and each.part == claim.part)
            is_current &= bool(claim.is_dated or claim.part) and claim.period >= max(own, default=_NEVER)
        if is_current or claim.origin == "schedule":
            kept.append(claim)
            reached[claim.part] = max(claim.period, newest or claim.period)
    return kept[::-1]


def standing_failures(claims: Sequence[Claim], own: Sequence[Claim]) -> list[Claim]:
    """Return the failed runs that the newest success did not follow, or did not cover."""
    finished = [each for each in own if each.has_failed or each.outcome == "succeeded"]
    if not finished or finished[0].has_failed:  # the last run has a check of its own
        return []
    return [
        failure
        for failure in finished
        if failure.has_failed
        and not any(each.began >= _gave_up_at(failure) for each in _successes_since(failure, own))
        and not _was_repeated(failure, claims)
    ]


def periods_left_out(claims: Sequence[Claim], own: Sequence[Claim]) -> Iterator[tuple[str, str]]:
    """Yield a gap for the earlier periods whose run failed. A later period's success does not fill them."""
    newest = max((each.period for each in own if each.outcome == "succeeded"), default=None)
    missing = {
        failure.period
        for failure in claims
        if failure.has_failed
        and failure.is_dated
        and newest
        and failure.period < newest
        and not _was_repeated(failure, claims)
    }
    if missing:
        periods = format.listed([format.moment(each) for each in sorted(missing, reverse=True)])
        yield "earlier periods", f"A run failed and was not repeated, so data may be missing for {periods}."


def _gave_up_at(failure: Claim) -> datetime:
    """A run that died may be cancelled days later, and that says nothing about the runs in between."""
    return failure.began if failure.outcome == "cancelled" else failure.ended or failure.began


def _successes_since(failure: Claim, claims: Sequence[Claim]) -> Iterator[Claim]:
    for each in claims:
        if each.outcome == "succeeded" and each.part == failure.part and each.period >= failure.period:
            yield each


def _was_repeated(failure: Claim, claims: Sequence[Claim]) -> bool:
    """Whether a second try at its own period succeeded, and outlasted it."""
    later = (each.period for each in claims if each.origin == "schedule" and each.period > failure.period)
    # A person's run stands in for a scheduled one until the schedule moves on.
    until = min(later, default=_NEVER) if failure.origin == "schedule" else failure.period
    return any(
        each.period == failure.period or (each.origin == "hand" and each.period < until)
        for each in _successes_since(failure, claims)
        if each.began > failure.began and (each.ended or each.began) >= (failure.ended or failure.began)
    )


def failure_alert(code: str, run: Run, step: str) -> Alert:
    where = f" in {step} {format.listed(run.steps)}" if run.steps else ""
    because = f'. The reason given: "{run.reason.rstrip(".")}"' if run.reason else ""
    when = format.moment(run.ended_at or run.started_at)
    return Alert(code, f"{code} failed{where} at {when}, and no later run has made up for it{because}")


def outdated_since(period: datetime, began: datetime, lag: timedelta, length: timedelta) -> datetime | None:
    """Return when a run's period was due, if the run began only after the next one was due.

    `lag` is how long after its date a period is usually run.
    """
    return period + lag if began - period > lag + length + min(length / 2, MIN_GRACE) else None


def period_length(schedule: Schedule, after: datetime) -> timedelta | None:
    """The longest time between two scheduled runs."""
    if schedule.cron is None:
        return schedule.every
    due, ticks = Due(schedule.cron, schedule.timezone, timedelta(0)), [after]
    for _ in range(_TICKS_COMPARED):
        ticks.append(next_run(due, ticks[-1]))
    return longest_step(ticks)


def longest_step(times: Sequence[datetime]) -> timedelta | None:
    return max((later - earlier for earlier, later in pairwise(sorted(set(times)))), default=None)
