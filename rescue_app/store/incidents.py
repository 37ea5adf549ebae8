"""Incidents. A change, its timeline and the notices that it owes are written in one transaction."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from rescue_app.core.audit import Entry
from rescue_app.core.graph import Graph
from rescue_app.core.incidents import changes, renames, responses
from rescue_app.core.incidents.ledger import Ledger
from rescue_app.core.incidents.model import Change, Event, Incident, IncidentRules, IncidentState
from rescue_app.core.incidents.signals import Findings
from rescue_app.core.incidents.tracking import Place, Track
from rescue_app.core.standing import Outcome
from rescue_app.store import audit, outbox, tables, tracks, turned_dashboards
from rescue_app.store.database import Database, decode, encode

AUDITED_AS = "incident"
_incidents, _events = tables.incidents, tables.incident_events
_UNRESOLVED = _incidents.c.open_key.is_not(None)
_RESOLVED = _incidents.c.open_key.is_(None) & _incidents.c.merged_into.is_(None)
_MOST_NODES_MATCHED = 20


class IncidentStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def follow(
        self,
        connection: Connection,
        found: Sequence[Findings],
        outcome: Outcome,
        rules: IncidentRules,
        now: datetime,
        *,
        turned: bool,
    ) -> None:
        """Within the transaction that saves the investigation."""
        names, signals = [each.pipeline for each in found], [s for each in found for s in each.signals]
        if not signals and not tracks.exist(connection, names):
            return
        self._database.take_turn(connection)
        before = tracks.of_pipelines(connection, names)
        for incident_id in {t.incident_id for (name, _), t in before.items() if name == outcome.target}:
            if incident_id and turned:
                _add_events(connection, incident_id, changes.verdict_turned(outcome))
        before |= tracks.alike(connection, {each.likeness for each in signals}, other_than=names)
        ledger = _ledger(
            connection, before, {key for s in signals for key in (s.own_key, *s.shared_keys)}, rules
        )
        ledger.follow(found, now)
        _save(connection, before, ledger)

    def drop_pipelines_other_than(
        self, kept: Collection[str], unread_since: datetime, rules: IncidentRules, now: datetime
    ) -> None:
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            before = tracks.of_pipelines(connection, tracks.pipelines(connection) - set(kept))
            ledger = _ledger(connection, before, (), rules)
            ledger.remove([place for place, track in before.items() if track.read_at <= unread_since], now)
            _save(connection, before, ledger)

    def give_up_on_unwatched(self, watched: Collection[str], rules: IncidentRules, now: datetime) -> None:
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            before = tracks.of_pipelines(connection, tracks.pipelines(connection) - set(watched))
            ledger = _ledger(connection, before, (), rules)
            ledger.give_up_on_unwatched(now)
            _save(connection, before, ledger)

    def follow_renamed_pipelines(self, graph: Graph, now: datetime) -> None:
        """Give the tracks of pipelines that have left the settings to those that list their nodes now."""
        with self._database.transaction() as connection:
            if not (gone := tracks.pipelines(connection) - graph.pipelines.keys()):
                return
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            before = tracks.of_pipelines(connection, gone)
            moves = {p: new for p, track in before.items() if (new := renames.new_pipeline(p, track, graph))}
            before |= tracks.of_pipelines(connection, set(moves.values()))
            after = renames.moved(before, moves)
            tracks.replace(connection, before, after)
            names: dict[str | None, dict[str, str]] = {}
            for place in moves.keys() - after.keys():
                names.setdefault(before[place].incident_id, {})[place[0]] = moves[place]
            for incident in _where(connection, _incidents.c.id.in_([each for each in names if each])):
                _write(connection, renames.with_pipelines(incident, names[incident.id], now))

    def rename_channels(self, names: Mapping[str, str]) -> None:
        """Give channels their new names in all that is still owed to them."""
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            for incident in _where(connection, _UNRESOLVED):
                if not names.keys().isdisjoint(incident.channels):
                    _write(connection, renames.with_channels(incident, names))
            for old, new in names.items():
                outbox.rename_channel(connection, old, new)
                turned_dashboards.rename_channel(connection, old, new)

    def change(self, incident_id: str, make: Callable[[Incident], Change]) -> Incident | None:
        """Change an incident, or the one that it has been merged into."""
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            incident = _surviving(connection, incident_id)
            return _write(connection, make(incident)) if incident else None

    def respond(
        self, incident_id: str, make: Callable[[Incident], Change], *, may_be_retry: bool
    ) -> Incident | None:
        """Like `change`, for a person's response, which is also audited."""
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            if not (incident := _surviving(connection, incident_id)):
                return None
            return _write_response(connection, incident, make(incident), may_be_retry=may_be_retry)

    def report(self, change: Change, rules: IncidentRules) -> Incident:
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            for earlier in _where(connection, _incidents.c.open_key == change.incident.key):
                return _write_response(connection, earlier, responses.reported_again(earlier, change, rules))
            return _write_response(connection, change.incident, change)

    def get(self, incident_id: str) -> Incident | None:
        with self._database.transaction() as connection:
            return next(iter(_where(connection, _incidents.c.id == incident_id)), None)

    def surviving(self, incident_id: str) -> Incident | None:
        with self._database.transaction() as connection:
            return _surviving(connection, incident_id)

    def newest(self, resolved: int) -> list[Incident]:
        """Every unresolved incident, then the last few that were resolved."""
        with self._database.transaction() as connection:
            return [*_where(connection, _UNRESOLVED), *_where(connection, _RESOLVED, resolved)]

    def earlier_than(self, incident: Incident, limit: int) -> list[Incident]:
        """Resolved ones on the same resource, or on any of the same nodes."""
        nodes = [name for name in incident.nodes if ":" in name][:_MOST_NODES_MATCHED]
        quoted = (json.dumps(each, ensure_ascii=False) for each in (incident.resource, *nodes))
        mentions = or_(*(_incidents.c.value.contains(each, autoescape=True) for each in quoted))
        with self._database.transaction() as connection:
            found = _where(
                connection, _RESOLVED & (_incidents.c.opened_at < incident.opened_at) & mentions, limit
            )
        return [each for each in found if each.resource == incident.resource or {*nodes} & {*each.nodes}]

    def lasting_past(self, when: datetime, limit: int) -> list[Incident]:
        """Newest first. Every unresolved one is among them."""
        with self._database.transaction() as connection:
            ended = _where(connection, _RESOLVED & (_incidents.c.resolved_at > when), limit)
            return sorted(
                (*_where(connection, _UNRESOLVED), *ended), key=lambda each: each.opened_at, reverse=True
            )

    def count_unresolved(self) -> int:
        with self._database.transaction() as connection:
            return connection.scalar(select(func.count()).where(_UNRESOLVED)) or 0

    def untold(self) -> list[Incident]:
        """Return the incidents that no channel has taken and nobody has acknowledged."""
        notices = tables.notices.c
        told = exists().where(notices.incident_id == _incidents.c.id, notices.dashboards.is_(None))
        with self._database.transaction() as connection:
            found = _where(connection, _UNRESOLVED & ~told)
        return [each for each in found if not each.channels and each.state is IncidentState.OPEN]

    def awaits_confirmation(self, pipeline: str) -> bool:
        """Whether the pipeline has a fault that has not yet been seen often enough to open an incident."""
        with self._database.transaction() as connection:
            found = tracks.of_pipelines(connection, [pipeline]).values()
        return any(each.likeness and (each.strays or not each.incident_id) for each in found)

    def owed_a_reminder(self, now: datetime) -> list[Incident]:
        with self._database.transaction() as connection:
            return _where(connection, _incidents.c.remind_at <= now)

    def events(self, incident_id: str) -> list[Event]:
        with self._database.transaction() as connection:
            return _events_where(connection, _events.c.incident_id == incident_id)


