"""The `sync` action: retry the tasks that did not do their work, or else start the run that is missing."""

import secrets
from datetime import datetime

from pydantic import ValidationError

from rescue_app.connectors.airflow.client import Client, dag_path
from rescue_app.connectors.airflow.reading import FAILED, Reading
from rescue_app.connectors.airflow.replies import DagRun, Page, Task
from rescue_app.connectors.periods import DAY, period_length
from rescue_app.core import format
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.redaction import Redactor

Target = str | tuple[str, int]  # a task, or one instance of a mapped task


def can_help(reading: Reading, due_at: datetime | None, now: datetime) -> bool:
    if _unfinished_work(reading, now):
        return True
    # A second run of a period that was done would publish it twice.
    is_done = reading.success and reading.did_work and not reading.marks and due_at and due_at > now
    return not is_done and not _needs_input(reading)


def start(client: Client, reading: Reading, redact: Redactor, now: datetime, deadline: Deadline) -> Receipt:
    if work := _unfinished_work(reading, now):
        return _retry(client, reading, *work, redact, deadline)
    if _needs_input(reading):
        return Receipt(Delivery.REFUSED, "A new run needs a partition or configuration. Start it in Airflow.")
    # Set the logical date to now, as Airflow's own button does. Without one, `{{ ds }}` does not render.
    run = {"dag_run_id": f"pipeline_rescue__{secrets.token_hex(8)}", "logical_date": now.isoformat()}
    reply = client.post(f"{dag_path(reading.dag.dag_id)}/dagRuns", run, deadline)
    if isinstance(reply, Receipt):
        return reply
    try:
        created = DagRun.model_validate_json(reply).key
    except ValidationError:
        created = None
    if created != (reading.dag.dag_id, run["dag_run_id"]):
        return Receipt(Delivery.UNKNOWN, "Airflow's reply is not the run that we asked for.")
    return Receipt(Delivery.ACCEPTED, f"Airflow queued the run {run['dag_run_id']}.")


def _needs_input(reading: Reading) -> bool:
    dag = reading.dag
    # A scheduled run needs none, whatever people have passed to runs of their own.
    needs_conf = reading.schedule.kind == "manual" and any(run.has_conf for run in reading.runs[:1])
    return needs_conf or dag.timetable_partitioned or "manual" not in (dag.allowed_run_types or ["manual"])


def _unfinished_work(reading: Reading, now: datetime) -> tuple[DagRun, list[Target]] | None:
    """Return the run to retry, with the tasks to begin from."""
    for run in filter(None, (*reading.other_failures[:1], reading.finished)):
        tasks = reading.tasks_of(run, *FAILED)
        if run is reading.success:
            if now - run.period > (period_length(reading.schedule, run.period) or DAY):
                return None  # its period is over, so what is missing is a new run
            tasks += reading.marked_tasks
        elif not tasks:  # it timed out, which skips the tasks that had not finished
            tasks = reading.tasks_of(run, "skipped")
        if tasks:
            targets = (
                each.task_id if each.map_index < 0 else (each.task_id, each.map_index) for each in tasks
            )
            return run, list(dict.fromkeys(targets))
    for task in reading.skipped_since_failing[:1]:
        return next(run for run in reading.runs if run.key == task.run), [task.task_id]
    return None


def _retry(
    client: Client, reading: Reading, run: DagRun, tasks: list[Target], redact: Redactor, deadline: Deadline
) -> Receipt:
    asked = {
        "dry_run": False,
        "dag_run_id": run.dag_run_id,
        "task_ids": tasks,
        "only_failed": False,
        "include_downstream": True,  # what ran despite the failure had bad input
        "reset_dag_runs": True,
    }
    if reading.dag.bundle_version != run.bundle_version:  # or it would fail again in the old code
        asked["run_on_latest_version"] = True
    reply = client.post(f"{dag_path(run.dag_id)}/clearTaskInstances", asked, deadline)
    if isinstance(reply, Receipt):
        return reply
    try:
        cleared = Page[Task].model_validate_json(reply).items
    except ValidationError:
        return Receipt(Delivery.UNKNOWN, "Airflow's reply does not say which tasks it will retry.")
    if not cleared:
        return Receipt(Delivery.REFUSED, "Airflow found no task to retry.")
    name = redact.name(run.dag_run_id, 250)
    return Receipt(
        Delivery.ACCEPTED, f"Airflow will retry {format.count(len(cleared), 'task')} of the run {name}."
    )
