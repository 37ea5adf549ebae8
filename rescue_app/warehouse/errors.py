"""Turns a driver's error into one that says what is wrong and what would help."""

import time
from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError

from rescue_app.core.evidence import Obstacle
from rescue_app.core.spec import ColumnProbe, Probe, QueryProbe
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.errors import SourceBusy, SourceError, SubjectError
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse.advice import how_to_read_less
from rescue_app.warehouse.catalogue import find_table
from rescue_app.warehouse.dialects.base import LOCK_PATIENCE, Dialect, DialectError, Failure
from rescue_app.warehouse.session import Session

# A query that got less than this share of the deadline started late, and may not be slow.
_FAIR_SHARE = 1 / 3
# The warehouse decides these before it reads any row.
_REFUSED_UNREAD = (Failure.TOO_COSTLY, Failure.NEEDS_FILTER, Failure.TOO_MANY_LOCKS)


class Locked(SourceBusy, SubjectError):
    pass


class Yielded(SourceBusy, SubjectError):
    """The read gave way to other sessions, and that left it too little time."""


@dataclass
class ReadAttempt:
    """One attempt to read a warehouse, and how far it got."""

    label: str
    dialect: Dialect
    redact: Redactor
    deadline: Deadline
    subject: str
    probe: Probe | None
    session: Session | None = None  # once connected

    def explain(self, error: DBAPIError | DialectError) -> SourceError:
        if isinstance(error, DialectError):
            failure, said = error.failure, str(error)
        else:
            cause = error.orig or error
            failure, said = self.dialect.failure(cause), self.dialect.describe(cause)
        message = self._shown(said, failure).rstrip(".")
        if failure is Failure.TIMED_OUT:
            return self._too_slow() or self.deadline.missed_by(self.label)
        if not self.deadline.remaining:
            return self.deadline.missed_by(self.label)
        if known := self._known(failure, message):
            return known
        if isinstance(error, DialectError):
            return SourceError(f"{self.label} could not be read: {message}.")
        if error.connection_invalidated:  # a pooled connection that a restart has closed
            self._pause()
            return SourceBusy(f"{self.label} dropped the connection: {message}.")
        if error.statement is None:
            return SourceError(f"{self.label} could not be opened: {message}. Check its url.")
        return SubjectError(f"{self.label} refused the query: {message}.")

    def _shown(self, said: str, failure: Failure | None) -> str:
        line = self.redact(said).partition("\n")[0]  # later lines quote the statement
        if self.session and self.session.has_queried and failure not in _REFUSED_UNREAD:
            return error_without_values(line, self.redact)
        return self.redact.line(line)

    def _known(self, failure: Failure | None, message: str) -> SourceError | None:
        refused = f"{self.label} refused the query: {message}."
        match failure:
            case Failure.LOCKED:
                self._pause()
                return Locked(f"{self.label} has {self.subject} locked by another session.")
            # This affects the whole warehouse, so its pipelines share one incident.
            case Failure.REPLICA_BEHIND:
                return SourceError(
                    f"{self.label} is {message}. Its tables may differ from the primary's.",
                    Obstacle.REPLICA_BEHIND,
                )
            case Failure.HIDDEN_ROWS:
                return SubjectError(
                    f"{self.label} may hide rows of {self.subject} from us by row-level security. "
                    f"{self.dialect.hidden_rows_advice}",
                    Obstacle.HIDDEN_ROWS,
                )
            case Failure.NO_GRANT:
                return SubjectError(f"{self.label} does not let us read {self.subject}: {message}.")
            case Failure.TOO_COSTLY:
                return SubjectError(f"{refused} {self._advice('max_bytes_billed')}", Obstacle.TOO_SLOW)
            case Failure.TOO_MANY_LOCKS:
                return SubjectError(
                    f"{self.label} was not asked about {self.subject}, as other sessions could have failed: "
                    f"{message}. Give it a `lookback` on the date that partitions it (`partition_column`), "
                    "or raise the server's max_locks_per_transaction."
                )
            case Failure.NEEDS_FILTER if isinstance(self.probe, ColumnProbe):
                advice = self.dialect.filter_advice(message)
                return SubjectError(f"{self.label} refused the query: {advice}.", Obstacle.TOO_SLOW)
            case Failure.BAD_SQL | Failure.NEEDS_FILTER if self._ran_users_sql:
                return SubjectError(refused, Obstacle.BAD_QUERY)
        return None

    @property
    def _ran_users_sql(self) -> bool:
        has_some = isinstance(self.probe, QueryProbe) or bool(self.probe and self.probe.filter)
        return has_some and bool(self.session and self.session.sql)

    def _too_slow(self) -> SourceError | None:
        allowed = self.deadline.allowed.total_seconds()
        if not self.session or self.session.query_seconds < allowed * _FAIR_SHARE:
            return None
        query = "this query" if isinstance(self.probe, QueryProbe) else f"our query on {self.subject}"
        return SubjectError(
            f"{self.label} is answering, but {query} did not finish within {allowed:g} s and was cancelled. "
            f"{self._advice('deadline')}",
            Obstacle.TOO_SLOW,
        )

    def _advice(self, limit: str) -> str:
        if isinstance(self.probe, ColumnProbe) and self.session and self.session.sql:
            # The session still holds the catalogue, so this asks the database nothing.
            table = find_table(self.session, self.probe.table)
            return self.redact.line(how_to_read_less(table, self.probe, limit), 800)
        return f"Make it read fewer rows, or raise the warehouse's `{limit}`."

    def _pause(self) -> None:
        time.sleep(min(LOCK_PATIENCE / 2, self.deadline.remaining))
