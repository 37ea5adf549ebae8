"""Find the newest time in a column, leaving future-dated values aside."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy.exc import DBAPIError

from rescue_app.core import times
from rescue_app.core.evidence import ColumnFacts, ColumnState
from rescue_app.core.spec import ColumnProbe
from rescue_app.warehouse.catalogue import READABLE, Table, Unresolved, find_table
from rescue_app.warehouse.column_sql import NATIVE, ColumnSql
from rescue_app.warehouse.dialects.base import CatalogueColumn, DialectError
from rescue_app.warehouse.session import Session
from rescue_app.warehouse.values import Reading, as_number, read_time

# A cloud warehouse takes seconds over even the smallest query.
_COUNT_SECONDS, _METERED_COUNT_SECONDS = 1.0, 10.0


def probe_column(session: Session, probe: ColumnProbe, now: datetime) -> ColumnFacts:
    columns: list[CatalogueColumn] = []
    try:
        table = find_table(session, probe.table)
        columns = [column for column in table.columns if not column.ingestion_grain]
        facts = _measure(session, column_sql(table, probe, now), probe, now)
    except Unresolved as problem:
        facts = ColumnFacts(problem.state, detail=problem.detail)
    layout = tuple((each.name, each.type) for each in columns) if probe.role == "loaded_at" else ()
    return replace(facts, columns=layout, sql=tuple(session.sql))


def column_sql(table: Table, probe: ColumnProbe, now: datetime) -> ColumnSql:
    column, conditions = table.time_column(probe.column), []
    if probe.lookback:
        partition = table.time_column(probe.lookback.column)
        zone = probe.timezone if partition == column else None
        conditions.append(partition.since(now - probe.lookback.span, zone))
    if probe.filter:
        conditions.append(f"({probe.filter}\n)")  # it may end in a comment
    return ColumnSql(table.dialect, table.sql, column, probe.timezone, " AND ".join(conditions) or None)


def _measure(session: Session, sql: ColumnSql, probe: ColumnProbe, now: datetime) -> ColumnFacts:
    has_rows, highest = session.rows(sql.top())[0]
    if not has_rows:
        return ColumnFacts(ColumnState.BEYOND_LOOKBACK if probe.lookback else ColumnState.EMPTY)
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
        readings += [read_time(raw, native=native) for raw in session.rows(others)[0]]

    ordered = sorted(filter(None, readings), key=lambda reading: times.nominal(reading.time, zone))
    past = [reading for reading in ordered if not times.is_future(reading.time, zone, now)]
    future = ordered[len(past)].time if len(ordered) > len(past) else None
    if past:
        detail = "" if top else "Some of its values are not times, and were left out."
        load_rows = _count_load(session, sql, past[-1], probe)
        return ColumnFacts(ColumnState.READ, past[-1].time, future, detail, load_rows)
    if future:
        return ColumnFacts(
            ColumnState.BEYOND_LOOKBACK if probe.lookback else ColumnState.ONLY_FUTURE, None, future
        )
    return ColumnFacts(ColumnState.UNREADABLE, detail=READABLE)


def _count_load(session: Session, sql: ColumnSql, newest: Reading, probe: ColumnProbe) -> int | None:
    """The size of the last load. It is a bonus, so it may not cost the freshness already read."""
    if probe.load_window is None:
        return None
    seconds = _METERED_COUNT_SECONDS if session.dialect.metered else _COUNT_SECONDS
    budget = session.deadline.within(min(seconds, session.deadline.remaining / 2))
    try:
        return int(session.rows(sql.load_size(newest, probe.load_window), budget)[0][0])
    except (DBAPIError, DialectError):
        return None
