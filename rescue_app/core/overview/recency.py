"""How old the data behind a dashboard is."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rescue_app.core import format, times
from rescue_app.core.checks.builds import last_write
from rescue_app.core.checks.contents import content_facts
from rescue_app.core.facts.tables import ColumnFacts, ColumnState
from rescue_app.core.nodes import Node, Table
from rescue_app.core.overview.notes import NodeNotes
from rescue_app.core.situation import Situation
from rescue_app.core.standing import Standing, worst


@dataclass(frozen=True)
class Dated:
    """The time of a table's newest data."""

    table: Table
    at: datetime
    is_business_time: bool  # if not, it is when the table was loaded or built, and its rows may be older


@dataclass(frozen=True)
class DataAge:
    """The age of the data in some tables, which is that of the oldest table at or upstream of them."""

    oldest: Dated | None = None  # of the tables that count and whose time is known
    undated: tuple[Table, ...] = ()  # those that count and whose time is not known
    lookups: tuple[
        str, ...
    ] = ()  # the names of those with `max_age: none` that were left out and may be older
    oldest_lookup: Dated | None = None

    @property
    def at(self) -> datetime | None:
        """The time of the oldest part, or None if any part's time is not known."""
        return self.oldest.at if self.oldest and not self.undated else None

    @property
    def left_out(self) -> str:
        """A sentence about the lookup tables that make `at` less than the whole truth, if there are any."""
        if not self.lookups:
            return ""
        if lookup := self.oldest_lookup:
            age = f"{lookup.table.name} has nothing newer than {format.moment(lookup.at)}."
        else:
            age = f"We cannot tell how old {'they are' if self.lookups[1:] else 'it is'}."
        return f"This leaves out {format.listed(self.lookups)}, which need not get new data. {age}"

    @property
    def is_business_time(self) -> bool:
        return bool(self.oldest and self.oldest.is_business_time)


@dataclass(frozen=True)
class Feed:
    """One pipeline's part in a dashboard."""

    pipeline: str
    standing: Standing
    tables: int
    age: DataAge


def data_age(situation: Situation, keys: Iterable[str] | None = None) -> DataAge:
    """Return the age of the data in the nodes with these keys, or by default in the whole scope."""
    nodes = situation.scope.nodes
    tables = _tables_behind(nodes, nodes if keys is None else keys)
    return _age(tables, lambda table: with_times(NodeNotes(), situation, table))


def noted_age(upstream: Sequence[Node], own: Mapping[str, Standing]) -> DataAge:
    """Return the age of the data in these nodes, from the newest result for each."""

    def notes(table: Table) -> NodeNotes:
        outcome = own[table.key].outcome
        return (outcome and outcome.notes) or NodeNotes()

    return _age([node for node in upstream if isinstance(node, Table)], notes)


def feeds(upstream: Sequence[Node], own: Mapping[str, Standing]) -> list[Feed]:
    """Return each pipeline's part: trouble first, and then the oldest."""
    nodes, members = {node.key: node for node in upstream}, dict[str, list[Node]]()
    for node in upstream:
        if node.pipeline:
            members.setdefault(node.pipeline, []).append(node)
    found = []
    for pipeline, its in members.items():
        tables = [node.key for node in its if isinstance(node, Table)]
        age = noted_age(_tables_behind(nodes, tables), own)
        found.append(Feed(pipeline, worst(own[node.key] for node in its), len(tables), age))
    return sorted(found, key=lambda each: (each.standing.urgency, not each.age.at, each.age.at))


def with_times(notes: NodeNotes, situation: Situation, table: Table) -> NodeNotes:
    """Add to a table's notes what this evidence says of its age."""
    write, facts = last_write(situation, table), situation.table_facts(table)
    is_empty = bool(facts and facts.state is ColumnState.EMPTY and table.allow_empty)
    return replace(
        notes,
        data_at=write.span.earliest if write else None,
        business_at=_business_time(situation, table),
        holds_no_rows=is_empty or bool(facts and facts.is_view and table.after),
    )


def _business_time(situation: Situation, table: Table) -> datetime | None:
    """Return the newest time in the `event` column, or else in the column that the contents are dated by."""
    if table.event:
        event = situation.live(table.event.probe.key, ColumnFacts)
        return times.nominal(event.newest, table.event.probe.timezone) if event and event.newest else None
    contents = content_facts(situation, table)
    if not contents or contents.outdated or not (contents.plan.clock and contents.plan.clock.column):
        return None
    # A model may be dated by a month or a cohort, which says nothing of how recent its input is.
    loads = (load for each in contents.comparisons for load in each.loads if not table.after)
    return max(filter(None, (load.profile.last for load in loads)), default=None)


def _tables_behind(nodes: Mapping[str, Node], keys: Iterable[str]) -> list[Table]:
    queue = list(keys)
    seen = set(queue)
    for key in queue:
        new = [each for each in nodes[key].inputs if each not in seen]
        seen.update(new)
        queue += new
    return [node for key in queue if isinstance(node := nodes[key], Table)]


def _age(tables: Sequence[Table], notes_of: Callable[[Table], NodeNotes]) -> DataAge:
    notes = {table.key: notes_of(table) for table in tables}
    stored = [table for table in tables if _holds_data(table, notes[table.key])]
    # A lookup table's age says little, unless the data comes from nothing else.
    has_source = any(not table.after and not _is_lookup(table) for table in stored)
    lookups = [table for table in stored if has_source and _is_lookup(table)]
    counted = [table for table in stored if not (has_source and _is_lookup(table))]

    def oldest(among: Iterable[Table]) -> Dated | None:
        dated = (each for table in among for each in _times(table, notes[table.key]))
        return min(dated, key=lambda each: each.at, default=None)

    undated = {table.id: table for table in counted if not _is_dated(table, notes[table.key])}
    first = oldest(counted)
    older = [table for table in lookups if first and not ((own := oldest([table])) and own.at >= first.at)]
    names = tuple(dict.fromkeys(table.name for table in older))
    return DataAge(first, tuple(undated.values()), names, oldest(older))


def _times(table: Table, notes: NodeNotes) -> Iterator[Dated]:
    if notes.business_at:
        yield Dated(table, notes.business_at, is_business_time=True)
    if notes.data_at:
        yield Dated(table, notes.data_at, is_business_time=False)


def _is_dated(table: Table, notes: NodeNotes) -> bool:
    """Whether its age is known. A load time does not stand in for a business time that could not be read."""
    return bool(notes.business_at or (notes.data_at and not table.event))


def _holds_data(table: Table, notes: NodeNotes) -> bool:
    """Whether it has an age of its own. A view has its inputs', and a seed changes only with its code."""
    is_view = table.after and (table.probe.exists_only or (table.dbt and table.dbt.is_view))
    return bool(table.event) or not (is_view or table.is_static or notes.holds_no_rows)


def _is_lookup(table: Table) -> bool:
    return table.freshness.is_waived and not table.lag and not table.event and not table.unchecked
