import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.exc import DBAPIError

from rescue_app.sources import Deadline, SocketGuard
from rescue_app.warehouse.dialects.base import (
    CANCEL_GRACE,
    CONCURRENCY,
    LOCK_PATIENCE,
    RECYCLE_SECONDS,
    CatalogueColumn,
    Dialect,
    DialectError,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern
from rescue_app.warehouse.names import Name

# pg_catalog, unlike information_schema, lists materialized views and tables we have no grant on.
_CATALOGUE = text("""
    SELECT wanted.name, pg_catalog.pg_table_is_visible(c.oid), current_database(), n.nspname, c.relname,
           a.attname, format_type(coalesce(nullif(t.typbasetype, 0), a.atttypid), NULL)
    FROM unnest(CAST(:names AS text[])) AS wanted (name)
    JOIN pg_catalog.pg_class c ON lower(c.relname::text COLLATE "default") = lower(wanted.name)
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
    ORDER BY a.attnum
""")
# The search path silently skips a schema that the role may not use.
_BARRED_SCHEMA = text("""
    SELECT n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE lower(c.relname::text COLLATE "default") = lower(:name) AND NOT has_schema_privilege(n.oid, 'USAGE')
""")


class PostgreSQL(Dialect):
    sqlglot_name = "postgres"
    batches = True

    def __init__(self, url: URL) -> None:
        self._current = threading.local()
        # Rows that a policy hides would read as an empty or stale table. Off, the query fails instead.
        chosen = "row_security" in " ".join(url.normalized_query.get("options", ()))
        self._row_security = "" if chosen else "; SET LOCAL row_security = off"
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
        connection.exec_driver_sql(self._limits(deadline.remaining))
        yield

    def _limits(self, seconds: float) -> str:
        return (
            f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000) or 1}; "
            f"SET LOCAL lock_timeout = {LOCK_PATIENCE * 1000:.0f}; "
            f"SET LOCAL datestyle = ISO{self._row_security}"
        )

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        return self.catalogues(connection, [table])[table]

    def catalogues(self, connection: Connection, tables: Sequence[Name]) -> dict[Name, list[CatalogueColumn]]:
        found: dict[str, list[tuple[bool, CatalogueColumn]]] = {table[-1]: [] for table in tables}
        for name, visible, *table, column, kind in connection.execute(_CATALOGUE, {"names": list(found)}):
            found[name].append((visible, CatalogueColumn(tuple(table), column, kind)))
        return {
            table: [each for visible, each in found[table[-1]] if visible or table[1:]] for table in tables
        }

    def confirm_missing(self, connection: Connection, table: Name) -> None:
        if len(table) == 1 and (schema := connection.scalar(_BARRED_SCHEMA, {"name": table[0]})):
            raise DialectError(f"{table[0]} is in schema {schema}, on which this role has no USAGE grant")

    def first_rows(
        self, connection: Connection, statements: Sequence[str], seconds_each: float
    ) -> list[Sequence[Any]]:
        """In one round trip, which SQLAlchemy cannot do."""
        script = ";\n".join([self._limits(seconds_each), *statements])
        cursor: Any = connection.connection.cursor()
        try:
            return [
                result.fetchone() for result in cursor.execute(script).results() if result.pgresult.nfields
            ]
        except connection.dialect.loaded_dbapi.Error as error:
            raise DBAPIError(script, None, error) from None

    def is_lock(self, error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) == "55P03"

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        target, text = "timestamptz" if zoned else "timestamp", f"CAST({expression} AS text)"
        return f"CASE WHEN {text} ~ '{iso_pattern(zoned=zoned)}' THEN CAST({text} AS {target}) END"
