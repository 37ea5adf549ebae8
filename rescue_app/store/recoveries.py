"""Recoveries. Unique keys and revisions make each approval, and each step after it, happen once."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from itertools import islice

from sqlalchemy import ColumnElement, func, select

from rescue_app.core.actions import BY_HAND
from rescue_app.core.audit import Entry
from rescue_app.core.recovery.model import Recovery, State
from rescue_app.store import audit, tables
from rescue_app.store.database import Database, decode, encode

_table = tables.recoveries


class RecoveryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, recovery: Recovery, lock: str, entry: Entry) -> Recovery:
        """Save a recovery. If this action is already decided, or `lock` is held, return the existing one."""
        row = _row(recovery) | {
            "id": recovery.id,
            "pipeline": recovery.pipeline,
            "investigation_id": recovery.before_id,
            "kind": recovery.kind,
            "busy_target": lock if recovery.state.is_open else None,
        }
        insert = self._database.upsert(_table).on_conflict_do_nothing().returning(_table.c.id)
        same_plan = (_table.c.investigation_id == recovery.before_id) & (_table.c.kind == recovery.kind)
        same_plan &= _table.c.kind != BY_HAND
        rival = select(_table.c.value).where(same_plan | (_table.c.busy_target == lock)).order_by(~same_plan)
        with self._database.transaction(write=True) as connection:
            while not connection.execute(insert, row).all():
                if text := connection.scalar(rival):  # else it has just ended
                    return decode(Recovery, text)
            audit.record(connection, entry)
        return recovery

    def advance(self, recovery: Recovery, *entries: Entry) -> Recovery | None:
        """Save the next revision. None if someone else has moved it on since it was read."""
        saved = replace(recovery, revision=recovery.revision + 1)
        row = _row(saved) | ({} if saved.is_acting else {"busy_target": None})
        update = _table.update().filter_by(id=recovery.id, revision=recovery.revision).values(row)
        with self._database.transaction(write=True) as connection:
            if connection.execute(update).rowcount != 1:
                return None
            audit.record(connection, *entries)
        return saved

    def get(self, recovery_id: str) -> Recovery | None:
        return next(iter(self._where(_table.c.id == recovery_id, 1)), None)

    def due(self, now: datetime, limit: int) -> list[Recovery]:
        waiting = self._where(_table.c.due_at.is_not(None), None)
        due = (r for r in waiting if (r.due_at and r.due_at <= now) or r.timed_by_a_fast_clock(now))
        return list(islice(due, limit))

    def of_plan(self, investigation_id: str) -> list[Recovery]:
        return self._where(_table.c.investigation_id == investigation_id, None)

    def of_kind(self, kind: str, limit: int) -> list[Recovery]:
        return self._where(_table.c.kind == kind, limit)

    def of_pipelines(self, pipelines: Collection[str], limit: int) -> list[Recovery]:
        return self._where(_table.c.pipeline.in_(pipelines), limit)

    def tally(self) -> Counter[tuple[str, State]]:
        query = select(_table.c.kind, _table.c.state, func.count()).group_by(_table.c.kind, _table.c.state)
        with self._database.transaction() as connection:
            return Counter({(kind, State(state)): count for kind, state, count in connection.execute(query)})

    def _where(self, condition: ColumnElement[bool], limit: int | None) -> list[Recovery]:
        """Newest first."""
        query = select(_table.c.value).where(condition).order_by(_table.c.decided_at.desc()).limit(limit)
        with self._database.transaction() as connection:
            return [decode(Recovery, text) for text in connection.scalars(query)]


def _row(recovery: Recovery) -> dict[str, object]:
    return {
        "state": recovery.state.value,
        "decided_at": recovery.decided_at,
        "due_at": recovery.due_at,
        "revision": recovery.revision,
        "after_id": recovery.after_id,
        "value": encode(recovery),
    }
