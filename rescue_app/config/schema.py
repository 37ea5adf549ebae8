"""The shape of rescue.yml."""

from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    model_validator,
)

from rescue_app.config import operations
from rescue_app.config.fields import (
    AllowEmpty,
    Cron,
    DeadlineSpan,
    Duration,
    Id,
    MaxAge,
    MaxLag,
    ModeName,
    OperatorName,
    RiskName,
    Section,
    SeverityName,
    Span,
    TableName,
    Text,
    Texts,
    WebAddress,
    Zone,
    switchable,
)
from rescue_app.config.maintenance import MaintenanceSection
from rescue_app.config.warehouses import WarehouseSection
from rescue_app.connectors.base import one_or_many
from rescue_app.core.nodes import DbtNode
from rescue_app.core.spec import CheckMode, ContentRule, Severity
from rescue_app.dbt.manifest_file import MANIFEST
from rescue_app.dbt.selectors import checked_selector
from rescue_app.model_client import ModelSettings
from rescue_app.runtime.urls import ApiUrl

ONE_LIMIT = "Give either max_age (such as 6h) or due, and not both."

Selectors = Annotated[
    tuple[Annotated[Text, AfterValidator(checked_selector)], ...], BeforeValidator(one_or_many)
]


def _origin(url: str) -> str:
    if urlsplit(url).path:
        raise ValueError("Give the address with no path, such as https://rescue.example.com.")
    return url.lower().removesuffix(":443")


class Graded(Section):
    severity: SeverityName = Severity.CRITICAL
    mode: ModeName = CheckMode.REQUIRED


class DueSection(Section):
    cron: Cron
    timezone: Zone = "UTC"
    grace: Span = timedelta(hours=1)
    skip: Annotated[tuple[date, ...], BeforeValidator(one_or_many)] = Field((), max_length=1000)


class AgeLimit(Graded):
    max_age: MaxAge | None = None
    due: DueSection | None = None

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.max_age and self.due) or not (self.max_age or self.due or self.may_lack_limit):
            raise ValueError(ONE_LIMIT)
        return self

    @property
    def may_lack_limit(self) -> bool:
        return False


class EventSection(AgeLimit):
    column: Text
    timezone: Zone | None = None


class SourceSection(Graded):
    warehouse: Id
    name: TableName
    column: Text | None = None
    timezone: Zone | None = None
    lookback: Duration | None = None
    filter: str | None = Field(None, max_length=20_000)
    reconcile: bool = False
    copied_as: Text | None = None
    key: Texts = Field((), max_length=16)
    keeps_deleted: bool = False
    budget: DeadlineSpan | None = None

    @model_validator(mode="after")
    def _has_use(self) -> Self:
        if not self.column and (self.lookback or not self.reconcile):
            raise ValueError("Add `column:` with the column that says when a row was written.")
        unused = self.model_fields_set & {"copied_as", "key", "keeps_deleted", "budget", "severity", "mode"}
        if unused and "reconcile" not in self.model_fields_set:
            raise ValueError(f"`{min(unused)}` needs `reconcile: true`.")
        return self


class CheckSection(Graded):
    id: Id
    sql: str = Field(max_length=20_000)
    op: OperatorName
    threshold: Decimal = Field(max_digits=38)
    tolerance: Decimal = Field(Decimal(0), ge=0, max_digits=38)


class VolumeSection(Section):
    window: Duration = timedelta(minutes=30)
    severity: SeverityName = Severity.WARNING
    mode: ModeName | None = None  # by default, only a plain collapse decides


class ContentSection(Graded):
    key: Texts = Field((), max_length=20)
    not_null: Texts = Field((), max_length=150)
    by: Texts = Field((), max_length=8)
    ignore: Texts = ()


class BaselineSection(Section):
    timezone: Zone = "UTC"
    medium_at: float = Field(2.0, ge=1, le=1e6)
    high_at: float = Field(4.0, ge=1, le=1e6)
    allow: Texts = ()
    risk: dict[Text, RiskName] = {}


