"""Snowflake. Tables are looked up with SHOW, which does not wake a virtual warehouse."""

import json
import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeVar

from sqlalchemy import URL, Connection, create_engine, event

from rescue_app.sources import Deadline
from rescue_app.warehouse import names
from rescue_app.warehouse.dialects.base import (
    CANCEL_GRACE,
    CONCURRENCY,
    CatalogueColumn,
    Dialect,
    DialectError,
    Family,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern, offset_minutes, wall_text
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import utc_literal

T = TypeVar("T")

# Under the four hours after which an idle session ends.
_RECYCLE_SECONDS = 3000
_NEAR_MISSES_SHOWN = 3
_SESSION = {
    "QUERY_TAG": "pipeline-rescue",
    "USE_CACHED_RESULT": False,
    "CLIENT_TELEMETRY_ENABLED": False,
    # An account's own formats would refuse our literals.
    "TIMESTAMP_INPUT_FORMAT": "AUTO",
    "DATE_INPUT_FORMAT": "AUTO",
}
_FORMATS = {
    Family.INSTANT: "YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM",
    Family.WALL_CLOCK: "YYYY-MM-DD HH24:MI:SS.FF6",
    Family.DATE: "YYYY-MM-DD",
}


class Snowflake(Dialect):
    sqlglot_name = "snowflake"
    metered = columnar = True
    default_deadline = timedelta(seconds=60)
    missing_hint = "Snowflake also hides a table that the role has no grant on."
    families: ClassVar = {
        r"timestamp_l?tz": Family.INSTANT,
        r"timestamp_ntz": Family.WALL_CLOCK,
        r"date": Family.DATE,
        r"fixed|real": Family.NUMBER,
        r"text": Family.TEXT,
    }

    def __init__(self, url: URL) -> None:
        # Or each process would ask the metadata addresses of three clouds where it runs, and report that.
        os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
        self._schema = (url.database or "").partition("/")[2]
        self._current = threading.local()
        # The dialect takes files and the protocol only as arguments, never from a URL.
        options: dict[str, Any] = {"account": (url.host or "").partition(".")[0], **url.query}
        if "private_key_file" in options:
            options.setdefault("authenticator", "SNOWFLAKE_JWT")
        if "private_key_file_pwd" in options:  # the name that Snowflake's other tools use
            options["private_key_password"] = options.pop("private_key_file_pwd")
        self.engine = create_engine(
            url.set(query={}),
            connect_args=options,
            pool_size=CONCURRENCY,
            max_overflow=-1,  # a probe that was given up on may still hold its connection
            pool_recycle=_RECYCLE_SECONDS,
        )
        event.listen(self.engine, "do_connect", self._open)
        event.listen(self.engine, "do_execute_no_params", self._execute)

    def _open(self, dialect: Any, _record: Any, args: Any, options: dict[str, Any]) -> Any:
        deadline = self._current.deadline
        longest = math.ceil(max(deadline.allowed.total_seconds(), 1))
        ours = {
            "login_timeout": math.ceil(deadline.remaining) or 1,
            "query_timeout": longest + 1,
            "request_timeout": longest,
            "logout_max_attempts": 1,
            "logout_total_timeout_seconds": 1,
            "client_store_temporary_credential": False,
            "client_out_of_band_telemetry_enabled": False,
            "session_parameters": _SESSION | {"STATEMENT_TIMEOUT_IN_SECONDS": longest},
        }
        return dialect.connect(*args, **(options | ours))

    def _execute(self, cursor: Any, statement: str, _context: Any) -> bool:
        seconds = math.ceil(self._current.deadline.remaining)
        if not seconds:
            raise DialectError("it took too long")
        cursor.execute(statement, timeout=seconds)  # sent as this statement's own timeout
        return True

    def run(self, deadline: Deadline, work: Callable[[Connection], T]) -> T:
        """The driver's sockets are out of our reach, so it is left behind, to end by its own timeouts."""
        outcome: Future[T] = Future()

        def attempt() -> None:
            self._current.deadline = deadline
            try:
                with self.connect(deadline) as connection:
                    result = work(connection)
                outcome.set_result(result)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=attempt, name="snowflake", daemon=True).start()
        try:
            return outcome.result(deadline.remaining + CANCEL_GRACE)
        except TimeoutError:
            raise DialectError("it took too long") from None

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        self._current.deadline = deadline
        yield

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        def show(what: str) -> Any:
            return connection.exec_driver_sql(f"SHOW {what}", execution_options={"no_parameters": True})

        # A wildcard for every odd character needs no escaping; the match is narrowed below.
        pattern = re.sub(r"[^A-Za-z0-9]", "_", table[-1])
        database = f" {self._database(table[0])}" if len(table) == 3 else ""
        kinds: dict[Name, str] = {
            (row.database_name, row.schema_name, row.name): "VIEW" if "VIEW" in row.kind else "TABLE"
            for row in show(f"TERSE OBJECTS LIKE '{pattern}' IN DATABASE{database}")
            if row.name.casefold() == table[-1].casefold()
        }
        if len(table) == 1 and self._schema:
            found = names.matches((self._schema, *table), kinds)
        else:
            found = names.matches(table, kinds) or list(kinds)[:_NEAR_MISSES_SHOWN]
        return [
            CatalogueColumn(name, row.column_name, json.loads(row.data_type)["type"])
            for name in found
            for row in show(f"COLUMNS IN {kinds[name]} {self.quote(*name)}")
        ]

    def _database(self, typed: str) -> str:
        return self.quote(typed.upper() if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", typed) else typed)

    def is_lock(self, error: BaseException) -> bool:
        return False  # readers never wait for writers

    def describe(self, error: BaseException) -> str:
        # The first line of a compilation error says only that it is one.
        return " ".join(str(error).splitlines()[:2])

    def table_sql(self, table: Name) -> str:
        return self.quote(*table)

    def as_text(self, expression: str, family: Family) -> str:
        return f"TO_CHAR({expression}, '{_FORMATS[family]}')"

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        parsed = f"TRY_CAST({wall_text(expression)} AS TIMESTAMP_NTZ)"
        if zoned:
            parsed = f"DATEADD(minute, -{offset_minutes(expression, 'INTEGER')}, {parsed})"
        return f"CASE WHEN REGEXP_LIKE({expression}, '{iso_pattern(zoned=zoned)}') THEN {parsed} END"

    def time_literal(self, when: datetime) -> str:
        return f"CAST({utc_literal(when)} AS TIMESTAMP_NTZ)"
