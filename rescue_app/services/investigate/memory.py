"""What earlier investigations left for this one: baselines, sizes, future-dated rows and missed loads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from rescue_app.core.baselines.model import Baselines
from rescue_app.core.checks import future_rows
from rescue_app.core.checks.builds import seen_inputs
from rescue_app.core.checks.model import ChecksByNode
from rescue_app.core.evidence import Evidence
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.nodes import Table
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation
from rescue_app.core.spec import ColumnProbe
from rescue_app.services.investigate.content_memory import ContentMemories, memory_keys
from rescue_app.services.investigate.lanes import Request
from rescue_app.services.investigate.row_histories import RowHistories
from rescue_app.services.investigate.source_counts import LedgerMemory
from rescue_app.services.investigate.table_sizes import SizeMemory
from rescue_app.store import Store, StoreError
from rescue_app.store.patience import Patience


@dataclass(frozen=True)
class Recollection:
    """One scope's memories. They end up inside its evidence, so an export replays with them."""

    scope: Scope
    requests: Mapping[str, Request]  # by evidence key
    records: Mapping[str, Evidence]
    baselines: Mapping[str, Baselines]
    complete: bool = True  # False when the store could not say, and this process had not seen it all before
    store_answered: bool = True

    @property
    def keys(self) -> list[str]:
        models = (self._own_key(table) for table in self.scope.tables if table.lag)
        return [
            *(_sighting_key(request) for request, _ in self._columns),
            *self.copied_keys,
            *models,
        ]

    @property
    def copied_keys(self) -> list[str]:
        """The keys to copy locally, because a fault would be forgotten without them."""
        contents = (key for keys in self.contents.keys.values() for key in keys)
        sizes = (key for memory in self._sizes for key in memory.keys)
        return list(dict.fromkeys([*sizes, *self._ledgers.keys, *contents, *self._bad_rows.keys]))

    @cached_property
    def contents(self) -> ContentMemories:
        tables = (table for table in self._tables_read if table.content)
        keys = {each.key: memory_keys(self.requests[each.probe.key].lane.account, each) for each in tables}
        return ContentMemories(keys, self.records)

    def of_each_table(self, evidence: Mapping[str, Evidence]) -> dict[str, Evidence]:
        found = dict(evidence) | self._ledgers.recalled() | self._bad_rows.recalled()
        for request, probe in self._columns:
            if request.key in found:
                found[request.key] = future_rows.recalling(
                    found[request.key], self.records.get(_sighting_key(request)), probe.timezone
                )
        for memory in self._sizes:
            if (key := memory.request.key) in found:
                found[key] = memory.recall(
                    found[key], self.records, self.baselines[memory.table.pipeline], complete=self.complete
                )
        return found

    def of_each_model(self, situation: Situation) -> dict[str, Evidence]:
        found = dict(situation.evidence)
        for model in self.scope.tables:
            if model.lag and (facts := situation.table_facts(model)):
                last = self.records.get(self._own_key(model))
                earlier = last.facts.seen_inputs if last and isinstance(last.facts, ColumnFacts) else {}
                facts = replace(facts, seen_inputs=seen_inputs(situation, model, dict(earlier)))
                found[model.probe.key] = replace(found[model.probe.key], facts=facts)
        return found

    def updates(
        self, situation: Situation, checks: ChecksByNode, passed_at: Mapping[str, datetime]
    ) -> Iterator[tuple[str, Evidence]]:
        for request, probe in self._columns:
            seen = situation.evidence.get(request.key)
            if seen and seen.is_live and future_rows.is_sighting(seen, probe.timezone):
                yield _sighting_key(request), seen
        if self.complete:  # or a table that has shrunk would pass for one never seen before
            yield from self._ledgers.updates(situation)
            yield from self._bad_rows.updates(situation, passed_at)
            for memory in self._sizes:
                yield from memory.updates(situation, checks[memory.table.key], self.records)

    @property
    def _columns(self) -> Iterator[tuple[Request, ColumnProbe]]:
        for table in self._tables_read:
            for rule in filter(None, (table.freshness, table.event)):
                yield self.requests[rule.probe.key], rule.probe

    @cached_property
    def _sizes(self) -> list[SizeMemory]:
        return [SizeMemory(table, self.requests[table.probe.key]) for table in self._tables_read]

    @cached_property
    def _bad_rows(self) -> RowHistories:
        return RowHistories(self.scope, self.requests, self.records)

    @property
    def _ledgers(self) -> LedgerMemory:
        return LedgerMemory(self.scope, self.requests, self.records)

    @property
    def _tables_read(self) -> Iterator[Table]:
        return (table for table in self.scope.tables if not table.unchecked)

    def _own_key(self, table: Table) -> str:
        return self.requests[table.probe.key].cache_key or ""


class Memory:
    """Keeps a copy of what it has read, so that a store that is down hides no fault that it knew of."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Evidence | None] = {}
        self._baselines: dict[str, Baselines] = {}

    def recall(
        self, scope: Scope, requests: Sequence[Request], seconds: float, patience: Patience
    ) -> Recollection:
        found = Recollection(scope, {request.key: request for request in requests}, {}, {})
        keys, pipelines = found.keys, [pipeline.id for pipeline in scope.pipelines]

        def load(store: Store) -> tuple[dict[str, Evidence], dict[str, Baselines]]:
            return store.cache.get(keys) if keys else {}, store.baselines.newest_of(pipelines)

        try:
            with patience.up_to(seconds / 2) as allowed:
                self._store.writer.settle(scope.id, allowed)
            with patience.up_to(seconds) as allowed:
                records, baselines = self._store.readers.within(allowed, load, self._store)
        except StoreError as error:
            unread = Baselines(unused_because=f"Baselines could not be loaded: {error}.")
            return replace(
                found,
                records=self._newest(keys, self._store.local_copy.get(found.copied_keys)),
                baselines={name: self._baselines.get(name, unread) for name in pipelines},
                store_answered=False,
                complete=all(key in self._known for key in keys),
            )
        records = self._newest(keys, records)  # a store that cannot be written may be behind
        self._copy(found, records)
        self._known |= {key: records.get(key) for key in keys}
        self._baselines |= {name: each for name, each in baselines.items() if each.stored}
        return replace(found, records=records, baselines=baselines)

    def note(self, found: Recollection, records: Mapping[str, Evidence]) -> None:
        self._copy(found, records)
        self._known |= {key: each for key, each in records.items() if key in self._known}

    def _newest(self, keys: Sequence[str], stored: Mapping[str, Evidence]) -> dict[str, Evidence]:
        found = dict(stored)
        for key in keys:
            own, other = self._known.get(key), found.get(key)
            if (
                own
                and own.observed_at
                and not (other and other.observed_at and other.observed_at >= own.observed_at)
            ):
                found[key] = own
        return found

    def _copy(self, found: Recollection, records: Mapping[str, Evidence]) -> None:
        changed = (
            key for key in found.copied_keys if key in records and records[key] != self._known.get(key)
        )
        self._store.local_copy.put({key: records[key] for key in changed})


def _sighting_key(request: Request) -> str:
    return f"{request.cache_key}:future"
