"""Whether a PostgreSQL standby follows its primary, from what any role may see."""

import time
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, text

from rescue_app.core import format
from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse.dialects import base

_CATCH_UP_SECONDS, _POLL_SECONDS = 1.0, 0.05
_WAL_PAGE, _LONGEST_RECORD = 8192, 8 * 8192

# Aurora's readers share the writer's storage, and refuse the functions below.
_IS_AURORA = text("SELECT to_regproc('aurora_version') IS NOT NULL")
# As numbers, because the session's date and interval styles are not yet ours.
_REPLAY = text("""
    SELECT pg_is_wal_replay_paused(), EXISTS (SELECT 1 FROM pg_catalog.pg_stat_wal_receiver),
           coalesce(pg_last_wal_receive_lsn() - '0/0', 0)::bigint, (pg_last_wal_replay_lsn() - '0/0')::bigint,
           extract(epoch FROM pg_last_xact_replay_timestamp())::float8,
           extract(epoch FROM clock_timestamp())::float8,
           extract(epoch FROM current_setting('recovery_min_apply_delay')::interval)::float8
""")


@dataclass(frozen=True)
class _Replay:
    paused: bool
    streaming: bool
    received: int  # positions in the write-ahead log
    replayed: int
    last_commit: float | None  # None until one is replayed after a restart
    now: float
    delay: float

    @property
    def is_recent(self) -> bool:
        return self.last_commit is not None and self.now - self.last_commit <= base.REPLICA_LAG_SECONDS

    def has_reached(self, position: int) -> bool:
        # During a transaction the primary sends whole pages, so the last record may be incomplete.
        incomplete = position % _WAL_PAGE == 0 and position - self.replayed < _LONGEST_RECORD
        return self.replayed >= position or incomplete


class Standby:
    def __init__(self) -> None:
        self._awaited = 0  # a position that replay failed to reach, so that only one probe waits for it

    def fault(self, connection: Connection, deadline: Deadline) -> str | None:
        if connection.scalar(_IS_AURORA):
            return None
        first = _look(connection)
        if first.paused:
            return "a standby whose replay is paused. Run SELECT pg_wal_replay_resume() there"
        if not first.streaming:
            return "a standby that is not streaming from its primary"
        if first.delay > base.REPLICA_LAG_SECONDS and not first.has_reached(first.received):
            return f"a standby that replays changes {_span(first.delay)} late (recovery_min_apply_delay)"
        if first.is_recent or self._catches_up(connection, first, deadline):
            return None
        if first.last_commit is None:
            return "a standby that has not replayed the changes it has received"
        return f"a standby that is behind: its newest commit is {_span(first.now - first.last_commit)} old"

    def _catches_up(self, connection: Connection, first: _Replay, deadline: Deadline) -> bool:
        """An old last commit means either lag or an idle primary. Watching replay tells which."""
        if first.replayed < self._awaited <= first.received:
            return False
        patience = deadline.within(min(_CATCH_UP_SECONDS, deadline.remaining / 2))
        while True:
            time.sleep(_POLL_SECONDS)
            later = _look(connection)
            if later.last_commit != first.last_commit:
                return later.is_recent
            if later.has_reached(first.received):
                return True
            if not patience.remaining:
                self._awaited = first.received
                return False


def _look(connection: Connection) -> _Replay:
    return _Replay(*connection.execute(_REPLAY).one())


def _span(seconds: float) -> str:
    return format.duration(timedelta(seconds=seconds))
