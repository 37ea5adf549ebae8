"""What databases that we reach over a pooled socket have in common."""

import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event

from rescue_app.runtime.deadline import Deadline, SocketGuard
from rescue_app.warehouse.dialects.base import CANCEL_GRACE, CONCURRENCY, Dialect
from rescue_app.warehouse.dialects.lookout import Lookout, Read

# Firewalls drop idle connections silently, often after five minutes.
_RECYCLE_SECONDS = 240


class ServerDialect(Dialect):
    """Its sockets are shut soon after the deadline, so a frozen server keeps no worker."""

    batches = True

    def __init__(self, url: URL, **engine_options: Any) -> None:
        self._current = threading.local()
        self.engine = create_engine(
            url, pool_size=CONCURRENCY + 1, pool_recycle=_RECYCLE_SECONDS, **engine_options
        )
        event.listen(self.engine, "do_connect", self._open)
        self._lookout = Lookout(self._connected, self._stop_blockers)

    @abstractmethod
    def _open(self, dialect: Any, record: Any, args: Any, options: dict[str, Any]) -> Any:
        """The driver's connection. It passes its socket to `_guard` as early as it can."""

    @abstractmethod
    def _begin(self, connection: Connection, deadline: Deadline) -> Read:
        """Start a read. Raises DialectError if the server is a replica that is not up to date."""

    @abstractmethod
    def _stop_blockers(self, connection: Connection, reads: Sequence[Read]) -> None:
        """Stop those reads that another session is waiting behind. `connection` is the lookout's own."""

    def _guard(self, record: Any, descriptor: int) -> None:
        record.info["descriptor"] = descriptor
        self._current.guard.watch(descriptor)

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        with self._connected(deadline) as connection:
            read = self._current.read = self._begin(connection, deadline)
            try:
                with self._lookout.over(read), self.reading(connection, ()):
                    yield connection
            finally:
                if read.stopped_for:  # a cancel may still be on its way to this connection
                    connection.invalidate()

    @contextmanager
    def reading(self, connection: Connection, statements: Sequence[str]) -> Iterator[None]:
        read: Read = self._current.read
        read.check()
        read.statement = statements[-1] if statements else None
        try:
            yield
        except Exception:
            if not self._current.guard.fired:  # or else the server has stopped answering
                read.check()
            raise
        finally:
            read.statement = None
        read.check()  # a cancelled function may return a number instead of an error

    @contextmanager
    def _connected(self, deadline: Deadline) -> Iterator[Connection]:
        with SocketGuard(deadline.remaining + CANCEL_GRACE) as guard:
            self._current.deadline, self._current.guard = deadline, guard
            with self.engine.connect() as connection:
                guard.watch(connection.info["descriptor"])
                yield connection
