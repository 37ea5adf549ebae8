"""Chooses the column that groups a table's rows by time, and counts the rows in each hour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rescue_app.core import times
from rescue_app.core.content import columns
from rescue_app.core.content.loads import HISTORY
from rescue_app.core.content.row_counts import FEWEST_LOADS
from rescue_app.core.facts.contents import Clock, ContentProbe, Grain
from rescue_app.warehouse.catalogue import Table, Unresolved
from rescue_app.warehouse.column_sql import NATIVE, Column
from rescue_app.warehouse.content_sql import ContentSql
from rescue_app.warehouse.names import quote, unquote
from rescue_app.warehouse.steps import Steps
from rescue_app.warehouse.values import as_number, number_literal, read_time

_MOST_TRIED = 2  # business times
_FEWEST_HOURS = 13
_CHANGES = ("updated", "modified", "changed", "deleted")
_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Hour:
    first: datetime
    last: datetime
    bounds: tuple[str, str]
    whole_day: bool
    rows: int = 0


@dataclass(frozen=True)
class Timed:
    clock: Clock
    column: Column

    @classmethod
    def of(cls, table: Table, probe: ContentProbe, clock: Clock) -> "Timed":
        """Raises Unresolved."""
        own = probe.table
        if clock.column:
            return cls(clock, table.time_column(clock.column))
        return cls(clock, table.computed(own.column) if own.computed else table.time_column(own.column))

    def since(self, start: datetime) -> str:
        return self.column.since(start, self.clock.timezone)

    def hour(self, first: object, last: object, now: datetime) -> Hour | None:
        """Return None if the values are not times, or lie in the future."""
        zone = self.clock.timezone
        native = self.column.family in NATIVE
        low = read_time(first, native=native)
        high = low if last == first else read_time(last, native=native)
        if low is None or high is None:
            return None
        start = times.nominal(low.time, zone)
        if start > now and not times.may_be_real(low.time, zone, now):
            return None
        ends = (start, start) if high is low else sorted((start, times.nominal(high.time, zone)))
        if native:  # literals have whole seconds
            begin, end = low.time.value, high.time.value + _SECOND
            bounds = self.column.literal(begin, begin), self.column.literal(end, end)
        else:
            bounds = _literal(first), _literal(last)
        return Hour(ends[0], ends[1], bounds, low.time.whole_day)


def _literal(raw: object) -> str:
    if isinstance(raw, str):
        return "'" + raw.replace("'", "").replace("\\", "") + "'"
    number = as_number(raw)
    assert number is not None
    return number_literal(number)


def choose_clock(
    sql: ContentSql, probe: ContentProbe, now: datetime
) -> Steps[tuple[Timed, list[Hour]] | None]:
    """Use the load time if it has a history. After a full sync it has none, so a business time is used."""
    tried = []
    for clock in _candidates(sql, probe):
        try:
            timed = Timed.of(sql.table, probe, clock)
        except Unresolved:
            continue
        hours = yield from count_hours(sql, timed, probe, now)
        days = len({each.first.date() for each in hours})
        if days > FEWEST_LOADS or (clock.column is None and len(hours) >= _FEWEST_HOURS):
            return timed, hours
        tried.append((timed, hours))
    return next((each for each in tried if each[0].clock.column is None and each[1]), None)


def count_hours(sql: ContentSql, timed: Timed, probe: ContentProbe, now: datetime) -> Steps[list[Hour]]:
    """Count the rows in each recent hour, oldest first."""
    start = min(probe.newest or now, now) - HISTORY[Grain.DAY]
    (rows,) = yield [replace(sql, clock=timed.column, recent=timed.since(start)).hour_counts()]
    hours = (
        replace(hour, rows=int(count))
        for first, last, count in rows
        if (hour := timed.hour(first, last, now))
    )
    return sorted(hours, key=lambda each: each.first)


def _candidates(sql: ContentSql, probe: ContentProbe) -> Iterator[Clock]:
    own = probe.table
    if own.column:
        yield Clock(None, own.timezone)
    if probe.event and unquote(probe.event.column or "") not in probe.refused:
        yield probe.event
    names: Sequence[str] = [
        each.name
        for each in sql.table.columns
        if columns.holds_times(each.name, each.type)
        and columns.is_judged(each.name, probe.rule.ignore)
        and each.name not in (*probe.refused, *sql.real_names)
        and not (columns.is_load_mark(each.name) or columns.looks_personal(each.name))
        and each.name.lower() != own.column.strip('"').lower()
    ]
    # A row keeps its time of creation, while its time of change moves it from one day to another.
    for name in sorted(names, key=lambda name: any(word in name.lower() for word in _CHANGES))[:_MOST_TRIED]:
        yield Clock(quote(name))
