"""Accepted changes to tables' contents. Like confirmed baselines, they are never deleted."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import select

from rescue_app.core.audit import Entry
from rescue_app.core.content.acceptance import Acceptance
from rescue_app.core.evidence import Evidence
from rescue_app.store import audit, cache, tables
from rescue_app.store.database import Database, decode, encode

_table = tables.acceptances


class AcceptanceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, acceptance_id: str) -> Acceptance | None:
        with self._database.transaction() as connection:
            text = connection.scalar(select(_table.c.value).where(_table.c.id == acceptance_id))
        return decode(Acceptance, text) if text else None

    def of_nodes(self, nodes: Collection[str], since: datetime | None = None) -> list[Acceptance]:
        """Newest first."""
        query = select(_table.c.node, _table.c.value).order_by(_table.c.at.desc())
        with self._database.transaction() as connection:
            rows = connection.execute(query.where(_table.c.at >= since) if since else query).all()
        return [decode(Acceptance, row.value) for row in rows if row.node in nodes]

    def put(self, changes: Iterable[tuple[Acceptance, Evidence, Entry]]) -> None:
        """Save acceptances, each with its table's content memory and its audit entry, in one transaction."""
        insert = self._database.upsert(_table)
        with self._database.transaction(write=True) as connection:
            for made, memory, entry in changes:
                row = {"id": made.id, "node": made.node, "at": made.at, "value": encode(made)}
                connection.execute(
                    insert.on_conflict_do_update(index_elements=["id"], set_={"value": row["value"]}), row
                )
                cache.overwrite(connection, {made.keys[1]: memory}, entry.at)
                audit.record(connection, entry)
