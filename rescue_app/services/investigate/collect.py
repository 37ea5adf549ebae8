"""Evidence for one investigation: live if it can be had in time, else labelled cache, else nothing."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from rescue_app.core.baselines.model import COMPARISON_OFF
from rescue_app.core.checks import size_memory
from rescue_app.core.checks.model import ChecksByNode
from rescue_app.core.checks.selection import selection_apart
from rescue_app.core.evidence import CLOCK_SKEW, PEERS, SELECTION, STATE, Evidence, unavailable
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.follow_ups import follow_ups, worth_waiting_for
from rescue_app.core.nodes import Job
from rescue_app.core.onset import Earlier
from rescue_app.core.reads import Need, Read
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.errors import SubjectError
from rescue_app.services.dbt.hosted import HostedRuns
from rescue_app.services.dbt.runs import DbtRuns
from rescue_app.services.investigate.contents import ContentReader, Contents
from rescue_app.services.investigate.fetching import Attempt, Gathering
from rescue_app.services.investigate.lanes import Request
from rescue_app.services.investigate.memory import Memory, Recollection
from rescue_app.services.investigate.sharing import Shared
from rescue_app.services.investigate.source_counts import Counting
from rescue_app.services.investigate.sources import Sources
from rescue_app.services.investigate.table_sizes import with_count
from rescue_app.services.trails.keeping import TrailKeeper
from rescue_app.store import Store, StoreError
from rescue_app.store.patience import Patience
from rescue_app.telemetry import Telemetry

# How long evidence that only informs the diagnosis may delay an answer, with and without trouble to explain.
_CONTEXT_SECONDS, _IDLE_CONTEXT_SECONDS = 2.0, 0.3
_CACHE_READ_SECONDS = 2.0
# Past the deadline, for all waits on the store together. Nobody waits for a sweep.
_OVERTIME_SECONDS, _WATCHER_OVERTIME_SECONDS = 0.6, 30.0
_MEMORY_SECONDS, _WATCHER_MEMORY_SECONDS, _MEMORY_SECONDS_EACH = 2.0, 10.0, 0.004
_COUNTING_SECONDS = 3.5
_CONTENT_SHARE, _WATCHER_CONTENT_SECONDS = 0.85, 30.0


@dataclass(frozen=True)
class Collected:
    situation: Situation
    asked_at: Mapping[str, datetime]  # by evidence key, whether or not an answer came
    to_cache: Mapping[str, Evidence]
    memory: Recollection
    contents: Contents
    asked_for_selection: bool  # that of the target's own job
    patience: Patience  # with the store


class Collector:
    def __init__(
        self,
        sources: Sources,
        dbt_runs: DbtRuns,
        store: Store,
        telemetry: Telemetry,
        clock: Clock,
    ) -> None:
        self._sources, self._store, self._telemetry, self._clock = sources, store, telemetry, clock
        self._memory, self._dbt_runs = Memory(store), dbt_runs
        self._trails = TrailKeeper(store, telemetry.report)
        self._hosted: HostedRuns | None = None

    def over(self, sources: Sources, dbt_runs: DbtRuns, hosted: HostedRuns) -> "Collector":
        """For other settings, with all that this process remembers."""
        collector = copy(self)
        collector._sources, collector._dbt_runs, collector._hosted = sources, dbt_runs, hosted
        return collector

    def collect(
        self, scope: Scope, shared: Shared, *, compare: bool, meanwhile: Callable[[], None] = lambda: None
    ) -> Collected:
        """`meanwhile` runs while the sources work on the first requests."""
        began_at, began = self._clock(), time.monotonic()
        gathering, first = self._gathering(scope, shared), self._sources.first_requests(scope)
        requests = [_from_listing(read, request, shared) for read, request in first]
        gathering.start(requests)
        patience = _patience(gathering, shared)
        memory = self._memory.recall(scope, requests, _memory_seconds(requests, shared), patience)
        meanwhile()
        awaited = [read for read, _ in first if read.need is not Need.EXPLAINS]
        gathering.wait([read.key for read in awaited if not isinstance(read.node, Job)])
        head_start = self._start_small_contents(scope, memory, gathering, shared)
        gathering.wait([read.key for read in awaited])

        evidence = self._counted(scope, memory.of_each_table(_live(gathering.attempts)), gathering, shared)
        if self._hosted:
            evidence |= self._hosted.take_in(scope, evidence, _seconds_left(gathering.attempts))
        # After the live reads, so that a pass is never dated later than the records that it saw.
        evidence |= self._dbt_runs.evidence(scope, patience)
        baselines = memory.baselines if compare else dict.fromkeys(memory.baselines, COMPARISON_OFF)
        evidence = memory.of_each_model(Situation(scope, evidence, self._clock(), baselines))
        so_far = Situation(scope, evidence, self._clock(), baselines)

        counting = Counting(
            so_far, self._sources.counts, self._gathering(scope, shared), by_watcher=shared.by_watcher
        )
        more = list(self._follow_ups(so_far, shared))
        gathering.start([request for _, request in more])
        if head_start is None or _has_loaded_since(so_far, began_at):
            head_start = self._gathering(scope, shared)
        seconds = _content_seconds(scope, gathering, shared)
        contents = self._content_reader.read(so_far, memory.contents, head_start, shared, seconds)
        evidence |= contents.evidence
        needed = [read for read, _ in more if read.need is Need.DECIDES]
        needed += [
            read
            for read, _ in (*first, *more)
            if read.need is Need.EXPLAINS and worth_waiting_for(so_far, read)
        ]
        gathering.wait([read.key for read in needed])
        gathering.wait(gathering.attempts, _CONTEXT_SECONDS if more or needed else _IDLE_CONTEXT_SECONDS)
        evidence |= counting.finish()
        self._trace(gathering.attempts)

        attempts, routine = gathering.attempts, {read.key for read, _ in more if read.need is Need.ROUTINE}
        live = _live(attempts) | evidence
        failed = [each for key, each in attempts.items() if key not in live and key not in routine]
        evidence = live | self._fall_back(failed, patience)
        for job in scope.jobs:
            evidence |= selection_apart(job, evidence)
        situation = Situation(scope, evidence, self._clock(), baselines)
        to_cache = {
            key: live[name]
            for name, each in attempts.items()
            if name in live and (key := each.request.cache_key)
        }
        return Collected(
            situation=situation,
            asked_at={key: _asked_at(each, began_at, began) for key, each in attempts.items()},
            to_cache=to_cache,
            memory=memory,
            contents=contents,
            asked_for_selection=any(
                read.what == SELECTION and read.node.pipeline == scope.id for read, _ in more
            ),
            patience=patience,
        )

    def remember(
        self, collected: Collected, checks: ChecksByNode, earlier: Mapping[str, Earlier] | None = None
    ) -> Collected:
        """Adds to the cache what the next investigation should know, such as the sizes that passed."""
        passed_at = {key: each.passed_at for key, each in (earlier or {}).items() if each.passed_at}
        updates = collected.memory.updates(collected.situation, checks, passed_at)
        to_cache = {**collected.to_cache, **dict(updates)}
        if collected.memory.complete:  # or a load that failed would be learnt as usual
            for table, memory in collected.contents.learnt(collected.situation, checks):
                to_cache |= collected.memory.contents.update(table, memory, collected.situation.now)
        self._memory.note(collected.memory, to_cache)
        self._trails.note(self._sources, collected.situation, collected.contents)
        return replace(collected, to_cache=to_cache)

    def _gathering(self, scope: Scope, shared: Shared) -> Gathering:
        loan = shared.borrowing
        start = partial(loan.reads.start, target=scope.id, since=loan.since) if loan else None
        return Gathering(self._telemetry.report, urgent=not shared.by_watcher, start=start)

    @property
    def _content_reader(self) -> ContentReader:
        return ContentReader(self._sources, self._dbt_runs.manifests, self._telemetry.report)

    def _start_small_contents(
        self, scope: Scope, memory: Recollection, first: Gathering, shared: Shared
    ) -> Gathering | None:
        """Read while a person waits for a job's state. None if nothing is left to wait for."""
        if shared.by_watcher or shared.learning or all(each.ended_ns for each in first.attempts.values()):
            return None
        situation = Situation(scope, memory.of_each_table(_live(first.attempts)), self._clock())
        gathering, seconds = self._gathering(scope, shared), _content_seconds(scope, first, shared)
        self._content_reader.start_small(situation, memory.contents, gathering, shared, seconds)
        return gathering

    def _counted(
        self, scope: Scope, evidence: dict[str, Evidence], gathering: Gathering, shared: Shared
    ) -> dict[str, Evidence]:
        """Large tables are counted apart from their freshness, which a slow count must never cost."""
        counts, now = {}, self._clock()
        for probe in (table.probe for table in scope.tables):
            facts = evidence[probe.key].facts if probe.key in evidence else None
            if isinstance(facts, ColumnFacts) and (steps := size_memory.further_counts(facts, now)):
                request = self._sources.probe(replace(probe, role="size", count_to=steps), required=False)
                counts[probe.key] = replace(request, together=None)
        if not counts:
            return evidence
        counting = self._gathering(scope, shared)
        counting.start(counts.values())
        seconds_left = gathering.attempts[next(iter(counts))].deadline.remaining
        # Nobody waits for a sweep, so its counts may queue for as long as they need to.
        counting.wait(
            counting.attempts, math.inf if shared.by_watcher else min(_COUNTING_SECONDS, seconds_left / 2)
        )
        return evidence | {
            key: with_count(evidence[key], counting.attempts[each.key].evidence)
            for key, each in counts.items()
        }

    def _follow_ups(self, situation: Situation, shared: Shared) -> Iterator[tuple[Read, Request]]:
        scope, loan = situation.scope, shared.borrowing
        for read in follow_ups(situation):
            job = read.node if isinstance(read.node, Job) else None
            facts = situation.job_facts(job)
            if (request := self._sources.request(scope, read, facts)) is None:
                continue
            if job and facts and read.what == PEERS:
                request = replace(request, ready=shared.peers(job, facts))
            is_free = request.ready or (loan and loan.reads.has(request, scope.id, loan.since))
            if job is None or is_free or shared.may_spend(job):
                yield read, request

    def _fall_back(self, failed: list[Attempt], patience: Patience) -> dict[str, Evidence]:
        keys = [attempt.request.cache_key for attempt in failed if attempt.request.cache_key]
        cache = self._cached(keys, patience) if keys else {}
        return {each.request.key: _stand_in(each, cache.get(each.request.cache_key or "")) for each in failed}

    def _cached(self, keys: list[str], patience: Patience) -> dict[str, Evidence]:
        try:
            with patience.up_to(_CACHE_READ_SECONDS) as seconds:
                return self._store.readers.within(seconds, self._store.cache.get, keys)
        except StoreError:
            return {}

    def _trace(self, attempts: Mapping[str, Attempt]) -> None:
        by_source: dict[tuple[str, str], list[Attempt]] = {}
        for attempt in attempts.values():
            by_source.setdefault((attempt.request.lane.kind, attempt.request.lane.label), []).append(attempt)
        for (kind, label), made in by_source.items():
            failed = sum(attempt.evidence is None for attempt in made)
            attributes: dict[str, str | int] = {
                "sentry.op": "pipeline.source",
                "source.name": label,
                "source.requests": len(made),
                "source.failures": failed,
            }
            start, end = min(each.started_ns for each in made), max(each.ended_ns for each in made)
            self._telemetry.finished_span(f"source.{kind}", attributes, start, end, ok=not failed)


