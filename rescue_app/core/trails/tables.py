"""A table's rows, NULLs, repeats and segments day by day, as its contents were last read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from rescue_app.core.content import profiles
from rescue_app.core.content.loads import HISTORY
from rescue_app.core.content.survey import MOST_VALUES
from rescue_app.core.facts.contents import Clock, ContentReading, Grain, Profile

KEPT_DAYS, KEPT_HOURS = HISTORY[Grain.DAY], timedelta(days=7)

Counts = tuple[int | None, ...]  # one for each of a trail's days. None: it was not counted then


@dataclass(frozen=True)
class TableTrail:
    """With no `clock`, a day holds the whole table as it was when last read on that day."""

    clock: Clock | None
    day_starts: int
    since: datetime  # from here on, a day or hour that is left out had no rows, if there is a clock
    days: tuple[datetime, ...] = ()  # when each starts, oldest first
    rows: Counts = ()
    repeats: Mapping[str, Counts] = field(default_factory=dict)  # by key
    nulls: Mapping[str, Counts] = field(default_factory=dict)  # by column
    segments: Mapping[str, Mapping[str, Counts]] = field(default_factory=dict)  # by column, then by value
    hours: tuple[tuple[datetime, int], ...] = ()  # when each starts, and its rows
    key_id: str = ""  # of the key that its hidden values are under

    def then(self, later: "TableTrail") -> "TableTrail":
        """The later read replaces all that it reached. Columns that it lacks are forgotten."""
        if (self.clock, self.day_starts) != (later.clock, later.day_starts):
            return later
        if not later.days:  # it names no column, so keep ours
            later = replace(
                self,
                since=later.since,
                days=(),
                rows=(),
                repeats=dict.fromkeys(self.repeats, ()),
                nulls=dict.fromkeys(self.nulls, ()),
                segments={column: {} for column in self.segments},
                hours=(),
            )
        oldest = max(self.days[-1:] + later.days[-1:], default=later.since) - KEPT_DAYS
        kept = [place for place, start in enumerate(self.days) if oldest <= start < later.since]

        def joined(before: Counts | None, after: Counts | None, *, counted: bool = False) -> Counts:
            blank = 0 if counted else None
            return (*(before[n] if before else blank for n in kept), *(after or (0,) * len(later.days)))

        def values(column: str) -> Mapping[str, Counts]:
            before = self.segments.get(column, {}) if self.key_id == later.key_id else {}
            after = later.segments.get(column, {})
            return _largest(
                {
                    value: joined(before.get(value), after.get(value), counted=bool(before))
                    for value in (*before, *after)
                }
            )

        first_hour = later.hours[0][0] if later.hours else later.since
        hours = [each for each in self.hours if each[0] < min(first_hour, later.since)]
        return TableTrail(
            later.clock,
            later.day_starts,
            max(min(self.since, later.since), oldest),
            (*(self.days[n] for n in kept), *later.days),
            joined(self.rows, later.rows),
            {key: joined(self.repeats.get(key), each) for key, each in later.repeats.items()},
            {name: joined(self.nulls.get(name), each) for name, each in later.nulls.items()},
            {column: values(column) for column in later.segments},
            _recent([*hours, *later.hours]),
            later.key_id,
        )


def trail_of(reading: ContentReading, day_starts: int, read_at: datetime) -> TableTrail | None:
    """None for a read that has nothing to show."""
    plan = reading.plan
    if plan.clock is None:
        since = profiles.start_of(read_at, Grain.DAY, 0)
        days, hours = {since: [reading.rest]} if reading.rest else {}, {}
    else:
        since = profiles.start_of(reading.since, Grain.DAY, day_starts)
        since += Grain.DAY.span if since < reading.since else timedelta(0)  # that day was read only in part
        days = {
            at: each
            for at, each in profiles.by_start(reading.hours, Grain.DAY, day_starts).items()
            if at >= since
        }
        hours = {} if reading.whole_days else profiles.by_start(reading.hours, Grain.HOUR, day_starts)
    if not days:  # with a clock, those days have lost any rows that they had
        return TableTrail(plan.clock, day_starts, since) if plan.clock else None
    parts = list(days.values())
    return TableTrail(
        plan.clock,
        day_starts if plan.clock else 0,
        since,
        tuple(days),
        tuple(sum(each.rows for each in day) for day in parts),
        {
            key.name: tuple(sum(each.repeats.get(key.name, 0) for each in day) for day in parts)
            for key in plan.keys
        },
        {
            name: tuple(sum(each.columns[name].nulls for each in day) for day in parts)
            for name in parts[-1][-1].columns
        },
        {column: found for column in plan.segments if (found := _values(column, parts))},
        _recent((at, sum(each.rows for each in hour)) for at, hour in hours.items() if at >= reading.since),
        reading.key_id,
    )


def _values(column: str, days: Sequence[Sequence[Profile]]) -> Mapping[str, Counts]:
    totals = [Counter[str]() for _ in days]
    for total, day in zip(totals, days, strict=True):
        for each in day:
            total.update(each.segments.get(column, {}))
    return _largest({value: tuple(day[value] for day in totals) for value in set().union(*totals)})


def _largest(values: Mapping[str, Counts]) -> Mapping[str, Counts]:
    rows = {value: sum(filter(None, counts)) for value, counts in values.items()}
    ranked = sorted(filter(rows.get, rows), key=lambda value: (-rows[value], value))
    return {value: values[value] for value in ranked[:MOST_VALUES]}


def _recent(hours: Iterable[tuple[datetime, int]]) -> tuple[tuple[datetime, int], ...]:
    listed = list(hours)
    return tuple(each for each in listed if each[0] > listed[-1][0] - KEPT_HOURS)
