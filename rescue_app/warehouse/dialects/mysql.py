"""MySQL and MariaDB. One URL scheme may reach either, so the server is asked which it is."""

import math
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, text
from sqlalchemy.exc import DBAPIError

from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse.dialects.base import (
    CANCEL_GRACE,
    CatalogueColumn,
    DialectError,
    Failure,
    Family,
    Options,
    Storage,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern, offset_minutes, wall_text
from rescue_app.warehouse.dialects.lookout import TO_A_WRITER, Read
from rescue_app.warehouse.dialects.mysql_replica import replica_fault, replica_gaps
from rescue_app.warehouse.dialects.server import ServerDialect
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import utc_literal

_NO_SUCH_TABLE = (1049, 1103, 1146)
_FAILURES = {
    Failure.LOCKED: (1205, 1213),
    Failure.TIMED_OUT: (1969, 3024),  # MariaDB's, and MySQL's
    Failure.NO_GRANT: (1142, 1143, 1370),
    Failure.BAD_SQL: (
        *_NO_SUCH_TABLE,
        *(1052, 1054, 1060, 1109, 1305, 1630),  # names
        *(1055, 1056, 1064, 1111, 1140, 1235, 1248, 1582),  # syntax
        *(1241, 1242, 1267, 1292, 1525, 1690, 1792),  # values, and a write
    ),
}
_CATALOGUE = text("""
    SELECT table_schema, table_name, column_name, data_type, column_key IN ('MUL', 'UNI')
    FROM information_schema.columns
    WHERE lower(table_name) = lower(:name) AND (:qualified OR table_schema = database())
    ORDER BY ordinal_position
""")
# Other engines report their file's time. InnoDB's update_time is NULL after a restart or a bulk load.
_TABLE = text("""
    SELECT table_type, create_time, CASE WHEN engine = 'InnoDB' THEN update_time END
    FROM information_schema.tables WHERE table_schema = :schema AND table_name = :name
""")
_SECOND = timedelta(seconds=1)
_TO_OPEN_TABLES = timedelta(seconds=0.15)


class MySQL(ServerDialect):
    sqlglot_name = "mysql"
    text_type = "char"
    families: ClassVar = {
        r"timestamp": Family.INSTANT,  # stored as UTC, and shown in the session's zone
        r"datetime": Family.WALL_CLOCK,
        r"date": Family.DATE,
        r"(medium|big)?int|decimal|float|double": Family.NUMBER,
        r"(var)?char|(tiny|medium|long)?text": Family.TEXT,
    }

    def __init__(self, url: URL, options: Options) -> None:
        super().__init__(url)

    def _open(self, dialect: Any, record: Any, args: Any, options: dict[str, Any]) -> Any:
        # A transaction would keep its locks on each table until the whole read is over.
        ours = {"defer_connect": True, "local_infile": False, "autocommit": True}
        opened = dialect.connect(*args, **({"program_name": "pipeline-rescue"} | options | ours))
        # The socket is ours, so that the guard also covers a handshake that never ends.
        link = _dial(opened, self._current.deadline)
        self._guard(record, link.fileno())
        opened.connect(link)
        with opened.cursor() as cursor:
            # A server that defaults to dirty reads would show a load that may yet be rolled back.
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY")
            # MySQL cannot wait less than a second for a lock, and in strict mode refuses a 0.
            wait = 0 if "MariaDB" in opened.get_server_info() else 1
            # MySQL 8 would otherwise give a table's update_time as it was up to a day ago.
            uncached = "/*!80003 , information_schema_stats_expiry = 0 */"
            cursor.execute(f"SET SESSION time_zone = '+00:00', lock_wait_timeout = {wait} {uncached}")
        return opened

    def _begin(self, connection: Connection, deadline: Deadline) -> Read:
        # The session still has the time limit of its last query, which may have been a millisecond.
        with self.limited(connection, deadline):
            if fault := replica_fault(connection, is_mariadb=_is_mariadb(connection)):
                raise DialectError(fault, Failure.REPLICA_BEHIND)
        return Read(connection.connection.thread_id(), None)

    def _stop_blockers(self, connection: Connection, reads: Sequence[Read]) -> None:
        for read in reads:
            if (sql := read.statement) and (read.stopped_for or self._has_queue(connection, sql)):
                kill = f"KILL QUERY {read.session_id:d}"  # a user needs no grant to cancel their own
                read.stop(TO_A_WRITER, partial(connection.exec_driver_sql, kill))

    def _has_queue(self, connection: Connection, sql: str) -> bool:
        """Whether a writer waits for one of that statement's tables.

        Seeing other users' sessions takes a global grant. But a new reader must queue behind such a writer,
        so this opens the same tables, and reads no row.
        """
        try:
            with self.limited(connection, Deadline.after(_TO_OPEN_TABLES)):
                opening = f"SELECT EXISTS (\n{sql}\n) LIMIT 0"
                connection.exec_driver_sql(opening, execution_options={"no_parameters": True})
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            # MySQL waits a whole second for a lock, so there the statement's time runs out first.
            waited = Failure.LOCKED if _is_mariadb(connection) else Failure.TIMED_OUT
            return self.failure(error.orig or error) in (Failure.LOCKED, waited)
        except DialectError:  # it was slow, but it got its locks
            pass
        return False

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        milliseconds = math.ceil(deadline.remaining * 1000) or 1
        connection.exec_driver_sql(
            f"SET SESSION max_statement_time = {milliseconds / 1000}"
            if _is_mariadb(connection)
            else f"SET SESSION max_execution_time = {milliseconds}"
        )
        yield
        # Cut short, functions such as SLEEP and BENCHMARK return a number instead of an error.
        if not deadline.remaining:
            raise DialectError("the query was cut short", Failure.TIMED_OUT)

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        rows = connection.execute(_CATALOGUE, {"name": table[-1], "qualified": len(table) > 1}).all()
        about = {name: _about(connection, *name) for name in {tuple(row[:2]) for row in rows}}
        unseen = replica_gaps(connection, is_mariadb=_is_mariadb(connection))
        return [
            CatalogueColumn(
                (schema, name), column, kind, indexed=bool(indexed), unseen=unseen, **about[schema, name]
            )
            for schema, name, column, kind, indexed in rows
        ]

    def confirm_missing(self, connection: Connection, table: Name) -> None:
        # The catalogue hides tables that we have no grant on. Reading one tells the two apart.
        sql = f"SELECT 1 FROM {self.table_sql(table)} LIMIT 0"
        try:
            connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        except DBAPIError as error:
            if self.failure(error.orig or error) is Failure.NO_GRANT:
                problem = "this user has no grant on it, and without one cannot see whether it exists"
                raise DialectError(problem, Failure.NO_GRANT) from None
            if _code(error.orig) not in _NO_SUCH_TABLE:
                raise

    def failure(self, error: BaseException) -> Failure | None:
        return next((failure for failure, codes in _FAILURES.items() if _code(error) in codes), None)

    def index_advice(self, column: CatalogueColumn) -> str | None:
        if column.type.endswith("text"):  # only a prefix can be indexed
            return None
        name, table = self.quote(f"by_{column.name}"[:64]), self.table_sql(column.table)
        return f"Run: CREATE INDEX {name} ON {table} ({self.quote(column.name)}) LOCK=NONE;"

    def describe(self, error: BaseException) -> str:
        return str(error.args[-1] if error.args else error)

    def quote(self, *parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def as_float(self, number: str) -> str:
        return f"({number} + 0e0)"  # MySQL 5.7 has no cast to a float

    def as_text(self, expression: str, family: Family) -> str:
        # A zero date is how these servers spell "no value" in a NOT NULL column.
        zero = "0000-00-00"
        shown = super().as_text(expression, family)
        zoned = f"CONCAT({shown}, '+00:00')" if family is Family.INSTANT else shown
        return f"CASE WHEN {shown} NOT LIKE '{zero}%' THEN {zoned} END"

    def instant_literal(self, instant: datetime) -> str:
        return utc_literal(instant)  # MariaDB cannot read an offset

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        parsed = f"CAST({wall_text(expression)} AS datetime)"
        if zoned:
            parsed += f" - INTERVAL {offset_minutes(expression, 'signed')} MINUTE"
        return f"CASE WHEN {expression} REGEXP '{iso_pattern(zoned=zoned)}' THEN {parsed} END"

    def time_literal(self, when: datetime) -> str:
        return f"CAST({utc_literal(when)} AS datetime)"


def _about(connection: Connection, schema: str, name: str) -> dict[str, Any]:
    row = connection.execute(_TABLE, {"schema": schema, "name": name}).first()
    kind, created, updated = row or (None, None, None)
    # ALTER TABLE can move both times together, so only a later write counts. Both drop their fractions.
    is_write = created and updated and updated > created + _SECOND
    written = updated.replace(tzinfo=UTC) + _SECOND if updated and is_write else None
    storage = Storage.VIEW if kind == "VIEW" else Storage.TABLE
    return {"storage": storage, "built_at": written, "unchanged_since": written}


def _dial(driver: Any, deadline: Deadline) -> socket.socket:
    seconds = deadline.remaining + CANCEL_GRACE
    try:
        if not driver.unix_socket:
            link = socket.create_connection((driver.host, driver.port), seconds)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            with socket.socket(socket.AF_UNIX) as local:
                local.settimeout(seconds)
                local.connect(driver.unix_socket)
                link = local.dup()
    except OSError as error:
        raise DialectError(f"{error.strerror or error}. Check its url") from None
    link.settimeout(None)
    return link


def _is_mariadb(connection: Connection) -> bool:
    return getattr(connection.dialect, "is_mariadb", False)


def _code(error: BaseException | None) -> object:
    return error.args[0] if error and error.args else None
