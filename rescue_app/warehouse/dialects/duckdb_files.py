"""A file system through which DuckDB reads a database without taking the lock that keeps its loader out."""

import fcntl
import os
import struct
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem

from rescue_app.warehouse.dialects.unlocked import FileState

PROTOCOL = "unlocked"


def has_writer(path: str) -> bool:
    """Whether another process has the file open for writing. Asking takes no lock."""
    # struct flock, whose type comes first on Linux and last on macOS and BSD.
    layout, place = ("hhqqi", 0) if sys.platform == "linux" else ("qqihh", 3)
    asked = [fcntl.F_RDLCK if each == place else 0 for each in range(5)]
    with open(path, "rb") as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *asked).ljust(64, b"\0"))
    return bool(struct.unpack_from(layout, answer)[place] != fcntl.F_UNLCK)


class UnlockedFiles(AbstractFileSystem):  # type: ignore[misc]
    protocol = PROTOCOL
    cachable = False

    def __init__(self, path: str, state: FileState) -> None:
        super().__init__()
        self._path, self._state = path, state

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": os.path.getsize(self._own(path))}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(os.path.getmtime(self._own(path)), UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> "_File":
        return _File(self._own(path), self._state)

    def _own(self, path: str) -> str:
        local: str = self._strip_protocol(path)
        if local != self._path and not local.startswith(f"{self._path}.wal"):
            raise FileNotFoundError(local)
        return local


class _File:
    def __init__(self, path: str, state: FileState) -> None:
        self._file, self._state = open(path, "rb", buffering=0), state  # noqa: SIM115
        # DuckDB's threads seek and then read, and may interleave.
        self._positions: dict[int, int] = {}

    def seek(self, position: int) -> None:
        self._positions[threading.get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def read(self, size: int) -> bytes:
        block = os.pread(self._file.fileno(), size, self.tell())
        # A checkpoint reuses blocks. DuckDB must never decode one that now belongs to other data.
        if self._state.has_changed:
            raise OSError("The file has changed.")
        self.seek(self.tell() + len(block))
        return block

    def close(self) -> None:
        self._file.close()
