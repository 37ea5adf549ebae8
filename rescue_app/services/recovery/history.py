"""Finds the recoveries for the current fault, whichever plan they came from."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache

from rescue_app.core.graph import Graph
from rescue_app.core.recovery.model import Recovery
from rescue_app.core.scope import Scope
from rescue_app.store import Store

_MOST = 200
_EVER = datetime.min.replace(tzinfo=UTC)


def fault_began(store: Store, pipeline: str, target: str, nodes: Collection[str] = ()) -> datetime:
    """When it was last Healthy, or earlier if an incident in `nodes` has stayed open through that."""
    healthy = store.investigations.last_healthy([pipeline, target]) or _EVER
    unresolved = (each for each in store.incidents.newest(resolved=0) if pipeline in each.pipelines)
    ours = (each for each in unresolved if not nodes or {pipeline, *nodes} & {*each.nodes, *each.at_fault})
    return min([healthy, *(each.began_at for each in ours)])


def pipelines_listing(graph: Graph, nodes: Iterable[str]) -> set[str]:
    listings = (each for node in nodes if node in graph.targets for each in graph.members(node))
    return {each.pipeline for each in listings if each.pipeline}


def recent_in(store: Store, graph: Graph, scope: Scope) -> list[Recovery]:
    """Return the latest recoveries of faults at or upstream of the scope's target, newest first."""
    nodes = {node.id for node in scope.nodes.values()}
    pipelines = {scope.id, *(each.id for each in scope.pipelines), *pipelines_listing(graph, nodes)}
    recent = store.recoveries.of_pipelines(pipelines, _MOST)
    return [each for each in recent if each.concerns(nodes, pipelines)]


def so_far(store: Store, graph: Graph, scope: Scope) -> list[Recovery]:
    """Like `recent_in`, but only those that are under way or whose fault has lasted until now."""
    began = cache(lambda pipeline, target, nodes: fault_began(store, pipeline, target, nodes))
    return [
        each
        for each in recent_in(store, graph, scope)
        if each.state.is_open or each.decided_at >= began(each.pipeline, each.target, each.nodes)
    ]
