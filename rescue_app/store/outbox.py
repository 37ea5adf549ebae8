"""Notices that wait to be sent. One is marked as sent only after a service has taken it."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, select

from rescue_app.core.audit import SYSTEM
from rescue_app.core.incidents.model import Event, Notice
from rescue_app.store import tables
from rescue_app.store.database import Database

_notices = tables.notices
_UNSENT = _notices.c.sent_at.is_(None)


def queue(connection: Connection, notice: Notice) -> None:
    """A channel that has been down gets no backlog of reminders."""
    waiting = (
        _UNSENT & (_notices.c.incident_id == notice.incident_id) & (_notices.c.channel == notice.channel)
    )
    if notice.event == "resolved":
        connection.execute(_notices.delete().where(waiting, _notices.c.event.startswith("reminder")))
    elif connection.scalar(select(_notices.c.id).where(waiting).limit(1)):
        return
    connection.execute(_notices.insert(), asdict(notice) | {"due_at": notice.created_at})


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, channel: str, made_by: datetime, now: datetime, until: datetime) -> Notice | None:
        """The channel's next notice. It comes due again at `until`, in case the sender dies."""
        earlier = _notices.alias()
        # "Resolved" must not overtake "opened".
        blocked = exists().where(
            earlier.c.incident_id == _notices.c.incident_id,
            earlier.c.channel == _notices.c.channel,
            earlier.c.id < _notices.c.id,
            earlier.c.sent_at.is_(None),
        )
        due = _UNSENT & (_notices.c.due_at <= now) & (_notices.c.created_at <= made_by)
        query = (
            select(_notices.c.id).where(due, _notices.c.channel == channel, ~blocked).order_by(_notices.c.id)
        )
        with self._database.transaction() as connection:
            serial = connection.scalar(query.limit(1))
        if serial is None:
            return None
        take = (
            _notices.update()
            .where(_notices.c.id == serial, due)
            .values(due_at=until, attempts=_notices.c.attempts + 1)
        )
        with self._database.transaction(write=True) as connection:
            row = connection.execute(take.returning(_notices)).first()
        return _notice(row) if row else None

    def mark_sent(self, notice: Notice, now: datetime) -> None:
        self._update(notice, sent_at=now, error=None)

    def mark_failed(self, notice: Notice, error: str, retry_at: datetime) -> None:
        self._update(notice, error=error, due_at=retry_at)

    def _update(self, notice: Notice, **values: object) -> None:
        same = {"incident_id": notice.incident_id, "event": notice.event, "channel": notice.channel}
        with self._database.transaction(write=True) as connection:
            connection.execute(_notices.update().filter_by(**same).where(_UNSENT).values(values))

    def abandon_other_than(self, channels: Collection[str], made_by: datetime, now: datetime) -> None:
        orphans = _notices.delete().where(
            _UNSENT, _notices.c.channel.not_in(channels), _notices.c.created_at < made_by
        )
        with self._database.transaction(write=True) as connection:
            for row in connection.execute(orphans.returning(_notices)).all():
                event = Event(
                    now,
                    SYSTEM,
                    f"Never delivered: the {row.event} notice to {row.channel}",
                    "That channel has left the settings.",
                )
                connection.execute(
                    tables.incident_events.insert(), asdict(event) | {"incident_id": row.incident_id}
                )

    def unsent(self) -> list[Notice]:
        return self._where(_UNSENT)

    def of_incident(self, incident_id: str) -> list[Notice]:
        return self._where(_notices.c.incident_id == incident_id)

    def _where(self, condition: ColumnElement[bool]) -> list[Notice]:
        with self._database.transaction() as connection:
            return [
                _notice(row)
                for row in connection.execute(select(_notices).where(condition).order_by(_notices.c.id))
            ]


def _notice(row: Row[Any]) -> Notice:
    return Notice(
        row.incident_id, row.event, row.channel, row.created_at, row.attempts, row.sent_at, row.error
    )
