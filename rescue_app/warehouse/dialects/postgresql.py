import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, text
from sqlalchemy.exc import DBAPIError

from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse import names
from rescue_app.warehouse.dialects.base import (
    LOCK_PATIENCE,
    CatalogueColumn,
    DialectError,
    Failure,
    Family,
    Options,
    Storage,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern
from rescue_app.warehouse.dialects.lookout import TO_A_WRITER, Read
from rescue_app.warehouse.dialects.postgresql_locks import Held, LockBudget
from rescue_app.warehouse.dialects.postgresql_standby import Standby
from rescue_app.warehouse.dialects.server import ServerDialect
from rescue_app.warehouse.names import Name

# Behind a pooler, each transaction may have another server process. If our own process is killed, the
# setting ends its query, which nobody could cancel any more.
_BEGIN = text("""
    SELECT pg_backend_pid(), pg_is_in_recovery(), (SELECT count(*) FROM pg_catalog.pg_inherits),
           CASE WHEN current_setting('client_connection_check_interval', true) = '0' AND version() ~ 'linux'
               THEN set_config('client_connection_check_interval', '500', true) END
""")
# Any role may see these, unlike other roles' activity.
_BLOCKERS = text("SELECT unnest(pg_blocking_pids(pid)) FROM pg_catalog.pg_locks WHERE NOT granted")
# pg_catalog, unlike information_schema, lists materialized views and tables we have no grant on.
_CATALOGUE = text("""
    SELECT wanted.name, pg_catalog.pg_table_is_visible(c.oid), current_database(), n.nspname, c.relname,
           a.attname, format_type(coalesce(nullif(t.typbasetype, 0), a.atttypid), NULL), c.relkind,
           a.attnum IN (SELECT i.indkey[0] FROM pg_catalog.pg_index i
                        JOIN pg_catalog.pg_class ic ON ic.oid = i.indexrelid
                        JOIN pg_catalog.pg_am am ON am.oid = ic.relam AND am.amname = 'btree'
                        WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL),
           CASE WHEN c.relkind IN ('r', 'm') AND NOT pg_catalog.pg_is_in_recovery() THEN concat(
               c.relfilenode, ':', pg_catalog.pg_stat_get_tuples_inserted(c.oid)
               + pg_catalog.pg_stat_get_tuples_updated(c.oid) + pg_catalog.pg_stat_get_tuples_deleted(c.oid)
           ) END,
           CASE WHEN c.relkind IN ('r', 'm') AND NOT c.relhassubclass AND has_table_privilege(c.oid, 'SELECT')
               THEN greatest(c.reltuples::bigint, pg_catalog.pg_stat_get_live_tuples(c.oid)) END
    FROM unnest(CAST(:names AS text[])) AS wanted (name)
    JOIN pg_catalog.pg_class c ON lower(c.relname::text COLLATE "default") = lower(wanted.name)
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
    ORDER BY a.attnum
""")
# The search path silently skips a schema that the role may not use.
_BARRED_SCHEMAS = text("""
    SELECT n.nspname, current_setting('search_path'), current_user
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE lower(c.relname::text COLLATE "default") = lower(:name) AND NOT has_schema_privilege(n.oid, 'USAGE')
""")
# SQLAlchemy's own query calls unnest(), which other drivers redefine for the whole process.
_PRIMARY_KEY = text("""
    SELECT a.attname FROM pg_catalog.pg_constraint k
    JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (k.conkey)
    WHERE k.contype = 'p' AND n.nspname = :schema AND c.relname = :name
    ORDER BY array_position(k.conkey, a.attnum)
""")
_STORAGE = {"v": Storage.VIEW, "f": Storage.FOREIGN, "p": Storage.PARTITIONED}
# Classes of SQLSTATE: syntax and names, data, a subquery's rows, features, a write, a missing schema.
_BAD_SQL = ("42", "22", "21", "0A", "25006", "3F")


class PostgreSQL(ServerDialect):
    sqlglot_name = "postgres"
    settings = ("allow_hidden_rows",)
    # Merged, its expressions are worked out at each use, and the planner sorts for a group in each instant.
    unmerged = " OFFSET 0"
    hidden_rows_advice = (
        "Give our role BYPASSRLS, or set `allow_hidden_rows: true` on the warehouse "
        "to judge only the rows that it can see."
    )

    def __init__(self, url: URL, options: Options) -> None:
        # We read no hstore, and looking for that type costs three round trips.
        super().__init__(url, execution_options={"postgresql_readonly": True}, use_native_hstore=False)
        self._standby, self._locks = Standby(), LockBudget()
        # Rows that a policy hides would read as an empty or stale table. Off, the query fails instead.
        self._row_security = f"; SET LOCAL row_security = {'on' if options.allow_hidden_rows else 'off'}"
        in_url = "row_security" in " ".join(url.normalized_query.get("options", ()))
        if in_url and options.allow_hidden_rows is None:
            self._row_security = ""

    def _open(self, dialect: Any, record: Any, args: Any, options: dict[str, Any]) -> Any:
        # No prepared statements: they break behind a transaction pooler.
        ours = {
            "connect_timeout": math.ceil(self._current.deadline.remaining) or 1,
            "prepare_threshold": None,
        }
        opened = dialect.connect(*args, **({"application_name": "pipeline-rescue"} | options | ours))
        self._guard(record, opened.fileno())
        return opened

    def _begin(self, connection: Connection, deadline: Deadline) -> Read:
        pid, is_standby, partitions, _ = connection.execute(_BEGIN).one()
        if is_standby and (fault := self._standby.fault(connection, deadline)):
            raise DialectError(fault, Failure.REPLICA_BEHIND)
        self._current.held = Held(partitions)
        driver: Any = connection.connection.driver_connection
        return Read(pid, partial(driver.cancel_safe, timeout=1))

    def _stop_blockers(self, connection: Connection, reads: Sequence[Read]) -> None:
        blockers = set(connection.scalars(_BLOCKERS))
        for read in reads:
            if read.session_id in blockers:
                read.stop(TO_A_WRITER, read.cancel)

    @contextmanager
    def reading(self, connection: Connection, statements: Sequence[str]) -> Iterator[None]:
        with super().reading(connection, statements):
            if statements:
                limits = self._limits(self._current.deadline.remaining)
                self._locks.reserve(connection, statements, self._current.held, limits)
            yield

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        connection.exec_driver_sql(self._limits(deadline.remaining))
        yield

    def _limits(self, seconds: float) -> str:
        # Compiling the aggregates of a wide table takes seconds, and longer than running them.
        no_jit = "SET LOCAL jit = off; " if (self.engine.dialect.server_version_info or ()) >= (11,) else ""
        return (
            f"{no_jit}SET LOCAL statement_timeout = {math.ceil(seconds * 1000) or 1}; "
            f"SET LOCAL lock_timeout = {LOCK_PATIENCE * 1000:.0f}; "
            f"SET LOCAL datestyle = ISO{self._row_security}"
        )

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        return self.catalogues(connection, [table])[table]

    def catalogues(self, connection: Connection, tables: Sequence[Name]) -> dict[Name, list[CatalogueColumn]]:
        found: dict[str, list[tuple[bool, CatalogueColumn]]] = {table[-1]: [] for table in tables}
        rows = connection.execute(_CATALOGUE, {"names": list(found)})
        for name, visible, *table, column, kind, relkind, indexed, writes, size in rows:
            storage = _STORAGE.get(relkind, Storage.TABLE)
            listed = CatalogueColumn(
                tuple(table), column, kind, storage=storage, indexed=indexed, writes=writes, table_rows=size
            )
            found[name].append((visible, listed))
        return {
            table: [each for visible, each in found[table[-1]] if visible or table[1:]] for table in tables
        }

    def primary_key(self, connection: Connection, table: Name) -> Sequence[str]:
        return connection.scalars(_PRIMARY_KEY, {"schema": table[-2], "name": table[-1]}).all()

    def confirm_missing(self, connection: Connection, table: Name) -> None:
        if len(table) > 1:
            return
        for schema, search_path, role in connection.execute(_BARRED_SCHEMAS, {"name": table[0]}):
            # A table of this name elsewhere, as in a loader's staging schema, is another table.
            parts = re.findall(r'"(?:[^"]|"")+"|[^,\s]+', search_path)
            searched = [names.unquote(part) if part[0] == '"' else part.lower() for part in parts]
            if schema in searched or (schema == role and "$user" in searched):
                problem = f"it is in schema {schema}, on which this role has no USAGE grant"
                raise DialectError(problem, Failure.NO_GRANT)

    def all_rows(
        self, connection: Connection, statements: Sequence[str], seconds_each: float
    ) -> list[Sequence[Sequence[Any]]]:
        """In one round trip, which SQLAlchemy cannot do."""
        script = ";\n".join([self._limits(seconds_each), *statements])
        cursor: Any = connection.connection.cursor()
        with self.reading(connection, statements):
            try:
                results = cursor.execute(script).results()
                return [result.fetchall() for result in results if result.pgresult.nfields]
            except connection.dialect.loaded_dbapi.Error as error:
                raise DBAPIError(script, None, error) from None

    def failure(self, error: BaseException) -> Failure | None:
        state = getattr(error, "sqlstate", None) or ""
        if state == "55P03":
            return Failure.LOCKED
        if state == "57014":
            return None if "user request" in str(error) else Failure.TIMED_OUT
        if state == "42501":
            # The message may be in any language; the name of the function that raised it is not.
            origin = getattr(getattr(error, "diag", None), "source_function", None)
            return Failure.HIDDEN_ROWS if origin == "check_enable_rls" else Failure.NO_GRANT
        return Failure.BAD_SQL if state.startswith(_BAD_SQL) else None

    def index_advice(self, column: CatalogueColumn) -> str:
        target = f"ON {self.table_sql(column.table)} ({self.quote(column.name)});"
        if column.storage is Storage.PARTITIONED:  # which cannot be indexed concurrently
            return f"This blocks writes while it builds, so run it between loads: CREATE INDEX {target}"
        return f"Run: CREATE INDEX CONCURRENTLY {target}"

    def hour_of(self, expression: str, family: Family) -> str:
        return f"floor(date_part('epoch', {expression}) / 3600)"  # a third of the cost of text

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        target, text = "timestamptz" if zoned else "timestamp", f"CAST({expression} AS text)"
        return f"CASE WHEN {text} ~ '{iso_pattern(zoned=zoned)}' THEN CAST({text} AS {target}) END"
