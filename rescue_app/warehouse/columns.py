"""Find the newest time in a column, leaving future-dated values aside."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy.exc import DBAPIError

from rescue_app.core import times, words
from rescue_app.core.evidence import ColumnFacts, ColumnState
from rescue_app.core.spec import ColumnProbe
from rescue_app.warehouse import names
from rescue_app.warehouse.column_sql import NATIVE, Column, ColumnSql
from rescue_app.warehouse.dialects.base import CatalogueColumn, Family
from rescue_app.warehouse.session import Session
from rescue_app.warehouse.values import Reading, as_number, read_time

_COUNT_SECONDS = 1.0
_READABLE = "Timestamps, dates, ISO 8601 text and epoch numbers can be read; a view can convert others."


class _Unresolved(Exception):
    def __init__(self, state: ColumnState, detail: str) -> None:
        self.state, self.detail = state, detail


def probe_column(session: Session, probe: ColumnProbe, now: datetime) -> ColumnFacts:
    columns: list[CatalogueColumn] = []
    try:
        columns = _find_table(session, probe.table)
        column = _find_column(session, columns, probe.column)
        window = None
        if probe.lookback:
            partition = _find_column(session, columns, probe.lookback.column)
            zone = probe.timezone if partition == column else None
            window = partition.since(now - probe.lookback.span, zone)
        sql = ColumnSql(session.dialect, names.quote(*columns[0].table[-2:]), column, probe.timezone, window)
        facts = _measure(session, sql, probe, now)
    except _Unresolved as problem:
        facts = ColumnFacts(problem.state, detail=problem.detail)
    layout = tuple((each.name, each.type) for each in columns) if probe.role == "loaded_at" else ()
    return replace(facts, columns=layout, sql=tuple(session.sql))


def _find_table(session: Session, typed: str) -> list[CatalogueColumn]:
    name = names.split_name(typed)
    catalogue = session.catalogue(name)
    known = list(dict.fromkeys(column.table for column in catalogue))
    found = names.matches(name, known)
    if len(found) > 1:
        raise _Unresolved(
            ColumnState.AMBIGUOUS, f"Found {words.listed([names.quote(*t[-2:]) for t in found])}."
        )
    if not found:
        elsewhere = words.listed([".".join(table) for table in known])
        raise _Unresolved(ColumnState.NO_TABLE, f"The catalogue has {elsewhere}." if known else "")
    return [column for column in catalogue if column.table == found[0]]


def _find_column(session: Session, columns: list[CatalogueColumn], typed: str) -> Column:
    by_name: dict[names.Name, CatalogueColumn] = {(column.name,): column for column in columns}
    families = {column.name: session.dialect.family(column.type) for column in columns}
    found = [by_name[name] for name in names.matches((names.unquote(typed),), by_name)]
    if len(found) > 1:
        raise _Unresolved(
            ColumnState.AMBIGUOUS, f"Found {words.listed([names.quote(c.name) for c in found])}."
        )
    if not found:
        likely = [name for name, family in families.items() if family in NATIVE] or list(families)
        raise _Unresolved(ColumnState.NO_COLUMN, f"Looked for {typed}; it has {words.listed(likely, 8)}.")
    if families[found[0].name] is Family.OTHER:
        raise _Unresolved(ColumnState.UNREADABLE, f"Its type is {found[0].type}. {_READABLE}")
    return Column(names.quote(found[0].name), families[found[0].name])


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
    return ColumnFacts(ColumnState.UNREADABLE, detail=_READABLE)


def _count_load(session: Session, sql: ColumnSql, newest: Reading, probe: ColumnProbe) -> int | None:
    """The size of the last load. It is a bonus, so it may not cost the freshness already read."""
    if probe.load_window is None:
        return None
    budget = session.deadline.within(min(_COUNT_SECONDS, session.deadline.remaining / 2))
    try:
        return int(session.rows(sql.load_size(newest, probe.load_window), budget)[0][0])
    except DBAPIError:
        return None