class TableSection(AgeLimit):
    name: TableName
    loaded_at: Text | None = None
    timezone: Zone | None = None
    allow_empty: AllowEmpty = False
    allow_shrink: bool = False
    lookback: Duration | None = None
    partition_column: Text | None = None
    filter: str | None = Field(None, max_length=20_000)
    event: EventSection | None = None
    source: SourceSection | None = None
    after: Texts = ()
    max_lag: MaxLag | None = None
    checks: list[CheckSection] = Field([], max_length=100)
    volume: Annotated[VolumeSection | None, BeforeValidator(switchable)] = VolumeSection()
    content: Annotated[ContentSection | None, BeforeValidator(switchable)] = ContentSection()

    @property
    def may_lack_limit(self) -> bool:
        """A model needs none, and dbt may give one. So this is checked once the manifests are read."""
        return True


class DbtTableSection(TableSection):
    """A table as a manifest describes it, with what the file says of it laid on top. Never typed."""

    dbt: DbtNode | None = None
    computed: bool = False  # `loaded_at` is an SQL expression
    exists_only: bool = False
    declared: ContentRule = ContentRule()  # by its tests
    unchecked: str | None = None  # why it is not read


class DbtSection(Section):
    artifacts: Text | None = None  # None: they come by upload
    manifest: Text = MANIFEST
    builds_in: TableName | None = None  # DATABASE.SCHEMA, which tells another target's manifest apart
    select: Selectors = ()
    exclude: Selectors = ()
    empty_until_filled: Selectors = ()


class DashboardSection(Section):
    reads: Texts = ()
    owner: Text | None = None
    url: WebAddress | None = None


class PipelineSection(Section):
    title: Text | None = None
    owner: Text | None = None
    runbook: WebAddress | None = None
    dashboards: Texts = ()
    connector: Id | None = None
    connection: Id | None = None
    triggered_by: Id | None = None
    max_sync_age: Duration | None = None
    accept_warnings: Texts = ()
    warehouse: Id | None = None
    dbt: DbtSection | None = None
    tables: list[TableSection] = Field([], max_length=2000)
    watch: Annotated[operations.PipelineWatchSection | None, BeforeValidator(switchable)] = (
        operations.PipelineWatchSection()
    )
    baselines: BaselineSection = BaselineSection()


class RecoverySection(Section):
    approval_ttl: Duration = timedelta(minutes=5)
    action_deadline: DeadlineSpan = timedelta(seconds=70)  # Fivetran's own limit is 60 s
    check_every: Duration = timedelta(seconds=15)
    verify_for: Duration = timedelta(hours=1)


class ModelSection(ModelSettings):
    deadline: DeadlineSpan = timedelta(seconds=45)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if not self.api_key and not self.base_url:
            raise ValueError("Give api_key for a hosted model, or base_url for one of your own.")
        return self


class SettingsFile(Section):
    store: SecretStr = SecretStr("sqlite:///rescue.db")
    deadline: DeadlineSpan = timedelta(seconds=8)
    verdict_ttl: Duration | None = None
    default_pipeline: Id | None = None
    connectors: dict[Id, Mapping[str, Any]] = {}  # each is validated by its kind's own model
    warehouses: dict[Id, WarehouseSection] = {}
    pipelines: dict[Id, PipelineSection] = Field(min_length=1)
    dashboards: dict[Text, DashboardSection] = Field({}, max_length=10_000)
    baselines: BaselineSection = BaselineSection()
    recovery: RecoverySection = RecoverySection()
    model: ModelSection | None = None
    watch: Annotated[operations.WatchSection | None, BeforeValidator(switchable)] = operations.WatchSection()
    incidents: operations.IncidentSection = operations.IncidentSection()
    notify: list[operations.NotifySection] = Field([], max_length=100)
    maintenance: list[MaintenanceSection] = Field([], max_length=1000)
    public_url: Annotated[ApiUrl, AfterValidator(_origin)] | None = None
    auth: Annotated[operations.AuthSection | None, BeforeValidator(switchable)] = None
    retention: operations.RetentionSection = operations.RetentionSection()
