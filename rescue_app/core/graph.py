"""Every node, and what is upstream and downstream of each."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from graphlib import TopologicalSorter

from rescue_app.core.nodes import Dashboard, Job, Node, Pipeline, Table
from rescue_app.core.scope import MOST_SELECTED, Beyond, Reader, Scope, Target

_TTL_WITH_NO_PIPELINE = timedelta(minutes=30)


class Graph:
    """Raises graphlib.CycleError. Every input must be among the nodes."""

    def __init__(self, pipelines: Iterable[Pipeline], nodes: Iterable[Node]) -> None:
        self.pipelines = {each.id: each for each in pipelines}
        given = {node.key: node for node in nodes}
        depth: dict[str, int] = {}
        for key in TopologicalSorter({key: node.inputs for key, node in given.items()}).static_order():
            depth[key] = max((depth[each] + 1 for each in given[key].inputs), default=0)
        # By key, each after its inputs, and otherwise in the order given.
        self.nodes = {key: given[key] for key in sorted(given, key=depth.__getitem__)}
        self._place = {key: place for place, key in enumerate(self.nodes)}
        self._children: dict[str, list[str]] = {key: [] for key in given}
        self._members: dict[str, list[str]] = {name: [] for name in self.pipelines}
        for key, node in given.items():
            for parent in node.inputs:
                self._children[parent].append(key)
            for target in filter(None, (node.pipeline, node.id)):
                self._members.setdefault(target, []).append(key)
        self._scopes: dict[str, Scope] = {}

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        """Pipelines first."""
        return {name: self._target(name) for name in self._members}

    @cached_property
    def dashboards(self) -> Sequence[Dashboard]:
        return [node for node in self.nodes.values() if isinstance(node, Dashboard)]

    def members(self, target: str) -> list[Node]:
        """A pipeline's nodes, or every listing of one node."""
        return [self.nodes[key] for key in self._members[target]]

    def upstream(self, *targets: str) -> list[Node]:
        """The targets' own nodes too, each after its inputs."""
        starts = (key for target in targets for key in self._members[target])
        return self._reach(starts, lambda key: self.nodes[key].inputs)

    def upstream_of(self, last: Node, short_of: Container[str]) -> list[Node]:
        """Like `upstream`, but stop before the nodes whose keys are in `short_of`."""
        starts = [] if last.key in short_of else [last.key]
        return self._reach(starts, lambda key: (k for k in self.nodes[key].inputs if k not in short_of))

    def downstream(self, *targets: str) -> list[Node]:
        """The targets' own nodes too, each after its inputs."""
        starts = (key for target in targets for key in self._members[target])
        return self._reach(starts, self._children.__getitem__)

    def dashboards_fed(self, keys: Iterable[str]) -> tuple[Dashboard, ...]:
        """Those at or downstream of the nodes with these keys, by name."""
        fed = sorted(set().union(*(self._dashboards_fed[key] for key in keys)), key=str.casefold)
        return tuple(node for key in fed if isinstance(node := self.nodes[key], Dashboard))

    def scope(self, target: str) -> Scope:
        if target not in self._scopes:
            self._scopes[target] = self._scope(target)
        return self._scopes[target]

    def _reach(self, starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[Node]:
        queue = list(starts)
        seen = set(queue)
        for key in queue:
            new = set(neighbours(key)) - seen
            seen |= new
            queue += new
        return [self.nodes[key] for key in sorted(seen, key=self._place.__getitem__)]

    def _target(self, name: str) -> Target:
        if pipeline := self.pipelines.get(name):
            return Target(id=name, title=pipeline.title, owner=pipeline.owner)
        node = self.nodes[self._members[name][0]]
        if isinstance(node, Dashboard):
            return Target(id=name, title=node.name, owner=node.owner)
        title = f"{node.vendor} {node.name}" if isinstance(node, Job) else node.name
        own = node.dbt.owner if isinstance(node, Table) and node.dbt else None
        return Target(id=name, title=title, owner=own or self.pipelines[node.pipeline].owner)

    def _scope(self, target: str) -> Scope:
        nodes = self.upstream(target)
        keys = {node.key for node in nodes}
        names = dict.fromkeys(node.pipeline for node in (*self.members(target), *nodes) if node.pipeline)
        pipelines = tuple(self.pipelines[name] for name in names)
        return Scope(
            target=self.targets[target],
            verdict_ttl=min((each.verdict_ttl for each in pipelines), default=_TTL_WITH_NO_PIPELINE),
            pipelines=pipelines,
            partial=tuple(name for name in names if not keys.issuperset(self._members[name])),
            jobs=tuple(node for node in nodes if isinstance(node, Job)),
            tables=tuple(node for node in nodes if isinstance(node, Table)),
            dashboard=next((node for node in nodes if isinstance(node, Dashboard)), None),
            readers=self._readers(target, nodes, keys),
            beyond=tuple(filter(None, (self._beyond(n, keys) for n in nodes if isinstance(n, Table)))),
        )

    def _beyond(self, table: Table, keys: set[str]) -> Beyond | None:
        def models(key: str) -> list[str]:
            listings = self._members[self.nodes[key].id]
            children = (self.nodes[child] for each in listings for child in self._children[each])
            found = (each for each in children if isinstance(each, Table) and each.key not in keys)
            return [each.key for each in found if not (own and each.dbt and each.dbt.project == own)]

        def below(key: str) -> list[str]:
            node = self.nodes[key]
            return [] if isinstance(node, Table) and node.dbt else models(key)  # its selector covers them

        own = table.dbt and table.dbt.project
        found = [each for each in self._reach(models(table.key), below) if isinstance(each, Table)]
        selectors = tuple((each.dbt.project, each.dbt.selector) for each in found if each.dbt)
        others = tuple(each.name for each in found if not each.dbt)
        return Beyond(table.key, selectors[: MOST_SELECTED + 1], others[:MOST_SELECTED]) if found else None

    def _readers(self, target: str, nodes: list[Node], keys: set[str]) -> tuple[Reader, ...]:
        fed_by: dict[str, dict[str, None]] = {}
        for node in nodes:
            outside = (self._dashboards_fed[child] for child in self._children[node.key] if child not in keys)
            for reader in [node.key] if isinstance(node, Dashboard) else set().union(*outside):
                fed_by.setdefault(reader, {})[node.key] = None
        of_target = set().union(*(self._dashboards_fed[key] for key in self._members[target]))
        return tuple(
            Reader(
                id=node.id,
                name=node.name,
                owner=node.owner,
                url=node.url,
                fed_by=tuple(fed_by[key]),
                of_target=key in of_target,
                covered=node.is_checked and keys.issuperset(node.inputs),
            )
            for key in sorted(fed_by)
            if isinstance(node := self.nodes[key], Dashboard)
        )

    @cached_property
    def _dashboards_fed(self) -> dict[str, frozenset[str]]:
        """For each node, the dashboards downstream of it. A dashboard counts for itself."""
        fed: dict[str, frozenset[str]] = {}
        for key, node in reversed(self.nodes.items()):
            own = frozenset([key] if isinstance(node, Dashboard) else ())
            fed[key] = own.union(*(fed[child] for child in self._children[key]))
        return fed
