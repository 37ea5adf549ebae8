"""What is remembered of each table's size. It is kept in the evidence cache, by table and not by pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from rescue_app.core.baselines.model import Baselines, Kind
from rescue_app.core.baselines.size_choices import chosen_size
from rescue_app.core.checks import size_memory
from rescue_app.core.checks.load_progress import is_loading
from rescue_app.core.checks.model import Check
from rescue_app.core.checks.size import INTACT
from rescue_app.core.evidence import WAREHOUSE, Evidence, Mode
from rescue_app.core.facts.tables import ColumnFacts, ColumnState, KnownSize, Size
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import digest
from rescue_app.services.investigate.lanes import Request


@dataclass(frozen=True)
class SizeMemory:
    """A failure is noted under a key of its own, so that it can never replace the size that passed."""

    table: Table
    request: Request  # the probe that counts it

    @cached_property
    def keys(self) -> tuple[str, str]:
        probe = self.table.probe
        stem = f"{self.request.lane.account}:{digest([probe.table, probe.counted_filter])}"
        return f"{stem}:size", f"{stem}:shortfall"

    def recall(
        self, evidence: Evidence, cache: Mapping[str, Evidence], baselines: Baselines, *, complete: bool
    ) -> Evidence:
        if not isinstance(evidence.facts, ColumnFacts):
            return evidence
        passed, failed = map(cache.get, self.keys)
        known = size_memory.newer(_known(passed), chosen_size(baselines.newest(Kind.METRICS), self.table))
        known = size_memory.with_shortfall(known, failed.observed_at if failed else None)
        return replace(
            evidence, facts=replace(evidence.facts, known_size=known, history_unread=not (known or complete))
        )

    def updates(
        self, situation: Situation, checks: Sequence[Check], cache: Mapping[str, Evidence]
    ) -> Iterator[tuple[str, Evidence]]:
        facts = situation.live(self.request.key, ColumnFacts)
        check = next((each for each in checks if each.id == INTACT), None)
        if facts is None or check is None:
            return
        (size_key, shortfall_key), known = self.keys, facts.known_size
        at = situation.evidence[self.request.key].observed_at
        size = size_memory.to_remember(facts, situation.now, loading=is_loading(situation, self.table))
        if size and at and check.passed and (not facts.had_rows or not any(each.blocks for each in checks)):
            yield size_key, _kept(size_memory.moved_to(known, size, at))
        elif known and replace(known, fell_short_at=None) != _known(cache.get(size_key)):
            # A person's choice, for all who read this table.
            yield size_key, _kept(replace(known, fell_short_at=None))
        if check.failed and known and not known.fell_short_at:
            yield shortfall_key, _record(facts.size, at)


def with_count(evidence: Evidence, counted: Evidence | None) -> Evidence:
    """Adds what a further count of the same table found."""
    facts, more = evidence.facts, counted.facts if counted else None
    if isinstance(facts, ColumnFacts) and isinstance(more, ColumnFacts) and more.size:
        return replace(evidence, facts=replace(facts, size=more.size, sql=facts.sql + more.sql))
    return evidence


def _kept(known: KnownSize) -> Evidence:
    return _record(known.size, known.at, known if known.held_since else None)


def _record(size: Size | None, at: datetime | None, known: KnownSize | None = None) -> Evidence:
    return Evidence(WAREHOUSE, Mode.LIVE, at, ColumnFacts(ColumnState.READ, size=size, known_size=known))


def _known(record: Evidence | None) -> KnownSize | None:
    if record and record.observed_at and isinstance(record.facts, ColumnFacts) and record.facts.size:
        return record.facts.known_size or KnownSize(record.facts.size, record.observed_at)
    return None
