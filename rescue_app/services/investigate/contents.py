"""Reading the contents of the tables that have changed, in the time that their freshness has left over."""

import math
import secrets
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from rescue_app.core.checks.contents import CONTENT, content_facts, contents_key
from rescue_app.core.checks.freshness import STALE
from rescue_app.core.checks.lag import BEHIND
from rescue_app.core.checks.model import ChecksByNode
from rescue_app.core.content import learning, privacy, reading, remembering
from rescue_app.core.evidence import WAREHOUSE, Evidence, Mode, Obstacle
from rescue_app.core.facts.contents import ContentMemory, ContentProbe, ContentReading
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.dbt.invariants import is_read_downstream
from rescue_app.dbt.manifest import Manifest
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import (
    NameNotFound,
    OutOfTime,
    OverBudget,
    SourceBusy,
    SourceError,
    SubjectError,
)
from rescue_app.services.investigate.content_memory import ContentMemories
from rescue_app.services.investigate.fetching import Attempt, Gathering
from rescue_app.services.investigate.lanes import Request
from rescue_app.services.investigate.sharing import Shared
from rescue_app.services.investigate.sources import Sources
from rescue_app.warehouse.refused_columns import readable_contents

_ONLY_LATE = (STALE, BEHIND)
_LEARNING_TIME = timedelta(minutes=5)
_FAIR_SECONDS = 2  # a read that had less than this was late, which does not show that it is slow
_LAST_WORD_SECONDS = 0.3


class _NoTurn(SubjectError):
    pass


class _HeldUp(_NoTurn):
    """By a writer, who may be changing rows, until no time was left."""


class _TooSlow(OverBudget):
    pass


@dataclass(frozen=True)
class _Due:
    """A read to be made. Equal ones can share one answer."""

    identity: Hashable
    table: Table = field(compare=False)
    probe: ContentProbe = field(compare=False)
    is_small: bool = field(compare=False)
    turn: reading.Turn = field(compare=False)

    @classmethod
    def of(
        cls, table: Table, facts: ColumnFacts, memory: ContentMemory, now: datetime, *, learning_now: bool
    ) -> "_Due":
        probe = reading.probe_for(table, facts, memory, now, learning_now=learning_now)
        identity = probe.table, probe.rule, probe.since, probe.survey, probe.most_rows, repr(probe.plan)
        return cls(
            identity,
            table,
            probe,
            reading.is_small(facts, memory, probe),
            reading.turn_of(table, facts, memory),
        )


@dataclass
class Contents:
    """What one investigation found, and what it leaves for the next."""

    evidence: dict[str, Evidence] = field(default_factory=dict)
    memories: dict[str, ContentMemory] = field(default_factory=dict)  # by the table's key
    readings: dict[str, Evidence] = field(default_factory=dict)  # the same, of those that were read

    def learnt(self, situation: Situation, checks: ChecksByNode) -> Iterator[tuple[Table, ContentMemory]]:
        """Nothing is learnt from a table that fails another check, or from one that is built from it."""
        spoilt: set[str] = set()
        for table in situation.scope.tables:
            failed = [c for c in checks[table.key] if c.required and c.failed and c.code not in _ONLY_LATE]
            is_suspect = not spoilt.isdisjoint(table.after) or any(
                not c.id.startswith(CONTENT) for c in failed
            )
            if is_suspect or failed:
                spoilt.add(table.key)
            if (memory := self.memories.get(table.key)) is not None:
                facts = content_facts(situation, table)
                may_learn = facts and not facts.outdated and not is_suspect
                yield table, learning.after_judging(memory, situation.now) if may_learn else memory


