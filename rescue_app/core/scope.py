"""A scope is a target with everything upstream of it. It is stored and exported whole."""

from collections.abc import Container
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from rescue_app.core.nodes import Dashboard, Job, Node, Pipeline, Table
from rescue_app.core.spec import version_of
from rescue_app.core.wording import USUAL_WORDING, Wording

MOST_SELECTED = 8  # a command that would select more dbt nodes builds the whole project


@dataclass(frozen=True, kw_only=True)
class Target:
    """A pipeline or a node."""

    id: str
    title: str
    owner: str | None = None

    @property
    def is_pipeline(self) -> bool:
        return ":" not in self.id


@dataclass(frozen=True, kw_only=True)
class Reader:
    """A dashboard that is downstream of some of a scope's nodes."""

    id: str
    name: str
    owner: str | None = None
    url: str | None = None
    fed_by: tuple[str, ...] = ()  # the keys of the scope's nodes that lead directly towards it
    of_target: bool = True  # False if it depends only on nodes upstream of the target
    covered: bool = False  # every table that it reads is in the scope


@dataclass(frozen=True)
class Beyond:
    """The nearest models outside a scope that are built from one of its tables. A plan names them."""

    key: str  # of that table
    selectors: tuple[tuple[str, str], ...] = ()  # each with its dbt project, if that is not the table's own
    others: tuple[str, ...] = ()  # the names of those that dbt does not build


@dataclass(frozen=True, kw_only=True)
class Scope:
    target: Target
    verdict_ttl: timedelta  # the shortest of its pipelines'
    pipelines: tuple[Pipeline, ...] = ()  # the target's own first
    partial: tuple[str, ...] = ()  # the pipelines that also have nodes outside the scope
    jobs: tuple[Job, ...] = ()  # each after its trigger
    tables: tuple[Table, ...] = ()  # each after its inputs
    dashboard: Dashboard | None = None  # when it is the target
    readers: tuple[Reader, ...] = ()
    beyond: tuple[Beyond, ...] = ()

    @property
    def id(self) -> str:
        return self.target.id

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """By key, each after its inputs."""
        nodes: list[Node] = [*self.jobs, *self.tables, *filter(None, [self.dashboard])]
        return {node.key: node for node in nodes}

    @property
    def jobs_and_tables(self) -> list[Job | Table]:
        return [*self.jobs, *self.tables]

    @cached_property
    def version(self) -> str:
        rules = [(each.id, each.verdict_ttl, each.comparison) for each in self.pipelines]
        return version_of([rules, list(self.nodes.values())])

    def narrowed(self, node_ids: Container[str]) -> "Scope":
        """Keep only these tables and their inputs. If that is all of them, return the same object."""
        keys: set[str] = set()
        for table in reversed(self.tables):
            if table.id in node_ids or table.key in keys:
                keys.update((table.key, *table.after))
        tables = tuple(table for table in self.tables if table.key in keys)
        return self if len(tables) == len(self.tables) else replace(self, tables=tables)

    def pipeline(self, pipeline_id: str) -> Pipeline:
        return self._pipelines[pipeline_id]

    def nodes_of(self, pipeline_id: str) -> list[Job | Table]:
        return self._members.get(pipeline_id, [])

    def job(self, key: str | None) -> Job | None:
        node = self.nodes.get(key or "")
        return node if isinstance(node, Job) else None

    def job_of(self, pipeline_id: str | None) -> Job | None:
        first = next(iter(self.nodes_of(pipeline_id or "")), None)
        return first if isinstance(first, Job) else None

    def wording_of(self, pipeline_id: str | None, node_id: str | None = None) -> Wording:
        """Return the pipeline's wording.

        A job's own advice applies only to causes in the job, not in its tables.
        """
        job = self.job_of(pipeline_id)
        if job is None:
            return USUAL_WORDING
        return job.wording if node_id in (None, job.id) else replace(job.wording, advice=())

    def starts_others(self, job: Job) -> bool:
        return job.key in self._triggers

    def built_from(self, table: Table) -> list[Table]:
        return [node for key in table.after if isinstance(node := self.nodes[key], Table)]

    @cached_property
    def _triggers(self) -> set[str | None]:
        return {job.trigger for job in self.jobs} | {table.trigger for table in self.tables}

    @cached_property
    def _pipelines(self) -> dict[str, Pipeline]:
        return {each.id: each for each in self.pipelines}

    @cached_property
    def _members(self) -> dict[str, list[Job | Table]]:
        members: dict[str, list[Job | Table]] = {}
        for node in self.nodes.values():
            if not isinstance(node, Dashboard):
                members.setdefault(node.pipeline, []).append(node)
        return members
