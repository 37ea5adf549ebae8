"""Results that could not be saved. They wait in files, which every process on this machine reads."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from sqlalchemy import URL

from rescue_app import databases
from rescue_app.core.spec import digest
from rescue_app.runtime.folders import state_folder
from rescue_app.store.database import StoreError, decode, encode
from rescue_app.store.saving import LETTERS, Result

_MOST_KEPT = 50  # for each target

log = logging.getLogger(__name__)


def folders_for(store: URL) -> list[Path]:
    """Return the folders to try. The second is used if the first is on a full or read-only disk."""
    name = digest(databases.identity_of(store))
    if store.get_backend_name() == "sqlite":
        file = Path(store.database or "")
        lasting = file.with_name(f".{file.name}.unsaved")
    else:
        lasting = state_folder() / name
    with suppress(OSError):  # there may be no usable temporary folder
        return [lasting, Path(tempfile.gettempdir(), f"pipeline-rescue-{name}")]
    return [lasting]


class Unsaved:
    """An entry's name holds its target, its turn and its verdict, so that a listing sorts them."""

    def __init__(self, folders: list[Path], repeats_kept: int) -> None:
        self._folders, self.repeats_kept = folders, repeats_kept
        self._in_memory: dict[str, Result] = {}  # where no file could be written
        self._summaries: dict[str, Result] = {}
        self._lock = threading.Lock()

    def keep(self, result: Result) -> str:
        outcome = result.outcome
        name = f"{digest(outcome.target)}.{time.time_ns():020}.{outcome.id}.{LETTERS[outcome.review_kind]}"
        if not any(write_whole(folder, name, encode(result)) for folder in self._folders):
            self._in_memory[name] = result
        self._thin(outcome.target)
        return name

    def names(self, target: str | None = None) -> list[str]:
        """Oldest first within each target."""
        start = digest(target) if target else ""
        names = {name for name in (*list(self._in_memory), *self._file_names()) if name.startswith(start)}
        return sorted(names)

    def get(self, name: str) -> Result | None:
        for folder in filter(is_ours, self._folders):
            try:
                return decode(Result, (folder / name).read_text(encoding="utf-8"))
            except OSError:
                continue
            except (StoreError, UnicodeError):
                log.warning("An unsaved result is damaged, and was set aside as %s.", folder / f".{name}")
                with suppress(OSError):
                    (folder / name).rename(folder / f".{name}")
        return self._in_memory.get(name)

    def summaries(self) -> list[Result]:
        """Each result without its bulky parts, oldest first. A file is read only once."""
        with self._lock:
            known, self._summaries = self._summaries, {}
            for name in sorted(self.names(), key=lambda name: name.partition(".")[2]):
                if result := known.get(name) or self.get(name):
                    bare = replace(result.investigation, inputs="", answer="")
                    self._summaries[name] = replace(result, investigation=bare, fetched={}, readings=())
            return list(self._summaries.values())

    def drop(self, name: str) -> None:
        self._in_memory.pop(name, None)
        for folder in self._folders:
            with suppress(OSError):
                (folder / name).unlink()

    def _file_names(self) -> Iterator[str]:
        for folder in filter(is_ours, self._folders):
            with suppress(OSError):
                yield from (name for name in os.listdir(folder) if not name.startswith("."))

    def _thin(self, target: str) -> None:
        """Of a run of equal verdicts, keep enough to open or resolve an incident, and the newest."""
        names = self.names(target)
        runs = (list(run) for _, run in groupby(names, key=lambda name: name[-1]))
        kept = [name for run in runs for name in dict.fromkeys([*run[: self.repeats_kept], run[-1]])]
        for name in set(names) - set(kept[-max(_MOST_KEPT, self.repeats_kept + 1) :]):
            self.drop(name)


def write_whole(folder: Path, name: str, text: str) -> bool:
    """Write a file that survives a power cut, and return whether that worked."""
    partial = folder / f".{name}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not is_ours(folder):
            return False
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.rename(folder / name)
    except OSError:
        with suppress(OSError):
            partial.unlink()
        return False
    return True


def is_ours(folder: Path) -> bool:
    """Whether we own the folder. In a shared one, another user could plant a Healthy result."""
    try:
        owner = folder.lstat().st_uid
    except OSError:
        return False
    return not hasattr(os, "geteuid") or owner == os.geteuid()
