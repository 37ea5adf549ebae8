"""One dbt project's runs, as this process knows them from the store, dbt's files and uploads.

It keeps all that it has read, so a store that goes down hides no failure that it knew.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from rescue_app.core.dbt_runs.history import Command, Ledger, Report, Run, not_after
from rescue_app.core.dbt_runs.tables import TableRecords, nodes_of
from rescue_app.core.facts.dbt import DbtRecords
from rescue_app.core.graph import Graph
from rescue_app.dbt.artifacts import shown
from rescue_app.dbt.manifest import Manifest, ManifestError
from rescue_app.dbt.manifest_file import MANIFEST, read_manifest
from rescue_app.dbt.results_folder import ResultsFile, results_files
from rescue_app.dbt.run_results import Reading, RunResults, RunResultsError
from rescue_app.dbt.secrets import safe_id
from rescue_app.dbt.selectors import unmatched
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.redaction import Redactor
from rescue_app.services.dbt.gaps import ProjectGaps
from rescue_app.services.dbt.logs import Log, LogFiles, LogReading
from rescue_app.store import Store, StoreError
from rescue_app.store.dbt_manifests import PackedManifest
from rescue_app.store.dbt_runs import Changes
from rescue_app.store.patience import NO_DEADLINE, Patience

_NEEDED_READ_SECONDS, _READ_SECONDS, _FOLDER_SECONDS = 4.0, 2.0, 30.0
_MANIFESTS_READ = 3  # of files that are new together; a manifest can take seconds to read


class RunBook:
    def __init__(
        self, project: str, folder: Path | None, graph: Graph, store: Store, redact: Redactor, clock: Clock
    ) -> None:
        self._project, self.folder, self._graph = project, folder, graph
        self._store, self._redact, self._clock = store, redact, clock
        self._lock, self._saving = threading.RLock(), threading.Lock()
        self._reader = ThreadPoolExecutor(1, thread_name_prefix="dbt-folder")  # a network mount may hang
        self._ledger, self._unsaved = Ledger(), list[Report]()
        self._unsaved_manifest: PackedManifest | None = None
        self._revision: int | None = None  # None until the store has been read
        self._files: dict[str, str] = {}  # by stamp, the run that each file holds
        self._newest_in_folder: str | None = None
        self._store_problem: str | None = None
        self._tables: TableRecords | None = None
        self._manifest: Manifest | None = None
        self._unmatched: Callable[[Command], Sequence[str]] = lambda _: ()
        self._log_files = LogFiles(folder) if folder else None
        # By path, each log as it was last taken in, and when to look at it again even if it has not changed.
        self._logs: dict[Path, tuple[Log, datetime | None]] = {}

    def use(self, graph: Graph, manifest: Manifest | None) -> None:
        with self._lock:
            self._graph, self._manifest, self._tables, self._logs = graph, manifest, None, {}
            if manifest:
                self._unmatched = lru_cache(partial(unmatched, manifest=manifest))

    def refresh(self, seconds: float = _FOLDER_SECONDS) -> None:
        """The store is read first because it says which files are new."""
        self.read_store()
        self._refresh_folder(seconds)

    def _refresh_folder(self, seconds: float, *, afresh: bool = False) -> str | None:
        """Return why the folder may hide a failure."""
        reading = self._reader.submit(self._read_folder, afresh=afresh)
        try:
            return reading.result(seconds)
        except TimeoutError:
            reading.cancel()
            return f"{self.folder} could not be read in time."
        finally:
            if (self._unsaved or self._unsaved_manifest) and not self._store_problem:
                self._store.writer.later(f"dbt runs of {self._project}", self._save_if_possible)

    def read_store(self, patience: Patience = NO_DEADLINE) -> str | None:
        """Return why it could not be read."""
        known, since, problem = self._revision, self._store.dbt_runs.since, None
        try:
            with patience.up_to(_NEEDED_READ_SECONDS if self._needs_store else _READ_SECONDS) as seconds:
                changes = self._store.readers.within(seconds, since, self._project, known or 0)
            self._apply(changes)
        except StoreError as error:
            problem = f"dbt's earlier results are in the store, which cannot be read: {error}."
        self._store_problem = problem
        return problem

    @property
    def _needs_store(self) -> bool:
        return self._revision is None or self._is_sent_results

    @property
    def _is_sent_results(self) -> bool:
        """If so, only the store tells of a failure that another process has just been sent."""
        with self._lock:
            return self.folder is None or any(run.was_sent for run in self._ledger.runs.values())

    def report_of(self, file: RunResults, manifest: Manifest | None) -> Report:
        checksums = {name: node.checksum for name, (_, node) in nodes_of(self._graph, self._project).items()}
        report = Reading(file, manifest, checksums, self._redact).report(self._clock())
        histories = (replace(each, node=safe_id(each.node, self._redact)) for each in report.histories)
        nodes = tuple(safe_id(name, self._redact) for name in report.run.nodes)
        return Report(replace(report.run, nodes=nodes), tuple(histories))

    def has(self, run: str) -> bool:
        return run in self._ledger.runs

    def take(self, *reports: Report, manifest: PackedManifest | None = None) -> bool:
        """Add reports, and return False for a repeat. Other processes see them after `save`."""
        dated = [not_after(each, self._clock()) for each in reports]
        with self._lock:
            news = [each for each in dated if each.run.replaces(self._ledger.runs.get(each.run.id))]
            for report in news:
                self._ledger.add([report.run], report.histories)
                self._unsaved.append(report)
                self._tables = None
            if manifest:
                held = self._unsaved_manifest
                self._unsaved_manifest = held if held and held.written_at >= manifest.written_at else manifest
        return bool(news)

    def save(self) -> None:
        """Raises StoreError. What is not saved is kept for the next try."""
        with self._saving:
            with self._lock:
                reports, manifest = list(self._unsaved), self._unsaved_manifest
            if reports or manifest:
                self._store.dbt_runs.add(self._project, reports, manifest)
            with self._lock:
                del self._unsaved[: len(reports)]
                if self._unsaved_manifest is manifest:
                    self._unsaved_manifest = None

    def records(self, unique_ids: list[str], graph: Graph, patience: Patience) -> DbtRecords:
        unread, problem = self.read_store(patience), self._refresh_folder(_FOLDER_SECONDS, afresh=True)
        with self._lock:
            tables, runs = self.tables, list(self._ledger.runs.values())
            if graph is not self._graph:  # the investigation began under other settings
                tables = TableRecords(graph, self._project, self._ledger)
        found = {name: tables.by_node[name] for name in unique_ids}
        doubted = unique_ids if problem else []
        if not problem and unread and self._needs_store:
            newest = None if self._is_sent_results else self._newest_in_folder
            doubted = [name for name in unique_ids if not tables.is_settled_by(name, newest)]
        found |= {name: replace(found[name], in_doubt=True) for name in doubted}
        problem = problem or unread
        ends = (run.ended_at for run in runs if run.ended_at and not run.selected_nothing)
        gaps = ProjectGaps(graph, self._project, runs, tables.by_node, self._unmatched, self._clock())
        unseen = gaps.listed(has_log=self._has_log, store_is_unread=bool(unread and not doubted))
        return DbtRecords(found, max(ends, default=None), problem and self._redact.line(problem, 600), unseen)

    @property
    def _has_log(self) -> bool:
        """Production's log tells of the run that wrote the newest results or the manifest."""
        newest, manifest = self._newest_run, self._manifest
        known = {newest and newest.invocation, manifest and manifest.metadata.invocation_id}
        return any(
            run.command.which and run.id in known for log, _ in self._logs.values() for run in log.runs
        )

    def bad_news(self) -> dict[str, frozenset[str]]:
        """By a table's unique id, the reports that it, a test of it or its run has failed."""
        now = self._clock()
        return {name: news for name, record in self.tables.troubled.items() if (news := record.bad_news(now))}

    @property
    def tables(self) -> TableRecords:
        with self._lock:
            self._tables = self._tables or TableRecords(self._graph, self._project, self._ledger)
            return self._tables

    def prune(self, before: datetime) -> None:
        """Raises StoreError."""
        self._apply(self._store.dbt_runs.since(self._project, self._revision or 0))
        with self._lock:
            in_use, runs = self.tables.in_use, self._ledger.runs
            crashes = {record.crash.run for record in self.tables.by_node.values() if record.crash}
            self._ledger.runs = {k: run for k, run in runs.items() if run.heard_at >= before or k in crashes}
            self._files = {stamp: run for stamp, run in self._files.items() if run in self._ledger.runs}
        self._store.dbt_runs.prune(self._project, before, in_use, crashes)

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)

    def _save_if_possible(self) -> None:
        with suppress(StoreError):
            self.save()

    def _apply(self, changes: Changes) -> None:
        with self._lock:
            if changes.revision != self._revision and (runs := changes.runs):
                self._ledger.add(runs, changes.histories)
                self._files |= {run.file: run.id for run in runs if run.file}
                self._tables = None
            self._revision = changes.revision

    def _read_folder(self, *, afresh: bool) -> str | None:
        """Returns why the newest results may be missing."""
        if self._log_files is None:
            return None
        # dbt writes its results before it logs its end, so the log is read first.
        logs = self._log_files.read(named := self._named_log, afresh=afresh)
        problem = self._read_results()
        if self._named_log != named:
            logs = self._log_files.read(self._named_log, afresh=False)
        self._logs = {log.path: (log, self._take_log(log)) for log in logs}
        return problem

    @property
    def _newest_run(self) -> Run | None:
        with self._lock:
            return self._ledger.runs.get(self._newest_in_folder or "")

    @property
    def _named_log(self) -> Path | None:
        run = self._newest_run
        return Path(run.log, "dbt.log") if run and run.log else None

    def _take_log(self, log: Log) -> datetime | None:
        """Return when the log must be looked at again, even if it has not changed."""
        (known, due), now = self._logs.get(log.path, (None, None)), self._clock()
        if (known is log and not (due and due <= now)) or not (self._manifest and self.folder):
            return due
        with self._lock:
            recorded, records = dict(self._ledger.runs), self.tables.by_node
        models = (record for name, record in records.items() if name.startswith("model."))
        targets = {record.target for record in models if record.builds or record.failure}
        report_of = partial(self.report_of, manifest=None)
        reading = LogReading(
            log, self.folder, self._manifest, targets, recorded, report_of, self._redact, now
        )
        self.take(*reading.reports())
        return reading.next_silence

    def _read_results(self) -> str | None:
        try:
            files = results_files(self.folder) if self.folder else []
        except OSError as error:
            return f"{self.folder} cannot be read: {error.strerror}."
        new = [file for file in files if file.stamp not in self._files]
        for file in new:
            try:
                self._read_file(file, with_manifest=file in new[-_MANIFESTS_READ:])
            except RunResultsError as error:
                if file is files[-1] and not self._has_run_since(file):
                    return f"{file.path} may hold a failure that we cannot see. {error}"
        self._newest_in_folder = self._files.get(files[-1].stamp) if files else None
        return None

    def _read_file(self, file: ResultsFile, *, with_manifest: bool) -> None:
        results, manifest = file.read(), None
        if with_manifest and results.id not in self._ledger.runs:
            with suppress(ManifestError):
                manifest = read_manifest(file.path.with_name(MANIFEST))
        report = self.report_of(results, manifest)
        log = shown(results.args.log_path) if isinstance(results.args.log_path, str) else ""
        self.take(replace(report, run=replace(report.run, file=file.stamp, log=log)))
        with self._lock:
            self._files[file.stamp] = results.id

    def _has_run_since(self, file: ResultsFile) -> bool:
        with self._lock:
            runs = list(self._ledger.runs.values())
        return any(
            run.ended_at
            and not (run.crash or run.selected_nothing)
            and run.started_at.timestamp() > file.written_at
            for run in runs
        )
