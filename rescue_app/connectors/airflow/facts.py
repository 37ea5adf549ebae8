"""Turns what was read about a DAG into the facts that its rules judge."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import takewhile
from urllib.parse import quote

from rescue_app.connectors import periods
from rescue_app.connectors.airflow import coverage, reruns
from rescue_app.connectors.airflow.reading import UNDER_WAY, Reading
from rescue_app.connectors.airflow.replies import DagRun, Health, Part, Task
from rescue_app.connectors.orchestrators import last_line, noting_aside, with_runs
from rescue_app.connectors.parsing import word
from rescue_app.core import format
from rescue_app.core.facts.jobs import Alert, JobFacts
from rescue_app.core.facts.runs import Run
from rescue_app.core.spec import Link
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

_MOST_TASKS = 50
_MARKS_UNSEEN = "The audit log is not read, so a task that ran and was then marked as a success would count."
_BULK_MARKS_UNSEEN = "Airflow keeps no trace of a task that was marked in bulk as a success while it ran."


def facts_of(
    reading: Reading, health: Health, base_url: str, redact: Redactor, now: datetime, *, audit_log: bool
) -> JobFacts:
    dag, success = reading.dag, reading.success
    words = {
        "scheduler": _scheduler(health, reading, redact),
        "code": _code(reading, redact),
        "paused": ("yes" if dag.is_paused else "no", ""),
    }
    if success:
        words["work_done"] = "yes" if reading.did_work else "none", ""
        words["marks"] = _marks(reading, redact, audit_log=audit_log)
    schedule = reading.schedule
    last_success = next((run for run in reading.runs if run.state == "success"), None)
    as_of = coverage.outdated_since(last_success, reading.runs, schedule) if last_success else None
    due_at = None if schedule.kind == "manual" else _due_at(reading, as_of)
    facts = JobFacts(
        id=dag.dag_id,
        reported={name: said for name, (said, _) in words.items()},
        details={name: detail for name, (_, detail) in words.items() if detail},
        alerts={
            "tasks": tuple(_task_alerts(reading, redact)),
            periods.OTHER_RUNS.id: tuple(_other_runs(reading, redact)),
        },
        unseen=({} if audit_log else {"marks by hand": _MARKS_UNSEEN}) | dict(_periods_left_out(reading)),
        unknowable={"marks by hand": _BULK_MARKS_UNSEEN} if audit_log else {},
        links=tuple(_links(reading, base_url)),
        steady={"paused": words["paused"][0]},
        paused=dag.is_paused,
        needs_input=not reruns.can_help(reading, due_at, now),
        schedule=schedule,
        due_at=due_at,
        as_of=as_of,
    )
    facts = with_runs(facts, [_run(reading, run, redact) for run in reading.runs])
    newest = next((run for run in reading.listed if run.state == "success"), None)
    return (
        noting_aside(facts, "for its newest date. A run for an earlier one")
        if newest != last_success
        else facts
    )


def _periods_left_out(reading: Reading) -> Iterator[tuple[str, str]]:
    since = reading.runs[-1].run_after if reading.runs else None
    claims = coverage.claims(
        [run for run in reading.listed if since and run.run_after >= since], reading.schedule
    )
    return periods.periods_left_out(claims, periods.counted(claims))


def _other_runs(reading: Reading, redact: Redactor) -> Iterator[Alert]:
    for run in reading.other_failures:
        yield periods.failure_alert(redact.name(run.dag_run_id, 250), _run(reading, run, redact), "task")
    for run_id, failed_at in reading.being_retried.items():
        name = redact.name(run_id, 250)
        yield Alert(name, f"{name} failed at {format.moment(failed_at)}, and its retry has not finished")


def _task_alerts(reading: Reading, redact: Redactor) -> Iterator[Alert]:
    if (success := reading.success) is None:
        return
    errors = {
        redact.name(task.task_id, 250): error
        for task, error in reading.errors.items()
        if task.run == success.key
    }
    for name in _names(reading.failures_of(success), redact):
        because = f'. The reason given: "{errors[name].rstrip(".")}"' if name in errors else ""
        yield Alert(name, f"{name} did not succeed, although the newest run counts as a success{because}")
    for name in _names(reading.skipped_since_failing, redact):
        yield Alert(name, f"{name} failed the last time that it ran, and each run since has skipped it")


def _scheduler(health: Health, reading: Reading, redact: Redactor) -> tuple[str, str]:
    if health.metadatabase.status == "unhealthy":
        return "database down", ""
    needed = {"down": health.scheduler, "DAG processor down": health.dag_processor}
    if any(task.state == "deferred" for task in reading.tasks):
        needed["triggerer down"] = health.triggerer
    for said, part in needed.items():
        if part is None or part.status in (None, "unhealthy"):
            return said, _heartbeat(part)
    odd = (
        part.status for part in (health.metadatabase, *needed.values()) if part and part.status != "healthy"
    )
    return word(str(next(odd, "healthy")), redact), ""


def _heartbeat(part: Part | None) -> str:
    if part is None or part.heartbeat is None:
        return "it has sent no heartbeat"
    return f"its last heartbeat was at {format.moment(part.heartbeat)}"


def _code(reading: Reading, redact: Redactor) -> tuple[str, str]:
    dag, file = reading.dag, redact.line(reading.dag.relative_fileloc or "(not named)", 120)
    if dag.has_import_errors:
        error = (
            error_without_values(last_line(reading.broken_file.stack_trace), redact, 200)
            if reading.broken_file
            else ""
        )
        return "import error", file + (f': "{error}"' if error else "")
    return ("gone", f"{file}, so it starts no run") if dag.is_stale else ("loads", "")


def _marks(reading: Reading, redact: Redactor, *, audit_log: bool) -> tuple[str, str]:
    names = ["the whole run" for mark in reading.marks or () if not mark.task]
    names += [f"task {name}" for name in _names(reading.marked_tasks, redact)]
    if names:
        return "marked", f"{format.listed(list(dict.fromkeys(names)))} as one by hand"
    if not audit_log:
        return "not read", ""
    return "forbidden" if reading.marks is None else "none", ""


def _due_at(reading: Reading, as_of: datetime | None) -> datetime | None:
    """Return when the first run after the last success was due.

    Airflow's own next-run time advances as soon as a run is created, even if it never starts.
    """
    later = takewhile(lambda run: run.state != "success", reading.runs)
    due = [run.run_after for run in later if run.run_type == "scheduled"]
    if as_of and (length := periods.period_length(reading.schedule, as_of)):
        due.append(as_of + length)
    return min(filter(None, (*due, reading.dag.next_dagrun_run_after)), default=None)


def _run(reading: Reading, run: DagRun, redact: Redactor) -> Run:
    if run.outcome == "succeeded":
        return Run(run.outcome, run.began, run.end_date)
    if run.outcome != "failed":
        return Run(run.outcome, run.began, steps=_names(reading.tasks_of(run, *UNDER_WAY), redact))
    failed = reading.failures_of(run)
    reason = next((reading.errors[task] for task in failed if task in reading.errors), None)
    return Run(run.outcome, run.began, run.end_date, reason=reason, steps=_names(failed, redact))


def _names(tasks: Iterable[Task], redact: Redactor) -> tuple[str, ...]:
    return tuple(redact.name(name, 250) for name in sorted({task.task_id for task in tasks})[:_MOST_TASKS])


def _links(reading: Reading, base_url: str) -> Iterator[Link]:
    page = f"{base_url}/dags/{quote(reading.dag.dag_id, safe='')}"
    failed = next(iter(reading.other_failures), None)
    for title, run in (
        ("Failed run", failed),
        ("Newest finished run", reading.finished),
        ("Run in progress", reading.running),
    ):
        if run:
            yield Link(f"{title} in Airflow", f"{page}/runs/{quote(run.dag_run_id, safe='')}")
    yield Link("DAG in Airflow", page)
