"""Investigates every pipeline on schedule, so that cache and baselines are there before the incident."""

import logging
import secrets
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from rescue_app.config import Settings
from rescue_app.core.nodes import Job, Table
from rescue_app.core.verdict import Verdict
from rescue_app.runtime.clock import Clock
from rescue_app.services.background import Loop
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.investigator import Investigator
from rescue_app.services.investigate.sharing import Borrowing, Shared, SharedReads, loan_life
from rescue_app.services.investigate.sources import Sources
from rescue_app.services.investigate.versions import Versions
from rescue_app.services.watch.budget import Budget
from rescue_app.services.watch.listings import SweepListings
from rescue_app.services.watch.places import SHARED_PLACES, Places
from rescue_app.store import Store, StoreError
from rescue_app.store.schedule import Claim
from rescue_app.telemetry import Telemetry

LEASE = timedelta(seconds=10)
_TICK_SECONDS = 0.25
_EARLY_INVESTIGATIONS = 15  # at most this many in one interval, however often a webhook fires
_MOST_THREADS = 4096  # Places decides how many run; a thread is made only when none is idle
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Rota:
    """Everything that comes from the settings. Each turn and each sweep uses one throughout."""

    settings: Settings
    investigator: Investigator
    sources: Sources
    versions: Versions
    listings: SweepListings
    places: Places

    @property
    def every(self) -> Mapping[str, timedelta]:
        return self.settings.watched

    def version(self, pipeline: str) -> str:
        return f"{self.versions.of_target(pipeline)} {self.every[pipeline]}"


