"""A manifest as the tables, tests and exposures that one pipeline watches."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from rescue_app.core.nodes import DbtNode, DbtTest
from rescue_app.dbt.artifacts import shown
from rescue_app.dbt.carried import time_cursor
from rescue_app.dbt.manifest import TEST_TYPES, Manifest, Node, Source, UpstreamModel, walk
from rescue_app.dbt.selectors import selected

_LONGEST_TEST_NAME = 200


@dataclass(frozen=True)
class Selection:
    """The nodes that one pipeline selects, by their unique ids."""

    manifest: Manifest
    pipeline: str
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @cached_property
    def excluded(self) -> set[str]:
        return selected(self.manifest, self.exclude)

    @cached_property
    def tables(self) -> dict[str, Node]:
        """One for each relation that is selected, or is upstream of one that is. Some may be excluded."""
        return {name: node for name, node in self.manifest.tables.items() if name in self._inputs}

    @cached_property
    def excluded_views(self) -> list[str]:
        """The excluded views that a watched node reads through."""
        views = (name for name, node in self.manifest.tables.items() if node.config.materialized == "view")
        return [name for name in views if name in self.excluded and name in self._reached]

    @cached_property
    def exposures(self) -> dict[str, Node]:
        """The exposures. With `select`, only those whose inputs are all watched."""
        return {
            name: node
            for name, node in sorted(self.manifest.exposures.items())
            if node.config.enabled and name not in self.excluded and self._is_covered(name)
        }

    def inputs(self, name: str) -> list[str]:
        return self._inputs[name] if name in self._inputs else self._nearest_tables(name)

    def table_of(self, name: str) -> str:
        """A source may be a table that the project builds itself, or that another source names too."""
        return self._same_as.get(name, name)

    def sources_at(self, name: str) -> list[Source]:
        nodes = (self.manifest.tables[each] for each in (name, *self._other_names.get(name, ())))
        return [node for node in nodes if isinstance(node, Source)]

    def node(self, name: str) -> DbtNode:
        node = self.manifest.tables[name]
        return DbtNode(
            project=self.pipeline,
            unique_id=name,
            selector=node.selector,
            resource_type=node.resource_type,
            materialized=node.config.materialized,
            relation=node.relation_name or "",
            path=node.original_file_path,
            checksum=node.checksum.checksum,
            parsed_at=datetime.fromtimestamp(node.created_at, UTC) if node.created_at else None,
            owner=self.manifest.owner_of(node),
            cursor=time_cursor(node),
            never_refreshed=node.config.full_refresh is False,
            tests=tuple(self._tests.get(name, ())),
        )

    @cached_property
    def _reached(self) -> set[str]:
        manifest = self.manifest
        # A dbt Mesh may list other projects' models that nothing here reads.
        own = {name for name, node in manifest.everything.items() if not isinstance(node, UpstreamModel)}
        asked = selected(manifest, self.select) if self.select else own
        starts = (
            name for name in asked - self.excluded if name in manifest.tables or name in manifest.exposures
        )
        return set(walk(starts, lambda name: (self.table_of(name), *manifest.parents(name))))

    @cached_property
    def _inputs(self) -> dict[str, list[str]]:
        kept = (name for name in sorted(self._reached) if self._is_table(name) and name not in self._same_as)
        inputs = {name: [each for each in self._nearest_tables(name) if each != name] for name in kept}
        # A model may read its own last build, or a later model's, by declaring that a source.
        while circle := _circle_in(inputs):
            edges = list(pairwise(circle))
            back = ((parent, child) for parent, child in edges if parent not in self._unaliased(child))
            parent, child = next(back, edges[0])
            inputs[child].remove(parent)
        return inputs

    def _nearest_tables(self, name: str) -> list[str]:
        return sorted({self.table_of(each) for each in self._unaliased(name)})

    def _unaliased(self, name: str) -> list[str]:
        """Looks through ephemeral models, metrics and whatever else is not a table of ours."""
        parents = self.manifest.parents
        return list(
            filter(self._is_table, walk(parents(name), lambda n: () if self._is_table(n) else parents(n)))
        )

    def _is_table(self, name: str) -> bool:
        node = self.manifest.tables.get(name)
        if node is None or node.is_ephemeral:
            return False
        return node.config.materialized != "view" or name not in self.excluded

    def _is_covered(self, exposure: str) -> bool:
        inputs = self.inputs(exposure)
        return (
            not self.select or exposure in self._reached or bool(inputs and self._reached.issuperset(inputs))
        )

    @cached_property
    def _same_as(self) -> dict[str, str]:
        first: dict[tuple[str, ...], str] = {}
        tables = ((name, node) for name, node in self.manifest.tables.items() if self._is_table(name))
        return {
            name: found
            for name, node in sorted(tables, key=lambda each: isinstance(each[1], Source))
            if (found := first.setdefault(tuple(part.casefold() for part in node.relation), name)) != name
        }

    @cached_property
    def _other_names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, table in self._same_as.items():
            names.setdefault(table, []).append(name)
        return names

    @cached_property
    def _tests(self) -> dict[str, list[DbtTest]]:
        """The tests of an ephemeral model belong to the tables that it is compiled into."""
        manifest = self.manifest
        tests: dict[str, list[DbtTest]] = {}
        for name, node in sorted(manifest.everything.items()):
            if node.resource_type in TEST_TYPES and name not in self.excluded:
                test = DbtTest(
                    name,
                    shown(node.name, _LONGEST_TEST_NAME),
                    "warn" if node.config.severity.lower() == "warn" else "error",
                )
                for owner in {
                    self.table_of(each) for each in walk(manifest.tested_by(node), manifest.compiled_into)
                }:
                    tests.setdefault(owner, []).append(test)
        return tests


def _circle_in(inputs: dict[str, list[str]]) -> list[str]:
    """Return a cycle, in which each node is an input of the next, or an empty list."""
    try:
        TopologicalSorter(inputs).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []
