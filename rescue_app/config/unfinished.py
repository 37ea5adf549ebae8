"""Tells whether a settings file is only half written. Its first half can be valid settings."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def why_unfinished(path: Path, content: bytes, before: bytes) -> str | None:
    """Return the reason to think that `content`, which has replaced `before`, is not the whole file."""
    lost = before[len(content) :] if content and before.startswith(content) else b""
    if not content.endswith(b"\n") and lost.partition(b"\n")[0].strip() and b"\n" in lost.strip():
        return "It stops in the middle of a line, and the rest is gone. Save it again, or end that line."
    if writer := _writer_of(path):
        return f"Process {writer} still has it open for writing."
    return None


def _writer_of(path: Path) -> str | None:
    """Return the id of a process that is writing the file. Only Linux tells, and not of other users."""
    wanted = os.path.realpath(path)
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        with suppress(OSError):
            for each in descriptors.iterdir():
                with suppress(OSError):  # it was closed meanwhile
                    if os.readlink(each) == wanted and each.lstat().st_mode & stat.S_IWUSR:
                        return descriptors.parent.name
    return None
