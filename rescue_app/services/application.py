"""Where the parts are wired together. Make one for each process, after any fork."""

import logging
import threading
from copy import copy
from typing import Self

from rescue_app.config import Settings
from rescue_app.model_client import ModelClient
from rescue_app.runtime.clock import Clock, system_clock
from rescue_app.runtime.log_format import RedactingFormatter
from rescue_app.runtime.redaction import Redactor
from rescue_app.services.background import Loop
from rescue_app.services.baselines.acceptances import Acceptances
from rescue_app.services.baselines.choices import BaselineChoices
from rescue_app.services.baselines.history import Learner
from rescue_app.services.board import Board
from rescue_app.services.changes import Changes
from rescue_app.services.dbt.deliveries import Deliveries
from rescue_app.services.dbt.hosted import HostedRuns, nothing_taken
from rescue_app.services.dbt.manifests import MANIFEST_POLL_SECONDS, Manifests
from rescue_app.services.dbt.runs import POLL_SECONDS, DbtRuns
from rescue_app.services.decoded import DecodedInvestigations
from rescue_app.services.excerpts import Excerpts
from rescue_app.services.incidents.dashboard_owners import DashboardOwners
from rescue_app.services.incidents.holding import Holding
from rescue_app.services.incidents.maintenance import Maintenance
from rescue_app.services.incidents.notices import Notices
from rescue_app.services.incidents.responses import Incidents
from rescue_app.services.incidents.story import Stories
from rescue_app.services.investigate.collect import Collector
from rescue_app.services.investigate.investigator import Investigator
from rescue_app.services.investigate.opened import Opened
from rescue_app.services.investigate.recording import Recorder
from rescue_app.services.investigate.results import RETRY_SECONDS, Results
from rescue_app.services.investigate.sources import Sources
from rescue_app.services.investigate.versions import Versions
from rescue_app.services.llm.drafting import Drafter
from rescue_app.services.recovery.approvals import Approvals
from rescue_app.services.recovery.briefing import Briefing
from rescue_app.services.recovery.recoverer import RECOVERY_POLL_SECONDS, Recoverer
from rescue_app.services.reloading import RELOAD_POLL_SECONDS, LastGood, Reloader
from rescue_app.services.trails.reports import Reports
from rescue_app.services.watch.between_sweeps import BetweenSweeps
from rescue_app.services.watch.own_health import OwnHealth, Pinger, own_health
from rescue_app.services.watch.tidying import tidy
from rescue_app.services.watch.watcher import Watcher
from rescue_app.store import Store, StoreError
from rescue_app.store.threads import PAGE_SECONDS
from rescue_app.store.unsaved import Unsaved, folders_for
from rescue_app.telemetry import Telemetry, telemetry_secrets

log = logging.getLogger(__name__)


