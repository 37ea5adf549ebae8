"""Updates a table's content memory after a read, a failed read or a change of columns."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.checks.schema import lost_columns
from rescue_app.core.content import loads, masks, reading, rules
from rescue_app.core.evidence import WAREHOUSE, Cost, Evidence, Mode, unavailable
from rescue_app.core.facts.contents import ContentMemory, ContentReading, LastRead, Plan
from rescue_app.core.facts.tables import ColumnFacts, KnownLayout
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation

_QUICK_SECONDS = 0.5
_CUT = 4


def with_read(situation: Situation, table: Table, memory: ContentMemory, read: Evidence) -> ContentMemory:
    found, facts, cost = read.facts, situation.table_facts(table), read.cost or Cost(0)
    if not (isinstance(found, ContentReading) and facts and table.content and read.observed_at):
        raise TypeError("This is not a read of the table's contents.")
    mark, budget = reading.mark_of(facts), memory.most_rows
    is_same = memory.facts_read is not None and memory.facts_read.mark == mark
    if memory.facts and memory.facts.plan.clock != found.plan.clock:
        memory = loads.without_history(memory)
    memory = replace(
        memory,
        facts_read=LastRead(read.observed_at, mark, cost.seconds, cost.bytes_billed),
        failed_read=None,
        changed_at=memory.changed_at if is_same else read.observed_at,
        rule=reading.rule_version(table, facts),
        most_rows=min(budget * 2, reading.MOST_ROWS) if budget and cost.seconds < _QUICK_SECONDS else budget,
    )
    progress = reading.progress_of(situation, table, found.plan, memory.changed_at)
    memory = loads.set_beside(found, memory, table.content, progress)
    return masks.excused(memory, table, situation.record_of(table), found.starred)


def why_not_comparable(memory: ContentMemory, plan: Plan) -> str | None:
    """Say why a read by this plan must not replace the last one: it lacks a column that has a finding."""
    facts = memory.facts
    if not (facts and (plan.refused or plan.protected or plan.uncounted)):
        return None
    found = [(each.what, each.column) for each in rules.faults(facts)] + rules.broken_rules(facts)
    lost = [
        column
        for what, name in found
        for column in rules.columns_of(facts.plan, what, name)
        if column
        in (*plan.refused, *plan.protected, *(plan.uncounted if what is rules.Break.SEGMENT else ()))
    ]
    return (
        f"We can no longer judge {format.listed(list(dict.fromkeys(lost)))}, so the last findings stand "
        "until we can, or until they are accepted."
        if lost
        else None
    )


def with_failure(
    memory: ContentMemory, at: datetime, why: str, *, rows_too_many: int | None
) -> ContentMemory:
    """After a read that ran out of time or bytes, the next takes fewer rows."""
    budget = memory.most_rows or reading.MOST_ROWS
    lower = max(min(budget, rows_too_many) // _CUT, reading.FEWEST_BUDGETED_ROWS) if rows_too_many else budget
    failed = LastRead(at, "", 0, failure=why, may_retry=lower < budget)
    return replace(memory, failed_read=failed, most_rows=lower if lower < budget else memory.most_rows)


def unread(
    situation: Situation, table: Table, memory: ContentMemory, why: str | None = None
) -> tuple[ContentMemory, Evidence]:
    """Use an earlier read as a record. It can keep a table failed, but no verdict rests on its passing.

    `why` is what stopped a read that was due. It is shown as a gap, but not remembered.
    """
    facts, read = situation.table_facts(table), memory.facts_read
    is_current = facts is not None and reading.is_current(table, facts, memory)
    if memory.facts and is_current:
        progress = reading.progress_of(situation, table, memory.facts.plan, memory.changed_at)
        memory = loads.as_things_stand(memory, progress)
    if memory.facts is None or read is None:
        return memory, unavailable(WAREHOUSE, why or reading.why_outdated(memory))
    outdated = why or (None if is_current and not memory.failed_read else reading.why_outdated(memory))
    return memory, Evidence(WAREHOUSE, Mode.RECORD, read.at, replace(memory.facts, outdated=outdated))


def with_layout(
    situation: Situation, table: Table, memory: ContentMemory, is_read: Callable[[str], bool]
) -> tuple[ContentMemory, KnownLayout | None]:
    """The columns are remembered as they are, unless one that is read downstream has been lost."""
    facts: ColumnFacts | None = situation.table_facts(table)
    if facts is None or not facts.columns or facts.columns == memory.layout:
        return replace(memory, layout_broke_at=None) if facts and facts.columns else memory, None
    lost = [name for name, _, _ in lost_columns(situation, table, memory.layout, facts.columns)]
    ignored = tuple(name for name in lost if not is_read(name))
    if len(ignored) == len(lost):
        return replace(memory, layout=facts.columns, layout_broke_at=None), None
    broke_at = memory.layout_broke_at or situation.now
    return replace(memory, layout_broke_at=broke_at), KnownLayout(memory.layout, broke_at, ignored)
