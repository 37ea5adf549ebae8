"""Watches, over a second connection, for a session that waits behind one of our reads."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import Connection

from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse.dialects.base import GaveWay

_TICK_SECONDS = 0.2
# A read stops if nobody has been able to look for this long, as when a pooler has no connection to spare.
_BLIND_SECONDS = 1.5
# Reads that stopped for want of a lookout are made again. It must not have lost its connection by then.
_LINGER_SECONDS = 0.6
_SHIFT = timedelta(seconds=30)  # the deadline of the lookout's own connection

TO_A_WRITER = "another session needed a lock on it, and our read gave way"
_BLIND = (
    "our read stopped, because no second connection was free to see whether it held up a writer. "
    "Allow our role one more connection"
)

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Read:
    """One connection's work, which may hold locks."""

    session_id: int
    cancel: Callable[[], None] | None  # None if only another connection can cancel it
    statement: str | None = None  # the one that is running
    stopped_for: str | None = None
    seen_at: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def stop(self, reason: str, cancel: Callable[[], object] | None) -> None:
        with self._lock:  # once it has ended, its connection may be another read's
            if not self.ended.is_set():
                self.stopped_for = self.stopped_for or reason
                if cancel:
                    with suppress(Exception):  # it is sent again at the next tick
                        cancel()

    def end(self) -> None:
        with self._lock:
            self.ended.set()

    def check(self) -> None:
        if self.stopped_for:
            raise GaveWay(self.stopped_for)


class Lookout:
    """A read that is over within one tick costs the database nothing."""

    def __init__(
        self,
        connect: Callable[[Deadline], AbstractContextManager[Connection]],
        stop_blockers: Callable[[Connection, Sequence[Read]], None],
    ) -> None:
        self._connect, self._stop_blockers = connect, stop_blockers
        self._reads: set[Read] = set()
        self._on_duty = threading.Lock()

    @contextmanager
    def over(self, read: Read) -> Iterator[None]:
        threading.Thread(target=self._stand_by, args=(read,), name="lookout-timer", daemon=True).start()
        try:
            yield
        finally:
            read.end()

    def _stand_by(self, read: Read) -> None:
        """Apart from looking, which may itself hang."""
        while not read.ended.wait(_TICK_SECONDS):
            self._reads.add(read)
            if self._on_duty.acquire(blocking=False):
                threading.Thread(target=self._look, name="lookout", daemon=True).start()
            # A cancel that arrives between two statements does nothing, so it is repeated.
            if read.cancel and (read.stopped_for or time.monotonic() - read.seen_at > _BLIND_SECONDS):
                read.stop(_BLIND, read.cancel)
        self._reads.discard(read)

    def _look(self) -> None:
        shift = Deadline.after(_SHIFT)
        try:
            with self._connect(shift) as connection:
                needed_at = time.monotonic()
                while shift.remaining > _BLIND_SECONDS and time.monotonic() - needed_at < _LINGER_SECONDS:
                    if reads := self._running():
                        looked_at = time.monotonic()
                        self._stop_blockers(connection, reads)
                        for read in reads:
                            read.seen_at = looked_at
                        needed_at = time.monotonic()
                    time.sleep(_TICK_SECONDS)
        except Exception as error:  # its message may repeat the URL
            log.info("Could not look for waiting writers: %s.", type(error).__name__)
        finally:
            self._on_duty.release()

    def _running(self) -> list[Read]:
        return [read for read in self._reads.copy() if not read.ended.is_set()]
