"""Reads a database file without locking it. The read counts only if the file did not change meanwhile."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rescue_app.warehouse.dialects.base import GaveWay

# Two writes within one tick of the file system's clock get the same time.
_TICK_SECONDS, _WHOLE_SECONDS_TICK = 0.02, 2.0


class FileState:
    """Some files as they were at one moment. Take it before checking that no writer is at work."""

    def __init__(self, *paths: str) -> None:
        self._paths = paths
        self._marks = self._now()
        written = max((mark[0] for mark in self._marks if mark), default=0)
        tick = _TICK_SECONDS if written % 10**9 else _WHOLE_SECONDS_TICK
        if 0 < (wait := written / 1e9 + tick - time.time()) <= 2 * tick:
            time.sleep(wait)

    @property
    def has_changed(self) -> bool:
        return self._now() != self._marks

    @contextmanager
    def unchanged(self, advice: str = "") -> Iterator[None]:
        """Any result or error from a file that has changed is void."""
        try:
            yield
        except Exception:
            if not self.has_changed:
                raise
        else:
            if not self.has_changed:
                return
        raise GaveWay(f"its file was written to during our read{advice}")

    def _now(self) -> list[tuple[int, int, int] | None]:
        return [_mark(path) for path in self._paths]


def _mark(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino
