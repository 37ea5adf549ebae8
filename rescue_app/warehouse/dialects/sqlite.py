import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse.dialects.base import (
    LOCK_PATIENCE,
    CatalogueColumn,
    Dialect,
    Failure,
    Family,
    Options,
    Storage,
)
from rescue_app.warehouse.dialects.unlocked import FileState
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import iso_literal

_STEPS_BETWEEN_CLOCK_READS = 20_000
_CATALOGUE = text("""
    SELECT t.name, c.name, c.type, t.type, EXISTS (
        SELECT 1 FROM pragma_index_list(t.name) l, pragma_index_info(l.name) i
        WHERE NOT l.partial AND i.seqno = 0 AND i.name = c.name
    )
    FROM sqlite_master t, pragma_table_xinfo(t.name) c
    WHERE t.type IN ('table', 'view') AND t.name = :name COLLATE NOCASE ORDER BY c.cid
""")
# SQLAlchemy's own way searches the definitions of all tables.
_PRIMARY_KEY = text("SELECT name FROM pragma_table_info(:name) WHERE pk ORDER BY pk")


class SQLite(Dialect):
    sqlglot_name = "sqlite"
    batches = True

    def __init__(self, url: URL, options: Options) -> None:
        self._path = Path(url.database or "")
        # mode=ro also keeps a mistyped path from becoming an empty database.
        self._uri, self._current = f"{self._path.as_uri()}?mode=ro", threading.local()
        # No pool: an open handle would go on reading a file that has since been replaced.
        self.engine = create_engine("sqlite://", poolclass=NullPool, creator=self._open)

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        """Outside WAL mode a reader's lock makes every commit wait or fail, so there we read without one."""
        state = FileState(str(self._path))
        self._current.is_unlocked = False
        with self.engine.connect() as connection:
            # This fails while a writer is at work in the file, or has died there. It locks for an instant.
            try:
                connection.connection.executescript("PRAGMA schema_version")
            except sqlite3.Error as error:
                raise DBAPIError(None, None, error) from None
            if Path(f"{self._path.resolve()}-wal").exists():
                yield connection
                return
        self._current.is_unlocked = True
        with (
            state.unchanged(". PRAGMA journal_mode = WAL would allow both"),
            self.engine.connect() as connection,
        ):
            yield connection

    def _open(self) -> sqlite3.Connection:
        uri = f"{self._uri}&immutable=1" if self._current.is_unlocked else self._uri
        return sqlite3.connect(uri, LOCK_PATIENCE, uri=True)

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        connection.connection.set_progress_handler(lambda: not deadline.remaining, _STEPS_BETWEEN_CLOCK_READS)
        yield

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        rows = connection.execute(_CATALOGUE, {"name": table[-1]})
        return [
            CatalogueColumn(
                ("main", name), column, kind, storage=Storage[stored.upper()], indexed=bool(indexed)
            )
            for name, column, kind, stored, indexed in rows
        ]

    def primary_key(self, connection: Connection, table: Name) -> Sequence[str]:
        return connection.scalars(_PRIMARY_KEY, {"name": table[-1]}).all()

    def failure(self, error: BaseException) -> Failure | None:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Failure.LOCKED
        return {"SQLITE_INTERRUPT": Failure.TIMED_OUT, "SQLITE_ERROR": Failure.BAD_SQL}.get(name)

    def index_advice(self, column: CatalogueColumn) -> str:
        table = column.table[-1]
        name = self.quote(f"{table}_by_{column.name}")
        return f"Run: CREATE INDEX {name} ON {self.quote(table)} ({self.quote(column.name)});"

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
