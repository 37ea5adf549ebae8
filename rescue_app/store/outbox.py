"""Notices that wait to be sent. One is marked as sent only after a service has taken it."""

import json
from collections.abc import Collection
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from rescue_app.core.audit import SYSTEM
from rescue_app.core.clock_faults import is_ahead
from rescue_app.core.incidents.model import Event, Notice
from rescue_app.store import tables
from rescue_app.store.database import Database
from rescue_app.store.uptime import read_mark, write_mark

_notices, _chores = tables.notices, tables.chores
_UNSENT = _notices.c.sent_at.is_(None)
_REMINDER = _notices.c.event.startswith("reminder")
_FOLLOW_UP = _REMINDER | _notices.c.event.startswith("update")
_ENDING = _notices.c.event.in_(("merged", "resolved"))
_HELD = _UNSENT & _notices.c.held
_LEASE = "sending "


def queue(connection: Connection, notice: Notice) -> None:
    """Queue a notice unless a waiting one covers it.

    Notices are worded when sent, so no backlog is needed.
    """
    waiting, untried = _waiting_with(notice), _notices.c.attempts == 0

    def waits(which: ColumnElement[bool]) -> bool:
        return connection.scalar(select(_notices.c.id).where(waiting, which).limit(1)) is not None

    if notice.kind == "reminder" and waits(_FOLLOW_UP | _notices.c.error.is_(None)):
        return
    if notice.kind in ("update", "merged", "resolved"):
        connection.execute(_notices.delete().where(waiting, _FOLLOW_UP))
    if notice.kind in ("update", "merged") and waits(untried & (_notices.c.event == "opened")):
        if notice.kind == "merged":  # this channel need never hear of it
            connection.execute(_notices.delete().where(waiting))
        return
    dashboards = json.dumps(notice.dashboards) if notice.dashboards else None
    row = asdict(notice) | {"due_at": notice.created_at, "dashboards": dashboards}
    connection.execute(_notices.insert(), row)


def withdraw_reminders(connection: Connection, incident_id: str) -> None:
    connection.execute(_notices.delete().where(_UNSENT, _REMINDER, _of(incident_id)))


def rename_channel(connection: Connection, old: str, new: str) -> None:
    """Readdress the waiting notices. One that the channel also has under its new name is dropped."""
    waiting, other = _UNSENT & (_notices.c.channel == old), _notices.alias()
    is_same = (other.c.incident_id == _notices.c.incident_id) & (other.c.event == _notices.c.event)
    connection.execute(_notices.delete().where(waiting, exists().where(is_same, other.c.channel == new)))
    connection.execute(_notices.update().where(waiting).values(channel=new))


