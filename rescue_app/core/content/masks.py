"""A warehouse may mask a column for our role without saying so. It then seems to break its declared rules."""

from collections.abc import Collection
from dataclasses import replace

from rescue_app.core.content.rules import Break, broken_rules, columns_of
from rescue_app.core.facts.contents import ContentMemory, Profile, Usual
from rescue_app.core.facts.dbt import TableRecord
from rescue_app.core.nodes import Table


def excused(
    memory: ContentMemory, table: Table, record: TableRecord | None, starred: Collection[str]
) -> ContentMemory:
    """Turn a broken rule into a gap, if dbt's tests pass and its column is starred or was always blank."""
    facts = memory.facts
    if not (facts and table.content and record and record.tests_passed):
        return memory
    if any(each.decides for each in record.tests_not_passed):
        return memory
    judged = [load.profile for each in facts.comparisons for load in each.loads]
    earlier = [usual for each in memory.series.values() for usual in (each.older, each.recent)]
    tested = {name.lower() for name in table.content.tested}
    masked = {
        f"{what}:{name}": column
        for what, name in broken_rules(facts)
        for column in columns_of(facts.plan, what, name)
        if column.lower() in tested
        and ((what is Break.REPEATED and column in starred) or _is_blank(what, column, judged, earlier))
    }
    if not masked:
        return memory
    breaches = {name: each for name, each in facts.breaches.items() if name not in masked}
    return replace(
        memory, facts=replace(facts, breaches=breaches, masked=tuple(dict.fromkeys(masked.values())))
    )


def _is_blank(what: Break, column: str, judged: list[Profile], earlier: list[Usual]) -> bool:
    """Whether it has only ever been NULL or, for a key, only ever had one value."""
    now = [(each.columns[column], each.rows) for each in judged if column in each.columns]
    before = [each.columns[column] for each in earlier if column in each.columns]
    if what is Break.NULLS:
        counts = [(own.nulls, rows) for own, rows in now] + [(own.nulls, own.rows) for own in before]
        return bool(now) and all(nulls == rows for nulls, rows in counts)
    values = {own.only for own, rows in now if own.nulls < rows}
    return len(values) == 1 and None not in values and not any(each.varied for each in before)
