"""`rescue check`: whose incidents would reach no channel, and which open ones have reached none?"""

from collections.abc import Iterator
from contextlib import suppress

from rescue_app.core import format
from rescue_app.core.spec import Severity
from rescue_app.services.application import Application
from rescue_app.store import StoreError


def untold(app: Application) -> Iterator[str]:
    """Yield a sentence for each. None is an error, since a team may want it so."""
    graph, routes = app.settings.graph, app.settings.incidents.responders
    if not routes:
        yield "Nobody is told of incidents. Add a channel under notify."
        return
    missed: dict[tuple[Severity, ...], dict[str, None]] = {}
    for node in (each for each in graph.nodes.values() if each.pipeline):
        owner = graph.targets[node.id].owner or graph.pipelines[node.pipeline or ""].owner
        levels = (each for each in Severity if not any(r.takes(each, filter(None, [owner])) for r in routes))
        missed.setdefault(tuple(levels), {})[node.pipeline or ""] = None
    for severities, pipelines in missed.items():
        if severities:
            which = "" if len(severities) == len(Severity) else f"{' or '.join(severities)} "
            names = format.listed(list(pipelines))
            yield f"Nobody is told of {which}incidents in {names}: no channel takes them."
    with suppress(StoreError):  # the store has a line of its own
        for each in app.store.read(app.store.incidents.untold):
            yield f"Nobody was told of the open incident {each.id}: {each.title} ({each.resource})."
