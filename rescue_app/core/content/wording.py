"""A fault in words, and the SQL that shows its rows. Only a Detail ever holds a column's value."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rescue_app.core import format
from rescue_app.core.checks.model import Detail
from rescue_app.core.content.privacy import is_hidden
from rescue_app.core.content.rules import Break, Fault
from rescue_app.core.facts.contents import WHOLE_ROW, ContentFacts, Grain

_SHOWN_ROWS = 100
_HIDDEN = "The value is not kept, because it may name a person."


def described(table: str, facts: ContentFacts, faults: Sequence[Fault]) -> tuple[str, Detail]:
    """`faults` are of one break and column, oldest first. Returns a reason with no value, and the detail."""
    first, rows = faults[0], sum(each.rows for each in faults)
    where, usual = _where(table, facts, faults), _usual(first)
    count, total = format.count(rows, "row"), sum(each.load.profile.rows for each in faults)
    share, column = f"{rows / total:.0%}" if rows * 100 >= total else "under 1%", first.column
    sentences = {
        Break.REPEATED: f"{_key(column)} repeats in {count} ({share}) of {where}.",
        Break.NULLS: f"{column} is NULL in {count} ({share}) of {where}.",
        Break.RENAMED: f"{column} seems to have been renamed to {first.other}: it is NULL in "
        f"{count} ({share}) of {where}, and that new column is filled.",
        Break.SEGMENT: f"{_one_value(column)} is missing from {where}, while other rows arrived. "
        f"About {count} would be usual.",
        Break.STUCK: f"{column} has the same value in all {count} of {where}.",
        Break.FEW_ROWS: f"{where[0].upper()}{where[1:]} brought only {format.count(total, 'row')}.",
    }
    if first.what is Break.SCALE:
        sentences[first.what] = f"{column} is {_factor(first)} in {count} of {where}."
    reason = text = f"{sentences[first.what]} {usual}"
    segment = first.other if first.what is Break.SEGMENT else None
    if segment is not None and is_hidden(segment):
        listed = "shows it, with 0 loaded" if first.load.profile.bounds else "lists the values that are left"
        text += f" {_HIDDEN} The query {listed}."
    elif segment is not None:
        text = _naming(reason, column, segment)
    elif first.what is Break.SCALE:
        low, high = first.usual
        text += f" Its typical size is {first.seen:,.4g}, where {low:,.4g} to {high:,.4g} is usual."
    since = first.load.profile.first
    sql = _if_safe(facts, _sql(facts, faults))
    return reason, Detail(text, column or None, segment, since, rows, usual, sql)


def with_values(summary: str, details: Iterable[Detail]) -> str:
    """For a page: name the value in a summary that says only that one is missing, unless it is hidden."""
    first = {each.column: each.segment for each in reversed(list(details)) if each.segment is not None}
    for column, value in first.items():
        summary = summary if is_hidden(value) else _naming(summary, column or "", value)
    return summary


def _one_value(column: str) -> str:
    return f"One value of {column}"


def _naming(text: str, column: str, value: str) -> str:
    return text.replace(f"{_one_value(column)} ", f"{column} = {value} ", 1)


def _if_safe(facts: ContentFacts, sql: str) -> str | None:
    """A query that names a column with a control code could steer the terminal that it is pasted in."""
    unsafe = (name for name, real in facts.rows_sql.real_names.items() if real is None)
    return None if any(_quoted(facts, name) in sql for name in unsafe) else sql


def of_declared(table: str, facts: ContentFacts, what: Break, column: str, rows: int) -> Detail:
    """Describe a broken declared rule, with its start if the judged loads show it."""
    is_key, count = what is Break.REPEATED, format.count(rows, "row")
    profiles = [load.profile for each in facts.comparisons if each.grain is Grain.DAY for load in each.loads]
    broken = [
        (each.first, each.repeats.get(column, 0) if is_key else each.columns[column].nulls)
        for each in profiles
        if is_key or column in each.columns
    ]
    since = (
        next((first for first, found in broken if found), None) if sum(n for _, n in broken) >= rows else None
    )
    began = f", since {format.moment(since)}" if since else ""
    usual = f"It is declared to be {'unique' if is_key else 'never NULL'}."
    text = f"{column} {'repeats' if is_key else 'is NULL'} in {count} of {table}{began}. {usual}"
    sql = (
        _repeats_sql(facts, column) if is_key else _select(facts, "*", [f"{_quoted(facts, column)} IS NULL"])
    )
    offered = _if_safe(facts, sql if is_key else _limited(sql))
    return Detail(text, column, since=since, rows=rows, usual=usual, sql=offered)


def with_total(detail: Detail, whole: Fault) -> Detail:
    """Add the whole table's count of duplicates, since reloaded rows may be dated on any day."""
    if whole.rows <= (detail.rows or 0):
        return detail
    text = (
        f"{detail.text} In the whole table, {whole.rows:,} of {whole.load.profile.rows:,} rows are repeats."
    )
    return replace(detail, text=text, rows=whole.rows)


