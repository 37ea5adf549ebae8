"""Reads everything about a set of DAGs, with the same few calls for one DAG or a hundred."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import filterfalse
from typing import Any
from urllib.parse import quote

from rescue_app.connectors import periods
from rescue_app.connectors.airflow import coverage
from rescue_app.connectors.airflow.client import MOST_ROWS, Client, dag_path
from rescue_app.connectors.airflow.logs import Errors
from rescue_app.connectors.airflow.marks import EVENTS, FAILURES, Mark, marks_in
from rescue_app.connectors.airflow.replies import BrokenFile, Dag, DagRun, Event, Task, TaskDefinition
from rescue_app.connectors.airflow.runs import RunLists
from rescue_app.connectors.airflow.schedules import read_schedule
from rescue_app.connectors.rest import Forbidden
from rescue_app.core.facts.jobs import Schedule
from rescue_app.core.facts.runs import KEPT_RUNS
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError
from rescue_app.runtime.redaction import Redactor

FAILED = ("failed", "upstream_failed")
UNDER_WAY = (
    *("scheduled", "queued", "running", "restarting"),
    *("up_for_retry", "up_for_reschedule", "deferred"),
)
_TASKS, _LOG = "/dags/~/dagRuns/~/taskInstances/list", "/eventLogs"
_SECONDS_FOR_LOGS = 10
_MOST_OTHER_RUNS = 20


@dataclass
class Reading:
    dag: Dag
    schedule: Schedule
    listed: list[DagRun] = field(default_factory=list)  # newest first
    runs: list[DagRun] = field(default_factory=list)  # the newest that count, and the last success
    other_failures: list[DagRun] = field(default_factory=list)  # that the last success did not make up for
    being_retried: dict[str, datetime] = field(default_factory=dict)  # by run: when it failed
    tasks: list[Task] = field(default_factory=list)  # the unsuccessful tasks of the runs that matter now
    errors: dict[Task, str] = field(default_factory=dict)
    did_work: bool = True
    skipped_since_failing: list[Task] = field(default_factory=list)
    marked_tasks: list[Task] = field(default_factory=list)
    marks: list[Mark] | None = field(default_factory=list)  # None: we may not read them
    broken_file: BrokenFile | None = None

    @property
    def finished(self) -> DagRun | None:
        return next((run for run in self.runs if run.state in ("success", "failed")), None)

    @property
    def success(self) -> DagRun | None:
        """The newest finished run, if it succeeded."""
        return run if (run := self.finished) and run.state == "success" else None

    @property
    def running(self) -> DagRun | None:
        return next((run for run in reversed(self.runs) if run.state == "running"), None)

    def tasks_of(self, run: DagRun, *states: str) -> list[Task]:
        found = (task for task in self.tasks if task.run == run.key and task.state in states)
        return sorted(found, key=lambda task: (task.task_id, task.map_index))

    def failures_of(self, run: DagRun) -> list[Task]:
        return self.tasks_of(run, "failed") or self.tasks_of(run, *FAILED)

    def add(self, runs: Iterable[DagRun]) -> None:
        by_id = {run.dag_run_id: run for run in (*self.listed, *runs)}
        self.listed = sorted(by_id.values(), key=lambda run: run.run_after, reverse=True)
        claims = coverage.claims(self.listed, self.schedule)
        counted = periods.counted(claims)
        own = [by_id[each.id] for each in counted]
        success = next((run for run in own if run.state == "success"), None)
        self.runs = [run for place, run in enumerate(own) if place < KEPT_RUNS or run is success]
        self.other_failures = [
            by_id[each.id] for each in periods.standing_failures(claims, counted)[:_MOST_OTHER_RUNS]
        ]


@dataclass(frozen=True)
class Reader:
    client: Client
    redact: Redactor
    deadline: Deadline

    def read(self, dags: Iterable[Dag], until: datetime, *, audit_log: bool) -> list[Reading]:
        found = {dag.dag_id: Reading(dag, read_schedule(dag, self.redact)) for dag in dags}
        readings = list(found.values())
        self._list_runs(found, until)
        of_interest = [
            run for each in readings for run in (each.finished, each.running, *each.other_failures) if run
        ]
        for task in self._tasks(of_interest, state=[*FAILED, *UNDER_WAY, "skipped", "removed"]):
            found[task.dag_id].tasks.append(task)
        self._look_for_work(readings)
        self._look_for_skipped_failures(readings)
        if audit_log:
            self._read_audit_log(readings)
        if broken := [each for each in readings if each.dag.has_import_errors]:
            self._look_for_errors(broken)
        return readings

    def explain(self, readings: Sequence[Reading], errors: Errors) -> None:
        """Add the error of each DAG's first failed task, as far as the time allows."""
        deadline = self.deadline.within(min(self.deadline.remaining / 3, _SECONDS_FOR_LOGS))
        for each in readings:
            runs = filter(None, (each.finished, *each.other_failures))
            task = next((task for run in runs for task in each.tasks_of(run, "failed")), None)
            if task and (error := errors.of(task, deadline)):
                each.errors[task] = error

    def _list_runs(self, found: dict[str, Reading], until: datetime) -> None:
        lists, dags = RunLists(self.client, self.deadline), {name: each.dag for name, each in found.items()}
        for name, runs in lists.newest(dags, until, KEPT_RUNS).items():
            found[name].add(runs)
        failing = {name: each.dag for name, each in found.items() if _lacks_success(each)}
        for name, runs in lists.newest(failing, until, 1, states=["success"]).items():
            found[name].add(runs)
        since = {name: run.began for name, each in found.items() if (run := each.success)}
        for run in lists.failed_since(since, until):
            found[run.dag_id].add([run])

    def _tasks(self, runs: Sequence[DagRun], order_by: str = "id", **filters: Any) -> Iterator[Task]:
        if runs:
            keys = {run.key for run in runs}
            listed = self.client.every(
                Task, _TASKS, self.deadline, order_by=order_by, **_about(keys), **filters
            )
            # Different DAGs can have the same run id.
            yield from (task for task in listed if task.run in keys)

    def _look_for_work(self, readings: Sequence[Reading]) -> None:
        """Find the successful runs in which no task ran, and the tasks that succeeded without running."""
        doubted = {run.key: (each, run) for each in readings if (run := each.success)}
        unrun = list(self._tasks([run for _, run in doubted.values()], state=["success"], duration_lte=0))
        for task in unrun:
            if task.was_marked_unrun:
                doubted[task.run][0].marked_tasks.append(task)

        def settle(task: Task) -> None:
            # An EmptyOperator is no work, unless the DAG has nothing else.
            if task.run in doubted and (
                task.ran or all(t.run != task.run for t in doubted[task.run][0].tasks)
            ):
                del doubted[task.run]

        for task in (*unrun, *(task for each in readings for task in each.tasks if task.found_nothing)):
            settle(task)
        while asked := [run for _, run in doubted.values()]:
            # This order mixes the runs, so that one page settles many. The next query leaves those out.
            for seen, task in enumerate(self._tasks(asked, "-duration", state=["success"]), 1):
                settle(task)
                if not doubted or (seen % MOST_ROWS == 0 and len(doubted) < len(asked)):
                    break
            else:
                break
        for each, _ in doubted.values():
            each.did_work = False

    def _look_for_skipped_failures(self, readings: Sequence[Reading]) -> None:
        """Find the tasks that failed in a recent run, and that every run since has skipped."""
        skipped = {
            each.dag.dag_id: {task.task_id for task in each.tasks_of(each.success, "skipped")}
            for each in readings
            if each.success and any(run.state == "failed" for run in each.runs)
        }
        doubted = [each for each in readings if skipped.get(each.dag.dag_id)]
        names = sorted({name for each in skipped.values() for name in each})
        runs = [run for each in doubted for run in each.runs]
        tasks = list(self._tasks(runs, task_ids=names, state=["failed", "success"]))
        for each in doubted:
            unsettled = skipped[each.dag.dag_id]
            for run in each.runs:
                tried = [task for task in tasks if task.run == run.key and task.task_id in unsettled]
                failed = {task.task_id: task for task in tried if task.state == "failed"}
                each.skipped_since_failing += filterfalse(self._runs_only_on_failure, failed.values())
                unsettled -= {task.task_id for task in tried}

    def _runs_only_on_failure(self, task: Task) -> bool:
        """Every good run skips such a task, and Airflow's own "watcher" pattern has it fail on purpose."""
        path = f"{dag_path(task.dag_id)}/tasks/{quote(task.task_id, safe='')}"
        try:
            return self.client.read(
                TaskDefinition, path, self.deadline, may_be_forbidden=True
            ).runs_only_on_failure
        except SourceError:  # its failure stands
            return False

    def _read_audit_log(self, readings: Sequence[Reading]) -> None:
        successes = {run.key: (each, run) for each in readings if (run := each.success)}
        if not successes:
            return
        active = {
            run.key: (each, run, success)
            for each, success in successes.values()
            for run in each.runs
            if run.state in ("queued", "running")
        }
        since = min(min(run.run_after, run.began) for _, run in successes.values())
        asked = {"after": since.isoformat(), "order_by": "id"}
        try:
            events = list(self.client.every(Event, _LOG, self.deadline, included_events=EVENTS, **asked))
            events += self._failures([*successes, *active], asked | {"included_events": FAILURES})
        except Forbidden:
            for each in readings:
                each.marks = None
            return
        for event in events:
            if event.event in FAILURES and (found := active.get((event.dag_id or "", event.run_id or ""))):
                each, run, success = found
                # Clearing a run queues it again, and erases its failure everywhere but here.
                if success.began <= event.when < (run.queued_at or run.began):
                    each.being_retried[run.dag_run_id] = event.when
        marks = [mark for event in events for mark in marks_in(event) if mark.run in successes]
        succeeded = list(
            self._tasks([successes[mark.run][1] for mark in marks if mark.task], state=["success"])
        )
        for mark in marks:
            each, run = successes[mark.run]
            own = [task for task in succeeded if task.run == mark.run]
            if mark.stands(run, own):
                each.marked_tasks += mark.applies_to(own)
                each.marks = [*(each.marks or ()), mark]

    def _failures(self, runs: Collection[tuple[str, str]], asked: dict[str, Any]) -> Iterator[Event]:
        """Yield task failures from the audit log.

        They are read for the whole server, unless one call for each run is cheaper.
        """
        filters: list[dict[str, str]] = [{"dag_id": dag, "run_id": run} for dag, run in runs]
        if len(runs) > 1:
            first = self.client.page(Event, _LOG, self.deadline, 0, MOST_ROWS, **asked)
            if first.total_entries <= len(first.items):
                yield from first.items
                return
            filters = [{}] if first.total_entries < len(first.items) * len(runs) else filters
        for each in filters:
            yield from self.client.every(Event, _LOG, self.deadline, **asked, **each)

    def _look_for_errors(self, broken: Sequence[Reading]) -> None:
        try:
            listed = self.client.every(BrokenFile, "/importErrors", self.deadline)
            files = {(each.bundle_name, each.filename): each for each in listed}
        except SourceError:  # the DAG already shows that it has an import error
            return
        for each in broken:
            each.broken_file = files.get((each.dag.bundle_name, each.dag.relative_fileloc or ""))


def _about(runs: Collection[tuple[str, str]]) -> dict[str, list[str]]:
    return {"dag_ids": sorted({dag for dag, _ in runs}), "dag_run_ids": sorted({run for _, run in runs})}


def _lacks_success(reading: Reading) -> bool:
    return len(reading.listed) >= KEPT_RUNS and all(run.state != "success" for run in reading.runs)
