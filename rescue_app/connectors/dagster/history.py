"""Decides which of a job's runs count, by the steps and the partition that each one covered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise

from rescue_app.connectors import periods
from rescue_app.connectors.dagster import partitions
from rescue_app.connectors.dagster.replies import FINISHED, STARTED, Asset, RunRow, Steps, at
from rescue_app.connectors.periods import Claim, Origin
from rescue_app.core.facts.jobs import Schedule

_ONE_TICK = timedelta(minutes=5)


@dataclass(kw_only=True)
class History:
    """Its cached properties may be read only once the fields that they use are filled."""

    other_locations: frozenset[str]  # runs in these belong to another job of the same name
    rows: dict[str, RunRow] = field(default_factory=dict)  # by id
    assets: list[Asset] = field(default_factory=list)
    steps: dict[str, Steps] = field(default_factory=dict)  # by run
    ops: dict[str, set[str]] = field(default_factory=dict)  # by snapshot: the job's, as it was at that run
    partition_keys: list[str] = field(default_factory=list)  # the newest that the job has

    @cached_property
    def own_rows(self) -> list[RunRow]:
        own = (row for row in self.rows.values() if row.location not in self.other_locations)
        return sorted(own, key=lambda row: row.creation_time, reverse=True)

    @cached_property
    def claims(self) -> list[Claim]:
        """One for each run of the whole job."""
        whole = (row for row in self.own_rows if self._is_whole(row) or row.run_id in self._finishers)
        return [self._claim(row) for row in whole]

    @cached_property
    def counted(self) -> list[Claim]:
        return periods.counted(self.claims)

    @cached_property
    def runs(self) -> list[RunRow]:
        """The runs that count, newest first.

        Unfinished runs older than the last success are dropped, since a run that died stays "started" for
        ever.
        """
        rows = [self.rows[each.id] for each in self.counted]
        success = next((row.creation_time for row in rows if row.status == "SUCCESS"), 0)
        return [row for row in rows if row.status in FINISHED or row.creation_time > success]

    @cached_property
    def other_failures(self) -> list[RunRow]:
        return [self.rows[each.id] for each in periods.standing_failures(self.claims, self.counted)]

    @property
    def finished(self) -> RunRow | None:
        return next((row for row in self.runs if row.status in FINISHED), None)

    @property
    def running(self) -> RunRow | None:
        return next((row for row in reversed(self.runs) if row.status in STARTED), None)

    def ancestors(self, row: RunRow) -> list[RunRow]:
        """The runs that it is a retry of, nearest first."""
        found = [row]
        while (parent := self.rows.get(found[-1].parent_run_id or "")) and parent not in found:
            found.append(parent)
        return found[1:]

    def is_past(self, partition: str | None) -> bool:
        date = partitions.split(partition)[0]
        return date is not None and any(each.is_dated and each.period > date for each in self.counted)

    def steps_left(self, row: RunRow) -> set[str]:
        """The steps that neither the run nor those that it retries got through."""
        line = [row, *self.ancestors(row)]
        # A mapped step is planned as `op[?]`, and may run no times at all. Assets are judged one by one.
        planned = () if self.assets or line[-1].status == "SUCCESS" else line[-1].step_keys_to_execute or ()
        left = {key for key in planned if "[" not in key}
        for each in reversed(line):
            if steps := self.steps.get(each.run_id):
                left = (left | set(steps.keys("FAILURE"))) - set(steps.keys("SUCCESS", "SKIPPED"))
        return left

    def failure_with_sequels(self) -> tuple[RunRow, list[RunRow]] | None:
        """The newest failure, with the later successes of its partition that people began, oldest first."""
        failed = (
            row for row in self.own_rows if row.status in ("FAILURE", "CANCELED") and not row.is_backfill
        )
        if (failure := next(failed, None)) is None:
            return None
        sequels = [
            row
            for row in reversed(self.own_rows)
            if row.status == "SUCCESS"
            and row.creation_time > (failure.end_time or failure.creation_time)
            and not (row.is_automatic or row.parent_run_id)
            and row.partition == failure.partition
        ]
        return (failure, sequels) if sequels else None

    def outdated_since(self, schedule: Schedule, now: datetime) -> datetime | None:
        """Return how far the last success brought the data, if that is short of when it ran."""
        success = next((each for each in self.counted if each.outcome == "succeeded"), None)
        if success is None or success.origin == "schedule":
            return None
        return min(
            filter(None, (self._due_at(success, schedule, now), *self._other_parts(success))), default=None
        )

    def _due_at(self, success: Claim, schedule: Schedule, now: datetime) -> datetime | None:
        if not success.is_dated:
            is_retry = success.period < at(self.rows[success.id].creation_time)
            length = periods.period_length(schedule, success.period) if is_retry else None
            return (
                periods.outdated_since(success.period, success.began, timedelta(0), length)
                if length
                else None
            )
        dates = [date for key in self.partition_keys if (date := partitions.split(key)[0])]
        if not dates or success.period >= max(dates):
            return None
        length = periods.longest_step(dates) or periods.DAY
        automatic = ((each, self.rows[each.id]) for each in self.counted if each.is_dated)
        lags = [at(row.creation_time) - each.period for each, row in automatic if row.is_automatic]
        # A key names no time zone, but the age of the newest one allows for it.
        lag = min(lags, default=(now - max(dates)) // length * length)
        return periods.outdated_since(success.period, success.began, lag, length)

    def _other_parts(self, success: Claim) -> Iterator[datetime | None]:
        """A run for one region is no news of the others that its schedule runs with it."""
        scheduled = [each for each in self.counted if each.origin == "schedule"]
        asked = {each.id: at(self.rows[each.id].creation_time) for each in scheduled}
        parts = {each.part for each in scheduled if asked[scheduled[0].id] - asked[each.id] < _ONE_TICK}
        for part in parts - {success.part}:
            yield next((e.ended for e in self.counted if e.part == part and e.outcome == "succeeded"), None)

    @cached_property
    def _finishers(self) -> dict[str, RunRow]:
        """Maps a run of part of the job to the failed run whose remaining work it completed."""
        found = self.failure_with_sequels()
        if found is None or not self._is_whole(found[0]):
            return {}
        failure, sequels = found
        if self.assets:
            began = [failure, *self.ancestors(failure)][-1].creation_time
            left = {each.asset_key.name for each in self._buildable if not each.was_built_since(began)}
        elif not (left := self.steps_left(failure)):
            return {}
        for row in sequels:
            if self._is_whole(row):
                break
            done = (
                [key.name for key in row.asset_selection or ()] if self.assets else row.step_keys_to_execute
            )
            left -= set(done or ())
            if done and not left:
                return {row.run_id: failure}
        return {}

    @property
    def _buildable(self) -> list[Asset]:
        return [each for each in self.assets if each.is_materializable]

    def _claim(self, row: RunRow) -> Claim:
        date, part = partitions.split(row.partition)
        finished = self._finishers.get(row.run_id)
        first = [finished or row, *self.ancestors(finished or row)][-1]
        # A retry works on the first run's outputs, or on the dates in its configuration.
        repeats = finished or _leaves_steps_out(row, first) or (first.is_automatic and row.has_config)
        origin: Origin = "event" if row.is_automatic or date else "hand"
        if row.is_backfill or row.is_scheduled:
            origin = "backfill" if row.is_backfill else "schedule"
        return Claim(
            row.run_id,
            row.outcome,
            origin,
            row.began,
            at(row.end_time) if row.end_time else None,
            date or at((first if repeats else row).creation_time),
            date is not None,
            part,
        )

    def _is_whole(self, row: RunRow) -> bool:
        """Whether the run covers the whole job. A retry counts as the run that it finishes."""
        line = [row, *self.ancestors(row)]
        first = line[-1]
        # After a success there is nothing to finish, so only a repeat of every step does the job's work.
        for child, parent in pairwise(line):
            if parent.status == "SUCCESS" and _leaves_steps_out(child, first):
                return False
        if first.may_leave_out_steps:
            ran = {key.partition("[")[0] for key in first.step_keys_to_execute or ()}
            if not ((ops := self.ops.get(first.pipeline_snapshot_id or "")) and ops <= ran):
                return False
        # A run of checks alone reports no selection of assets, just as a run of all of them does.
        if first.asset_selection is None and not first.asset_check_selection:
            return not first.solid_selection
        selected = {key.name for key in first.asset_selection or ()}
        return {each.asset_key.name for each in self._buildable} <= selected


def _leaves_steps_out(row: RunRow, whole: RunRow) -> bool:
    steps, every = row.step_keys_to_execute, whole.step_keys_to_execute
    return steps is not None and (every is None or set(steps) < set(every))