@dataclass(frozen=True)
class ContentReader:
    sources: Sources
    manifests: Mapping[str, Manifest | None]  # by pipeline
    report: Callable[[BaseException], None]

    def read(
        self,
        situation: Situation,
        known: ContentMemories,
        gathering: Gathering,
        shared: Shared,
        seconds: float,
    ) -> Contents:
        found, due, as_last_read = Contents(), list[_Due](), list[Table]()
        ends = math.inf if shared.learning else time.monotonic() + seconds
        for table in situation.scope.tables:
            if table.content and (facts := situation.table_facts(table)):
                memory = found.memories[table.key] = self._with_layout(
                    situation, table, _keyed(known.of(table)), found
                )
                if not reading.is_readable(table, facts):
                    continue
                if own := _if_due(table, facts, memory, situation.now, shared):
                    due += own
                else:
                    as_last_read.append(table)
        due.sort(key=lambda each: each.turn)
        requests = [self._request(each, ends) for each in due]
        gathering.start(requests, _LEARNING_TIME if shared.learning else None)
        for table in as_last_read:
            self._compare(situation, table, found, None, None)
        for each, request in zip(due, requests, strict=True):
            # Each is compared as it lands, while the warehouse works on the rest.
            gathering.wait([request.key], ends - time.monotonic() + _LAST_WORD_SECONDS)
            self._compare(situation, each.table, found, gathering.attempts[request.key], each.probe)
        return found

    def start_small(
        self,
        situation: Situation,
        known: ContentMemories,
        gathering: Gathering,
        shared: Shared,
        seconds: float,
    ) -> None:
        """Ahead of `read`, which takes their answers from the same gathering."""
        ends, due = time.monotonic() + seconds, list[_Due]()
        for table in situation.scope.tables:
            facts = situation.table_facts(table)
            if table.content and facts and reading.is_readable(table, facts):
                due += _if_due(table, facts, _keyed(known.of(table)), situation.now, shared)
        due.sort(key=lambda each: each.turn)
        gathering.start([self._request(each, ends) for each in due if each.is_small])

    def _compare(
        self,
        situation: Situation,
        table: Table,
        found: Contents,
        attempt: Attempt | None,
        probe: ContentProbe | None,
    ) -> None:
        memory, read = found.memories[table.key], None
        try:
            read = _hidden(attempt.evidence, memory) if attempt else None
            memory, evidence = _outcome(situation, table, memory, read, attempt, probe)
        except Exception as error:  # which must not cost the table's other checks their answer
            self.report(error)
            why = "Comparing them failed inside Pipeline Rescue. See its log."
            memory = remembering.with_failure(memory, situation.now, why, rows_too_many=None)
            memory, evidence = remembering.unread(situation, table, memory)
        found.memories[table.key], found.evidence[contents_key(table)] = memory, evidence
        if read:
            found.readings[table.key] = read

    def _with_layout(
        self, situation: Situation, table: Table, memory: ContentMemory, found: Contents
    ) -> ContentMemory:
        def is_read(column: str) -> bool:
            manifest = self.manifests.get(table.dbt.project) if table.dbt else None
            return not (manifest and table.dbt) or is_read_downstream(manifest, table.dbt.unique_id, column)

        memory, layout = remembering.with_layout(situation, table, memory, is_read)
        if layout and (facts := situation.table_facts(table)):
            own = situation.evidence[table.probe.key]
            found.evidence[table.probe.key] = replace(own, facts=replace(facts, known_layout=layout))
        return memory

    def _request(self, due: _Due, ends: float) -> Request:
        warehouse, lane = self.sources.for_contents(due.table.probe.warehouse)

        def fetch(reads: Sequence[_Due], allowed: Deadline) -> list[Evidence]:
            deadline = replace(allowed, ends=min(allowed.ends, ends))
            had = deadline.remaining
            try:
                if not had:
                    raise deadline.missed_by(lane.label)
                return readable_contents(warehouse, [each.probe for each in reads], deadline)
            except (OverBudget, NameNotFound):
                raise
            except SourceBusy as error:
                if deadline.remaining > _LAST_WORD_SECONDS:
                    raise
                raise _HeldUp(str(error)) from None
            except SourceError as error:
                if error.obstacle is not Obstacle.TOO_SLOW and not isinstance(error, OutOfTime):
                    # Its message may quote a value from the table.
                    raise SubjectError(
                        f"{lane.label} failed our query on them. Its own log says why."
                    ) from None
                if deadline.remaining > _LAST_WORD_SECONDS:  # refused for what it would cost
                    raise _TooSlow(str(error)) from None
                if had < min(_FAIR_SECONDS, lane.allowed.total_seconds() / 2):
                    raise _NoTurn("Its turn came too late.") from None
                raise _TooSlow(
                    f"Reading them took more than {had:.0f} s, so the next read takes fewer rows."
                ) from None

        together = fetch if due.is_small and warehouse.batches else None
        return Request(
            contents_key(due.table), lane, due, lambda allowed: fetch([due], allowed)[0], together=together
        )


def _keyed(memory: ContentMemory) -> ContentMemory:
    return memory if memory.digest_key else privacy.with_key(memory, secrets.token_hex(16))


def _hidden(read: Evidence | None, memory: ContentMemory) -> Evidence | None:
    """Every read passes through here before it is compared, charted or stored."""
    if read and isinstance(read.facts, ContentReading):
        return replace(read, facts=privacy.hide_in_reading(read.facts, memory.digest_key))
    return None


def _if_due(
    table: Table, facts: ColumnFacts, memory: ContentMemory, now: datetime, shared: Shared
) -> list[_Due]:
    is_due = shared.learning or reading.is_due(table, facts, memory, now, by_watcher=shared.by_watcher)
    return [_Due.of(table, facts, memory, now, learning_now=shared.learning)] if is_due else []


def _outcome(
    situation: Situation,
    table: Table,
    memory: ContentMemory,
    read: Evidence | None,
    attempt: Attempt | None,
    probe: ContentProbe | None,
) -> tuple[ContentMemory, Evidence]:
    plan = read.facts.plan if read and isinstance(read.facts, ContentReading) else None
    if plan and (why := remembering.why_not_comparable(memory, plan)):
        memory = remembering.with_failure(memory, situation.now, why, rows_too_many=None)
    elif read:
        memory = remembering.with_read(situation, table, memory, read)
        return memory, Evidence(
            WAREHOUSE, Mode.LIVE, read.observed_at, memory.facts, cost=read.cost, took=read.took
        )
    if attempt and probe and attempt.error and not isinstance(attempt.error, _NoTurn | SourceBusy):
        rows = (probe.rows or probe.most_rows) if isinstance(attempt.error, _TooSlow) else None
        memory = remembering.with_failure(memory, situation.now, attempt.failure, rows_too_many=rows)
    why = attempt.failure if attempt and isinstance(attempt.error, _HeldUp | SourceBusy) else None
    return remembering.unread(situation, table, memory, why)
