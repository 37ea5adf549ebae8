"""What dbt's log adds to an artifacts folder: runs that crashed, and results that were overwritten unread."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from rescue_app.core.checks.builds import DEFAULT_LAG
from rescue_app.core.dbt_runs.history import Report, Run
from rescue_app.core.facts.dbt import HEARTBEAT
from rescue_app.dbt.artifacts import shown
from rescue_app.dbt.command_line import CommandLine
from rescue_app.dbt.errors import error_line
from rescue_app.dbt.log import LoggedRun, read_log
from rescue_app.dbt.log_dates import DatedRun, dated
from rescue_app.dbt.logged_results import is_elsewhere, results_of, run_id
from rescue_app.dbt.manifest import Manifest
from rescue_app.dbt.manifest_file import Stamp, stamp_of
from rescue_app.dbt.results_folder import logs_without_results
from rescue_app.dbt.run_results import RunResults
from rescue_app.dbt.selectors import tables_run_by
from rescue_app.runtime.redaction import Redactor

_LEAST_SILENCE = timedelta(hours=2)  # a slow model writes nothing to the log while it runs
_REST = 20  # between polls of a growing log, as a multiple of the time that it took to read
_SUCCESSES = ("OK", "PASS", "WARN")


@dataclass(frozen=True)
class Log:
    path: Path
    stamp: Stamp
    written_at: datetime
    runs: list[LoggedRun]
    rests_until: float


class LogFiles:
    """The project's log, and those that dagster-dbt leaves in the artifacts folder. Each is parsed once."""

    def __init__(self, artifacts: Path) -> None:
        self._artifacts, self._logs = artifacts, dict[Path, Log]()

    @cached_property
    def _usual(self) -> Path:
        return CommandLine(["--project-dir", str(self._artifacts.parent)], {}).log

    def read(self, named: Path | None, *, afresh: bool) -> list[Log]:
        """Read the logs. `named` is where the newest results say that dbt logs.

        Unless `afresh`, a large log that is growing may be returned as it was a few seconds ago.
        """
        own = max(filter(None, (self._usual, named)), key=_written_at)  # the other may no longer be used
        logs = {}
        for path in own, *logs_without_results(self._artifacts):
            with suppress(OSError):
                logs[path] = self._read(path, afresh=afresh)
        self._logs = logs
        return list(logs.values())

    def _read(self, path: Path, *, afresh: bool) -> Log:
        known, stamp, began = self._logs.get(path), stamp_of(path) or (), time.monotonic()
        if known and (known.stamp == stamp or (not afresh and began < known.rests_until)):
            return known
        runs, written_at = read_log(path), datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return Log(path, stamp, written_at, runs, began + _REST * (time.monotonic() - began))


