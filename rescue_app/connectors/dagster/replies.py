"""Dagster's JSON, reduced to the fields we allow. Each model's FIELDS ask for just those.

A union's other members fail on `__typename`, so "not found" is never taken for an empty answer.
"""

from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, ValidationError
from pydantic.alias_generators import to_camel

from rescue_app.connectors.orchestrators import last_line
from rescue_app.connectors.parsing import Model
from rescue_app.core.facts.runs import RunOutcome

VENDOR = "Dagster"
FINISHED = ("SUCCESS", "FAILURE", "CANCELED")
STARTED = ("STARTED", "SUSPENDED", "CANCELING")
SCHEDULE_TAG = "dagster/schedule_name"
_OUTCOMES: dict[str, RunOutcome] = {
    "SUCCESS": "succeeded",
    "FAILURE": "failed",
    "CANCELED": "cancelled",
    **dict.fromkeys(("QUEUED", "NOT_STARTED", "STARTING"), "queued"),
    **dict.fromkeys(STARTED, "running"),
}

Seconds = Annotated[float, Field(gt=0, lt=2**34)]


def at(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class CamelModel(Model):
    model_config = ConfigDict(alias_generator=to_camel)


class _Message(CamelModel):
    message: str


class _Link(CamelModel):
    error: _Message


class Error(_Message):
    FIELDS: ClassVar = "message errorChain { error { message } }"
    error_chain: list[_Link] = []

    @property
    def innermost(self) -> str:
        """The outer messages only say where it happened."""
        return last_line(self.error_chain[-1].error.message if self.error_chain else self.message)

    @property
    def raised(self) -> str:
        """What a step's own code raised. Dagster wraps that in errors of its own."""
        messages = [self.message, *(link.error.message for link in self.error_chain)]
        return next((each for each in messages if not each.startswith("dagster.")), messages[-1])


class Daemon(CamelModel):
    daemon_type: str
    required: bool
    healthy: bool | None
    last_heartbeat_time: Seconds | None


class _DaemonHealth(CamelModel):
    all_daemon_statuses: list[Daemon]


class Instance(CamelModel):
    FIELDS: ClassVar = "daemonHealth { allDaemonStatuses { daemonType required healthy lastHeartbeatTime } }"
    daemon_health: _DaemonHealth


class _Named(CamelModel):
    name: str


class _OfJob(CamelModel):
    pipeline_name: str


class _PartitionSet(_OfJob):
    name: str | None = None


class _Status(CamelModel):
    status: Literal["RUNNING", "STOPPED"]


class Schedule(_Named, _OfJob):
    noun: ClassVar = "schedule"
    cron_schedule: str
    execution_timezone: str | None
    state: _Status


class Sensor(_Named):
    noun: ClassVar = "sensor"
    targets: list[_OfJob] | None
    state: _Status


class Repository(_Named):
    FIELDS: ClassVar = """name jobs { name } partitionSets { name pipelineName }
        schedules { name pipelineName cronSchedule executionTimezone state: scheduleState { status } }
        sensors { name targets { pipelineName } state: sensorState { status } }"""
    jobs: list[_Named]
    partition_sets: list[_PartitionSet]
    schedules: list[Schedule]
    sensors: list[Sensor]


class Loaded(CamelModel):
    kind: Literal["RepositoryLocation"] = Field(alias="__typename")
    repositories: list[Repository]


class LoadError(Error):
    kind: Literal["PythonError"] = Field(alias="__typename")


class Location(_Named):
    code: Loaded | LoadError | None  # None while it first loads


class Workspace(CamelModel):
    FIELDS: ClassVar = f"""__typename ... on Workspace {{ locationEntries {{ name code: locationOrLoadError {{
        __typename ... on PythonError {{ {Error.FIELDS} }}
        ... on RepositoryLocation {{ repositories {{ {Repository.FIELDS} }} }} }} }} }}"""
    kind: Literal["Workspace"] = Field(alias="__typename")
    location_entries: list[Location]


class Key(CamelModel):
    path: list[str]

    @property
    def name(self) -> str:
        return "/".join(self.path)


class Tag(CamelModel):
    key: str
    value: str = ""


class _Origin(CamelModel):
    repository_location_name: str


class RunRow(CamelModel):
    FIELDS: ClassVar = """runId jobName status creationTime startTime endTime parentRunId tags { key value }
        assetSelection { path } assetCheckSelection { name } solidSelection stepKeysToExecute
        pipelineSnapshotId runConfig repositoryOrigin { repositoryLocationName }"""
    run_id: str
    job_name: str
    status: str
    creation_time: Seconds
    start_time: Seconds | None
    end_time: Seconds | None
    parent_run_id: str | None
    tags: list[Tag]
    asset_selection: list[Key] | None
    asset_check_selection: list[_Named] | None = None
    solid_selection: list[str] | None
    step_keys_to_execute: list[str] | None = None
    pipeline_snapshot_id: str | None = None
    has_config: Annotated[bool, BeforeValidator(bool)] = Field(False, alias="runConfig")
    repository_origin: _Origin | None

    @property
    def location(self) -> str | None:
        return self.repository_origin.repository_location_name if self.repository_origin else None

    @property
    def is_backfill(self) -> bool:
        return self._tag("dagster/backfill") is not None

    @property
    def is_automatic(self) -> bool:
        """Whether a schedule or sensor asked for it. A retry only inherits their tags."""
        return self.is_scheduled or (self._tag("dagster/sensor_name") is not None and not self.parent_run_id)

    @property
    def is_scheduled(self) -> bool:
        return self._tag(SCHEDULE_TAG) is not None and not self.parent_run_id

    @property
    def may_leave_out_steps(self) -> bool:
        """Dagster lists a run's steps whether or not `stepKeys` limited them. Only the API can pass that."""
        return bool(self.step_keys_to_execute and self.pipeline_snapshot_id and not self.is_automatic)

    @property
    def partition(self) -> str | None:
        return self._tag("dagster/partition") or self._tag("dagster/asset_partition_range_end")

    @property
    def outcome(self) -> RunOutcome:
        return _OUTCOMES.get(self.status, "unknown")

    @property
    def began(self) -> datetime:
        return at(self.start_time or self.creation_time)

    def _tag(self, key: str) -> str | None:
        return next((tag.value for tag in self.tags if tag.key == key), None)


class Runs(CamelModel):
    FIELDS: ClassVar = f"__typename ... on Runs {{ results {{ {RunRow.FIELDS} }} }}"
    kind: Literal["Runs"] = Field(alias="__typename")
    results: list[RunRow]


class Step(CamelModel):
    step_key: str
    status: str | None


class Steps(CamelModel):
    FIELDS: ClassVar = "__typename ... on Run { stepStats { stepKey status } }"
    kind: Literal["Run"] = Field(alias="__typename")
    step_stats: list[Step]

    def keys(self, *statuses: str) -> list[str]:
        return sorted(step.step_key for step in self.step_stats if step.status in statuses)


class _Event(CamelModel):
    error: Error | None = None


class Events(CamelModel):
    FIELDS: ClassVar = f"""__typename ... on EventConnection {{ cursor hasMore events {{
        ... on ExecutionStepFailureEvent {{ error {{ {Error.FIELDS} }} }}
        ... on RunFailureEvent {{ error {{ {Error.FIELDS} }} }} }} }}"""
    kind: Literal["EventConnection"] = Field(alias="__typename")
    cursor: str
    has_more: bool
    events: list[_Event]


class _Handle(CamelModel):
    name: str = Field(alias="handleID")


class Snapshot(CamelModel):
    FIELDS: ClassVar = "__typename ... on PipelineSnapshot { solidHandles { handleID } }"
    kind: Literal["PipelineSnapshot", "PipelineSnapshotNotFoundError"] = Field(alias="__typename")
    solid_handles: list[_Handle] = []

    @property
    def ops(self) -> set[str]:
        """A nested graph has a handle too, but no step."""
        names = {each.name for each in self.solid_handles}
        return names - {name.rpartition(".")[0] for name in names}


class _Partitions(CamelModel):
    kind: Literal["Partitions"] = Field(alias="__typename")
    results: list[_Named]


class PartitionSet(CamelModel):
    FIELDS: ClassVar = """__typename ... on PartitionSet {
        newest: partitionsOrError(limit: 100, reverse: true) {
        __typename ... on Partitions { results { name } } } }"""
    kind: Literal["PartitionSet"] = Field(alias="__typename")
    newest: _Partitions


class Tick(CamelModel):
    status: Literal["SUCCESS", "SKIPPED", "FAILURE"]
    timestamp: Seconds
    skip_reason: str | None
    error: Error | None


class _Ticks(CamelModel):
    ticks: list[Tick]


class Ticked(CamelModel):
    kind: Literal["Schedule", "Sensor"] = Field(alias="__typename")
    state: _Ticks

    @staticmethod
    def fields_of(noun: str) -> str:
        return f"""__typename ... on {noun.title()} {{ state: {noun}State {{
            ticks(limit: 1, statuses: [SUCCESS, SKIPPED, FAILURE]) {{
            status timestamp skipReason error {{ {Error.FIELDS} }} }} }} }}"""


class _Evaluation(CamelModel):
    severity: str


class Execution(CamelModel):
    FIELDS: ClassVar = "runId status evaluation { severity }"
    run_id: str | None = None
    status: str
    evaluation: _Evaluation | None

    @property
    def has_result(self) -> bool:
        return self.status in ("SUCCEEDED", "FAILED")


class AssetCheck(_Named):
    job_names: list[str]
    latest: Execution | None  # for the asset's newest materialization


class _Checks(CamelModel):
    checks: list[AssetCheck] | None = None  # None: the server or the code is too old to tell


class Materialization(CamelModel):
    run_id: str
    partition: str | None = None
    timestamp: Annotated[str, Field(pattern=r"^[0-9]{10,13}(\.[0-9]+)?$")]  # in milliseconds

    @property
    def seconds(self) -> float:
        return float(self.timestamp) / 1000


class Asset(CamelModel):
    FIELDS: ClassVar = f"""assetKey {{ path }} isMaterializable
        assetMaterializations(limit: 1) {{ runId partition timestamp }}
        assetChecksOrError {{ __typename ... on AssetChecks {{ checks {{
        name jobNames latest: executionForLatestMaterialization {{ {Execution.FIELDS} }} }} }} }}"""
    asset_key: Key
    is_materializable: bool
    asset_materializations: list[Materialization]
    asset_checks_or_error: _Checks

    def was_built_since(self, seconds: float) -> bool:
        return any(each.seconds >= seconds for each in self.asset_materializations)


class _FreshnessStatus(CamelModel):
    freshness_status: str


class Freshness(CamelModel):
    FIELDS: ClassVar = "assetKey { path } freshnessStatusInfo { freshnessStatus }"
    asset_key: Key
    freshness_status_info: _FreshnessStatus | None = None  # None: it has no policy


class Attempt(CamelModel):
    """The newest run that set out to build an asset."""

    FIELDS: ClassVar = f"assetKey {{ path }} latestRun {{ {RunRow.FIELDS} }}"
    asset_key: Key
    latest_run: RunRow | None


class Reply(CamelModel):
    data: dict[str, JsonValue] | None = None
    errors: list[_Message] | None = None


def error_message(body: bytes) -> str:
    try:
        errors = Reply.model_validate_json(body).errors
    except ValidationError:
        return ""
    return last_line(errors[0].message) if errors else ""
