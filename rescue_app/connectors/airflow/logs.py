"""Finds a failed task's error in its log. Nothing else of the log is kept."""

from urllib.parse import quote

from rescue_app.connectors.airflow.client import Client, dag_path
from rescue_app.connectors.airflow.replies import Log, LogEntry, Task
from rescue_app.connectors.known_errors import KnownErrors
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.errors import OutOfTime, SourceError
from rescue_app.runtime.redaction import Redactor

_OF_THE_TASK = "Task failed with exception"  # a callback may log an error of its own afterwards


class Errors(KnownErrors[Task]):
    """Reads each failed try's log once, because Airflow can only send the whole of it."""

    def __init__(self, client: Client, redact: Redactor) -> None:
        self._client, self._redact = client, redact
        super().__init__(self._read_or_give_up)

    def _read_or_give_up(self, task: Task, deadline: Deadline) -> str | None:
        """Give up for good on a log that Airflow will not send, but not on one that there was no time for."""
        try:
            return self._from_log(task, deadline)
        except OutOfTime:
            raise
        except SourceError:
            return None

    def _from_log(self, task: Task, deadline: Deadline) -> str | None:
        run = f"{dag_path(task.dag_id)}/dagRuns/{quote(task.dag_run_id, safe='')}"
        path = f"{run}/taskInstances/{quote(task.task_id, safe='')}/logs/{task.try_number or 0}"
        log = self._client.read(
            Log, path, deadline, query={"map_index": task.map_index}, may_be_forbidden=True
        )
        entries = [each for each in reversed(log.content) if isinstance(each, LogEntry) and each.error_detail]
        entry = next((each for each in entries if each.event == _OF_THE_TASK), next(iter(entries), None))
        if entry is None:
            return None
        raised = entry.error_detail[0]
        return error_without_values(f"{raised.exc_type}: {raised.exc_value}".rstrip(": "), self._redact)
