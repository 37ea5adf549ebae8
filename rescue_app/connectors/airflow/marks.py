"""Finds in the audit log the successes that a person marked by hand."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from rescue_app.connectors.airflow.replies import DagRun, Event, Task

EVENTS = (
    "patch_dag_run",
    "bulk_dag_runs",
    "patch_task_instance",
    "patch_task_group_instances",
    "bulk_task_instances",
)
# What a worker or the scheduler logs when a task fails. Airflow does not log bulk changes to tasks, so a
# failure in a run that is now a success may be the only trace of one.
FAILURES = ("failed", "heartbeat timeout", "stuck in queued tries exceeded")
_SAME_REQUEST = timedelta(seconds=5)  # a task that never ran gets its start time from the mark


@dataclass(frozen=True)
class Mark:
    run: tuple[str, str]
    when: datetime
    task: str | None  # a task or task group; None for the whole run
    map_index: str | None = None  # of one instance of a mapped task

    def stands(self, run: DagRun, succeeded: Sequence[Task]) -> bool:
        """Whether the mark still applies. It stops applying once the marked work has really run again."""
        if self.task is None:
            return run.start_date is None or run.start_date <= self.when + _SAME_REQUEST
        return bool(self.applies_to(succeeded))

    def applies_to(self, succeeded: Sequence[Task]) -> list[Task]:
        marked = (each for each in succeeded if self.task and f"{each.task_id}.".startswith(f"{self.task}."))
        return [
            each
            for each in marked
            if self.map_index in (None, str(each.map_index)) and not self._ran_since(each)
        ]

    def _ran_since(self, task: Task) -> bool:
        queued, started = task.queued_when, task.start_date
        return bool((queued and queued > self.when) or (started and started > self.when + _SAME_REQUEST))


def marks_in(event: Event) -> Iterator[Mark]:
    """Yield the marks that an event may record.

    The same event names are also used for notes and for marking as failed.
    """
    if event.event in FAILURES:
        if event.task_id:
            index = None if event.map_index is None else str(event.map_index)
            yield Mark((str(event.dag_id), str(event.run_id)), event.when, event.task_id, index)
        return
    for change in _changes(event.extra):
        if "success" in (change.get("state"), change.get("new_state")):
            run = str(change.get("dag_id") or event.dag_id), str(change.get("dag_run_id") or event.run_id)
            task = change.get("task_id") or change.get("group_id") or event.task_id
            index = change.get("map_index")
            yield Mark(run, event.when, str(task) if task else None, None if index is None else str(index))


def _changes(extra: str | None) -> list[dict[str, Any]]:
    try:
        body = json.loads(extra or "")
        listed = [each for action in body.get("actions", ()) for each in action.get("entities", ())]
    except (ValueError, AttributeError, TypeError):
        return [{"state": "success"}]  # what cannot be read may have been a mark
    return [each for each in (body, *listed) if isinstance(each, dict)]
