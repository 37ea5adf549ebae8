"""Finds the targets that someone has said look wrong."""

from collections.abc import Iterable

from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import REPORTED, Incident


def open_reports(graph: Graph, incidents: Iterable[Incident]) -> dict[str, list[Incident]]:
    """Map each target to the unresolved reports about it, or about something upstream of it."""
    found: dict[str, list[Incident]] = {}
    for report in (each for each in incidents if each.cause == REPORTED and not each.resolved_at):
        below = graph.downstream(*(name for name in report.at_fault if name in graph.targets))
        for name in {name for node in below for name in (node.id, node.pipeline) if name}:
            found.setdefault(name, []).append(report)
    return found
