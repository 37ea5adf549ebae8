import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Connection, NullPool, create_engine, text

from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse.dialects.base import (
    CONCURRENCY,
    CatalogueColumn,
    Dialect,
    DialectError,
    Failure,
    Options,
    Storage,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern
from rescue_app.warehouse.dialects.unlocked import FileState
from rescue_app.warehouse.names import Name

_MEMORY_LIMIT = text("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
_LEAST_MEMORY = 2**30
_CATALOGUE = text("""
    SELECT database_name, schema_name, table_name, column_name, data_type,
           table_oid IN (SELECT view_oid FROM duckdb_views() WHERE NOT internal)
    FROM duckdb_columns()
    WHERE NOT internal AND lower(table_name) = lower(:name) AND (:qualified OR schema_name = current_schema())
    ORDER BY column_index
""")
_PRIMARY_KEY = text("""
    SELECT constraint_column_names FROM duckdb_constraints()
    WHERE constraint_type = 'PRIMARY KEY' AND schema_name = :schema AND table_name = :name
""")


class DuckDB(Dialect):
    sqlglot_name = "duckdb"
    batches = True

    def __init__(self, url: URL, options: Options) -> None:
        # The driver imports parts of it on first use. If the store's thread does so too, both imports fail.
        import_module("alembic")
        self._path = Path(url.database or "")
        # Each read attaches the file to an empty database of its own, so nothing outlasts the read.
        ours = {"config": {"autoinstall_known_extensions": False}}
        self.engine = create_engine(
            url.set(database=":memory:"), poolclass=NullPool, connect_args=ours, isolation_level="AUTOCOMMIT"
        )

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        from rescue_app.warehouse.dialects import duckdb_files  # slow to import

        path = str(self._path.resolve())
        state = FileState(path, f"{path}.wal")
        try:
            # With no writer now and no change since, the file and its WAL are as the last writer left them.
            if duckdb_files.has_writer(path):
                raise DialectError("a writer has it open", Failure.LOCKED)
        except OSError as error:
            raise DialectError(f"{path} cannot be opened: {error.strerror}. Check its url") from None
        with state.unchanged(), TemporaryDirectory() as spill, self.engine.connect() as connection:
            connection.connection.register_filesystem(duckdb_files.UnlockedFiles(path, state))
            name = self.quote(_database_name(self._path))
            connection.exec_driver_sql(
                f"SET memory_limit = '{_memory_share(connection)}B'; "
                f"SET temp_directory = {_literal(spill)}; ATTACH ':memory:' AS rescue_scratch; "
                "USE rescue_scratch; DETACH memory; "  # the file itself may be called memory
                f"ATTACH {_literal(f'{duckdb_files.PROTOCOL}://{path}')} AS {name} (READ_ONLY, TYPE duckdb); "
                f"USE {name}",
                execution_options={"no_parameters": True},
            )
            yield connection

    @contextmanager
    def reading(self, connection: Connection, statements: Sequence[str]) -> Iterator[None]:
        # A view or a custom check may read files, but a table's probe has no need to.
        if connection.info.pop("storages", None) == {Storage.TABLE}:
            connection.exec_driver_sql("SET enable_external_access = false")
        yield

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        timer = threading.Timer(deadline.remaining, connection.connection.interrupt)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        rows = connection.execute(_CATALOGUE, {"name": table[-1], "qualified": len(table) > 1})
        found = [
            CatalogueColumn(tuple(name), column, kind, storage=Storage.VIEW if is_view else Storage.TABLE)
            for *name, column, kind, is_view in rows
        ]
        connection.info.setdefault("storages", set()).update(each.storage for each in found)
        return found

    def primary_key(self, connection: Connection, table: Name) -> Sequence[str]:
        found: Sequence[str] = connection.scalar(_PRIMARY_KEY, {"schema": table[-2], "name": table[-1]}) or ()
        return found

    def failure(self, error: BaseException) -> Failure | None:
        import duckdb  # loaded by now, but not when the settings are read

        if isinstance(error, duckdb.InterruptException):
            return Failure.TIMED_OUT
        return (
            Failure.BAD_SQL
            if isinstance(error, duckdb.ProgrammingError | duckdb.DataError | duckdb.PermissionException)
            else None
        )

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        matches = f"regexp_matches({expression}, '{iso_pattern(zoned=zoned)}')"
        target = "timestamptz" if zoned else "timestamp"
        return f"CASE WHEN {matches} THEN TRY_CAST({expression} AS {target}) END"


def _memory_share(connection: Connection) -> int:
    """Each read has a database of its own, and by default each would fill most of the machine's memory."""
    whole: int = connection.execute(_MEMORY_LIMIT).scalar_one()
    return max(whole // CONCURRENCY, min(whole, _LEAST_MEMORY))


def _database_name(path: Path) -> str:
    """The name that DuckDB gives the file, by which its views refer to its tables."""
    name = next(filter(None, path.name.split(".")), "")
    return f"{name}_db" if name.lower() in ("main", "temp", "system") else name


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