class Watcher:
    """It watches nothing until `use` is called."""

    _rota: _Rota

    def __init__(
        self, store: Store, telemetry: Telemetry, clock: Clock, on_sweep: Callable[[], None]
    ) -> None:
        self._store, self._telemetry, self._clock = store, telemetry, clock
        self._on_sweep, self._holder = on_sweep, secrets.token_hex(8)
        self._budget, self._reads = Budget(0, clock), SharedReads(clock)
        self._pool = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="sweep")
        self._waiting: dict[str, Claim] = {}
        self._running: dict[str, Future[None]] = {}
        self._swept_in: dict[str, datetime] = {}  # the interval in which this process last investigated each
        self._alone = False  # the store's schedule cannot be used
        self._enrolled: _Rota | None = None
        self._swept_by_old_rules = False
        self._renewed_at = _EPOCH
        self.sweep_began: datetime | None = None
        self.loop = Loop("The watcher", self.turn, _TICK_SECONDS, telemetry.report)

    def turn(self) -> list[Future[None]]:
        """Start what is due and note what has ended. Returns the work under way."""
        rota, now = self._rota, self._clock()
        self._waiting = {name: claim for name, claim in self._waiting.items() if name in rota.every}
        running = self._running = {name: work for name, work in self._running.items() if not work.done()}
        if not rota.every:
            self.sweep_began = self._enrolled = None
            return list(running.values())
        held = {*running, *self._waiting}
        try:
            claims = self._claim(rota, held, now)
            self._alone = False
        except StoreError as error:
            if not self._alone:
                log.warning("The watcher keeps its own schedule until the store is back: %s.", error)
            self._alone = True
            claims = self._due_by_own_schedule(rota, held, now)
        self._waiting |= {claim.pipeline: claim for claim in claims}
        early_first = sorted(self._waiting, key=lambda name: not self._waiting[name].early)
        for name in rota.places.to_start(early_first, running):
            self.sweep_began = self.sweep_began or now
            running[name] = self._pool.submit(
                self.loop.attempt, partial(self._sweep, rota, self._waiting.pop(name))
            )
            running[name].add_done_callback(partial(self._refill, name))
        return list(running.values())

    def use(
        self, settings: Settings, investigator: Investigator, sources: Sources, versions: Versions
    ) -> None:
        """Pipelines that are new, or whose rules or sources have changed, are swept at once."""
        graph, every = settings.graph, settings.watched
        jobs = (node for node in graph.nodes.values() if isinstance(node, Job) and node.pipeline in every)
        listings = SweepListings(jobs, sources, self._budget, self._telemetry, self._clock)
        places = Places(graph, every, sources.account_of)
        self._budget.per_hour = settings.watch.requests_per_hour if settings.watch else 0
        self._rota = _Rota(settings, investigator, sources, versions, listings, places)
        self.loop.wake()

    def nudge(self, pipelines: Iterable[str]) -> None:
        """Ask for an investigation out of turn. Any replica's watcher may take it."""
        every = self._rota.every
        gaps = {name: every[name] / _EARLY_INVESTIGATIONS for name in pipelines if name in every}
        self._store.schedule.nudge(gaps, self._clock())
        self.loop.wake()

    def confirm(self, pipelines: Iterable[str]) -> None:
        """Check again soon those with a new fault that someone else has found, as for one found early."""
        every = self._rota.every
        for name in filter(self._store.incidents.awaits_confirmation, every.keys() & pipelines):
            gap = every[name] / _EARLY_INVESTIGATIONS
            self._store.schedule.nudge({name: gap}, self._clock() + gap)

    def close(self) -> None:
        self.loop.stop()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _claim(self, rota: _Rota, held: set[str], now: datetime) -> list[Claim]:
        if self._enrolled is not rota or self._swept_by_old_rules:
            self._swept_by_old_rules = False
            self._store.schedule.enrol({name: rota.version(name) for name in rota.every}, now)
            if self._enrolled and (changed := _on_changed_sources(self._enrolled.settings, rota.settings)):
                self.nudge(changed)
            self._enrolled = rota
        if held and abs(now - self._renewed_at) > LEASE / 4:
            self._store.schedule.renew(held, self._holder, now + LEASE)
            self._renewed_at = now
        began = self.sweep_began
        if began and not self._store.schedule.still_due(rota.every, began):
            self._store.schedule.beat(now)
            self.sweep_began = None
            self._on_sweep()
        choose = partial(rota.places.to_claim, held=held)
        return self._store.schedule.claim(choose, self._holder, now, LEASE)

    def _due_by_own_schedule(self, rota: _Rota, held: set[str], now: datetime) -> list[Claim]:
        slots = {name: _slot_start(now, every) for name, every in rota.every.items()}
        due = (name for name, slot in slots.items() if self._swept_in.get(name) != slot)
        return [Claim(name, slots[name], early=False) for name in rota.places.to_claim(due, held)]

    def _refill(self, ended: str, _: Future[None]) -> None:
        left = [name for name, work in list(self._running.items()) if not work.done()]
        if len(left) == SHARED_PLACES // 2 or not any(
            self._rota.places.share_sources(ended, name) for name in left
        ):
            self.loop.wake()

    def _sweep(self, rota: _Rota, claim: Claim) -> None:
        name, every, began = claim.pipeline, rota.every[claim.pipeline], self._clock()
        # On a grid, so that pipelines come due together and share their reads.
        self._swept_in[name] = slot = _slot_start(began, every)
        scope = rota.settings.graph.scope(name)
        borrowing = Borrowing(self._reads, max(claim.due_at, began - loan_life(scope)))
        shared = Shared(
            rota.listings.for_scope(scope, claim),
            lambda job: self._budget.take(rota.sources.account_of(job)),
            by_watcher=True,
            borrowing=borrowing,
        )
        answer = rota.investigator.investigate_alone(name, shared=shared)
        if self._alone:
            return
        due_at = slot + every
        recheck_at = _ends_early(answer, due_at)
        if claim.early and self._store.incidents.awaits_confirmation(name):
            recheck_at = (
                self._clock() + every / _EARLY_INVESTIGATIONS
            )  # or nobody is told until the next sweep
        finish = partial(
            self._store.schedule.finish, name, self._holder, began, due_at, recheck_at, rota.version(name)
        )
        # In turn with the saves, or a sweep's threads would contend for SQLite's one lock.
        self._store.writer.start(finish).result()
        if rota is not self._rota:
            self._swept_by_old_rules = True


def _on_changed_sources(old: Settings, new: Settings) -> set[str]:
    """Return the pipelines whose connection settings changed.

    A fixed password changes no rule, but should be tried at once.
    """

    def source(settings: Settings, node: Job | Table) -> object:
        if isinstance(node, Job):
            return settings.connectors.get(node.connector)
        return settings.warehouses.get(node.probe.warehouse)

    nodes = (node for node in new.graph.nodes.values() if isinstance(node, Job | Table))
    return {node.pipeline for node in nodes if source(old, node) not in (None, source(new, node))}


def _slot_start(now: datetime, every: timedelta) -> datetime:
    return now - (now - _EPOCH) % every


def _ends_early(answer: Answer, next_sweep: datetime) -> datetime | None:
    """When a limit on the pipeline's own nodes will end this green, if that is before the next sweep."""
    healthy = answer.decision.pipeline_status is Verdict.HEALTHY
    limits = (check.turns_at for check in answer.checks if check.required and check.pipeline == answer.target)
    first = min(filter(None, limits), default=next_sweep)
    return first if healthy and first < next_sweep else None
