"""Stores the tracks of nodes that are failing or recently failed, within the incidents' transactions."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from rescue_app.core.incidents.company import MOST_ALIKE
from rescue_app.core.incidents.tracking import Place, Track
from rescue_app.store import tables
from rescue_app.store.database import decode, encode

_tracks = tables.tracks
_ENOUGH_PIPELINES = 3
# Built once, as every investigation that is saved asks the first.
_IN_PIPELINES = _tracks.c.pipeline.in_(bindparam("pipelines"))
_ANY_OF, _ALL_OF = select(_tracks.c.area).where(_IN_PIPELINES).limit(1), select(_tracks).where(_IN_PIPELINES)
_ALIKE = (
    select(_tracks)
    .where(_tracks.c.likeness == bindparam("likeness"), ~_IN_PIPELINES)
    .order_by(_tracks.c.began_at.desc(), _tracks.c.incident_id.is_(None))
    .limit(MOST_ALIKE)
)
_DELETE = _tracks.delete().where(
    _tracks.c.pipeline == bindparam("name"), _tracks.c.area == bindparam("place")
)


def exist(connection: Connection, names: Collection[str]) -> bool:
    return bool(connection.execute(_ANY_OF, {"pipelines": list(names)}).all())


def pipelines(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_tracks.c.pipeline).distinct()))


def of_pipelines(connection: Connection, names: Collection[str]) -> dict[Place, Track]:
    return _decoded(connection.execute(_ALL_OF, {"pipelines": list(names)}))


def alike(connection: Connection, likenesses: Collection[str], other_than: list[str]) -> dict[Place, Track]:
    found: dict[Place, Track] = {}
    for likeness in likenesses:
        # A pipeline with many tables must not hide the others.
        loaded: set[str] = set()
        while len(loaded) < _ENOUGH_PIPELINES:
            rows = connection.execute(
                _ALIKE, {"likeness": likeness, "pipelines": [*other_than, *loaded]}
            ).all()
            found |= _decoded(rows)
            loaded |= {row.pipeline for row in rows}
            if len(rows) < MOST_ALIKE:
                break
    return found


def incidents_beyond(connection: Connection, known: Mapping[Place, Track]) -> set[str]:
    """Return the incidents of the `known` tracks that also have other tracks."""
    counts = Counter(each.incident_id for each in known.values() if each.incident_id)
    query = select(_tracks.c.incident_id, func.count()).where(_tracks.c.incident_id.in_(list(counts)))
    rows = connection.execute(query.group_by(_tracks.c.incident_id)) if counts else ()
    return {name for name, count in rows if count > counts[name]}


def replace(connection: Connection, before: Mapping[Place, Track], after: Mapping[Place, Track]) -> None:
    if stale := [{"name": p[0], "place": p[1]} for p, track in before.items() if after.get(p) is not track]:
        connection.execute(_DELETE, stale)
    rows = [
        {"pipeline": place[0], "area": place[1], "value": encode(track)}
        | {name: getattr(track, name) for name in ("incident_id", "likeness", "began_at")}
        for place, track in after.items()
        if before.get(place) is not track
    ]
    if rows:
        connection.execute(_tracks.insert(), rows)


def drop_of(connection: Connection, incident_id: str) -> None:
    connection.execute(_tracks.delete().filter_by(incident_id=incident_id))


def hand_over(connection: Connection, incident_id: str, into: str) -> None:
    """Move all the tracks of a merged incident, without reading them."""
    connection.execute(_tracks.update().filter_by(incident_id=incident_id).values(incident_id=into))


def _decoded(rows: Iterable[Row[Any]]) -> dict[Place, Track]:
    """The column names a track's incident, because `hand_over` does not rewrite the value."""
    return {
        (row.pipeline, row.area): dataclasses.replace(decode(Track, row.value), incident_id=row.incident_id)
        for row in rows
    }
