"""Which period each run of a DAG covered."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from rescue_app.connectors import periods
from rescue_app.connectors.airflow.replies import DagRun
from rescue_app.connectors.periods import DAY, Claim, Origin
from rescue_app.core.facts.jobs import Schedule

_ORIGINS: dict[str, Origin] = {"scheduled": "schedule", "manual": "hand", "backfill": "backfill"}
_MONTH = timedelta(days=31)


def claims(runs: Sequence[DagRun], schedule: Schedule) -> list[Claim]:
    # Such a DAG reads its date as `{{ ds }}`, so a person may give any time of that day.
    by_day = _runs_at_most_daily(schedule)
    return [
        Claim(
            run.dag_run_id,
            run.outcome,
            _ORIGINS.get(run.run_type, "event"),
            run.began,
            run.end_date,
            period.replace(hour=0, minute=0, second=0, microsecond=0) if by_day else period,
            run.date is not None,
            "" if run.partition_date else run.partition_key or "",
        )
        for run, period in zip(runs, _periods(runs, schedule), strict=True)
    ]


def _periods(runs: Sequence[DagRun], schedule: Schedule) -> Iterator[datetime]:
    """A person's run for any time between two scheduled runs repeats the first of them."""
    scheduled = [run.period for run in runs if run.run_type == "scheduled"]
    for run in runs:
        last = max((each for each in scheduled if each <= run.period), default=None)
        length = periods.period_length(schedule, last) if last and run.run_type == "manual" else None
        yield last if last and length and run.period - last < length else run.period


def _runs_at_most_daily(schedule: Schedule) -> bool:
    if schedule.cron:
        return all(field.isdigit() for field in schedule.cron.split()[:2])
    return schedule.every is not None and schedule.every >= DAY


def outdated_since(success: DagRun, runs: Sequence[DagRun], schedule: Schedule) -> datetime | None:
    """Return when the success's period was due, if it ran so late that it is no sign of fresh data."""
    # The scheduler's own runs are due at `run_after`, whatever date their timetable gives them.
    lags = (run.run_after - run.period for run in runs if run.run_type == "scheduled")
    lag, length = next(lags, timedelta(0)), periods.period_length(schedule, success.period)
    if length is None:
        # Whatever starts it may name a period by its first day, and run it once it is over.
        seen = periods.longest_step([run.period for run in runs]) or DAY
        length = min(max(seen, DAY), _MONTH)
        lag = length if schedule.kind == "manual" else lag
    return periods.outdated_since(success.period, success.began, lag, length)
