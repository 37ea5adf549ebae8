"""Connections to the store, migrated on first use and safe across processes."""

import json
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import (
    URL,
    Connection,
    Executable,
    Table,
    bindparam,
    create_engine,
    event,
    inspect,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from rescue_app.runtime.redaction import Redactor
from rescue_app.store.released import UPGRADES

T = TypeVar("T")

SCHEMA_REVISION = "0013"
# Not Alembic's default name, which another application in the same database may be using.
VERSION_TABLE = "rescue_schema_version"
DAMAGED = "a stored record is damaged"
_WAIT_SECONDS, _MIGRATION_SECONDS = 3, 600
_MOST_KEYS = 10_000  # in one statement, as both engines limit parameters
# The second frees the locks of a replica that froze, or vanished, in the middle of a transaction.
_POSTGRES_LIMITS = (
    f"SET LOCAL statement_timeout = '{_WAIT_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '10s'"
)
_MIGRATION_LOCK, _TURN_LOCK = 0x7265_7363, 0x7265_7364
_building = threading.Lock()


class StoreError(Exception):
    """The store cannot be read or written. The message is redacted."""


class Database:
    def __init__(self, url: URL, redact: Redactor) -> None:
        self._redact = redact
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self._migrated = False
        self._migrating = threading.Lock()
        if self._is_sqlite:
            self._engine = create_engine(
                url, connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None}
            )
            event.listen(self._engine, "connect", _tune_sqlite)
        else:
            limits = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 2000 * _WAIT_SECONDS}
            options = limits | {"prepare_threshold": None}
            self._engine = create_engine(url, pool_pre_ping=True, connect_args=options)
            event.listen(self._engine, "do_connect", _connect_postgres)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        pool = self._engine.pool
        try:
            if not self._migrated:
                with self._migrating:
                    self._migrate()
                pool = self._engine.pool
            with self._begin(write=write) as connection:
                yield connection
        except SQLAlchemyError as error:
            # The file may have been replaced or repaired by the next attempt.
            self._engine.dispose()
            self._migrated = False
            raise self._error(str(error.orig if isinstance(error, DBAPIError) else error)) from None
        finally:
            if pool is not self._engine.pool:  # our connection went back to a pool that a failure dropped
                pool.dispose()

    def values(self, table: Table, kind: type[T], keys: Collection[str]) -> dict[str, T]:
        """Read and decode the rows of a table that has the columns `key` and `value`."""
        return {key: decode(kind, text) for key, text in self.texts(table, keys).items()}

    def texts(self, table: Table, keys: Collection[str] | None) -> dict[str, str]:
        """Like `values`, but not decoded. If `keys` is None, return every row."""
        wanted, rows = list(keys or ()), list[Any]()
        with self.transaction() as connection:
            if keys is None:
                rows += connection.execute(select(table.c.key, table.c.value)).all()
            for start in range(0, len(wanted), _MOST_KEYS):
                rows += connection.execute(
                    _by_keys(table), {"keys": wanted[start : start + _MOST_KEYS]}
                ).all()
        return dict(rows)

    def take_turn(self, connection: Connection) -> None:
        """Run alone among the transactions that call this, as every write does in SQLite."""
        if not self._is_sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_TURN_LOCK})")

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return upsert(self._engine.dialect.name, table)

    def close(self) -> None:
        self._engine.dispose()

    def _error(self, message: str) -> StoreError:
        return StoreError(self._redact.line(message).rstrip("."))

    @contextmanager
    def _begin(self, *, write: bool) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            if not self._is_sqlite:
                connection.exec_driver_sql(_POSTGRES_LIMITS)
            elif write:
                # Taking the lock first makes writers queue, where an upgrade midway would fail at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _migrate(self) -> None:
        with self._begin(write=False) as connection:
            revision = _revision(connection)
        if revision is not None and revision > SCHEMA_REVISION:
            raise self._error(
                f"a newer release wrote this store (schema {revision}); upgrade Pipeline Rescue"
            )
        if revision != SCHEMA_REVISION:
            self._upgrade()
        self._migrated = True

    def _upgrade(self) -> None:
        from alembic import command  # slow to import, and needed once
        from alembic.config import Config

        config = Config()
        config.set_main_option(
            "script_location", str(Path(__file__).parent / "migrations").replace("%", "%%")
        )
        with self._begin(write=True) as connection:
            if not self._is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
                # Building an index on a large store takes longer than any everyday statement may.
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{_MIGRATION_SECONDS}s'")
                cast(Any, connection.connection.driver_connection).patience += _MIGRATION_SECONDS
            config.attributes.update(connection=connection, version_table=VERSION_TABLE)
            command.upgrade(config, "head")
        self._engine.dispose()  # so that no later statement gets a migration's time


def upsert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache  # Building a statement takes longer than running it.
def _by_keys(table: Table) -> Executable:
    return select(table.c.key, table.c.value).where(table.c.key.in_(bindparam("keys")))


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def _connect_postgres(_dialect: object, _record: object, args: Any, options: Any) -> object:
    from rescue_app.store.postgres import BoundedConnection  # the driver is an optional extra

    return BoundedConnection.connect(*args, **options)


def _tune_sqlite(connection: Any, _record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    # This is FULL because losing the newest result in a power cut could bring back an older Healthy.
    connection.execute("PRAGMA synchronous = FULL")


def _adapter(kind: Any) -> TypeAdapter[Any]:
    with _building:  # or each thread of a first sweep would build its own, which is slow
        return _built(kind)


@cache
def _built(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(value: object) -> str:
    return _adapter(type(value)).dump_json(value).decode()


def decode(kind: type[T], text: str) -> T:
    adapter: TypeAdapter[T] = _adapter(kind)
    with suppress(ValidationError):
        return adapter.validate_json(text)
    with suppress(KeyError, TypeError, ValueError):
        return adapter.validate_python(UPGRADES[kind](json.loads(text)))
    raise StoreError(DAMAGED)
