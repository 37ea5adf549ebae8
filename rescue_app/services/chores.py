"""What one replica does for all, now and then: the list call between sweeps, and tidying the store."""

from dataclasses import dataclass
from datetime import timedelta

from rescue_app.config import Settings
from rescue_app.core.checks import Situation
from rescue_app.core.connector_checks import connector_checks
from rescue_app.core.diagnosis.catalogue import Issue
from rescue_app.core.evidence import CONNECTION, Evidence
from rescue_app.core.spec import PipelineSpec
from rescue_app.core.verdict import ReviewKind, review_kind
from rescue_app.services.fetching import fetch_one
from rescue_app.services.investigate import Investigator
from rescue_app.services.sharing import Shared
from rescue_app.services.watch import Watcher

_TIDY_EVERY, _REMOVED_FOR = timedelta(hours=1), timedelta(days=1)


@dataclass(frozen=True)
class Chores:
    settings: Settings
    investigator: Investigator
    watcher: Watcher

    def poll(self) -> None:
        """Starts an early investigation of any connection that has turned bad. It stores nothing itself."""
        watch, watched = self.settings.watch, self.settings.watched
        for connector in self.watcher.listings.connectors:
            assert watch is not None
            specs = [
                spec
                for name, spec in self.settings.pipelines.items()
                if spec.connection
                and spec.connection.connector == connector
                and watched.get(name, watch.poll_every) > watch.poll_every
            ]
            if specs and not self.watcher.sweep_began and self._take(f"poll {connector}", watch.poll_every):
                self._poll(connector, specs)

    def _poll(self, connector: str, specs: list[PipelineSpec]) -> None:
        sources, records = self.investigator.sources, self.investigator.records
        latest = records.latest_outcomes()
        now = self.investigator.clock()
        every = self.settings.watch.poll_every if self.settings.watch else timedelta(0)
        # Not one that a sweep has only just seen, or is known to be in trouble.
        specs = [
            spec
            for spec in specs
            if (last := latest.get(spec.id))
            and now - last.started_at >= every / 2
            and (last.likely_issue, last.review_kind) != (Issue.CONNECTOR, ReviewKind.BROKEN)
        ]
        if specs:
            shared = Shared(
                {connector: fetch_one(sources.listing(connector), self.investigator.telemetry.report)}
            )
            self.watcher.nudge(spec.id for spec in specs if self._is_bad(spec, shared))

    def _is_bad(self, spec: PipelineSpec, shared: Shared) -> bool:
        found = shared.connection(spec.connection) if spec.connection else None
        if not isinstance(found, Evidence):
            return False
        checks = connector_checks(Situation(spec, {CONNECTION: found}, self.investigator.clock()))
        return review_kind(checks) is ReviewKind.BROKEN

    def tidy(self) -> None:
        if not self._take("tidy", _TIDY_EVERY):
            return
        records, kept, now = self.investigator.records, self.settings.retention, self.investigator.clock()
        records.run(
            lambda store: store.incidents.drop_pipelines_other_than(
                self.settings.pipelines, now - _REMOVED_FOR, now
            )
        )
        records.run(
            lambda store: store.outbox.abandon_other_than(self.settings.channels, now - _TIDY_EVERY, now)
        )
        records.run(
            lambda store: store.prune(now - kept.routine, now - kept.investigations, now - kept.records)
        )

    def _take(self, name: str, every: timedelta) -> bool:
        now = self.investigator.clock()
        return self.investigator.records.run(lambda store: store.schedule.take_chore(name, now, every))
