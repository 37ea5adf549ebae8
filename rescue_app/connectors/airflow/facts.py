"""Turns what was read about a DAG into the facts that its rules judge."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from urllib.parse import quote

from rescue_app.connectors.airflow.reading import FAILED, UNDER_WAY, Reading
from rescue_app.connectors.airflow.replies import DagRun, Health, Part
from rescue_app.connectors.airflow.schedules import read_schedule
from rescue_app.connectors.orchestrators import last_line, with_runs
from rescue_app.connectors.parsing import word
from rescue_app.core import format
from rescue_app.core.facts.jobs import Alert, JobFacts
from rescue_app.core.facts.runs import Run, RunOutcome
from rescue_app.core.spec import Link
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

_OUTCOMES: dict[str, RunOutcome] = {
    "success": "succeeded",
    "failed": "failed",
    "queued": "queued",
    "running": "running",
}
_MOST_TASKS = 50
_MARKS_UNSEEN = "The audit log is not read, so a task marked as a success by hand would count as a real one."


def facts_of(
    reading: Reading, health: Health, base_url: str, redact: Redactor, *, audit_log: bool
) -> JobFacts:
    dag, success = reading.dag, reading.success
    words = {
        "scheduler": _scheduler(health, reading, redact),
        "code": _code(reading, redact),
        "paused": ("yes" if dag.is_paused else "no", ""),
    }
    alerts: tuple[Alert, ...] = ()
    if success:
        words["work_done"] = "yes" if reading.did_work else "none", ""
        words["marks"] = _marks(reading, redact) if audit_log else ("not read", "")
        why = "did not succeed, although the newest run counts as a success"
        alerts = tuple(Alert(name, f"{name} {why}") for name in _steps(reading, success, redact))
    schedule = read_schedule(dag, redact)
    facts = JobFacts(
        id=dag.dag_id,
        reported={name: said for name, (said, _) in words.items()},
        details={name: detail for name, (_, detail) in words.items() if detail},
        alerts={"tasks": alerts},
        unseen={} if audit_log else {"marks by hand": _MARKS_UNSEEN},
        links=tuple(_links(reading, base_url)),
        steady={"paused": words["paused"][0]},
        paused=dag.is_paused,
        needs_input=dag.timetable_partitioned or "manual" not in (dag.allowed_run_types or ["manual"]),
        schedule=schedule,
        due_at=None if schedule.kind == "manual" else _due_at(reading),
    )
    return with_runs(facts, [_run(reading, run, redact) for run in reading.runs])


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


def _marks(reading: Reading, redact: Redactor) -> tuple[str, str]:
    if reading.marks is None:
        return "forbidden", ""
    if not reading.marks:
        return "none", ""
    names = [
        f"task {redact.name(mark.task, 250)}" if mark.task else "the whole run" for mark in reading.marks
    ]
    return "marked", f"{format.listed(list(dict.fromkeys(names)))} as one by hand"


def _due_at(reading: Reading) -> datetime | None:
    """Return when the first run after the last success was due.

    Airflow's own next-run time advances as soon as a run is created, even if it never starts.
    """
    later = takewhile(lambda run: run.state != "success", reading.runs)
    created = (run.run_after for run in later if run.run_type == "scheduled")
    return min(filter(None, (*created, reading.dag.next_dagrun_run_after)), default=None)


def _run(reading: Reading, run: DagRun, redact: Redactor) -> Run:
    outcome = _OUTCOMES.get(run.state, "unknown")
    ended = run.end_date if outcome in ("succeeded", "failed") else None
    return Run(
        outcome, run.began, ended, steps=() if outcome == "succeeded" else _steps(reading, run, redact)
    )


def _steps(reading: Reading, run: DagRun, redact: Redactor) -> tuple[str, ...]:
    if run.state == "running":
        names = reading.tasks_of(run, *UNDER_WAY)
    else:
        names = reading.tasks_of(run, "failed") or reading.tasks_of(run, *FAILED)
    return tuple(redact.name(name, 250) for name in names[:_MOST_TASKS])


def _links(reading: Reading, base_url: str) -> Iterator[Link]:
    page = f"{base_url}/dags/{quote(reading.dag.dag_id, safe='')}"
    for title, run in ("Newest finished run", reading.finished), ("Run in progress", reading.running):
        if run:
            yield Link(f"{title} in Airflow", f"{page}/runs/{quote(run.dag_run_id, safe='')}")
    yield Link("DAG in Airflow", page)
