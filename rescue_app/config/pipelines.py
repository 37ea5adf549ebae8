"""Builds the graph from the settings' pipelines and dashboards, and checks every reference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from graphlib import CycleError

from rescue_app.config import operations
from rescue_app.config.dbt import DbtFiller
from rescue_app.config.dbt_projects import DbtProject
from rescue_app.config.document import Document, Place
from rescue_app.config.models import with_time_columns
from rescue_app.config.schema import BaselineSection, DashboardSection, PipelineSection, SettingsFile
from rescue_app.config.table_names import TableNames
from rescue_app.config.tables import TableBuilder
from rescue_app.config.triggers import trigger_keys, with_trigger
from rescue_app.connectors import KINDS
from rescue_app.core.graph import Graph
from rescue_app.core.graph_limits import over_limit
from rescue_app.core.nodes import Dashboard, Gap, Job, Pipeline, Table
from rescue_app.core.spec import ComparisonRules
from rescue_app.dbt.secrets import without_secrets
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse.dialects import DIALECTS


@dataclass(frozen=True)
class GraphBuilder:
    document: Document
    file: SettingsFile
    kinds: Mapping[str, str]  # of each connector
    backends: Mapping[str, str]  # of each warehouse
    secrets: Sequence[str] = field(default=(), repr=False)

    def build(self, projects: Mapping[str, DbtProject]) -> Graph:
        """Raises ConfigError. It can be called again with other manifests."""
        document = replace(self.document, problems=list(self.document.problems))
        filler = DbtFiller(document, self.file, self.kinds, self.backends)
        redact = Redactor(self.secrets)
        file = filler.filled(
            {
                name: each.manifest and without_secrets(each.manifest, redact)
                for name, each in projects.items()
            }
        )
        for name, project in projects.items():
            if project.problem:
                filler.gaps[name].insert(0, Gap(name, "dbt manifest", project.problem))
        return replace(self, document=document, file=file)._graph(projects, filler.gaps)

    def _graph(self, projects: Mapping[str, DbtProject], gaps: Mapping[str, list[Gap]]) -> Graph:
        names, sections = TableNames(self.document, self.file), self.file.pipelines
        pipelines = [
            replace(self._pipeline(name, section), gaps=tuple(gaps[name]))
            for name, section in sections.items()
        ]
        jobs = {name: job for name, section in sections.items() if (job := self._job(name, section))}
        triggers = trigger_keys(self.document, sections, jobs)
        jobs = {name: replace(job, trigger=triggers.get(name)) for name, job in jobs.items()}
        placed = [each for name in sections for each in self._tables(name, jobs.get(name), names)]
        tables = _joining_inputs([with_trigger(table, triggers) for table, _ in placed])
        dashboards = list(self._dashboards(jobs, tables, names))
        self.document.raise_problems()
        try:
            graph = Graph(pipelines, [*jobs.values(), *tables, *dashboards])
        except CycleError as error:
            found = {table.key: (table, place) for table, place in placed}
            circle = [found[key] for key in error.args[1]]
            route = " -> ".join(table.name for table, _ in circle)
            self.document.complain((*circle[0][1], "after"), f"`after` goes round in a circle: {route}.")
            self.document.raise_problems()
            raise
        if problem := over_limit(graph.nodes.values()):
            self.document.complain(
                ("pipelines",), f"{problem} Watch fewer, or split them between two installations."
            )
            self.document.raise_problems()
        followed = {
            name: (each.manifest, DIALECTS[self.backends[sections[name].warehouse or ""]].sqlglot_name)
            for name, each in projects.items()
            if each.manifest
        }
        return Graph(pipelines, with_time_columns(graph.nodes.values(), followed))

    def interval(self, section: PipelineSection) -> timedelta | None:
        """How often a pipeline is swept; None if it is not."""
        if self.file.watch is None or section.watch is None:
            return None
        read = {section.warehouse, *(table.source.warehouse for table in section.tables if table.source)}
        metered = any(DIALECTS[backend].metered for name, backend in self.backends.items() if name in read)
        usual = operations.METERED_EVERY if metered else operations.DEFAULT_EVERY
        return section.watch.every or self.file.watch.every or usual

    def _pipeline(self, name: str, section: PipelineSection) -> Pipeline:
        place = ("pipelines", name)
        if not section.connector and not section.connection and not section.tables:
            self.document.complain(place, "There is nothing to check. Give a connector, tables, or both.")
        return Pipeline(
            id=name,
            title=section.title or name,
            verdict_ttl=self.file.verdict_ttl or 2 * (self.interval(section) or operations.DEFAULT_EVERY),
            owner=section.owner,
            runbook=section.runbook,
            comparison=self._comparison(section.baselines, (*place, "baselines")),
        )

    def _comparison(self, own: BaselineSection, place: Place) -> ComparisonRules:
        """A pipeline's own values replace the file's; its patterns are added to them."""
        shared = self.file.baselines
        merged = shared.model_copy(update=own.model_dump(exclude_unset=True))
        if merged.medium_at > merged.high_at:
            problem = f"medium_at ({merged.medium_at:g}) cannot be above high_at ({merged.high_at:g})."
            self.document.complain(place if own.model_fields_set else ("baselines",), problem)
        risks = (*own.risk.items(), *shared.risk.items())
        return ComparisonRules(
            merged.timezone, merged.medium_at, merged.high_at, own.allow + shared.allow, risks
        )

    def _job(self, pipeline: str, section: PipelineSection) -> Job | None:
        place = ("pipelines", pipeline)
        if section.connector is None:
            for key in section.model_fields_set & {"connection", "max_sync_age", "accept_warnings"}:
                self.document.complain((*place, key), "This needs a connector. Add `connector: NAME`.")
        elif section.connection is None:
            self.document.complain((*place, "connector"), "Add `connection:` with the connection's id.")
        elif self.document.knows("connector", section.connector, self.kinds, (*place, "connector")):
            vendor = KINDS[self.kinds[section.connector]]
            limits = (table.max_age for table in section.tables if isinstance(table.max_age, timedelta))
            return Job(
                pipeline=pipeline,
                connector=section.connector,
                kind=self.kinds[section.connector],
                external_id=section.connection,
                vendor=vendor.vendor,
                checks=vendor.checks,
                all_clear=vendor.all_clear,
                wording=vendor.wording,
                route=vendor.route,
                max_sync_age=section.max_sync_age,
                manual_sync_age=min(limits, default=None),
                accept_warnings=section.accept_warnings,
                actions=vendor.can_do(),
                links=vendor.links(section.connection),
                runs_dbt=bool(section.dbt) and vendor.offers("dbt_artifact"),
                table_rule=vendor.table_rule,
                listed_tables=self._listed_under(section) if vendor.table_rule else (),
            )
        return None

    def _listed_under(self, own: PipelineSection) -> tuple[str, ...]:
        same = (
            each
            for each in self.file.pipelines.values()
            if (each.connector, each.connection) == (own.connector, own.connection)
        )
        return tuple(sorted({table.name for each in same for table in each.tables if not table.after}))

    def _tables(self, pipeline: str, job: Job | None, names: TableNames) -> Iterator[tuple[Table, Place]]:
        section, place = self.file.pipelines[pipeline], ("pipelines", pipeline)
        if section.warehouse is None:
            if section.tables:
                self.document.complain((*place, "tables"), "Tables need a warehouse. Add `warehouse: NAME`.")
        elif self.document.knows("warehouse", section.warehouse, self.backends, (*place, "warehouse")):
            builder = TableBuilder(self.document, self.file, self.backends)
            for index, table in enumerate(section.tables):
                here = (*place, "tables", index)
                after = (
                    key
                    for number, name in enumerate(table.after)
                    for key in names.keys(name, (*here, "after", number), pipeline)
                )
                built = builder.build(table, names.id_of(table.name, section.warehouse), pipeline, job, here)
                yield replace(built, after=tuple(after)), here

    def _dashboards(
        self, jobs: Mapping[str, Job], tables: list[Table], names: TableNames
    ) -> Iterator[Dashboard]:
        """A pipeline's `dashboards` read all of its tables."""
        keys: dict[str, list[str]] = {}
        with_writers = _with_writers(tables)
        for table in tables:
            keys.setdefault(table.pipeline, []).extend(with_writers[table.key])
        fed_by: dict[str, list[str]] = {name: [] for name in self.file.dashboards}
        for pipeline, section in self.file.pipelines.items():
            for name in section.dashboards:
                fed_by.setdefault(name, []).append(pipeline)
        for name, pipelines in fed_by.items():
            own = self.file.dashboards.get(name, DashboardSection())
            bare = tuple(each for each in pipelines if each not in keys and each in jobs)
            inputs = [key for each in pipelines for key in keys.get(each, ())] + [
                jobs[each].key for each in bare
            ]
            for number, typed in enumerate(own.reads):
                inputs += names.keys(typed, ("dashboards", name, "reads", number))
            yield Dashboard(
                name=name,
                inputs=tuple(dict.fromkeys(inputs)),
                owner=own.owner,
                url=own.url,
                bare_pipelines=bare,
            )


def _with_writers(tables: list[Table]) -> dict[str, list[str]]:
    """For each table's key, add the table's other listings if it names no job or input of its own."""
    writers: dict[str, list[str]] = {}
    for table in tables:
        if table.inputs:
            writers.setdefault(table.id, []).append(table.key)
    return {table.key: [table.key, *(() if table.inputs else writers.get(table.id, ()))] for table in tables}


def _joining_inputs(tables: list[Table]) -> list[Table]:
    """A model that several pipelines list is built from the inputs that any of them names."""
    ids, with_writers = {table.key: table.id for table in tables}, _with_writers(tables)
    inputs: dict[str, dict[str, None]] = {}
    for table in tables:
        inputs.setdefault(table.id, {}).update(dict.fromkeys(table.after))

    def joined(table: Table) -> Table:
        named = {ids.get(key) for key in table.after}
        others = (key for key in inputs[table.id] if ids.get(key) not in named)
        after = (each for key in (*table.after, *others) for each in with_writers.get(key, [key]))
        return replace(table, after=tuple(dict.fromkeys(after)))

    return [joined(table) if table.after else table for table in tables]