def _key(name: str) -> str:
    return "The whole row" if name == WHOLE_ROW else f"The key {name}"


def _where(table: str, facts: ContentFacts, faults: Sequence[Fault]) -> str:
    began, clock = faults[0].load.profile.first, facts.plan.clock
    if began is None or clock is None:
        return table
    if clock.column:
        span = format.count(len(faults), faults[0].grain.value).removeprefix("1 ")
        return f"the {span} of {table} from {format.moment(began)}, by {clock.column.strip(chr(34))}"
    loads = "the load" if len(faults) == 1 else f"{len(faults)} loads"
    return f"{loads} of {table} {'at' if len(faults) == 1 else 'since'} {format.moment(began)}"


def _usual(fault: Fault) -> str:
    unit = {Grain.HOUR: "load", Grain.DAY: "day", Grain.TABLE: "Healthy state"}[fault.grain]
    earlier, (low, high) = format.count(fault.loads, f"earlier {unit}"), fault.usual
    every = f"each of {earlier}" if fault.loads > 1 else f"the earlier {unit}"
    match fault.what:
        case Break.REPEATED | Break.NULLS | Break.RENAMED if high < 0.005:
            return f"That {'hardly ever' if high or low else 'never'} happened in {earlier}."
        case Break.REPEATED | Break.NULLS | Break.RENAMED:
            return f"In {earlier}, that was true of at most about {max(low, high):.0%} of the rows."
        case Break.SEGMENT:
            return f"It was there in {every}, with {low:.0%} of the rows."
        case Break.STUCK:
            return f"It varied in {every}."
        case Break.SCALE:
            return f"It was nowhere near that in {earlier}."
    return " to ".join(dict.fromkeys(f"{round(each):,}" for each in (low, high))) + " are usual."


def _factor(fault: Fault) -> str:
    usual = (fault.usual[0] * fault.usual[1]) ** 0.5
    times = float(f"{max(fault.seen / usual, usual / fault.seen):.2g}")
    return f"about {times:,.0f} times {'larger' if fault.seen > usual else 'smaller'} than usual"


def _sql(facts: ContentFacts, faults: Sequence[Fault]) -> str:
    first, clock = faults[0], facts.rows_sql.clock
    begin, end, column = (
        first.load.profile.bounds,
        faults[-1].load.profile.bounds,
        _quoted(facts, first.column),
    )
    during = [f"{clock} BETWEEN {begin[0]} AND {end[1]}"] if clock and begin and end else []
    match first.what:
        case Break.REPEATED:
            return _repeats_sql(facts, first.column)
        case Break.NULLS | Break.RENAMED:
            return _limited(_select(facts, "*", [*during, f"{column} IS NULL"]))
        case Break.SEGMENT:
            newest = f", max({clock}) AS newest" if clock else ""
            counted = f"count(CASE WHEN {during[0]} THEN 1 END)" if during else "count(*)"
            return (
                _select(facts, f"{column}, {counted} AS loaded{newest}", [])
                + f" GROUP BY {column} ORDER BY 2"
            )
    return _limited(_select(facts, "*", during))


def _repeats_sql(facts: ContentFacts, name: str) -> str:
    key = next(key for key in facts.plan.keys if key.name == name)
    listed = ", ".join(_quoted(facts, each) for each in key.columns)
    select = _select(facts, f"{listed}, count(*) AS copies", [])
    return _limited(f"{select} GROUP BY {listed} HAVING count(*) > 1")


def _select(facts: ContentFacts, what: str, conditions: Sequence[str]) -> str:
    where = " AND ".join(filter(None, (facts.rows_sql.where, *conditions)))
    return f"SELECT {what} FROM {facts.rows_sql.table}" + (f" WHERE {where}" if where else "")


def _limited(sql: str) -> str:
    return f"{sql} LIMIT {_SHOWN_ROWS}"


def _quoted(facts: ContentFacts, name: str) -> str:
    mark, name = facts.rows_sql.quote, facts.rows_sql.real_names.get(name) or name
    return mark + name.replace(mark, mark * 2) + mark