def _content_seconds(scope: Scope, first: Gathering, shared: Shared) -> float:
    """Never past the deadline of the tables' other reads, or the life of their evidence."""
    probes = (first.attempts.get(table.probe.key) for table in scope.tables)
    left = max((each.deadline.remaining for each in probes if each), default=0) * _CONTENT_SHARE
    if shared.by_watcher:
        left = max(left, _WATCHER_CONTENT_SECONDS)
    return min(left, scope.verdict_ttl.total_seconds() / 4)


def _has_loaded_since(situation: Situation, began_at: datetime) -> bool:
    """If so, contents that were read before the jobs' states may show half of a load that is now done."""
    states = filter(None, map(situation.job_facts, situation.scope.jobs))
    return any(each.succeeded_at and each.succeeded_at > began_at - CLOCK_SKEW for each in states)


def _from_listing(read: Read, request: Request, shared: Shared) -> Request:
    listed = shared.state(read.node) if read.what == STATE and isinstance(read.node, Job) else None
    return replace(request, ready=listed) if listed else request


def _patience(gathering: Gathering, shared: Shared) -> Patience:
    """By the first requests alone. Later ones may start late because the store has held them up."""
    first = dict(gathering.attempts)
    overtime = _WATCHER_OVERTIME_SECONDS if shared.by_watcher else _OVERTIME_SECONDS
    return Patience(partial(_seconds_left, first), overtime + len(first) * _MEMORY_SECONDS_EACH)


