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


class _Model(Model):
    model_config = ConfigDict(alias_generator=to_camel)


class _Message(_Model):
    message: str


class _Link(_Model):
    error: _Message


class Error(_Message):
    FIELDS: ClassVar = "message errorChain { error { message } }"
    error_chain: list[_Link] = []

    @property
    def innermost(self) -> str:
        """The outer messages only say where it happened."""
        return last_line(self.error_chain[-1].error.message if self.error_chain else self.message)


class Daemon(_Model):
    daemon_type: str
    required: bool
    healthy: bool | None
    last_heartbeat_time: Seconds | None


class _DaemonHealth(_Model):
    all_daemon_statuses: list[Daemon]


class Instance(_Model):
    FIELDS: ClassVar = "daemonHealth { allDaemonStatuses { daemonType required healthy lastHeartbeatTime } }"
    daemon_health: _DaemonHealth


class _Named(_Model):
    name: str


class _OfJob(_Model):
    pipeline_name: str


class _PartitionSet(_OfJob):
    name: str | None = None


class _Status(_Model):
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


class Loaded(_Model):
    kind: Literal["RepositoryLocation"] = Field(alias="__typename")
    repositories: list[Repository]


class LoadError(Error):
    kind: Literal["PythonError"] = Field(alias="__typename")


class Location(_Named):
    code: Loaded | LoadError | None  # None while it first loads


class Workspace(_Model):
    FIELDS: ClassVar = f"""__typename ... on Workspace {{ locationEntries {{ name code: locationOrLoadError {{
        __typename ... on PythonError {{ {Error.FIELDS} }}
        ... on RepositoryLocation {{ repositories {{ {Repository.FIELDS} }} }} }} }} }}"""
    kind: Literal["Workspace"] = Field(alias="__typename")
    location_entries: list[Location]


class Key(_Model):
    path: list[str]

    @property
    def name(self) -> str:
        return "/".join(self.path)


class _Tag(_Model):
    key: str
    value: str = ""


class _Origin(_Model):
    repository_location_name: str


class RunRow(_Model):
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
    tags: list[_Tag]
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


class Runs(_Model):
    FIELDS: ClassVar = f"__typename ... on Runs {{ results {{ {RunRow.FIELDS} }} }}"
    kind: Literal["Runs"] = Field(alias="__typename")
    results: list[RunRow]


class Step(_Model):
    step_key: str
    status: str | None


class Steps(_Model):
    FIELDS: ClassVar = "__typename ... on Run { stepStats { stepKey status } }"
    kind: Literal["Run"] = Field(alias="__typename")
    step_stats: list[Step]

    def keys(self, *statuses: str) -> list[str]:
        return sorted(step.step_key for step in self.step_stats if step.status in statuses)


class _Handle(_Model):
    name: str = Field(alias="handleID")


class Snapshot(_Model):
    FIELDS: ClassVar = "__typename ... on PipelineSnapshot { solidHandles { handleID } }"
    kind: Literal["PipelineSnapshot", "PipelineSnapshotNotFoundError"] = Field(alias="__typename")
    solid_handles: list[_Handle] = []

    @property
    def ops(self) -> set[str]:
        """A nested graph has a handle too, but no step."""
        names = {each.name for each in self.solid_handles}
        return names - {name.rpartition(".")[0] for name in names}


class _Partitions(_Model):
    kind: Literal["Partitions"] = Field(alias="__typename")
    results: list[_Named]


class PartitionSet(_Model):
    FIELDS: ClassVar = """__typename ... on PartitionSet {
        newest: partitionsOrError(limit: 100, reverse: true) {
        __typename ... on Partitions { results { name } } } }"""
    kind: Literal["PartitionSet"] = Field(alias="__typename")
    newest: _Partitions


class Tick(_Model):
    status: Literal["SUCCESS", "SKIPPED", "FAILURE"]
    timestamp: Seconds
    skip_reason: str | None
    error: Error | None


class _Ticks(_Model):
    ticks: list[Tick]


class Ticked(_Model):
    kind: Literal["Schedule", "Sensor"] = Field(alias="__typename")
    state: _Ticks

    @staticmethod
    def fields_of(noun: str) -> str:
        return f"""__typename ... on {noun.title()} {{ state: {noun}State {{
            ticks(limit: 1, statuses: [SUCCESS, SKIPPED, FAILURE]) {{
            status timestamp skipReason error {{ {Error.FIELDS} }} }} }} }}"""


class _Evaluation(_Model):
    severity: str


class Execution(_Model):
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


class _Checks(_Model):
    checks: list[AssetCheck] | None = None  # None: the server or the code is too old to tell


class Materialization(_Model):
    run_id: str
    partition: str | None = None
    timestamp: Annotated[str, Field(pattern=r"^[0-9]{10,13}(\.[0-9]+)?$")]  # in milliseconds

    @property
    def seconds(self) -> float:
        return float(self.timestamp) / 1000


class Asset(_Model):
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


class _FreshnessStatus(_Model):
    freshness_status: str


class Freshness(_Model):
    FIELDS: ClassVar = "assetKey { path } freshnessStatusInfo { freshnessStatus }"
    asset_key: Key
    freshness_status_info: _FreshnessStatus | None = None  # None: it has no policy


class Attempt(_Model):
    """The newest run that set out to build an asset."""

    FIELDS: ClassVar = f"assetKey {{ path }} latestRun {{ {RunRow.FIELDS} }}"
    asset_key: Key
    latest_run: RunRow | None


class _RunId(_Model):
    run_id: str


class Launch(_Model):
    FIELDS: ClassVar = "__typename ... on LaunchRunSuccess { run { runId } }"
    kind: str = Field(alias="__typename")
    run: _RunId | None = None


class RunRequest(_Model):
    tags: list[_Tag]
    run_config_yaml: str
    asset_selection: list[Key] | None


class _Evaluated(_Model):
    run_requests: list[RunRequest] | None  # None: the schedule raised an error


class DryRun(_Model):
    FIELDS: ClassVar = """__typename ... on DryRunInstigationTick { evaluationResult {
        runRequests { tags { key value } runConfigYaml assetSelection { path } } } }"""
    evaluation_result: _Evaluated


class Reply(_Model):
    data: dict[str, JsonValue] | None = None
    errors: list[_Message] | None = None


def error_message(body: bytes) -> str:
    try:
        errors = Reply.model_validate_json(body).errors
    except ValidationError:
        return ""
    return last_line(errors[0].message) if errors else ""