@dataclass(frozen=True)
class LogReading:
    """One log as reports of the production runs that are not on record yet."""

    log: Log
    artifacts: Path
    manifest: Manifest  # production's
    targets: Collection[str]  # those that production's models were built with; empty text is the default
    recorded: Mapping[str, Run]
    report_of: Callable[[RunResults], Report]
    redact: Redactor
    now: datetime

    def reports(self) -> Iterator[Report]:
        if not any(map(self._may_be_news, self.log.runs)):
            return
        ran_later: set[str] = set()
        for run in reversed(dated(self.log.runs, self.log.written_at, self._ends, self.artifacts)):
            if self._may_be_news(run.logged) and (report := self._report(run, ran_later)):
                yield report
            if self._is_production(run.logged) and not run.logged.is_trial:
                ran_later.update(name for name, line in run.logged.nodes.items() if line.word != "SKIP")

    @property
    def next_silence(self) -> datetime | None:
        """When a run that is still going will have been silent for too long."""
        due = self.log.written_at + self._patience
        return due if due > self.now and not all(run.has_ended for run in self.log.runs) else None

    def _may_be_news(self, run: LoggedRun) -> bool:
        if known := self.recorded.get(run_id(run.id)):
            return run.has_ended and not known.ended_at
        return self._is_production(run) and (run.id not in self._ends or run.error is not None)

    def _report(self, run: DatedRun, ran_later: set[str]) -> Report | None:
        logged = run.logged
        is_going = not logged.has_ended and self.now - run.heard_at < self._patience
        if is_going or any(_is_same(run, each) for each in self._unnamed):
            return None
        names = [] if logged.id in self._ends else list(logged.nodes)
        if not run.is_certain:
            # Dated too late, a success could hide a missed load. Batches carry dates of their own.
            failed = {name for name in names if logged.nodes[name].word not in _SUCCESSES} - ran_later
            names = [name for name in names if name in failed or name in logged.batches]
        is_cut_short = (logged.error is not None or not logged.has_ended) and not logged.is_trial
        # If dbt has worked since, a model that has lacked a load ever since an old crash is late by now.
        is_history = bool(ran_later) and self.now - run.heard_at > DEFAULT_LAG
        unbuilt = self._unbuilt(logged, ran_later) if is_cut_short and not is_history else None
        if not (
            names or unbuilt is not None or logged.selected_nothing or run_id(logged.id) in self.recorded
        ):
            return None
        report = self.report_of(results_of(run, names, self.manifest))
        told = replace(
            report.run,
            heard_at=min(run.heard_at, self.now),
            default_target=self._default and shown(self._default),
            selected_nothing=logged.selected_nothing,
            file=report.run.id,
        )
        if unbuilt is not None:
            crash = None if logged.error is None else "exited with code 2"
            error = error_line(logged.error or "", self.redact)
            told = replace(
                told, crash=crash, error=error, nodes=unbuilt, ended_at=told.ended_at if crash else None
            )
        return Report(told, report.histories)

    def _unbuilt(self, run: LoggedRun, ran_later: set[str]) -> tuple[str, ...] | None:
        """The tables that it selected and that no run has tried since: empty for all, None for none."""
        selected = tables_run_by(run.command, self.manifest)
        tried = ran_later.union(name for name, line in run.nodes.items() if line.word != "SKIP")
        if selected is None and not tried:
            return ()
        return tuple(sorted((set(self.manifest.tables) if selected is None else selected) - tried)) or None

    def _is_production(self, run: LoggedRun) -> bool:
        return run.builds and self._target_of(run) in self._production and run.id not in self._elsewhere

    def _target_of(self, run: LoggedRun) -> str:
        return run.target or run.given_target or self._default or ""

    @cached_property
    def _production(self) -> set[str]:
        wrote_manifest = (run for run in self.log.runs if run.id == self.manifest.metadata.invocation_id)
        named = {
            *map(self._target_of, wrote_manifest),
            *(name or self._default or "" for name in self.targets),
        }
        # A developer's profile has a default target too, which builds in other schemas.
        built = [run for run in self.log.runs if any(name.startswith("model.") for name in run.nodes)]
        here = {run.target for run in built if run.id not in self._elsewhere}
        return named - ({run.target for run in built} - here)

    @cached_property
    def _default(self) -> str | None:
        """The profile's default target. If that varies, the one that built production's models."""
        plain = [run for run in reversed(self.log.runs) if run.target and not run.given_target]
        plain.sort(key=lambda run: not run.nodes or run.id in self._elsewhere)
        return plain[0].target if plain else None

    @cached_property
    def _elsewhere(self) -> set[str]:
        return {run.id for run in self.log.runs if is_elsewhere(run, self.manifest)}

    @cached_property
    def _ends(self) -> dict[str, datetime]:
        runs = (run for run in self.recorded.values() if run.id != run_id(run.invocation))
        return {run.invocation: run.ended_at for run in runs if run.invocation and run.ended_at}

    @cached_property
    def _unnamed(self) -> list[Run]:
        """The runs that lack dbt's own id, such as those that `rescue dbt` told of."""
        return [run for run in self.recorded.values() if not run.invocation]

    @cached_property
    def _patience(self) -> timedelta:
        took = (run.heard_at - run.started_at for run in self.log.runs if run.has_ended and run.builds)
        return max(_LEAST_SILENCE, 2 * max(took, default=timedelta(0)))


def _written_at(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _is_same(run: DatedRun, other: Run) -> bool:
    overlap = other.started_at <= run.heard_at and run.started_at <= (
        other.ended_at or other.heard_at + HEARTBEAT
    )
    return overlap and other.command.which == run.logged.command.which
