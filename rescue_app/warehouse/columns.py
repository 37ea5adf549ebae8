"""Finds the newest time in a column, ignoring future-dated values, and counts the table's rows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy.exc import DBAPIError

from rescue_app.core import times
from rescue_app.core.escape import can_be_shown
from rescue_app.core.facts.tables import MAX_COUNTED_ROWS, ColumnFacts, ColumnState, Size, TimeValue
from rescue_app.core.spec import ColumnProbe
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse import one_pass
from rescue_app.warehouse.catalogue import READABLE, Table, Unresolved, find_table
from rescue_app.warehouse.column_sql import NATIVE, ColumnSql
from rescue_app.warehouse.dialects.base import CatalogueColumn, DialectError, Family, Storage
from rescue_app.warehouse.names import quote
from rescue_app.warehouse.row_counts import count_sql, not_deleted
from rescue_app.warehouse.session import Session
from rescue_app.warehouse.values import as_number, read_time

# A cloud warehouse takes seconds over even the smallest query.
_BONUS_SECONDS, _METERED_BONUS_SECONDS = 1.0, 10.0

# A columnar warehouse counts up to this limit in one query, because a second would be billed too.
_COLUMNAR_COUNT = 16_000_000

Row = Sequence[Any]


@dataclass(frozen=True)
class Ask:
    sql: str
    bonus: bool = False  # if it fails, the answer is None and the rest of the probe still counts
    scanned_rows: int = 0  # an estimate of the rows that it scans, if known


# A probe asks for one row at a time, so that it can be run alone or in step with others.
Steps = Generator[Ask, Row | None, ColumnFacts]


def probe_column(session: Session, probe: ColumnProbe, now: datetime) -> ColumnFacts:
    steps, row = column_steps(session, probe, now), None
    try:
        while True:
            ask = steps.send(row)
            row = _bonus(session, ask.sql) if ask.bonus else session.rows(ask.sql)[0]
    except StopIteration as finished:
        facts: ColumnFacts = finished.value
    return facts


def _bonus(session: Session, sql: str) -> Row | None:
    seconds = _METERED_BONUS_SECONDS if session.dialect.metered else _BONUS_SECONDS
    try:
        return session.rows(sql, session.deadline.within(min(seconds, session.deadline.remaining / 2)))[0]
    except (DBAPIError, DialectError):
        return None


def column_steps(session: Session, probe: ColumnProbe, now: datetime) -> Steps:
    columns: list[CatalogueColumn] = []
    ran: list[str] = []
    try:
        table = find_table(session, probe.table)
        columns = [column for column in table.columns if not column.ingestion_grain]
        found = _candidate(table, probe)
        steps, row = _read(table, found or probe, probe.until or now, session.horizons.of(probe, now)), None
        while True:
            ask = steps.send(row)
            ran.append(ask.sql)
            row = yield ask
    except StopIteration as finished:
        session.horizons.note(probe, finished.value.newest)
        listed = table.columns[0]
        facts: ColumnFacts = replace(
            finished.value,
            is_view=listed.storage is Storage.VIEW,
            built_at=listed.built_at,
            unchanged_since=listed.unchanged_since,
            dating=listed.dating,
            refreshes=listed.refreshes,
            writes=listed.writes,
            unseen=listed.unseen,
        )
        facts = _in_zone_of(found, facts) if found else facts
    except Unresolved as problem:
        facts = ColumnFacts(problem.state, detail=problem.detail)
    layout = (
        tuple((_shown(each.name), _shown(each.type)) for each in columns) if probe.role == "loaded_at" else ()
    )
    return replace(facts, columns=layout, sql=tuple(ran))


def _shown(text: str) -> str:
    """Make a name safe to show on pages, because anyone upstream may have chosen it."""
    return text if can_be_shown(text) else Redactor(()).line(text)


def _candidate(table: Table, probe: ColumnProbe) -> ColumnProbe | None:
    if not probe.candidates:
        return None
    readable = {
        each.name.lower(): each.name
        for each in table.columns
        if table.dialect.family(each.type) is not Family.OTHER
    }
    found = ((readable[name], zone) for name, zone in probe.candidates if name in readable)
    return next((replace(probe, column=quote(name), timezone=zone) for name, zone in found), None)


def _in_zone_of(found: ColumnProbe, facts: ColumnFacts) -> ColumnFacts:
    """Attach the found column's time zone to its times, because callers know only their own probe's zone."""

    def zoned(time: TimeValue | None) -> TimeValue | None:
        if time is None or time.whole_day or times.lacks_zone(time, found.timezone):
            return time
        return replace(time, value=times.nominal(time, found.timezone))

    return replace(facts, column=found.column, newest=zoned(facts.newest), future=zoned(facts.future))


def column_sql(table: Table, probe: ColumnProbe, now: datetime) -> ColumnSql:
    column, conditions = (
        table.computed(probe.column) if probe.computed else table.time_column(probe.column),
        [],
    )
    if probe.lookback:
        partition = (
            column if probe.lookback.column == probe.column else table.time_column(probe.lookback.column)
        )
        zone = probe.timezone if partition == column else None
        conditions.append(partition.since(now - probe.lookback.span, zone))
    if probe.filter:
        conditions.append(_enclosed(probe.filter))
    return ColumnSql(table.dialect, table.sql, column, probe.timezone, " AND ".join(conditions) or None)


def _enclosed(condition: str) -> str:
    return f"({condition}\n)"  # it may end in a comment


def _read(table: Table, probe: ColumnProbe, now: datetime, horizon: datetime) -> Steps:
    matching = None  # what is known so far about the number of rows that the probe reads
    live = None  # how many of them are not marked as deleted, where that is known
    if probe.role == "size" or probe.exists_only:
        facts = ColumnFacts(ColumnState.READ)
    elif not probe.column:
        only = [_enclosed(probe.filter)] if probe.filter else []
        (has_rows,) = (yield Ask(count_sql(table, 1, *only))) or ()
        facts = ColumnFacts(ColumnState.READ) if has_rows else _no_rows(probe)
        matching = Size(int(has_rows), at_least=bool(has_rows))
    else:
        try:
            sql = column_sql(table, probe, now)
        except Unresolved as problem:  # the table's rows can still be counted
            facts = ColumnFacts(problem.state, detail=problem.detail)
        else:
            rows, live, highest, load_rows = yield from _first_query(table, sql, probe, horizon)
            matching = Size(
                int(rows if live is None else bool(rows)), bool(rows) and not table.dialect.columnar
            )
            facts = yield from _measure(sql, probe, now, bool(rows), highest, load_rows)
    if not probe.count_to:
        return facts
    if live is not None and not (probe.lookback or probe.filter_moves):
        return replace(facts, size=Size(live))
    return replace(facts, size=(yield from _count(table, probe, matching)))


def _first_query(
    table: Table, sql: ColumnSql, probe: ColumnProbe, horizon: datetime
) -> Generator[Ask, Row | None, Row]:
    """Return the same columns as `one_pass.select`, with None for any that needs a separate query."""
    scanned = one_pass.rows_scanned(table, probe)
    if one_pass.suits(sql, probe, scanned):
        live = list(not_deleted(table, probe.counted_filter))
        select = one_pass.select(sql, probe.load_window, live, horizon)
        return (yield Ask(select, scanned_rows=scanned or 0)) or ()
    rows, highest = (yield Ask(sql.top(), scanned_rows=scanned or 0)) or ()
    return rows, None, highest, None


def _count(
    table: Table, probe: ColumnProbe, matching: Size | None
) -> Generator[Ask, Row | None, Size | None]:
    """Count the table's rows.

    A moving window would distort the count, so it is ignored where that is safe.
    """
    only, dialect = probe.counted_filter, table.dialect
    windowed, live = probe.lookback or probe.filter_moves, list(not_deleted(table, only))
    if matching and not matching.at_least and not windowed and not (matching.rows and live):
        return matching
    size = Size(1, at_least=True) if matching and matching.rows and not live else None
    steps = (_COLUMNAR_COUNT,) if dialect.columnar else probe.count_to
    if windowed and dialect.metered:
        steps = ()
    elif probe.lookback and not _may_look_past_window(probe):
        steps = () if size else (1,)  # only to tell an emptied table from a stale one
    for most in steps:
        row = yield Ask(count_sql(table, most, *([_enclosed(only)] if only else []), *live), bonus=True)
        if row is None:
            break
        size = Size(int(row[0]), at_least=row[0] >= most)
        if not size.at_least:
            break
    return size


def _may_look_past_window(probe: ColumnProbe) -> bool:
    """False if there is a partition filter, or a filter that could make a bounded query scan every row."""
    return bool(probe.lookback and probe.lookback.column == probe.column and not probe.filter)


def _no_rows(probe: ColumnProbe) -> ColumnFacts:
    # `allow_empty` excuses an empty table, but not a filter that matches no row.
    return ColumnFacts(ColumnState.FILTERED_OUT if probe.filter else ColumnState.EMPTY)


def _measure(
    sql: ColumnSql,
    probe: ColumnProbe,
    now: datetime,
    has_rows: bool,
    highest: object,
    highest_load: int | None,
) -> Steps:
    if not has_rows and probe.lookback:
        return (yield from _beyond_lookback(sql, probe))
    if not has_rows:
        return _no_rows(probe)
    if highest is None:
        return ColumnFacts(ColumnState.ALL_NULL)

    native, zone = sql.column.family in NATIVE, probe.timezone
    top = read_time(highest, native=native)
    past_top = top if top and not times.is_future(top.time, zone, now) else None
    is_text = not native and as_number(highest) is None and isinstance(highest, str)
    readings = [top]
    # Text with mixed offsets does not sort by time, so its highest value need not be its newest.
    if past_top is None or is_text:
        near = past_top.time.value if past_top else None
        others = sql.not_future(now, numbers=top is None or not is_text, text=is_text, near=near)
        answer = yield Ask(others)
        readings += [read_time(raw, native=native) for raw in answer or ()]

    ordered = sorted(filter(None, readings), key=lambda reading: times.nominal(reading.time, zone))
    past = [reading for reading in ordered if not times.is_future(reading.time, zone, now)]
    future = ordered[len(past)].time if len(ordered) > len(past) else None
    if past:
        detail = "" if top else "Some of its values are not times, and were left out."
        load_rows = min(highest_load, MAX_COUNTED_ROWS) if highest_load and past_top else None
        if probe.load_window and load_rows is None:
            count = yield Ask(sql.load_size(past[-1], probe.load_window), bonus=True)
            load_rows = int(count[0]) if count else None
        return ColumnFacts(ColumnState.READ, past[-1].time, future, detail, load_rows)
    if future:
        return ColumnFacts(
            ColumnState.BEYOND_LOOKBACK if probe.lookback else ColumnState.ONLY_FUTURE, None, future
        )
    return ColumnFacts(ColumnState.UNREADABLE, detail=READABLE)


def _beyond_lookback(sql: ColumnSql, probe: ColumnProbe) -> Steps:
    """Tell old rows from no rows and from no times. This never reads past a partition filter."""
    if _may_look_past_window(probe) and not sql.dialect.metered:
        has_rows, has_times = (yield Ask(sql.anything(), bonus=True)) or (True, True)
        if not has_times:
            return ColumnFacts(ColumnState.ALL_NULL if has_rows else ColumnState.EMPTY)
    return ColumnFacts(ColumnState.BEYOND_LOOKBACK)
