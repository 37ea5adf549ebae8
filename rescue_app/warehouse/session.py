"""One read-only connection for the length of one probe."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse.dialects.base import CatalogueColumn, Dialect, DialectError, GaveWay, Storage
from rescue_app.warehouse.horizons import Horizons
from rescue_app.warehouse.names import Name


class Session:
    def __init__(
        self,
        dialect: Dialect,
        connection: Connection,
        deadline: Deadline,
        redact: Redactor,
        horizons: Horizons,
    ) -> None:
        self.dialect, self.deadline, self.redact = dialect, deadline, redact
        self.horizons = horizons
        self._connection = connection
        self.sql: list[str] = []  # what ran against the user's tables
        self.query_seconds = 0.0  # and how long that took
        self.has_queried = False  # from then on, an error may quote a row
        self._catalogue: dict[Name, list[CatalogueColumn]] = {}

    def read_catalogue(self, tables: Sequence[Name]) -> None:
        with self.dialect.limited(self._connection, self.deadline):
            self._catalogue = self.dialect.catalogues(self._connection, tables)

    def all_rows(self, statements: Sequence[str], seconds_each: float) -> list[Sequence[Sequence[Any]]]:
        self.has_queried = True
        return self.dialect.all_rows(self._connection, statements, seconds_each)

    def catalogue(self, table: Name) -> list[CatalogueColumn]:
        if table not in self._catalogue:
            with self.dialect.limited(self._connection, self.deadline):
                self._catalogue[table] = self.dialect.catalogue(self._connection, table)
        return self._catalogue[table]

    def confirm_missing(self, table: Name) -> None:
        with self.dialect.limited(self._connection, self.deadline):
            self.dialect.confirm_missing(self._connection, table)

    def primary_key(self, column: CatalogueColumn) -> tuple[str, ...]:
        """Of that column's table."""
        if column.storage is Storage.VIEW:
            return ()
        with self.dialect.limited(self._connection, self.deadline):
            return tuple(self.dialect.primary_key(self._connection, column.table))

    def protected_columns(self, table: Name) -> tuple[str, ...]:
        return tuple(self.dialect.protected_columns(self._connection, table, self.deadline))

    @property
    def bytes_billed(self) -> int | None:
        return self.dialect.bytes_billed(self._connection)

    def rows(self, sql: str, deadline: Deadline | None = None) -> Sequence[Sequence[Any]]:
        if self._connection.invalidated:  # by an earlier query, whose failure was passed over
            raise DialectError("The connection was lost.")
        self.sql.append(sql)
        self.has_queried = True
        began = time.monotonic()
        try:
            return self.dialect.rows(self._connection, sql, deadline or self.deadline)
        except GaveWay:
            began = time.monotonic()  # that time does not show that the query is slow
            raise
        finally:
            self.query_seconds += time.monotonic() - began