def _memory_seconds(requests: Sequence[Request], shared: Shared) -> float:
    """A large project's memory takes long to read from a store that is well."""
    reading = len(requests) * _MEMORY_SECONDS_EACH
    if shared.by_watcher:
        return _WATCHER_MEMORY_SECONDS + reading
    half_deadlines = (request.lane.allowed.total_seconds() / 2 for request in requests)
    return min([_MEMORY_SECONDS, *half_deadlines]) + reading


def _seconds_left(attempts: Mapping[str, Attempt]) -> float:
    return max((each.deadline.remaining for each in attempts.values()), default=_MEMORY_SECONDS)


def _live(attempts: Mapping[str, Attempt]) -> dict[str, Evidence]:
    return {key: attempt.evidence for key, attempt in attempts.items() if attempt.evidence}


def _asked_at(attempt: Attempt, began_at: datetime, began: float) -> datetime:
    """A request that was shared may be older than this investigation."""
    if attempt.evidence and attempt.evidence.observed_at:
        return attempt.evidence.observed_at
    head_start = max(began - attempt.flight.queued_at, 0) if attempt.flight else 0
    return began_at - timedelta(seconds=head_start)


def _stand_in(attempt: Attempt, known: Evidence | None) -> Evidence:
    reason = attempt.failure
    evidence = known.as_cached(reason) if known else unavailable(attempt.request.lane.kind, reason)
    obstacle = attempt.error.obstacle if attempt.error else None
    return replace(evidence, source_answered=isinstance(attempt.error, SubjectError), obstacle=obstacle)
