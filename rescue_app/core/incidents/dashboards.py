"""Tells a dashboard's owners once when it needs review, and once when it is Healthy again."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime

from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import REPORTED, Incident, Notice, Route
from rescue_app.core.incidents.reach import reach
from rescue_app.core.nodes import Dashboard
from rescue_app.core.spec import digest

TURNED, BACK = "turned", "back"


def owed(
    route: Route,
    graph: Graph,
    told: Mapping[str, str],
    unresolved: Sequence[Incident],
    is_held: Callable[[Incident, Dashboard], bool],
    is_healthy: Callable[[str], bool],
    now: datetime,
) -> Iterator[Notice]:
    """Yield the notices that are due.

    `told` maps each dashboard that the channel has been warned about to its incident.
    """
    known, touched = set(told), set[str]()
    for incident in unresolved:
        touched |= {each.id for each in reach(graph, incident.nodes or incident.pipelines).dashboards}
        at_fault = incident.nodes if incident.cause == REPORTED else (*incident.failing, *incident.waiting)
        turned = [
            each.id
            for each in reach(graph, at_fault).dashboards
            if each.id not in known and _is_for(route, incident, each) and not is_held(incident, each)
        ]
        if turned:
            known.update(turned)
            yield _notice(TURNED, incident.id, route, turned, now)
    back: dict[str, list[str]] = {}
    for name, incident_id in told.items():
        # That its incident has ended is not enough: "back" is a claim that it is Healthy.
        if name not in touched and name in graph.targets and is_healthy(name):
            back.setdefault(incident_id, []).append(name)
    yield from (_notice(BACK, incident_id, route, names, now) for incident_id, names in back.items())


def _is_for(route: Route, incident: Incident, dashboard: Dashboard) -> bool:
    is_named = not route.dashboards or dashboard.name in route.dashboards
    return is_named and route.takes(incident.severity, filter(None, [dashboard.owner]))


def _notice(kind: str, incident_id: str, route: Route, names: Collection[str], now: datetime) -> Notice:
    event = f"{kind}-{digest([sorted(names), now])[:6]}"
    return Notice(incident_id, event, route.channel, now, dashboards=tuple(names))
