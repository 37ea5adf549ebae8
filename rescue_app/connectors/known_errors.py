"""Remembers the error of each failure, because an orchestrator can only send the whole of its log."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError

K = TypeVar("K", bound=Hashable)

_REMEMBERED = 2000


class KnownErrors(Generic[K]):
    """What `read` returns is kept. If it raises SourceError, the log is read again next time."""

    def __init__(self, read: Callable[[K, Deadline], str | None]) -> None:
        self._read = read
        self._known: dict[K, str | None] = {}

    def of(self, failure: K, deadline: Deadline) -> str | None:
        try:
            return self._known[failure]
        except KeyError:
            if not deadline.remaining:
                return None
        try:
            error = self._read(failure, deadline)
        except SourceError:  # it has failed all the same
            return None
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        self._known[failure] = error
        return error