def _where(
    connection: Connection, condition: ColumnElement[bool], limit: int | None = None
) -> list[Incident]:
    query = select(_incidents.c.value).where(condition).order_by(_incidents.c.opened_at.desc()).limit(limit)
    return [decode(Incident, text) for text in connection.scalars(query)]


def _surviving(connection: Connection, incident_id: str) -> Incident | None:
    for found in _where(connection, _incidents.c.id == incident_id):
        return (found.merged_into and _surviving(connection, found.merged_into)) or found
    return None


def _ledger(
    connection: Connection, known: dict[Place, Track], keys: Collection[str], rules: IncidentRules
) -> Ledger:
    ids = {name for each in known.values() for name in (each.incident_id, *each.earlier_incidents) if name}
    incidents = _where(connection, _incidents.c.id.in_(ids) | _incidents.c.open_key.in_(keys))
    return Ledger(known, incidents, tracks.incidents_beyond(connection, known), rules)


def _save(connection: Connection, before: dict[Place, Track], ledger: Ledger) -> None:
    tracks.replace(connection, before, ledger.tracks)
    for change in ledger.changes.values():
        _write(connection, change)
    for name, change in ledger.changes.items():
        if change.incident.merged_into and (into := _surviving(connection, name)):
            connection.execute(_events.update().filter_by(incident_id=name).values(incident_id=into.id))
            tracks.hand_over(connection, name, into.id)


def _write_response(
    connection: Connection, incident: Incident, change: Change, *, may_be_retry: bool = True
) -> Incident:
    """The change's first event is the person's own."""
    if not change.events:
        return incident
    event, its = change.events[0], _events.c.incident_id == incident.id
    lately = _events.c.at.between(event.at - responses.REPEAT_WITHIN, event.at + responses.REPEAT_WITHIN)
    if may_be_retry and responses.is_repeat(incident, change, _events_where(connection, its & lately)):
        return incident
    what = f"{event.what}: incident on {incident.resource}"
    pipeline = next(iter(incident.pipelines), "")
    audit.record(
        connection, Entry(event.at, pipeline, event.who, what, event.detail, AUDITED_AS, incident.id)
    )
    if change.incident.is_quiet and change.incident != incident:
        outbox.withdraw_reminders(connection, incident.id)
    if change.incident.resolved_at:  # a node that returns to the settings starts afresh
        tracks.drop_of(connection, incident.id)
    return _write(connection, change)


def _write(connection: Connection, change: Change) -> Incident:
    incident = change.incident
    row = {
        "open_key": None if incident.resolved_at else incident.key,
        "opened_at": incident.opened_at,
        "resolved_at": incident.resolved_at,
        "remind_at": incident.remind_at,
        "merged_into": incident.merged_into,
        "value": encode(incident),
    }
    if not connection.execute(_incidents.update().filter_by(id=incident.id).values(row)).rowcount:
        connection.execute(_incidents.insert(), row | {"id": incident.id})
    _add_events(connection, incident.id, *change.events)
    for notice in change.notices:
        outbox.queue(connection, notice)
    return incident


def _add_events(connection: Connection, incident_id: str, *events: Event) -> None:
    for event in events:
        connection.execute(_events.insert(), asdict(event) | {"incident_id": incident_id})


def _events_where(connection: Connection, condition: ColumnElement[bool]) -> list[Event]:
    rows = connection.execute(select(_events).where(condition).order_by(_events.c.id))
    return [Event(row.at, row.who, row.what, row.detail, row.investigation_id) for row in rows]
