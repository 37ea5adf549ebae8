"""Carries incidents over when the settings give a pipeline or a channel another name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.audit import SYSTEM
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import Change, Event, Incident
from rescue_app.core.incidents.tracking import Place, Track


def new_pipeline(place: Place, track: Track, graph: Graph) -> str | None:
    """For a track whose pipeline has left the settings, return one that lists its node now."""
    if place[0] in graph.pipelines or track.node not in graph.targets:
        return None
    return graph.members(track.node)[0].pipeline


def moved(tracks: Mapping[Place, Track], moves: Mapping[Place, str]) -> dict[Place, Track]:
    """Return the tracks, with each of `moves` in its new pipeline unless that has another incident for it."""
    after = dict(tracks)
    for (old, area), new in moves.items():
        track, there = tracks[old, area], after.get((new, area))
        if there is None or not there.incident_id:
            after[new, area] = replace(track, target=new if track.target == old else track.target)
        if track.incident_id in (None, after[new, area].incident_id):
            del after[old, area]
    return after


def with_pipelines(incident: Incident, names: Mapping[str, str], now: datetime) -> Change:
    """`names` maps old names to new ones. A pipeline's id can also stand for its tables."""
    renamed = replace(
        incident,
        pipelines=_renamed(incident.pipelines, names),
        nodes=_renamed(incident.nodes, names),
        failing=_renamed(incident.failing, names),
    )
    detail = format.listed([f"{old} is now {new}" for old, new in names.items()])
    return Change(renamed, (Event(now, SYSTEM, "A pipeline was renamed", f"{detail}."),))


def with_channels(incident: Incident, names: Mapping[str, str]) -> Change:
    return Change(replace(incident, channels=_renamed(incident.channels, names)))


def _renamed(old: Iterable[str], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names.get(each, each) for each in old))