class Outbox:
    """One sender at a time holds an incident's notices to a channel, so that none overtakes another."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, channel: str, made_by: datetime, now: datetime, lease: timedelta) -> list[Notice]:
        """All of one incident's waiting notices, oldest first, if any of them is due."""
        with self._database.transaction() as connection:
            # Fewest attempts first: a new notice never waits behind the retries of others.
            query = select(_notices).where(_UNSENT, ~_notices.c.held, _notices.c.channel == channel)
            rows = connection.execute(query.order_by(_notices.c.attempts, _notices.c.id))
            due = [_notice(row) for row in rows.all() if _is_due(row, made_by, now)]
            first = next((each for each in due if not _is_leased(connection, each, now, lease)), None)
        if first is None:
            return []
        waiting = _waiting_with(first)
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            if _is_leased(connection, first, now, lease):
                return []
            taken = connection.execute(select(_notices).where(waiting).order_by(_notices.c.id)).all()
            if not any(_is_due(row, made_by, now) for row in taken):
                return []
            write_mark(self._database, connection, _lease_of(first), now + lease)
            # Dated by a fast clock, it would never look overdue.
            connection.execute(
                _notices.update().where(waiting, _notices.c.created_at > now).values(created_at=now)
            )
        return [_notice(row) for row in taken]

    def begin_attempt(self, notice: Notice, held_until: datetime) -> Notice | None:
        """None if it has been withdrawn. If the sender dies, another takes over at `held_until`."""
        tried = _notices.update().where(_same(notice)).values(attempts=notice.attempts + 1, held=False)
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            write_mark(self._database, connection, _lease_of(notice), held_until)
            return (
                replace(notice, attempts=notice.attempts + 1) if connection.execute(tried).rowcount else None
            )

    def hold(self, notice: Notice, event: Event) -> None:
        """Hold this notice and those waiting with it.

        The event is added only for the incident's first hold.
        """
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            if not connection.scalar(select(func.count()).where(_HELD, _of(notice.incident_id))):
                _add_event(connection, notice.incident_id, event)
            connection.execute(_notices.update().where(_waiting_with(notice), ~_ENDING).values(held=True))

    def let_go(self, incident_id: str, event: Event) -> None:
        free = _notices.update().where(_HELD, _of(incident_id))
        with self._database.transaction(write=True) as connection:
            if connection.execute(free.values(held=False, created_at=event.at, due_at=event.at)).rowcount:
                _add_event(connection, incident_id, event)

    def held(self) -> list[str]:
        """Return the ids of the incidents that have held notices."""
        with self._database.transaction() as connection:
            return list(connection.scalars(select(_notices.c.incident_id).where(_HELD).distinct()))

    def drop(self, notice: Notice, event: Event) -> None:
        """Drop this notice and those waiting with it."""
        with self._database.transaction(write=True) as connection:
            connection.execute(_notices.delete().where(_waiting_with(notice)))
            _add_event(connection, notice.incident_id, event)

    def release(self, notice: Notice) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(_chores.delete().filter_by(name=_lease_of(notice)))

    def mark_sent(self, notice: Notice, now: datetime) -> None:
        """Mark it as sent, and give up earlier ones.

        An "opened" sent after "resolved" would raise an alert that never ends.
        """
        with self._database.transaction(write=True) as connection:
            sent = _notices.update().where(_same(notice)).values(sent_at=now, error=None)
            if serial := connection.scalar(sent.returning(_notices.c.id)):
                why = f"The service did not take it, but took the later {notice.event} notice."
                _give_up(connection, _waiting_with(notice) & (_notices.c.id < serial), why, now)

    def mark_failed(self, notice: Notice, error: str, now: datetime) -> None:
        failed = _notices.update().where(_same(notice)).values(error=error, due_at=now + notice.pause)
        with self._database.transaction(write=True) as connection:
            connection.execute(failed)

    def withdraw(self, notice: Notice) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(_notices.delete().where(_same(notice)))

    def abandon_other_than(self, channels: Collection[str], made_by: datetime, now: datetime) -> None:
        orphaned = _UNSENT & _notices.c.channel.not_in(channels) & (_notices.c.created_at < made_by)
        with self._database.transaction(write=True) as connection:
            _give_up(connection, orphaned, "That channel is no longer in the settings.", now)
            connection.execute(
                _chores.delete().where(_chores.c.name.startswith(_LEASE), _chores.c.at < made_by)
            )

    def unsent(self) -> list[Notice]:
        """Return the unsent notices, except those that are held for planned work."""
        return self._where(_UNSENT & ~_notices.c.held)

    def of_incident(self, incident_id: str) -> list[Notice]:
        return self._where(_of(incident_id))

    def _where(self, condition: ColumnElement[bool]) -> list[Notice]:
        with self._database.transaction() as connection:
            return [
                _notice(row)
                for row in connection.execute(select(_notices).where(condition).order_by(_notices.c.id))
            ]


def _of(incident_id: str) -> ColumnElement[bool]:
    return _notices.c.incident_id == incident_id


def _waiting_with(notice: Notice) -> ColumnElement[bool]:
    return _UNSENT & _of(notice.incident_id) & (_notices.c.channel == notice.channel)


def _same(notice: Notice) -> ColumnElement[bool]:
    return _waiting_with(notice) & (_notices.c.event == notice.event)


def _is_due(row: Row[Any], made_by: datetime, now: datetime) -> bool:
    by_a_fast_clock = is_ahead(row.created_at, now) or is_ahead(row.due_at, now + _notice(row).pause)
    return bool(by_a_fast_clock or (row.due_at <= now and row.created_at <= made_by))


def _lease_of(notice: Notice) -> str:
    return f"{_LEASE}{notice.incident_id} to {notice.channel}"


def _is_leased(connection: Connection, notice: Notice, now: datetime, lease: timedelta) -> bool:
    until = read_mark(connection, _lease_of(notice))
    return until is not None and until > now and not is_ahead(until, now + lease)


def _give_up(connection: Connection, which: ColumnElement[bool], why: str, now: datetime) -> None:
    for row in connection.execute(_notices.delete().where(which).returning(_notices)).all():
        event = Event(now, SYSTEM, f"Never delivered: the {row.event} notice to {row.channel}", why)
        _add_event(connection, row.incident_id, event)


def _add_event(connection: Connection, incident_id: str, event: Event) -> None:
    connection.execute(tables.incident_events.insert(), asdict(event) | {"incident_id": incident_id})


def _notice(row: Row[Any]) -> Notice:
    same = (row.incident_id, row.event, row.channel, row.created_at, row.attempts, row.sent_at, row.error)
    return Notice(*same, held=row.held, dashboards=tuple(json.loads(row.dashboards or "[]")))