class Application:
    """What `__init__` makes lasts as long as the process, and what `_wire` makes as long as the settings."""

    def __init__(
        self, settings: Settings, clock: Clock = system_clock, *, last_good: LastGood | None = None
    ) -> None:
        self.clock, self._started_at = clock, clock()
        self.redact = Redactor([*settings.secrets, *telemetry_secrets()])
        self.telemetry = telemetry = Telemetry()
        self.store = store = Store(settings.store, self.redact)
        rules, report = settings.incidents, telemetry.report
        unsaved = Unsaved(folders_for(settings.store), max(rules.open_after, rules.resolve_after))
        self.results = Results(store, unsaved, rules, clock)
        self.decoded = DecodedInvestigations(store)
        self._opened, self._swapping, self._is_working = Opened(), threading.RLock(), False
        sources = Sources(settings, store, self.redact, clock, self._opened)
        self.dbt_runs = DbtRuns(settings, store, self.redact, clock)
        self._collector = Collector(sources, self.dbt_runs, store, telemetry, clock)
        self._taken_from_jobs = nothing_taken()
        self.drafter = Drafter(None, store, clock)
        self.dbt_manifests = Manifests(settings, store, self.redact, clock, self.use)
        self.reloader = Reloader(settings, self.dbt_manifests, last_good, self.redact, report)
        self.watcher = Watcher(store, telemetry, clock, lambda: self._pinger.after_sweep())
        self._recovering = Loop(
            "Recovery", lambda: self.recoverer.turn_in_background(), RECOVERY_POLL_SECONDS, report
        )
        self.following = Loop("Following the settings", self.follow_settings, RELOAD_POLL_SECONDS, report)
        self._loops = [
            self._recovering,
            self.watcher.loop,
            Loop("Saving", self.results.save_kept, RETRY_SECONDS, report),
            Loop("Tidying", self.tidy, 60, report),
            Loop(
                "Reading dbt's results", lambda: self.dbt_runs.poll(self.watcher.nudge), POLL_SECONDS, report
            ),
            Loop("Following dbt's manifests", self.dbt_manifests.poll, MANIFEST_POLL_SECONDS, report),
            self.following,
            Loop("The list call", lambda: self.between_sweeps.poll(), 1, report),
        ]
        self._wire(settings, sources)

    def use(self, settings: Settings) -> None:
        """Swaps in other settings. Work that is under way ends on the old ones.

        Unchanged connections and what this process remembers carry over, and so does every verdict whose
        rules are the same.
        """
        self.redact.add(settings.secrets)
        with self._swapping:
            sources = Sources(settings, self.store, self.redact, self.clock, self._opened)
            replaced, windows = self.notices, self.settings.maintenance
            self._wire(settings, sources)
            for loop in replaced.loops:
                loop.stop()
            if self._is_working:
                for loop in self.notices.loops:
                    loop.start()
                threading.Thread(target=sources.warm_up, daemon=True).start()
        try:
            self.maintenance.audit_removal(windows)
        except StoreError as error:
            log.warning("The removal of a maintenance window was not audited: %s.", error)

    def pinned(self) -> Self:
        """A view that no later `use` changes."""
        with self._swapping:
            return copy(self)

    def follow_settings(self) -> None:
        self.reloader.poll()
        self._opened.close(only_unused=True)

    def _wire(self, settings: Settings, sources: Sources) -> None:
        graph, store, telemetry, clock = settings.graph, self.store, self.telemetry, self.clock
        model = ModelClient(settings.model, settings.model.deadline, self.redact) if settings.model else None
        self.settings, self.sources, self.drafter = settings, sources, self.drafter.asking(model)
        self.dbt_runs = self.dbt_runs.under(settings)
        self.results.use(settings.incidents)
        self.dbt_deliveries = Deliveries(
            settings, self.dbt_runs, self.redact, clock, self.dbt_manifests.admit, self.dbt_manifests.poll
        )
        hosted = HostedRuns(sources, self.dbt_deliveries, self._taken_from_jobs)
        self._collector, versions = (
            self._collector.over(sources, self.dbt_runs, hosted),
            Versions(graph, sources),
        )
        recorder = Recorder(graph, store, self.results, versions, clock(), telemetry, self.watcher.confirm)
        self.investigator = investigator = Investigator(graph, self._collector, recorder, telemetry, clock)
        self.board = Board(graph, versions, store, self.results, self.dbt_runs, clock)
        self.versions = versions
        self.excerpts = Excerpts(graph, versions, store, self.decoded, clock)
        self.reports = Reports(graph, sources, store, self.results, self.decoded)
        self.baselines = BaselineChoices(store, self.board, clock)
        self.acceptances = Acceptances(store, sources, investigator, clock)
        self.learner = Learner(graph, self._collector, store)
        self.recoverer = Recoverer(settings, investigator, sources, versions, store, self._recovering, clock)
        self.approvals = Approvals(
            settings, sources, versions, store, self.board, clock, self._recovering.wake
        )
        self.briefing = Briefing(store, self.board, investigator, clock)
        self.between_sweeps = BetweenSweeps(settings, self.watcher, sources, store, telemetry, clock)
        self.incidents = Incidents(settings, store, self.watcher, clock)
        self.maintenance = Maintenance(settings, store, clock)
        self.changes = Changes(settings, store, self.decoded, clock)
        self.incident_stories = Stories(graph, store, self.maintenance)
        holding = Holding(settings, store, self.maintenance, self.watcher.nudge, clock)
        owners = DashboardOwners(settings, store, self.board, self.maintenance, clock)
        self.notices = Notices(
            settings, store, telemetry, clock, self.redact, lambda: self.watcher.sweep_began, holding, owners
        )
        self._pinger = Pinger(settings)
        self.watcher.use(settings, investigator, sources, versions)

    def tidy(self) -> None:
        tidy(self.store, self.dbt_runs, self.settings, self.clock())

    def own_health(self, seconds: float = PAGE_SECONDS) -> OwnHealth:
        return self.store.readers.within(
            seconds, lambda: own_health(self.store, self.settings, self._started_at, self.clock())
        )

    def start(self) -> Self:
        """Take over this process's logging and telemetry, and ready the store."""
        handler = logging.StreamHandler()
        handler.setFormatter(RedactingFormatter(self.redact))
        logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
        self.telemetry.export(self.redact)
        try:
            self.store.read(self.store.check_readable)
            self.results.save_kept()
        except StoreError as error:
            log.warning("Results will not be saved until the store works: %s.", error)
        self.sources.warm_up()
        return self

    def work_in_background(self) -> Self:
        self.reloader.catch_up()
        self.dbt_manifests.poll()  # a worker may be forked long after the settings were read
        self._is_working = True
        for loop in (*self.notices.loops, *self._loops):
            loop.start()
        return self

    def close(self) -> None:
        self._is_working = False
        for loop in (*self._loops, *self.notices.loops):
            loop.stop()
        self.watcher.close()
        self.telemetry.close()
        self._opened.close()
        self.dbt_runs.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
