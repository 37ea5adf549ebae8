"""Sessions that have been signed out. A copy of the cookie must stop working too."""

from contextlib import suppress
from datetime import datetime

from sqlalchemy import URL, select

from rescue_app.store import tables
from rescue_app.store.database import Database
from rescue_app.store.unsaved import folders_for, is_ours, write_whole

_ended = tables.ended_sessions
_PREFIX = ".signed-out-"  # with a dot, or it would be taken for an unsaved result


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def end(self, session_id: str, now: datetime) -> None:
        insert = self._database.upsert(_ended).values(id=session_id, ended_at=now)
        with self._database.transaction(write=True) as connection:
            connection.execute(insert.on_conflict_do_nothing())

    def has_ended(self, session_id: str) -> bool:
        with self._database.transaction() as connection:
            return connection.scalar(select(_ended.c.id).filter_by(id=session_id)) is not None


class UnsavedSignOuts:
    """Sign-outs that the store refused. They wait in files, which every process on this machine reads."""

    def __init__(self, store: URL) -> None:
        self._folders = folders_for(store)
        self._in_memory: set[str] = set()  # where no file could be written

    def keep(self, session_id: str) -> None:
        if not any(write_whole(folder, _PREFIX + session_id, "") for folder in self._folders):
            self._in_memory.add(session_id)

    def ids(self) -> set[str]:
        files = (each for folder in filter(is_ours, self._folders) for each in folder.glob(f"{_PREFIX}*"))
        return self._in_memory | {each.name.removeprefix(_PREFIX) for each in files}

    def drop(self, session_id: str) -> None:
        self._in_memory.discard(session_id)
        for folder in self._folders:
            with suppress(OSError):
                (folder / (_PREFIX + session_id)).unlink()
