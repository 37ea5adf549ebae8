"""Reading a table's contents within its budget."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

from rescue_app.core.content import columns
from rescue_app.core.content.loads import HISTORY
from rescue_app.core.content.survey import Sampled, Survey, make_plan
from rescue_app.core.escape import can_be_shown, showable
from rescue_app.core.facts.contents import (
    ColumnKind,
    ContentProbe,
    ContentReading,
    Grain,
    Key,
    Plan,
    Profile,
    RowsSql,
)
from rescue_app.runtime.errors import OverBudget
from rescue_app.warehouse.catalogue import Table, Unresolved, find_table
from rescue_app.warehouse.content_clock import Hour, Timed, choose_clock, count_hours
from rescue_app.warehouse.content_profiles import Profiles
from rescue_app.warehouse.content_sql import ContentSql, Profiled, in_parts
from rescue_app.warehouse.dialects.base import Storage
from rescue_app.warehouse.names import split_name, unquote
from rescue_app.warehouse.row_counts import not_deleted
from rescue_app.warehouse.session import Session
from rescue_app.warehouse.steps import Rows, Steps, in_step

# A table with times is read whole up to this share of its budget, and past that only its recent rows are.
_WHOLE_SHARE = 0.25
# A table that needs longer than this must not hold the others up.
_SHARED_STATEMENT_SECONDS = 1.0


def read_contents(session: Session, probes: Sequence[ContentProbe], now: datetime) -> list[ContentReading]:
    """Several tables must all be small. Raises Unresolved and OverBudget."""

    def run(statements: Sequence[str]) -> Sequence[Rows]:
        if not session.dialect.batches:
            return [session.rows(sql) for sql in statements]
        if len(probes) == 1:  # It may be large, so each statement gets all the time that is left.
            return [session.all_rows([sql], session.deadline.remaining)[0] for sql in statements]
        seconds = min(_SHARED_STATEMENT_SECONDS, session.deadline.remaining / len(statements))
        return session.all_rows(statements, seconds)

    session.read_catalogue([split_name(probe.table.table) for probe in probes])
    found = in_step([_read(session, probe, now) for probe in probes], run)
    return [
        replace(reading, sql=_as_shown(ran, find_table(session, probe.table.table)))
        for probe, (reading, ran) in zip(probes, found, strict=True)
    ]


def _real_names(table: Table) -> dict[str, str]:
    """Anyone upstream may have chosen a column's name, so all that leaves here has the showable one."""
    return {showable(each.name): each.name for each in table.columns if not can_be_shown(each.name)}


def _as_shown(statements: Sequence[str], table: Table) -> tuple[str, ...]:
    quote = table.dialect.quote
    for shown, real in _real_names(table).items():
        statements = [each.replace(quote(real), quote(shown)) for each in statements]
    return tuple(statements)


def _read(session: Session, probe: ContentProbe, now: datetime) -> Steps[ContentReading]:
    table = find_table(session, probe.table.table)
    conditions, real_names = _conditions(table, probe, now), _real_names(table)
    if real_names:
        table = replace(table, columns=[replace(each, name=showable(each.name)) for each in table.columns])
    sql, plan = ContentSql(table, conditions, real_names=real_names), probe.plan
    refused, protected = (
        probe.refused,
        tuple(map(showable, session.protected_columns(table.columns[0].table))),
    )
    is_outdated = plan is None or (plan.refused, plan.protected) != (refused, protected)
    probe = replace(probe, refused=(*refused, *protected), survey=probe.survey or is_outdated)
    timed, hours = _known_clock(table, probe), None
    if timed is None and probe.survey:
        timed, hours = (yield from choose_clock(sql, probe, now)) or (None, None)
    share = _WHOLE_SHARE if timed else 1
    whole = probe.rows is not None and probe.rows <= probe.most_rows * share and not probe.table.lookback
    since, unread = probe.since or min(probe.newest or now, now) - HISTORY[Grain.DAY], None
    if timed and not whole:
        hours = (yield from count_hours(sql, timed, probe, now)) if hours is None else hours
        earliest = _earliest_in_budget(hours, probe)
        since, unread = max(since, earliest), f"Only its rows since {earliest:%Y-%m-%d %H:%M} UTC were read."
        sql = replace(sql, where=[*sql.where, timed.since(earliest)])
    elif not whole:
        size = "could not be counted" if probe.rows is None else f"are more than {probe.most_rows:,}"
        raise OverBudget(f"Its rows {size}, and it has no time column by which to read only the recent ones.")
    shown = RowsSql(
        table.sql,
        table.dialect.quote("")[0],
        timed.column.sql if timed else None,
        " AND ".join(sql.where) or None,
        {name: real if _is_harmless(real) else None for name, real in real_names.items()},
    )
    profiled = _profiled(table, probe, timed)
    if probe.survey or plan is None:
        survey = yield from _survey(session, sql, profiled, probe)
        survey = replace(survey, refused=refused, protected=protected)
        plan = make_plan(survey, probe.rule, timed.clock if timed else None, plan, now)
    if timed:
        sql = replace(sql, clock=timed.column, recent=timed.since(since))

    found = Profiles(timed, since, now, session.redact)
    yield from found.read(sql, profiled, plan, _likely_unique(table, probe, plan) if whole else [])
    starred = yield from _starred(sql, profiled, probe, plan, [*found.hours, found.rest])
    return ContentReading(
        plan=_without(plan, found.too_varied, probe),
        rows_sql=shown,
        until=now,
        since=max(since, now - probe.table.lookback.span) if probe.table.lookback else since,
        hours=tuple(sorted(found.hours, key=lambda each: each.first or now)),
        rest=found.rest if whole else None,
        whole_days=found.whole_days,
        times=tuple(
            each.listed.name for each in profiled if columns.holds_times(each.listed.name, each.listed.type)
        ),
        unread=unread,
        starred=starred,
    )


