import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, text

from rescue_app.sources import Deadline
from rescue_app.warehouse.dialects.base import LOCK_PATIENCE, CatalogueColumn, Dialect, Family
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import iso_literal

_STEPS_BETWEEN_CLOCK_READS = 20_000
_CATALOGUE = text("""
    SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_xinfo(t.name) c
    WHERE t.type IN ('table', 'view') AND t.name = :name COLLATE NOCASE ORDER BY c.cid
""")


class SQLite(Dialect):
    sqlglot_name = "sqlite"
    batches = True

    def __init__(self, url: URL) -> None:
        # mode=ro also keeps a mistyped path from becoming an empty database.
        uri = f"{Path(url.database or '').as_uri()}?mode=ro"
        # No pool: an open handle would go on reading a file that has since been replaced.
        self.engine = create_engine(
            "sqlite://", poolclass=NullPool, creator=lambda: sqlite3.connect(uri, LOCK_PATIENCE, uri=True)
        )

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        connection.connection.set_progress_handler(lambda: not deadline.remaining, _STEPS_BETWEEN_CLOCK_READS)
        yield

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        rows = connection.execute(_CATALOGUE, {"name": table[-1]})
        return [CatalogueColumn(("main", name), column, kind) for name, column, kind in rows]

    def is_lock(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        offset = f"substr({expression}, 12) {'' if zoned else 'NOT '}GLOB '*[ZU+-]*'"
        # julianday reads Z and +09:00, but not UTC, +09 or +0900.
        clock = f"substr({expression}, 1, length({expression}) - 2)"
        readable = (
            f"coalesce(julianday(replace({expression}, ' UTC', 'Z')), julianday({expression} || ':00'), "
            f"julianday({clock} || ':' || substr({expression}, -2)))"
            if zoned
            else f"julianday({expression})"
        )
        return f"CASE WHEN {expression} GLOB '[012]???-*' AND {offset} THEN {readable} END"

    def time_literal(self, when: datetime) -> str:
        return f"julianday({iso_literal(when)})"

    def family(self, column_type: str) -> Family:
        return Family.ANY
