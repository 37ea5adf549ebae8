"""Bounded, read-only probes of a user's database."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from rescue_app.core.evidence import WAREHOUSE, Cost, Evidence, Facts, Mode
from rescue_app.core.spec import ColumnProbe, Probe
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline, SourceBusy, SourceError, SubjectError
from rescue_app.warehouse.catalogue import Unresolved
from rescue_app.warehouse.columns import probe_column
from rescue_app.warehouse.dialects import DIALECTS
from rescue_app.warehouse.dialects.base import LOCK_PATIENCE, DialectError
from rescue_app.warehouse.load_times import LoadTimes, read_load_times
from rescue_app.warehouse.queries import probe_query
from rescue_app.warehouse.selects import select_rows
from rescue_app.warehouse.session import Session
from rescue_app.warehouse.together import probe_together

__all__ = ["LOAD_HISTORY", "LoadTimes", "Unresolved", "Warehouse"]

T = TypeVar("T")
LOAD_HISTORY = timedelta(days=14)


class Locked(SourceBusy, SubjectError):
    pass


class Warehouse:
    """Every read raises SourceError when it fails, and SourceBusy when another try may work."""

    def __init__(self, label: str, url: URL, redact: Redactor, clock: Clock) -> None:
        self._label = label
        self._dialect = DIALECTS[url.get_backend_name()](url)
        self._redact, self._clock = redact, clock

    def probe(self, probe: Probe, deadline: Deadline) -> Evidence:
        asked_at, began = self._clock(), time.monotonic()

        def read(session: Session) -> Evidence:
            facts: Facts = (
                probe_column(session, probe, asked_at)
                if isinstance(probe, ColumnProbe)
                else probe_query(session, probe)
            )
            cost = Cost(round(time.monotonic() - began, 4), session.bytes_billed)
            return Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts, cost=cost)

        subject = probe.table if isinstance(probe, ColumnProbe) else "a table in this query"
        return self._read(subject, deadline, read)

    @property
    def batches(self) -> bool:
        return self._dialect.batches

    def probe_together(self, probes: Sequence[ColumnProbe], deadline: Deadline) -> list[Evidence]:
        asked_at = self._clock()
        found = self._read("a table", deadline, lambda session: probe_together(session, probes, asked_at))
        return [Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts) for facts in found]

    def select(
        self,
        table: str,
        sql: str,
        deadline: Deadline,
        *,
        values: Mapping[str, str] | None = None,
        limit: int = 1000,
    ) -> list[tuple[Any, ...]]:
        """The first rows of a SELECT of ours, never a user's. Raises Unresolved for a missing name.

        In `sql`, {table} and {some_column} become quoted names, as the catalogue spells them.
        {some_column:iso} is a time as ISO text, and {key:value} is `values[key]` as a string literal.
        """
        return self._read(
            table, deadline, lambda session: select_rows(session, table, sql, values or {}, limit)
        )

    def load_times(self, probe: ColumnProbe, deadline: Deadline, span: timedelta = LOAD_HISTORY) -> LoadTimes:
        """The hours within `span` that have a row. Raises Unresolved for a missing name."""
        now = self._clock()
        return self._read(probe.table, deadline, lambda session: read_load_times(session, probe, span, now))

    def close(self) -> None:
        self._dialect.engine.dispose()

    def _read(self, subject: str, deadline: Deadline, work: Callable[[Session], T]) -> T:
        try:
            return self._dialect.run(deadline, lambda opened: work(Session(self._dialect, opened, deadline)))
        except (DBAPIError, DialectError) as error:
            raise self._explain(error, subject, deadline) from None

    def _explain(self, error: DBAPIError | DialectError, subject: str, deadline: Deadline) -> SourceError:
        if not deadline.remaining:
            return deadline.missed_by(self._label)
        if isinstance(error, DialectError):
            return SourceError(f"{self._label} could not be read: {self._first_line(str(error))}.")
        if error.orig and self._dialect.is_lock(error.orig):
            time.sleep(min(LOCK_PATIENCE / 2, deadline.remaining))
            return Locked(f"{self._label} has {subject} locked by another session.")
        message = self._first_line(self._dialect.describe(error.orig or error))
        if error.connection_invalidated:  # a pooled connection that a restart has closed
            time.sleep(min(LOCK_PATIENCE / 2, deadline.remaining))
            return SourceBusy(f"{self._label} dropped the connection: {message}.")
        if error.statement is None:
            return SourceError(f"{self._label} could not be opened: {message}. Check its url.")
        return SubjectError(f"{self._label} refused the query: {message}.")

    def _first_line(self, message: str) -> str:
        # Later lines quote the statement, or values from the table.
        return self._redact.line(self._redact(message).partition("\n")[0]).rstrip(".")
