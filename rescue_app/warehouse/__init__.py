"""Bounded, read-only probes of a user's database."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError

from rescue_app.core.evidence import WAREHOUSE, Cost, Evidence, Facts, Mode, Obstacle
from rescue_app.core.facts.contents import ContentProbe
from rescue_app.core.spec import ColumnProbe, Probe
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import OutOfTime, OverBudget, SourceError
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse.batch import probe_together
from rescue_app.warehouse.catalogue import Unresolved
from rescue_app.warehouse.columns import probe_column
from rescue_app.warehouse.contents import read_contents
from rescue_app.warehouse.dialects import DIALECTS
from rescue_app.warehouse.dialects.base import DialectError, GaveWay, Options
from rescue_app.warehouse.errors import Locked, ReadAttempt, Yielded
from rescue_app.warehouse.horizons import Horizons
from rescue_app.warehouse.load_times import LoadTimes, read_load_times
from rescue_app.warehouse.queries import probe_query
from rescue_app.warehouse.selects import select_rows
from rescue_app.warehouse.session import Session

__all__ = ["LOAD_HISTORY", "LoadTimes", "Unresolved", "Warehouse"]

T = TypeVar("T")
LOAD_HISTORY = timedelta(days=14)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.2  # seconds, before a read that gave way is made again


class Warehouse:
    """Every read raises SourceError when it fails, and SourceBusy when another try may work."""

    def __init__(
        self, label: str, url: URL, redact: Redactor, clock: Clock, options: Options | None = None
    ) -> None:
        self._label = label
        self._dialect = DIALECTS[url.get_backend_name()](url, options or Options())
        self._redact, self._clock, self._horizons = redact, clock, Horizons()

    def probe(self, probe: Probe, deadline: Deadline) -> Evidence:
        def read(session: Session) -> Evidence:
            asked_at, began = self._clock(), time.monotonic()
            facts: Facts = (
                probe_column(session, probe, asked_at)
                if isinstance(probe, ColumnProbe)
                else probe_query(session, probe)
            )
            cost = Cost(round(time.monotonic() - began, 4), session.bytes_billed)
            return Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts, cost=cost)

        subject = probe.table if isinstance(probe, ColumnProbe) else "a table in this query"
        return self._read(subject, deadline, read, probe)

    def contents(self, probes: Sequence[ContentProbe], deadline: Deadline) -> list[Evidence]:
        """Several tables must all be small, and they fail together. Raises Unresolved for a missing name."""

        def read(session: Session) -> list[Evidence]:
            asked_at, began = self._clock(), time.monotonic()
            found = read_contents(session, probes, asked_at)
            cost = Cost(round((time.monotonic() - began) / len(probes), 4), session.bytes_billed)
            return [Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts, cost=cost) for facts in found]

        return self._read(probes[0].table.table, deadline, read, probes[0].table)

    @property
    def batches(self) -> bool:
        return self._dialect.batches

    def probe_together(self, probes: Sequence[ColumnProbe], deadline: Deadline) -> list[Evidence | None]:
        """None for a table that must be probed by itself."""
        asked_at = self._clock()
        found = self._read("a table", deadline, lambda session: probe_together(session, probes, asked_at))
        return [Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts) if facts else None for facts in found]

    def select(
        self,
        table: str,
        sql: str,
        deadline: Deadline,
        *,
        values: Mapping[str, str] | None = None,
        beside: Mapping[str, str] | None = None,
        within: ColumnProbe | None = None,
        limit: int = 1000,
    ) -> list[tuple[Any, ...]]:
        """The first rows of a SELECT of ours, never a user's. Raises Unresolved for a missing name.

        In `sql`, {table} and {some_column} become quoted names, as the catalogue spells them.
        {some_column:iso} is a time as ISO text, and {key:value} is `values[key]` as a string literal.
        {other.table} and {other.some_column} are of the table `beside[other]`. {within} is the condition
        of that probe's filter and lookback.
        """
        bounds = (within, self._clock()) if within else None
        return self._read(
            table,
            deadline,
            lambda session: select_rows(session, table, sql, values or {}, limit, beside or {}, bounds),
            within,
        )

    def rows(self, subject: str, deadline: Deadline, *selects: str) -> list[tuple[Any, ...]]:
        """Run our own statements, in this database's dialect, in one transaction.

        Return the last one's rows.
        """
        answers = self._read(subject, deadline, lambda session: [session.rows(sql) for sql in selects])
        return [tuple(row) for row in answers[-1]]

    def load_times(self, probe: ColumnProbe, deadline: Deadline, span: timedelta = LOAD_HISTORY) -> LoadTimes:
        """The hours within `span` that have a row. Raises Unresolved for a missing name."""
        now = self._clock()
        return self._read(
            probe.table, deadline, lambda session: read_load_times(session, probe, span, now), probe
        )

    def run(self, subject: str, deadline: Deadline, work: Callable[[Session], T]) -> T:
        """Run `work` on a read-only session. `subject` is the table that an error should name."""
        return self._read(subject, deadline, work)

    def close(self) -> None:
        self._dialect.engine.dispose()

    def _read(
        self, subject: str, deadline: Deadline, work: Callable[[Session], T], probe: Probe | None = None
    ) -> T:
        """A read that gives way is made again until the deadline, and is never called slow for that."""
        yielded, pause = None, _FIRST_PAUSE
        while True:
            try:
                return self._attempt(subject, deadline, work, probe)
            except GaveWay as reason:
                yielded = Yielded(
                    f"{self._label} has not been read for {subject}: {reason}.", Obstacle.GAVE_WAY
                )
            except SourceError as error:
                if yielded and (
                    isinstance(error, OutOfTime | OverBudget) or error.obstacle is Obstacle.TOO_SLOW
                ):
                    raise yielded from None
                if not (yielded and isinstance(error, Locked)):  # by the writer that we gave way to
                    raise
            # Readers that collided would do so again without the chance.
            time.sleep(min(pause * random.uniform(0.5, 1.5), deadline.remaining))
            if not deadline.remaining:
                raise yielded
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _attempt(
        self, subject: str, deadline: Deadline, work: Callable[[Session], T], probe: Probe | None
    ) -> T:
        read = ReadAttempt(self._label, self._dialect, self._redact, deadline, subject, probe)

        def in_session(connection: Connection) -> T:
            read.session = Session(self._dialect, connection, deadline, self._redact, self._horizons)
            return work(read.session)

        try:
            return self._dialect.run(deadline, in_session)
        except (DBAPIError, DialectError) as error:
            raise read.explain(error) from None
