"""Turns what was read about a job into the facts that its rules judge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from urllib.parse import quote

from rescue_app.connectors import periods
from rescue_app.connectors.dagster import assets, reruns, schedules, workspace
from rescue_app.connectors.dagster.reading import Reading
from rescue_app.connectors.dagster.replies import VENDOR, Daemon, Loaded, LoadError, Location, RunRow, at
from rescue_app.connectors.orchestrators import noting_aside, with_runs
from rescue_app.connectors.parsing import about_another
from rescue_app.core import format
from rescue_app.core.facts.jobs import Alert, JobFacts, Schedule
from rescue_app.core.facts.runs import Run
from rescue_app.core.spec import Link
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

# Heartbeats come up to a minute apart. Dagster itself calls a dead daemon healthy for half an hour.
_SILENCE = timedelta(minutes=3)
_MOST_NAMED = 200
_TICKS = {"FAILURE": "failed", "SKIPPED": "skipped", "SUCCESS": "succeeded"}  # the worst first

Said = tuple[str, str] | None  # a word, and what ends its sentence


@dataclass(frozen=True)
class Deployment:
    """The state that all of a deployment's jobs share."""

    base_url: str
    hosted: bool
    daemons: list[Daemon]
    locations: list[Location]
    asked_at: datetime
    redact: Redactor

    def facts_of(self, reading: Reading) -> JobFacts:
        """Raises SourceError."""
        if other := next((row for row in reading.rows.values() if row.job_name != reading.name), None):
            raise about_another(VENDOR, other.job_name, reading.id, self.redact)
        job = reading.definition
        said = {
            "scheduler": self._daemons(reading),
            "code": self._code(reading),
            "enabled": self._enabled(reading),
            "tick": self._tick(reading),
        }
        words = {name: each for name, each in said.items() if each}
        alerts = self._alerts(reading)
        stopped = job is not None and bool(job.starters) and not job.running
        facts = JobFacts(
            id=reading.id,
            reported={name: word for name, (word, _) in words.items()},
            details={name: detail for name, (_, detail) in words.items() if detail},
            unseen={
                **dict(self._checks_unseen(reading, alerts.pop("never_run"))),
                **dict(self._freshness_unseen(reading, alerts.pop("not_evaluated"))),
                **dict(periods.periods_left_out(reading.claims, reading.counted)),
            },
            unknowable=dict(self._unknowable(reading, has_daemons="scheduler" in words)),
            alerts=alerts,
            links=tuple(self._links(reading)),
            steady={"paused": "yes" if stopped else "no"},
            paused=stopped,
            schedule=schedules.read_schedule(job.schedules) if job else Schedule("unknown"),
        )
        facts = with_runs(facts, [self._run(reading, row) for row in reading.runs])
        newest = next((row for row in reading.own_rows if row.status == "SUCCESS"), None)
        if newest and newest not in reading.runs:
            facts = noting_aside(
                facts, "of the whole job. A backfill, or a run of an earlier partition or of only part of it,"
            )
        as_of = reading.outdated_since(facts.schedule, self.asked_at)
        # With no tick on record, its schedule has never been due.
        is_new = facts.succeeded_at is None and (facts.is_busy or "tick" not in words)
        since = self.asked_at if is_new else as_of or facts.succeeded_at
        due_at = schedules.due_after(job.schedules, since) if job and since else None
        return replace(
            facts, as_of=as_of, due_at=due_at, needs_input=not reruns.can_help(reading, due_at, self.asked_at)
        )

    def _daemons(self, reading: Reading) -> Said:
        required = {each.daemon_type: each for each in self.daemons if each.required}
        if not required:
            return None if self.hosted else ("not reported", "")
        nouns = {each.noun for each in reading.definition.running} if reading.definition else set()
        relied_on = {
            "SCHEDULER": "schedule" in nouns,
            "SENSOR": "sensor" in nouns,
            "QUEUED_RUN_COORDINATOR": True,
            "FRESHNESS_DAEMON": bool(reading.freshness),
        }
        for name in (name for name, needed in relied_on.items() if needed and name in required):
            beat, label = required[name].last_heartbeat_time, name.lower().replace("_", " ")
            if beat is None:
                return "down", f"its {label} has sent no heartbeat"
            if self.asked_at - at(beat) > _SILENCE or required[name].healthy is False:
                return "down", f"the last heartbeat of its {label} was at {format.moment(at(beat))}"
        return "alive", ""

    def _code(self, reading: Reading) -> Said:
        """Say whether the job's code loads.

        A location that fails to load lists no jobs, so the job's runs show which location it was in.
        """
        named, name = workspace.split(reading.id)
        unloaded = {each.name: each for each in self.locations if not isinstance(each.code, Loaded)}
        if reading.definition:
            if twin := next(
                (row.location for row in reading.rows.values() if row.location in unloaded), None
            ):
                raise workspace.ambiguous(name, twin, self.redact)
            return "loads", ""
        home = named or next((row.location for row in reading.own_rows if row.location), None)
        suspects = [each for each in unloaded.values() if home in (None, each.name)]
        for each in suspects:
            if isinstance(each.code, LoadError):
                said = error_without_values(each.code.innermost, self.redact, 200)
                error = f'{self.redact.name(each.name, 100)}: "{said}"'
                return "broken" if home else "not found", error
        if suspects:
            return "loading", self.redact.name(suspects[0].name, 100)
        if reading.own_rows:
            return "gone", ""
        raise workspace.unknown(self.locations, reading.id, self.redact)

    def _enabled(self, reading: Reading) -> Said:
        if (job := reading.definition) is None or not job.starters:
            return None
        names = [
            f"the {each.noun} {self.redact.name(each.name, 100)}" for each in job.running or job.starters
        ]
        return "running" if job.running else "stopped", format.listed(names)

    def _tick(self, reading: Reading) -> Said:
        newest = [(name, tick) for name, each in reading.ticks.items() for tick in each.state.ticks[:1]]
        if not newest:
            return None
        name, tick = min(newest, key=lambda each: list(_TICKS).index(each[1].status))
        if tick.status == "SUCCESS":
            return "succeeded", ""
        why = error_without_values(
            tick.error.innermost if tick.error else tick.skip_reason or "", self.redact, 200
        )
        detail = f"the {self.redact.name(name, 110)}, at {format.moment(at(tick.timestamp))}"
        return _TICKS[tick.status], detail + (f': "{why}"' if why else "")

    def _alerts(self, reading: Reading) -> dict[str, tuple[Alert, ...]]:
        lists = (
            "outputs",
            "asset_checks",
            "freshness_policies",
            "warnings",
            "checks_run",
            "never_run",
            "not_evaluated",
        )
        found: dict[str, list[Alert]] = {name: [] for name in lists}
        found[periods.OTHER_RUNS.id] = [
            periods.failure_alert(self.redact.name(row.run_id, 80), self._run(reading, row), "step")
            for row in reading.other_failures
        ]
        outputs = (("outputs", *each) for each in assets.missing_outputs(reading))
        for listed, subject, problem in (
            *outputs,
            *assets.check_findings(reading),
            *assets.freshness_findings(reading),
        ):
            code = self.redact.name(subject, 250)
            found[listed].append(Alert(code, f"{code} {problem}"))
        return {name: tuple(alerts[:_MOST_NAMED]) for name, alerts in found.items()}

    def _checks_unseen(self, reading: Reading, never_run: tuple[Alert, ...]) -> Iterator[tuple[str, str]]:
        if never_run:
            yield "asset checks", f"These have never run: {format.listed([each.code for each in never_run])}."
        if any(each.asset_checks_or_error.checks is None for each in reading.assets):
            yield "asset checks", "Dagster cannot list them until its storage, agent or code is upgraded."

    def _unknowable(self, reading: Reading, *, has_daemons: bool) -> Iterator[tuple[str, str]]:
        if not has_daemons:
            yield (
                "daemons",
                "Dagster+ does not report its daemons, so only a late run would show one that died.",
            )
        if not self.hosted:  # Dagster+ runs each deployed version of the code as it is
            yield (
                "code changes",
                "A file that has broken since Dagster loaded it shows only at a reload or a run.",
            )
        if any(each.part for each in reading.counted):
            yield (
                "partitions",
                "Only the partitions of its recent runs are judged, so one that nothing ran goes unseen.",
            )

    def _freshness_unseen(self, reading: Reading, unjudged: tuple[Alert, ...]) -> Iterator[tuple[str, str]]:
        what, required = "freshness policies", {each.daemon_type for each in self.daemons if each.required}
        if reading.assets and reading.freshness is None:
            yield what, "This version of Dagster does not report them."
        elif reading.freshness and required and "FRESHNESS_DAEMON" not in required:
            yield what, "Dagster's freshness daemon is switched off, so nothing applies them."
        elif unjudged:
            yield what, f"Dagster has yet to judge {format.listed([each.code for each in unjudged])}."

    def _run(self, reading: Reading, row: RunRow) -> Run:
        outcome, steps = row.outcome, reading.steps.get(row.run_id)
        names = steps.keys("IN_PROGRESS" if outcome == "running" else "FAILURE") if steps else []
        return Run(
            outcome,
            row.began,
            at(row.end_time) if row.end_time else None,
            reason=reading.errors.get(row.run_id),
            steps=tuple(self.redact.name(name, 250) for name in names[:_MOST_NAMED]),
        )

    def _links(self, reading: Reading) -> Iterator[Link]:
        failed = next(iter(reading.other_failures), None)
        for title, row in (
            ("Failed run", failed),
            ("Newest finished run", reading.finished),
            ("Run in progress", reading.running),
        ):
            if row:
                yield Link(f"{title} in Dagster", f"{self.base_url}/runs/{quote(row.run_id, safe='')}")
        if job := reading.definition:
            place = quote(f"{job.repository.name}@{job.location}".removeprefix("__repository__@"), safe="@")
            yield Link("Job in Dagster", f"{self.base_url}/locations/{place}/jobs/{quote(job.name, safe='')}")
        else:
            yield Link("Code locations in Dagster", f"{self.base_url}/deployment/locations")
