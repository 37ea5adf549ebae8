"""Bounded, read-only probes of a user's database."""

import time

from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from rescue_app.core.evidence import WAREHOUSE, Evidence, Facts, Mode
from rescue_app.core.spec import ColumnProbe, Probe
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline, SourceBusy, SourceError
from rescue_app.warehouse.columns import probe_column
from rescue_app.warehouse.dialects import DIALECTS
from rescue_app.warehouse.dialects.base import LOCK_PATIENCE
from rescue_app.warehouse.queries import probe_query
from rescue_app.warehouse.session import Session


class Warehouse:
    def __init__(self, label: str, url: URL, redact: Redactor, clock: Clock) -> None:
        self._label = label
        self._dialect = DIALECTS[url.get_backend_name()](url)
        self._redact, self._clock = redact, clock

    def probe(self, probe: Probe, deadline: Deadline) -> Evidence:
        """Live evidence, or SourceError."""
        asked_at = self._clock()
        try:
            with self._dialect.connect(deadline) as connection:
                session = Session(self._dialect, connection, deadline)
                facts: Facts = (
                    probe_column(session, probe, asked_at)
                    if isinstance(probe, ColumnProbe)
                    else probe_query(session, probe)
                )
        except DBAPIError as error:
            raise self._explain(error, probe, deadline) from None
        return Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts)

    def close(self) -> None:
        self._dialect.engine.dispose()

    def _explain(self, error: DBAPIError, probe: Probe, deadline: Deadline) -> SourceError:
        subject = probe.table if isinstance(probe, ColumnProbe) else "a table in this query"
        if not deadline.remaining:
            return deadline.missed_by(self._label)
        if error.orig and self._dialect.is_lock(error.orig):
            time.sleep(min(LOCK_PATIENCE / 2, deadline.remaining))
            return SourceBusy(f"{self._label} has {subject} locked by another session.")
        # Later lines quote the statement, or values from the table.
        message = self._redact.line(self._redact(str(error.orig)).partition("\n")[0]).rstrip(".")
        if error.connection_invalidated:  # a pooled connection that a restart has closed
            time.sleep(min(LOCK_PATIENCE / 2, deadline.remaining))
            return SourceBusy(f"{self._label} dropped the connection: {message}.")
        if error.statement is None:
            return SourceError(f"{self._label} could not be opened: {message}. Check its url.")
        return SourceError(f"{self._label} refused the query: {message}.")