def _starred(
    sql: ContentSql, profiled: Sequence[Profiled], probe: ContentProbe, plan: Plan, found: Sequence[Profile]
) -> Steps[tuple[str, ...]]:
    """Where a key that dbt tests has repeats, the columns of it that look partly masked."""
    repeated = (key for key in plan.keys if any(each.repeats.get(key.name) for each in found))
    tested = {name.lower() for name in probe.rule.tested}
    names = {name for key in repeated for name in key.columns if name.lower() in tested}
    suspects = [e.listed.name for e in profiled if e.listed.name in names and e.kind is ColumnKind.TEXT]
    if not suspects:
        return ()
    ((row,),) = yield [sql.starred(suspects)]
    return tuple(name for name, is_starred in zip(suspects, row, strict=True) if int(is_starred))


def _is_harmless(name: str) -> bool:
    """Whether its odd characters are only spaces and joiners."""
    return can_be_shown(re.sub(r"[\xa0\u2000-\u200d\u202f\u3000\ufeff]", " ", name))


def _without(plan: Plan, too_varied: Sequence[str], probe: ContentProbe) -> Plan:
    """A column that turns out to have many values is no segment. That is a gap if it was to be one."""
    expected = {name.lower() for name in (*probe.rule.by, *(probe.plan.segments if probe.plan else ()))}
    return replace(
        plan,
        segments=tuple(name for name in plan.segments if name not in too_varied),
        uncounted=(*plan.uncounted, *(name for name in too_varied if name.lower() in expected)),
    )


def _known_clock(table: Table, probe: ContentProbe) -> Timed | None:
    """Until a history is learnt, the choice is open."""
    clock = probe.plan.clock if probe.plan else None
    if clock and unquote(clock.column or "") not in probe.refused and (probe.since or not probe.survey):
        with suppress(Unresolved):
            return Timed.of(table, probe, clock)
    return None


def _conditions(table: Table, probe: ContentProbe, now: datetime) -> list[str]:
    own = probe.table
    found = [*([f"({own.filter}\n)"] if own.filter else []), *not_deleted(table, own.filter)]
    if own.lookback:
        zone = own.timezone if own.lookback.column == own.column else None
        found.append(table.time_column(own.lookback.column).since(now - own.lookback.span, zone))
    return found


def _likely_unique(table: Table, probe: ContentProbe, plan: Plan) -> list[Key]:
    """The keys for which a second, narrow scan costs less than finding out which rows repeat."""
    if table.dialect.columnar or table.columns[0].storage in (Storage.VIEW, Storage.FOREIGN):
        return []
    single = (key for key in plan.keys if len(key.columns) == 1 and not key.whole_row)
    return [key for key in single if key.name not in probe.repeated]


def _earliest_in_budget(hours: Sequence[Hour], probe: ContentProbe) -> datetime:
    """The loads to be judged must fit. Earlier rows, which a new one may repeat, get what is left."""
    newest_first = list(reversed(hours))
    most = probe.most_rows * (_WHOLE_SHARE if probe.since else 1)
    totals = list(zip(newest_first, accumulate(each.rows for each in newest_first), strict=True))
    fitting = [hour.first for hour, total in totals if total <= most]
    needed = [(hour.first, total) for hour, total in totals if probe.since and hour.last >= probe.since]
    rows = needed[-1][1] if needed else totals[0][1] if totals else 0
    if not totals:
        raise OverBudget("It is too large to read whole, and it has no recent rows.")
    if rows > probe.most_rows:
        raise OverBudget(f"Its newest loads have {rows:,} rows, and the budget is {probe.most_rows:,}.")
    return min([totals[0][0].first, *fitting, *(first for first, _ in needed)])


def _profiled(table: Table, probe: ContentProbe, timed: Timed | None) -> list[Profiled]:
    declared = {name.lower() for name in probe.rule.not_null}
    found = []
    for each in table.columns:
        is_clock = timed is not None and table.dialect.quote(each.name) == timed.column.sql
        judged = columns.is_judged(each.name, probe.rule.ignore)
        # A load's stamp is the same in all of its rows, so only its NULLs tell anything.
        if (judged or each.name.lower() in declared) and each.name not in probe.refused:
            found.append(
                Profiled.of(each, judged=judged and not (is_clock or columns.is_load_mark(each.name)))
            )
    return found


def _survey(
    session: Session, sql: ContentSql, profiled: Sequence[Profiled], probe: ContentProbe
) -> Steps[Survey]:
    table = sql.table
    sampled = [
        each
        for each in profiled
        if each.compared
        or columns.dates_a_snapshot(each.listed.name, each.listed.type)
        or (columns.is_binary(each.listed.type) and columns.is_id(each.listed.name))
    ]
    parts, counted, total = in_parts(sampled), dict[str, Sampled](), 0
    for part, rows in zip(parts, (yield [sql.survey(part) for part in parts]), strict=True):
        found = {int(place): Sampled(*(int(each or 0) for each in rest)) for place, *rest in rows}
        counted |= {each.listed.name: found.get(n, Sampled(0, 0, 0)) for n, each in enumerate(part)}
        total = found[-1].filled if found else 0
    readable = (each for each in table.columns if not each.ingestion_grain and each.name not in probe.refused)
    stamp = probe.table.column.strip('"').lower()
    return Survey(
        table=table.typed,
        layout=tuple((each.name, each.type) for each in readable),
        rows=total,
        sampled=counted,
        primary_key=tuple(map(showable, session.primary_key(table.columns[0]))),
        key_is_enforced=table.dialect.enforces_keys,
        stamp=next((each.name for each in table.columns if each.name.lower() == stamp), None),
    )
