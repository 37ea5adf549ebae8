import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, text

from rescue_app.sources import Deadline, SocketGuard
from rescue_app.warehouse.dialects.base import (
    CANCEL_GRACE,
    CONCURRENCY,
    LOCK_PATIENCE,
    RECYCLE_SECONDS,
    CatalogueColumn,
    Dialect,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern
from rescue_app.warehouse.names import Name

# pg_catalog, unlike information_schema, lists materialized views and tables we have no grant on.
_CATALOGUE = text("""
    SELECT current_database(), n.nspname, c.relname, a.attname,
           format_type(coalesce(nullif(t.typbasetype, 0), a.atttypid), NULL)
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    WHERE lower(c.relname::text COLLATE "default") = lower(:name) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND (:qualified OR pg_catalog.pg_table_is_visible(c.oid))
    ORDER BY a.attnum
""")


class PostgreSQL(Dialect):
    sqlglot_name = "postgres"

    def __init__(self, url: URL) -> None:
        self._current = threading.local()
        self.engine = create_engine(
            url,
            pool_size=CONCURRENCY,
            pool_recycle=RECYCLE_SECONDS,
            execution_options={"postgresql_readonly": True},
        )
        event.listen(self.engine, "do_connect", self._open)

    def _open(self, dialect: Any, _record: Any, args: Any, options: dict[str, Any]) -> Any:
        # No prepared statements: they break behind a transaction pooler.
        ours = {
            "connect_timeout": math.ceil(self._current.deadline.remaining) or 1,
            "prepare_threshold": None,
        }
        opened = dialect.connect(*args, **({"application_name": "pipeline-rescue"} | options | ours))
        self._current.guard.watch(opened.fileno())
        return opened

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        with SocketGuard(deadline.remaining + CANCEL_GRACE) as guard:
            self._current.deadline, self._current.guard = deadline, guard
            with self.engine.connect() as connection:
                guard.watch(connection.connection.fileno())
                yield connection

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        connection.exec_driver_sql(
            f"SET LOCAL statement_timeout = {math.ceil(deadline.remaining * 1000) or 1}; "
            f"SET LOCAL lock_timeout = {LOCK_PATIENCE * 1000:.0f}; SET LOCAL datestyle = ISO"
        )
        yield

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        rows = connection.execute(_CATALOGUE, {"name": table[-1], "qualified": len(table) > 1})
        return [CatalogueColumn(tuple(row[:3]), row[3], row[4]) for row in rows]

    def is_lock(self, error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) == "55P03"

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        target, text = "timestamptz" if zoned else "timestamp", f"CAST({expression} AS text)"
        return f"CASE WHEN {text} ~ '{iso_pattern(zoned=zoned)}' THEN CAST({text} AS {target}) END"
