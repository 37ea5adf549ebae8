"""One clock for PostgreSQL, dlt, dbt and `rescue`, set from outside by libfaketime."""

import math
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

OPENED = datetime(2025, 9, 1, 7, tzinfo=UTC)  # a Monday
_FILE = "FAKETIME_TIMESTAMP_FILE"


def restart_with_faketime(arguments):
    """Replaces this process with one whose clock, and whose children's, can be set. Returns if this is it."""
    if _FILE in os.environ:
        return
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        sys.exit("The drill needs libfaketime. Try: apt install libfaketime")
    environment = os.environ | {
        "LD_PRELOAD": str(library),
        "PYTHONPATH": str(Path(__file__).with_name("startup")),
        _FILE: os.devnull,
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",  # deadlines run in real seconds
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # with it, threads spin on Python's global lock
        "NO_FAKE_STAT": "1",  # or every file would look as if it had just been written
        "FAKE_UTIME": "0",
    }
    os.execve(sys.executable, [sys.executable, *arguments], environment)


def now():
    return datetime.now(UTC)


def start(file, when):
    """This process, and those that it starts from now on, keep the time that `file` says."""
    os.environ[_FILE] = str(file)
    set_to(when)


def set_to(when):
    """Moves the clock to `when` or up to a second later, and lets it run on.

    Never earlier: a clock just short of 02:00 would reach 02:00 a second time on the same night.
    """
    file = Path(os.environ[_FILE])
    shift = float(file.read_text()) if file.exists() else 0
    draft = file.with_suffix(".new")
    draft.write_text(f"{math.ceil(shift + when.timestamp() - time.time()):+}")
    draft.replace(file)
    assert 0 <= (now() - when).total_seconds() < 60, f"the clock was set to {when}, and says {now()}"


def redate_new_files(folder):
    """The kernel stamps files with the real time, which is later than any of the drill's."""
    at = time.time()
    for path in folder.rglob("*"):
        if path.stat().st_mtime > at:
            os.utime(path, (at, at))
