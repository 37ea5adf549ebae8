"""Windows of planned work that were made on the page or through the API, and the audit of all windows."""

from collections.abc import Callable
from datetime import datetime

from sqlalchemy import Connection, select

from rescue_app.core.audit import Entry
from rescue_app.core.incidents.maintenance import Window
from rescue_app.store import audit, tables
from rescue_app.store.database import Database, decode, encode

_windows = tables.maintenance_windows


class MaintenanceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, window: Window, entry: Entry) -> None:
        insert = self._database.upsert(_windows).values(_row(window)).on_conflict_do_nothing()
        with self._database.transaction(write=True) as connection:
            if connection.execute(insert.returning(_windows.c.id)).all():
                audit.record(connection, entry)

    def change(self, window_id: str, make: Callable[[Window], tuple[Window, Entry]]) -> Window | None:
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            if not (text := connection.scalar(select(_windows.c.value).filter_by(id=window_id))):
                return None
            window, entry = make(decode(Window, text))
            connection.execute(_windows.update().filter_by(id=window_id).values(_row(window)))
            audit.record(connection, entry)
            return window

    def ending_after(self, moment: datetime) -> list[Window]:
        query = select(_windows.c.value).where(_windows.c.ends_at.is_(None) | (_windows.c.ends_at > moment))
        with self._database.transaction() as connection:
            return [decode(Window, text) for text in connection.scalars(query)]

    def audit_once(self, entry: Entry) -> None:
        """Add the entry once, however many processes notice the same thing."""
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            if not _is_audited(connection, entry):
                audit.record(connection, entry)

    def audit_end(self, entry: Entry) -> None:
        """Like `audit_once`, but only for a window that was known before it ended."""
        earlier = select(tables.audit.c.id).filter_by(ref=entry.ref).where(tables.audit.c.at < entry.at)
        with self._database.transaction() as connection:
            was_known = connection.scalar(earlier.limit(1)) is not None
        if was_known:
            self.audit_once(entry)


def _is_audited(connection: Connection, entry: Entry) -> bool:
    same = select(tables.audit.c.id).filter_by(ref=entry.ref, what=entry.what, detail=entry.detail)
    return connection.scalar(same.limit(1)) is not None


def _row(window: Window) -> dict[str, object]:
    once_ends = window.starts_at + window.duration if window.starts_at and not window.cron else None
    return {"id": window.id, "ends_at": window.ended_at or once_ends, "value": encode(window)}
