"""Finds what an incident affects in the graph.

This is worked out when read, so it follows the current settings.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import REPORTED, Incident
from rescue_app.core.nodes import Dashboard


@dataclass(frozen=True)
class Reach:
    nodes: tuple[str, ...] = ()  # the jobs and tables downstream
    dashboards: tuple[Dashboard, ...] = ()


def reach(graph: Graph, targets: Iterable[str]) -> Reach:
    known = {name for name in targets if name in graph.targets}
    below = graph.downstream(*known)
    others = (node.id for node in below if not isinstance(node, Dashboard) and node.id not in known)
    return Reach(tuple(dict.fromkeys(others)), tuple(node for node in below if isinstance(node, Dashboard)))


def explaining(graph: Graph, report: Incident, unresolved: Iterable[Incident]) -> list[Incident]:
    """For an incident that a person reported, return the detected incidents at or upstream of its target."""
    if report.cause != REPORTED or report.resolved_at:
        return []
    above = graph.upstream(*(name for name in report.at_fault if name in graph.targets))
    names = {name for node in above for name in (node.id, node.pipeline)}
    return [each for each in unresolved if each.cause != REPORTED and not names.isdisjoint(each.not_healthy)]


def is_in_settings(graph: Graph, incident: Incident) -> bool:
    is_listed = not incident.pipelines or any(name in graph.pipelines for name in incident.pipelines)
    return is_listed and any(name in graph.targets for name in incident.not_healthy)
