"""Jobs, tables and dashboards, and the pipelines that group them.

Several pipelines may list one table or job, each with its own rules. Each listing is a vertex of the graph
and has its own `key`. They share the public `id`, and asking about that id covers them all.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal

from rescue_app.core.actions import Action
from rescue_app.core.job_rules import JobRule, Role, StateRule
from rescue_app.core.json_fields import OMIT_IF_EMPTY
from rescue_app.core.reconcile.rule import ReconcileRule
from rescue_app.core.spec import (
    AgeRule,
    ColumnProbe,
    ComparisonRules,
    ContentRule,
    CustomRule,
    LagRule,
    Link,
    SizeRule,
    VolumeRule,
)
from rescue_app.core.wording import USUAL_WORDING, Wording

JOB, TABLE, DASHBOARD = "job:", "table:", "dashboard:"


def key_of(pipeline: str, node_id: str) -> str:
    return f"{pipeline}/{node_id}"


@dataclass(frozen=True)
class Gap:
    """Something that a verdict does not cover."""

    node: str  # or a pipeline
    what: str
    why: str
    unknowable: bool = field(default=False, metadata=OMIT_IF_EMPTY)  # no setting or grant can close it


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    id: str
    title: str
    verdict_ttl: timedelta
    owner: str | None = None
    runbook: str | None = None
    comparison: ComparisonRules = ComparisonRules()  # noqa: RUF009 (it is frozen)
    gaps: tuple[Gap, ...] = ()  # the gaps that are evident from the settings alone


@dataclass(frozen=True, kw_only=True)
class Job:
    pipeline: str
    connector: str
    kind: str
    external_id: str  # the vendor's id for it
    vendor: str
    checks: tuple[JobRule, ...]  # only those that the vendor's API can answer
    all_clear: str | None = field(default=None, compare=False)  # what to say when they all pass
    wording: Wording = field(default=USUAL_WORDING, compare=False)
    route: str = "API"
    max_sync_age: timedelta | None = None
    manual_sync_age: timedelta | None = None  # the limit if it turns out to have no schedule
    accept_warnings: tuple[str, ...] = ()
    actions: tuple[Action, ...] = ()  # what the vendor can do, allowed or not
    links: tuple[Link, ...] = ()
    runs_dbt: bool = False  # it builds its pipeline's dbt project, and hands over the results
    table_rule: StateRule | None = None  # judges `JobFacts.tables`
    listed_tables: tuple[str, ...] = ()  # for `table_rule`: the tables that any pipeline lists for this job
    trigger: str | None = None  # the key of the job that starts it

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.trigger,) if self.trigger else ()

    @property
    def id(self) -> str:
        return f"{JOB}{self.connector}/{self.external_id}"

    @property
    def key(self) -> str:
        return key_of(self.pipeline, self.id)

    @property
    def name(self) -> str:
        return self.external_id

    def evidence_key(self, what: str) -> str:
        return f"{what}:{self.connector}/{self.external_id}"

    def is_of_account(self, check_id: str) -> bool:
        return any(rule.id == check_id and rule.of_account for rule in self.states())

    def states(self, *roles: Role) -> list[StateRule]:
        """The rules that have one of these roles. With none given, all of them."""
        rules = (rule for rule in self.checks if isinstance(rule, StateRule))
        return [rule for rule in rules if not roles or rule.role in roles]


@dataclass(frozen=True)
class DbtTest:
    unique_id: str
    name: str
    severity: Literal["error", "warn"] = "error"


@dataclass(frozen=True, kw_only=True)
class DbtNode:
    """What a dbt manifest says about a table.

    A change to a `compare=False` field does not invalidate a verdict.
    """

    project: str  # the id of the pipeline that points at the manifest
    unique_id: str
    selector: str  # its name for `dbt --select`
    resource_type: str  # source, seed, model or snapshot
    materialized: str = ""  # a source has none
    relation: str = ""  # as dbt writes it, with its quotes
    path: str = field(default="", compare=False)  # of its file
    checksum: str = field(default="", compare=False)  # of that file
    parsed_at: datetime | None = field(default=None, compare=False)  # when dbt last read that file
    owner: str | None = field(default=None, compare=False)
    # The time column that an incremental model's filter compares new rows with.
    cursor: str | None = field(default=None, compare=False)
    tests: tuple[DbtTest, ...] = ()
    # Its config says `full_refresh: false`, so dbt ignores --full-refresh for it.
    never_refreshed: bool = field(default=False, compare=False)

    @property
    def is_source(self) -> bool:
        return self.resource_type == "source"

    @property
    def is_view(self) -> bool:
        return self.materialized == "view"


@dataclass(frozen=True, kw_only=True)
class Table:
    id: str
    pipeline: str
    name: str
    freshness: AgeRule
    job: str | None = None  # the key of its pipeline's job
    trigger: str | None = None  # the key of the job that triggers it, if its pipeline has no job
    after: tuple[str, ...] = ()  # the keys of the tables that it is built from
    lag: LagRule | None = None
    size: SizeRule | None = None
    allow_empty: bool = False
    event: AgeRule | None = None
    source: ColumnProbe | None = None
    reconcile: ReconcileRule | None = None
    checks: tuple[CustomRule, ...] = ()
    volume: VolumeRule | None = None
    content: ContentRule | None = None
    stamp: ColumnProbe | None = None  # the column in which the loader names each row's load
    dbt: DbtNode | None = None
    unchecked: str | None = None  # why it is never read, and what to do about that

    @cached_property
    def key(self) -> str:
        return key_of(self.pipeline, self.id)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return (*filter(None, (self.job, self.trigger)), *self.after)

    @property
    def is_static(self) -> bool:
        """A seed, or a model with no input: it changes only with its code."""
        return bool(self.dbt and not self.dbt.is_source and not self.after)

    @property
    def probe(self) -> ColumnProbe:
        """The read that every table gets: whether it is there, its size and its newest time."""
        return self.freshness.probe


@dataclass(frozen=True, kw_only=True)
class Dashboard:
    name: str
    inputs: tuple[str, ...] = ()  # keys
    owner: str | None = None
    url: str | None = None
    bare_pipelines: tuple[str, ...] = ()  # the pipelines that feed it but list no table

    @property
    def id(self) -> str:
        return f"{DASHBOARD}{self.name}"

    @property
    def key(self) -> str:
        return self.id

    @property
    def pipeline(self) -> None:
        return None

    @property
    def is_checked(self) -> bool:
        return bool(self.inputs) and not self.bare_pipelines


Node = Job | Table | Dashboard
