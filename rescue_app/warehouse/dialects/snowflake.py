"""Snowflake. Tables are looked up with SHOW, which does not wake a virtual warehouse."""

import json
import math
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeVar

from sqlalchemy import URL, Connection, create_engine, event

from rescue_app.core.facts.tables import Dating, Refreshes
from rescue_app.core.times import span_in_words
from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse import names
from rescue_app.warehouse.dialects.base import (
    CANCEL_GRACE,
    CONCURRENCY,
    CatalogueColumn,
    Dialect,
    DialectError,
    Failure,
    Family,
    Options,
    Storage,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern, offset_minutes, wall_text
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import utc_literal

T = TypeVar("T")

# Under the four hours after which an idle session ends.
_RECYCLE_SECONDS = 3000
_NEAR_MISSES_SHOWN = 3
_STATEMENT_TIMED_OUT = 630
_FORMATS = {
    Family.INSTANT: "YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM",
    Family.WALL_CLOCK: "YYYY-MM-DD HH24:MI:SS.FF6",
    Family.DATE: "YYYY-MM-DD",
}
_SESSION = {
    "QUERY_TAG": "pipeline-rescue",
    "USE_CACHED_RESULT": False,
    "CLIENT_TELEMETRY_ENABLED": False,
    # An account's own formats would refuse our literals.
    "TIMESTAMP_INPUT_FORMAT": "AUTO",
    "DATE_INPUT_FORMAT": "AUTO",
    # For an expression, whose type we cannot know: only a time that has a zone is printed with one.
    "TIMESTAMP_LTZ_OUTPUT_FORMAT": _FORMATS[Family.INSTANT],
    "TIMESTAMP_TZ_OUTPUT_FORMAT": _FORMATS[Family.INSTANT],
    "TIMESTAMP_NTZ_OUTPUT_FORMAT": _FORMATS[Family.WALL_CLOCK],
    "DATE_OUTPUT_FORMAT": _FORMATS[Family.DATE],
}
_READS_TABLES = re.compile(r"(SELECT|WITH)\b.*\bFROM\b", re.DOTALL)
_ROW_POLICY = "(+ RowAccessPolicy)"  # follows a table's name in a query plan


class Snowflake(Dialect):
    sqlglot_name = "snowflake"
    enforces_keys = False
    metered = columnar = True
    default_deadline = timedelta(seconds=60)
    missing_hint = "Or our role has no grant on it: Snowflake does not tell the two apart."
    settings = ("allow_hidden_rows",)
    hidden_rows_advice = (
        "Make sure that its row access policy shows our role every row, "
        "then set `allow_hidden_rows: true` on the warehouse."
    )
    families: ClassVar = {
        r"timestamp_l?tz": Family.INSTANT,
        r"timestamp_ntz": Family.WALL_CLOCK,
        r"date": Family.DATE,
        r"fixed|real": Family.NUMBER,
        r"text": Family.TEXT,
    }

    def __init__(self, url: URL, options: Options) -> None:
        # Otherwise the driver probes three clouds' metadata addresses and reports where it is running.
        os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
        self._schema = (url.database or "").partition("/")[2]
        self._current, self._allows_hidden_rows = threading.local(), bool(options.allow_hidden_rows)
        # The dialect takes files and the protocol only as arguments, never from a URL.
        given: dict[str, Any] = {"account": (url.host or "").partition(".")[0], **url.query}
        if "private_key_file" in given:
            given.setdefault("authenticator", "SNOWFLAKE_JWT")
        if "private_key_file_pwd" in given:  # the name that Snowflake's other tools use
            given["private_key_password"] = given.pop("private_key_file_pwd")
        self.engine = create_engine(
            url.set(query={}),
            connect_args=given,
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
        # Only a policy's owners can list it, but any role sees it in a plan, which needs no warehouse.
        # The statements of one read are all on the same tables, so the first stands for the rest.
        if not self._current.may_read_rows and _READS_TABLES.match(statement):
            self._send(cursor, f"EXPLAIN USING TABULAR {statement}")
            if any(_ROW_POLICY in str(cell) for step in cursor.fetchall() for cell in step):
                raise DialectError("a row access policy applies", Failure.HIDDEN_ROWS)
            self._current.may_read_rows = True
        self._send(cursor, statement)
        return True

    def _send(self, cursor: Any, statement: str) -> None:
        remaining = self._current.deadline.remaining
        if not remaining:
            raise DialectError("it took too long")
        # The timeout is in whole seconds. It is rounded down so that its error arrives before the deadline.
        seconds = max(math.floor(remaining - CANCEL_GRACE), 1)
        cursor.execute(statement, timeout=seconds)  # sent as this statement's own timeout

    def run(self, deadline: Deadline, work: Callable[[Connection], T]) -> T:
        """Run the work on a thread.

        We cannot close the driver's sockets, so after the deadline the thread is left to time out.
        """
        outcome: Future[T] = Future()

        def attempt() -> None:
            self._current.deadline, self._current.may_read_rows = deadline, self._allows_hidden_rows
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
        scopes = [f" {self.quote(name)}" for name in _databases(connection, table[0])] if table[2:] else [""]
        objects: dict[Name, Any] = {
            (row.database_name, row.schema_name, row.name): row
            for scope in scopes
            for row in _show(connection, f"OBJECTS LIKE '{_pattern(table[-1])}' IN DATABASE{scope}")
            if row.name.casefold() == table[-1].casefold()
        }
        if len(table) == 1 and self._schema:
            found = names.matches((self._schema, *table), objects)
        else:
            found = names.matches(table, objects) or list(objects)[:_NEAR_MISSES_SHOWN]
        return [column for name in found for column in self._columns(connection, name, objects[name])]

    def _columns(self, connection: Connection, name: Name, listed: Any) -> Iterator[CatalogueColumn]:
        storage = Storage.VIEW if listed.kind == "VIEW" else Storage.TABLE
        dates = self._dates(connection, name, listed) if storage is Storage.TABLE else {}
        kind = "VIEW" if "VIEW" in listed.kind else "TABLE"
        for row in _show(connection, f"COLUMNS IN {kind} {self.quote(*name)}"):
            column_type = json.loads(row.data_type)["type"]
            yield CatalogueColumn(name, row.column_name, column_type, storage=storage, **dates)

    def _dates(self, connection: Connection, name: Name, listed: Any) -> dict[str, Any]:
        if getattr(listed, "is_dynamic", None) != "Y":
            # Replacing or cloning a table creates it anew. SHOW does not date the writes that follow.
            return (
                {"built_at": listed.created_on, "dating": Dating.CREATION} if listed.kind == "TABLE" else {}
            )
        rows = _show(
            connection, f"DYNAMIC TABLES LIKE '{_pattern(name[-1])}' IN SCHEMA {self.quote(*name[:-1])}"
        )
        own: Any = next((row._mapping for row in rows if row.name == name[-1]), {})
        state, as_of = own.get("scheduling_state"), own.get("data_timestamp")  # the state needs MONITOR
        lag = span_in_words(own.get("target_lag") or "")
        refreshes = Refreshes(state == "SUSPENDED" if state else None, lag)
        return {"built_at": as_of, "unchanged_since": as_of, "refreshes": refreshes}

    def primary_key(self, connection: Connection, table: Name) -> Sequence[str]:
        rows = _show(connection, f"PRIMARY KEYS IN TABLE {self.quote(*table)}")
        return [row.column_name for row in sorted(rows, key=lambda row: int(row.key_sequence))]

    def protected_columns(self, connection: Connection, table: Name, deadline: Deadline) -> Sequence[str]:
        sql = f"DESCRIBE TABLE {self.quote(*table)}"  # which describes a view too
        with self.limited(connection, deadline):
            rows = connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).mappings()
            return [row["name"] for row in rows if row.get("policy name")]

    def failure(self, error: BaseException) -> Failure | None:
        if getattr(error, "errno", None) == _STATEMENT_TIMED_OUT:
            return Failure.TIMED_OUT
        state = getattr(error, "sqlstate", None) or ""
        if state == "42501":
            return Failure.NO_GRANT
        return Failure.BAD_SQL if state.startswith(("42", "22")) else None

    def describe(self, error: BaseException) -> str:
        # The first line of a compilation error says only that it is one.
        return " ".join(str(error).splitlines()[:2])

    def table_sql(self, table: Name) -> str:
        return self.quote(*table)

    def as_text(self, expression: str, family: Family) -> str:
        return f"TO_CHAR({expression}, '{_FORMATS[family]}')"

    def expression_as_text(self, expression: str) -> str:
        return f"CAST({expression} AS text)"  # TO_CHAR takes no format for text

    def hour_of(self, expression: str, family: Family) -> str:
        # TIMESTAMP_TZ is printed with each row's own offset, and TIMESTAMP_LTZ in the account's zone.
        in_utc = f"CONVERT_TIMEZONE('UTC', {expression})" if family is Family.INSTANT else expression
        return super().hour_of(in_utc, family)

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        parsed = f"TRY_CAST({wall_text(expression)} AS TIMESTAMP_NTZ)"
        if zoned:
            parsed = f"DATEADD(minute, -{offset_minutes(expression, 'INTEGER')}, {parsed})"
        return f"CASE WHEN REGEXP_LIKE({expression}, '{iso_pattern(zoned=zoned)}') THEN {parsed} END"

    def time_literal(self, when: datetime) -> str:
        return f"CAST({utc_literal(when)} AS TIMESTAMP_NTZ)"


def _databases(connection: Connection, typed: str) -> list[str]:
    """The database as Snowflake would read its name if there is one, else those in any letter case."""
    is_bare = not isinstance(typed, names.Quoted) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", typed)
    wanted = typed.upper() if is_bare else typed
    known = [(row.name,) for row in _show(connection, f"TERSE DATABASES LIKE '{_pattern(typed)}'")]
    return [name for (name,) in names.matches((wanted,), known)]


def _pattern(name: str) -> str:
    """Replace each special character with a wildcard, to avoid escaping. The caller narrows the match."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def _show(connection: Connection, what: str) -> Any:
    return connection.exec_driver_sql(f"SHOW {what}", execution_options={"no_parameters": True})
