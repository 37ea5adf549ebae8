"""Airflow's JSON, reduced to the fields we allow. Users' values, as in `conf`, are never among them."""

from datetime import datetime
from typing import Annotated, Generic, TypeVar

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from rescue_app.connectors.parsing import Model, Time
from rescue_app.core.facts.runs import RunOutcome

VENDOR = "Airflow"
_OUTCOMES: dict[str, RunOutcome] = {
    "success": "succeeded",
    "failed": "failed",
    "queued": "queued",
    "running": "running",
}

M = TypeVar("M", bound=Model)


class Page(Model, Generic[M]):
    items: list[M] = Field(
        validation_alias=AliasChoices("dags", "dag_runs", "task_instances", "event_logs", "import_errors")
    )
    total_entries: int


class Version(Model):
    version: str


class Part(Model):
    status: str | None  # None: it has never run
    heartbeat: Time | None = Field(
        None,
        validation_alias=AliasChoices(
            *(f"latest_{part}_heartbeat" for part in ("scheduler", "dag_processor", "triggerer"))
        ),
    )


class Health(Model):
    metadatabase: Part
    scheduler: Part
    dag_processor: Part | None = None
    triggerer: Part | None = None


class Dag(Model):
    dag_id: str
    is_paused: bool
    is_stale: bool
    has_import_errors: bool
    next_dagrun_run_after: Time | None
    timetable_summary: str | None = None
    timetable_periodic: bool | None = None
    timetable_partitioned: bool = False
    allowed_run_types: list[str] | None = None
    relative_fileloc: str | None = None
    bundle_name: str | None = None
    bundle_version: str | None = None


class DagRun(Model):
    dag_id: str
    dag_run_id: str
    state: str
    run_type: str
    run_after: Time
    queued_at: Time | None = None
    start_date: Time | None = None
    end_date: Time | None = None
    logical_date: Time | None = None
    data_interval_end: Time | None = None
    partition_key: str | None = None
    partition_date: Time | None = None
    bundle_version: str | None = None
    has_conf: Annotated[bool, BeforeValidator(bool)] = Field(False, alias="conf")

    @property
    def key(self) -> tuple[str, str]:
        return self.dag_id, self.dag_run_id

    @property
    def began(self) -> datetime:
        return self.start_date or self.queued_at or self.run_after

    @property
    def outcome(self) -> RunOutcome:
        return _OUTCOMES.get(self.state, "unknown")

    @property
    def date(self) -> datetime | None:
        """What it was told to load up to. A run that an asset or a person starts may be told nothing."""
        return self.partition_date or self.data_interval_end or self.logical_date

    @property
    def period(self) -> datetime:
        return min(self.date or self.run_after, self.run_after)


class Task(Model):
    model_config = ConfigDict(frozen=True)

    dag_id: str
    dag_run_id: str
    task_id: str
    state: str | None
    map_index: int = -1
    start_date: Time | None = None
    queued_when: Time | None = None
    scheduled_when: Time | None = None
    duration: float | None = None
    try_number: int | None = None
    operator: str | None = None

    @property
    def run(self) -> tuple[str, str]:
        return self.dag_id, self.dag_run_id

    @property
    def ran(self) -> bool:
        """False where Airflow only set its state: for an EmptyOperator, or because a person marked it."""
        return self.duration != 0

    @property
    def found_nothing(self) -> bool:
        """Whether it is a sensor that waited and then skipped the run, as `soft_fail` asks."""
        return self.state == "skipped" and bool(self.duration) and "Sensor" in (self.operator or "")

    @property
    def was_marked_unrun(self) -> bool:
        """An EmptyOperator is given a try, and is never scheduled."""
        return not self.ran and (self.try_number == 0 or self.scheduled_when is not None)


class TaskDefinition(Model):
    trigger_rule: str | None = None

    @property
    def runs_only_on_failure(self) -> bool:
        return self.trigger_rule in ("one_failed", "all_failed")


class _Raised(Model):
    exc_type: str
    exc_value: str = ""


class LogEntry(Model):
    event: str
    error_detail: list[_Raised] = []


class Log(Model):
    content: list[LogEntry | str]


class Event(Model):
    when: Time
    event: str
    map_index: int | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    extra: str | None = None  # the request's body


class BrokenFile(Model):
    filename: str
    bundle_name: str | None = None
    stack_trace: str


class _Problem(Model):
    detail: JsonValue = None
    error: JsonValue = None


def error_message(body: bytes) -> str:
    try:
        problem = _Problem.model_validate_json(body)
    except ValidationError:
        return ""
    # A list or an object may repeat the request, or the SQL that failed.
    return next((each for each in (problem.detail, problem.error) if isinstance(each, str)), "")
