"""Finds the target that a program or a link names by its id."""

from rescue_app.core.graph import Graph
from rescue_app.core.target_names import no_target_called


class UnknownTarget(Exception):
    """The message suggests the nearest targets."""


def find_target(graph: Graph, typed: str) -> str:
    if typed not in graph.targets:
        raise UnknownTarget(no_target_called(graph, typed))
    return typed
