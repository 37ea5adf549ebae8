"""What is remembered of each table's bad rows. It is kept in the evidence cache, by table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from rescue_app.core.evidence import WAREHOUSE, Evidence, Mode
from rescue_app.core.facts.bad_rows import RowHistory
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.history import NO_HISTORY, histories, history_key
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation
from rescue_app.services.investigate.content_memory import memory_in, memory_keys
from rescue_app.services.investigate.lanes import Request


@dataclass(frozen=True)
class RowHistories:
    scope: Scope
    requests: Mapping[str, Request]  # by evidence key
    cache: Mapping[str, Evidence]

    @property
    def keys(self) -> list[str]:
        return [key for _, own, contents in self._kept for key in (own, contents[1])]

    def recalled(self) -> dict[str, Evidence]:
        """Return the histories that hold anything, as evidence."""
        found = {}
        for table, key, contents in self._kept:
            if (history := self._stored(key)) != NO_HISTORY:
                history = replace(history, accepted_at=memory_in(self.cache, contents).accepted_at)
                found[history_key(table)] = replace(self.cache[key], facts=history)
        return found

    def updates(
        self, situation: Situation, passed_at: Mapping[str, datetime]
    ) -> Iterator[tuple[str, Evidence]]:
        found = situation.once(histories)
        if any(spell.origin.found_at == situation.now for each in found.of.values() for spell in each.spells):
            found = histories(situation, passed_at)
        by_key: dict[str, RowHistory] = {}
        for table, key, _ in self._kept:
            history = replace(found.of[table.key], accepted_at=None)
            if history != self._stored(key):
                by_key[key] = _joined(by_key[key], history) if key in by_key else history
        for key, history in by_key.items():
            yield key, Evidence(WAREHOUSE, Mode.RECORD, situation.now, history)

    def _stored(self, key: str) -> RowHistory:
        facts = self.cache[key].facts if key in self.cache else None
        return facts if isinstance(facts, RowHistory) else NO_HISTORY

    @cached_property
    def _kept(self) -> list[tuple[Table, str, tuple[str, str]]]:
        """Each table that is read, with the keys of its history and of its content memory."""
        tables = (table for table in self.scope.tables if not table.unchecked)
        keyed = ((each, memory_keys(self.requests[each.probe.key].lane.account, each)) for each in tables)
        return [(table, f"{keys[0]}:bad rows", keys) for table, keys in keyed]


def _joined(one: RowHistory, other: RowHistory) -> RowHistory:
    """Join what two pipelines' rules found in one table."""
    spells = sorted((*one.spells, *other.spells), key=lambda each: (bool(each.ended_by), each.looked_at))
    return replace(other, spells=tuple({each.origin: each for each in spells}.values()))
