"""The targets that a typed name may mean."""

from difflib import get_close_matches
from unicodedata import normalize

from rescue_app.core import format
from rescue_app.core.graph import Graph


def only_target_called(graph: Graph, typed: str) -> str | None:
    """Return the one target that has this id, title or name, in any case. A pipeline comes before a node."""
    if typed in graph.targets:
        return typed
    found = _preferring_pipelines(graph, _spellings(graph).get(_folded(typed), []))
    return found[0] if len(found) == 1 else None


def no_target_called(graph: Graph, typed: str) -> str:
    """Say that `typed` names no single target, and suggest the nearest."""
    wanted, spellings = _folded(typed[:400]), _spellings(graph)
    # A name that two warehouses share is asked for without either.
    same = spellings.get(wanted) or spellings.get(wanted.partition(":")[2])
    close = same or [name for each in get_close_matches(wanted, spellings, n=1) for name in spellings[each]]
    known = f"The pipelines are: {format.listed(list(graph.pipelines), 100)}."
    hint = f"Did you mean {' or '.join(_preferring_pipelines(graph, close)[:8])}? " if close else ""
    return f"No target is called {typed[:100]!r}. {hint}{known}"


def _spellings(graph: Graph) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name, target in graph.targets.items():
        bare = name.partition(":")[2] or name
        for spelling in {_folded(each) for each in (name, bare, bare.rpartition("/")[2], target.title)}:
            spellings.setdefault(spelling, []).append(name)
    return spellings


def _folded(name: str) -> str:
    return normalize("NFKC", name).strip().casefold()


def _preferring_pipelines(graph: Graph, names: list[str]) -> list[str]:
    return [name for name in names if name in graph.pipelines] or names
