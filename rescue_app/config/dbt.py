"""Fills the settings in from each dbt project's manifest, as if its tables and dashboards had been typed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from rescue_app.config.dbt_pipeline import DbtPipeline
from rescue_app.config.dbt_sources import source_rules
from rescue_app.config.document import Document
from rescue_app.config.fields import WebAddress, fits
from rescue_app.config.schema import DashboardSection, DbtTableSection, SettingsFile, TableSection
from rescue_app.config.suggestions import suggest
from rescue_app.connectors import KINDS
from rescue_app.core.checks.builds import TIME_TO_RUN
from rescue_app.core.nodes import TABLE, Gap
from rescue_app.dbt.invariants import declared_by
from rescue_app.dbt.manifest import Manifest, Source
from rescue_app.dbt.target_lags import lag_for_readers
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse.dialects import DIALECTS

_TIDY = Redactor(())
_BLANK = DbtTableSection.model_construct(name="")  # a copy is far quicker than making the defaults again
_NO_MANIFEST = "No dbt manifest has been uploaded for {}, so its tables and limits are not known."
_NO_TABLE = "The dbt manifest of {} has no table to watch. Look at its `select` and `exclude`."

_Entry = tuple[str, int]  # a pipeline, and a place in its `tables`


class DbtFiller:
    def __init__(
        self, document: Document, file: SettingsFile, kinds: Mapping[str, str], backends: Mapping[str, str]
    ) -> None:
        self._document, self._file, self._kinds, self._backends = document, file, kinds, backends
        self._tables = {name: list(section.tables) for name, section in file.pipelines.items()}
        self._dashboards = dict(file.dashboards)
        self._merged: set[_Entry] = set()  # overrides that went into another pipeline's listing
        self.gaps: dict[str, list[Gap]] = {name: [] for name in file.pipelines}

    def filled(self, manifests: Mapping[str, Manifest | None]) -> SettingsFile:
        """A project whose first manifest is still awaited has None. Raises ConfigError."""
        projects = [each for name, manifest in manifests.items() if (each := self._project(name, manifest))]
        if len(projects) < sum(each is not None for each in manifests.values()):
            self._document.raise_problems()
        # One project's source may be another's model, so all that is built comes first.
        for project in projects:
            self._add_tables(project, sources=False)
        for project in projects:
            self._join_sources(project)
            self._add_tables(project, sources=True)
        for project in projects:
            self._link(project)
            self._add_dashboards(project)
        for name, manifest in manifests.items():
            self._settle_strays(name, awaited=manifest is None)
        pipelines = {
            name: section.model_copy(update={"tables": self._kept(name), "owner": self._owner(name)})
            for name, section in self._file.pipelines.items()
        }
        return self._file.model_copy(update={"pipelines": pipelines, "dashboards": self._dashboards})

    def _project(self, pipeline: str, manifest: Manifest | None) -> DbtPipeline | None:
        section, place = self._file.pipelines[pipeline], ("pipelines", pipeline)
        if section.warehouse is None:
            self._document.complain(
                (*place, "dbt"), "A dbt project needs a warehouse. Add `warehouse: NAME`."
            )
            return None
        known = self._document.knows("warehouse", section.warehouse, self._backends, (*place, "warehouse"))
        if manifest is None or not known:
            return None
        project = DbtPipeline(self._document, pipeline, section, manifest)
        for what, why in project.gaps():
            self._gap(pipeline, pipeline, what, why)
        return project

    def _join_sources(self, project: DbtPipeline) -> None:
        """Treat a source that another pipeline lists as that pipeline's table."""
        for other, section in self._file.pipelines.items():
            if other == project.pipeline or section.warehouse != project.warehouse:
                continue
            for index, entry in enumerate(self._tables[other]):
                described = entry.dbt if isinstance(entry, DbtTableSection) else None
                found = project.names.by_relation(entry.name)
                sources = [name for name in found if isinstance(project.selection.tables[name], Source)]
                if len(sources) != 1 or (section.dbt and (described is None or described.is_source)):
                    continue
                name = sources[0]
                project.listed_as.setdefault(name, []).append(entry.name)
                if name in project.overrides:
                    self._merged.add((project.pipeline, project.overrides[name]))
                if described is None:
                    self._tables[other][index] = self._described(project, name, other, _given(entry))
                elif project.selection.node(name).tests:
                    why = f"It belongs to {described.project}, so {project.pipeline}'s tests are not read."
                    self._gap(other, f"{TABLE}{entry.name}", "dbt tests", why)

    def _add_tables(self, project: DbtPipeline, *, sources: bool) -> None:
        tables = self._tables[project.pipeline]
        for name, node in project.selection.tables.items():
            if isinstance(node, Source) == sources and name not in project.listed_as:
                table = self._described(project, name, project.pipeline, {"name": project.names.of[name]})
                if name in project.selection.excluded:
                    why = (
                        f"{table.name} is excluded, but watched tables or dashboards read it. Remove it from "
                        f"`exclude` in {project.pipeline}, or exclude those too with {node.selector}+."
                    )
                    table = _unchecked(table.name, why)
                if name in project.overrides:
                    tables[project.overrides[name]] = table
                else:
                    tables.append(table)

    def _described(
        self, project: DbtPipeline, name: str, pipeline: str, listed: dict[str, Any]
    ) -> DbtTableSection:
        """Build a table's entry. The project's override beats the manifest, and `listed` beats both."""
        node, index = project.selection.tables[name], project.overrides.get(name)
        override = {} if index is None else _given(self._file.pipelines[project.pipeline].tables[index])
        if listed.keys() & {"max_age", "due"}:
            override = {key: value for key, value in override.items() if key not in ("max_age", "due")}
        own, dbt = override | listed, project.selection.node(name)
        dbt = replace(dbt, owner=_label(dbt.owner))
        sources = project.selection.sources_at(name)
        rules = source_rules(sources, DIALECTS[self._backends[project.warehouse]].sqlglot_name)
        kind = self._kinds.get(self._file.pipelines[pipeline].connector or "")
        values = rules.beneath(own, KINDS[kind].load_column if kind and dbt.is_source else None)
        if rules.limit and not values.keys() & {"max_age", "due"}:
            why = rules.problem or "No column is known to say when it was loaded."
            why = f"dbt's freshness limit is not applied. {why} Set its `loaded_at`."
            self._gap(pipeline, f"{TABLE}{own['name']}", "age", why)
        elif rules.problem and "loaded_at" not in own:
            why = f"The SQL that dbt gives for its freshness is not run. {rules.problem}"
            self._gap(pipeline, f"{TABLE}{own['name']}", "dbt freshness", why)
        if isinstance(column := node.all_meta.get("loaded_at"), str) and not sources:
            values.setdefault("loaded_at", _label(column))
        if name in project.may_start_empty:
            values.setdefault("allow_empty", "until_filled")
        if lag := lag_for_readers(project.selection.manifest, name):
            values.setdefault("max_lag", lag + TIME_TO_RUN)
        has_rules = bool(sources and rules.limit) or bool(
            own.keys() - {"name", "after", "max_lag", "severity"}
        )
        values["declared"] = declared_by(project.selection.manifest, name, dbt.tests)
        return _BLANK.model_copy(update=values | {"dbt": dbt, "exists_only": dbt.is_view and not has_rules})

    def _link(self, project: DbtPipeline) -> None:
        tables, unique_ids = self._tables[project.pipeline], {v: k for k, v in project.names.of.items()}
        for index, table in enumerate(tables):
            if isinstance(table, DbtTableSection) and table.name in unique_ids:
                after = project.references(project.selection.inputs(unique_ids[table.name]))
                tables[index] = table.model_copy(update={"after": (*table.after, *after)})

    def _add_dashboards(self, project: DbtPipeline) -> None:
        exposures = project.selection.exposures
        labels = Counter(_label(node.label) for node in exposures.values())
        for name, node in exposures.items():
            label = _label(node.label)
            title = (label if labels[label] == 1 else None) or _label(node.name) or name
            own = self._dashboards.get(title, DashboardSection())
            self._dashboards[title] = DashboardSection.model_construct(
                reads=(*own.reads, *project.references(project.selection.inputs(name))),
                owner=own.owner or _label(node.owned_by),
                url=own.url or _link(node.url),
            )

    def _settle_strays(self, project: str, *, awaited: bool) -> None:
        """Handle entries that match no node in the manifest, without stopping the rest from being watched."""
        warehouse = self._file.pipelines[project].warehouse
        known = [table.name for table in self._tables[project] if isinstance(table, DbtTableSection)]
        for pipeline, index, entry in self._typed(warehouse):
            is_ageless = not (entry.max_age or entry.due or entry.after)
            is_override = pipeline == project and not (entry.loaded_at or entry.after)
            if awaited and (is_ageless or pipeline == project):
                self._tables[pipeline][index] = _unchecked(entry.name, _NO_MANIFEST.format(project))
            elif pipeline == project and (is_ageless or (is_override and not isinstance(entry.max_age, str))):
                self._merged.add((pipeline, index))
                hint = suggest(entry.name, known)
                why = f"No watched dbt node is called {entry.name}, so its entry is ignored. {hint}"
                self._gap(pipeline, pipeline, f"override {entry.name}", why)
            elif is_ageless and not self._file.pipelines[pipeline].dbt:
                self._tables[pipeline][index] = entry.model_copy(update={"max_age": "unknown"})
        if awaited or not self._kept(project):
            stand_in = _unchecked(
                f"{project}.manifest", (_NO_MANIFEST if awaited else _NO_TABLE).format(project)
            )
            self._tables[project].append(stand_in)
            if awaited:
                self._redirect_unknown_names(stand_in.name)

    def _redirect_unknown_names(self, stand_in: str) -> None:
        """`after` and `reads` may name models that only the awaited manifest has."""
        known = {table.name.casefold() for tables in self._tables.values() for table in tables}

        def redirected(typed: Iterable[str]) -> tuple[str, ...]:
            bare = ((each, each.removeprefix(TABLE).casefold()) for each in typed)
            return tuple(each if known & {name, name.partition("/")[2]} else stand_in for each, name in bare)

        for tables in self._tables.values():
            tables[:] = [table.model_copy(update={"after": redirected(table.after)}) for table in tables]
        for name, dashboard in self._dashboards.items():
            self._dashboards[name] = dashboard.model_copy(update={"reads": redirected(dashboard.reads)})

    def _typed(self, warehouse: str | None) -> Iterator[tuple[str, int, TableSection]]:
        """Yield the entries that no manifest describes."""
        for pipeline, section in self._file.pipelines.items():
            for index, entry in enumerate(self._tables[pipeline] if section.warehouse == warehouse else ()):
                if not isinstance(entry, DbtTableSection) and (pipeline, index) not in self._merged:
                    yield pipeline, index, entry

    def _kept(self, pipeline: str) -> list[TableSection]:
        return [
            table
            for index, table in enumerate(self._tables[pipeline])
            if (pipeline, index) not in self._merged
        ]

    def _owner(self, pipeline: str) -> str | None:
        nodes = (table.dbt for table in self._tables[pipeline] if isinstance(table, DbtTableSection))
        votes = Counter(node.owner for node in nodes if node and node.owner)
        return self._file.pipelines[pipeline].owner or max(votes, key=votes.__getitem__, default=None)

    def _gap(self, pipeline: str, node: str, what: str, why: str) -> None:
        self.gaps[pipeline].append(Gap(node, _TIDY.line(what), _TIDY.line(why, 600)))


def _given(entry: TableSection) -> dict[str, Any]:
    return {
        key: value
        for key in entry.model_fields_set
        if (value := getattr(entry, key)) is not None or key in ("volume", "content")
    }


def _unchecked(name: str, why: str) -> DbtTableSection:
    return DbtTableSection.model_construct(name=name, max_age="none", max_lag="none", unchecked=why)


def _link(url: str | None) -> str | None:
    return url if url and url.isprintable() and fits(WebAddress, url) else None


def _label(text: str | None) -> str | None:
    return _TIDY.line(text) or None if text else None
