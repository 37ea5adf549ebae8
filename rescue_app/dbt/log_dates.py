"""Dates the runs in a text log, which has local times of day and no dates."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from rescue_app.dbt.log import LoggedRun

_ZONE_STEP = timedelta(minutes=15)  # every zone is a whole number of these from UTC
_TO_WRITE = timedelta(seconds=2)


@dataclass(frozen=True)
class DatedRun:
    logged: LoggedRun
    shift: timedelta  # from the log's times to real ones
    is_certain: bool  # otherwise this is the latest day on which it can have run

    @property
    def started_at(self) -> datetime:
        return self.logged.started_at + self.shift

    @property
    def heard_at(self) -> datetime:
        return self.logged.heard_at + self.shift


def dated(
    runs: Sequence[LoggedRun], written_at: datetime, ends: Mapping[str, datetime], artifacts: Path
) -> list[DatedRun]:
    """Date each run by its results, or by the SQL that it left in `artifacts`, or else by the runs around it.

    `ends` has the end of each invocation whose results are known. The log was last written at `written_at`.
    """
    found: list[DatedRun] = []
    sql_files, latest, shift = cache(lambda: _sql_files(artifacts)), written_at, timedelta.max
    for run in reversed(runs):
        if run.is_dated:
            found.append(DatedRun(run, timedelta(0), is_certain=True))
        else:
            shift = min(shift, _whole_zones(latest - run.heard_at))
            known = (
                _whole_zones(ends[run.id] - run.heard_at)
                if run.id in ends
                else _by_sql(run, shift, sql_files)
            )
            shift = shift if known is None else known
            found.append(DatedRun(run, shift, is_certain=known is not None))
        # Runs may overlap, so the one before may have ended after this one began.
        latest = found[-1].heard_at if run.is_dated else written_at
    return _in_order(found[::-1])


def _in_order(runs: list[DatedRun]) -> list[DatedRun]:
    """A log's file may be dated by a slow clock, but no run began before the one above it."""
    for place in range(1, len(runs)):
        before, run = runs[place - 1], runs[place]
        if not (run.is_certain or before.logged.is_dated) and run.started_at < before.started_at:
            runs[place] = DatedRun(run.logged, before.shift, is_certain=False)
    return runs


def _by_sql(run: LoggedRun, most: timedelta, files: Callable[[], Mapping[str, datetime]]) -> timedelta | None:
    """dbt saves a node's SQL as it runs it. A file that was written at the logged second is of this run."""
    for unique_id, logged_at in run.wrote_sql_at.items():
        if written_at := files().get("".join(unique_id.split(".")[2:3])):
            shift = _whole_zones(written_at - logged_at)
            is_same_hour = (most - shift + timedelta(hours=1)) % timedelta(days=1) <= timedelta(hours=2)
            if abs(written_at - logged_at - shift) <= _TO_WRITE and shift <= most and is_same_hour:
                return shift
    return None


def _sql_files(artifacts: Path) -> dict[str, datetime]:
    found = {}
    for path in artifacts.glob("run/**/*.*"):
        with suppress(OSError):
            found[path.stem] = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return found


def _whole_zones(span: timedelta) -> timedelta:
    return round(span / _ZONE_STEP) * _ZONE_STEP
