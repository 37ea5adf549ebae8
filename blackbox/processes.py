"""Child processes that end by a deadline and leave nothing running."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from false_green import Invalid

Command = Sequence[str | Path]


def unwind_on_termination() -> None:
    """Children have their own process groups, so only our `finally` blocks can end them."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def start(
    command: Command, cwd: Path, env: Mapping[str, str] | None, out: IO[bytes], err: IO[bytes]
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0
        )
    except OSError as error:
        raise Invalid(f"cannot run {command[0]}: {error.strerror}") from None


def end(process: subprocess.Popen[bytes], grace_seconds: float) -> None:
    """Asks the process to stop, then kills whatever is left of its group."""
    try:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace_seconds)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)


def run(
    purpose: str, command: Command, cwd: Path, seconds: float, env: Mapping[str, str] | None = None
) -> bytes:
    """The command's standard output. Any failure is Invalid, named after `purpose`."""
    # Files, not pipes: a grandchild that holds a pipe open would outlast the deadline.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = start(command, cwd, env, out, err)
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise Invalid(f"{purpose} took more than {seconds:g} s") from None
        finally:
            end(process, 2)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise Invalid(f"{purpose} failed: {last_words(err.read() or out.read())}")
        return out.read()


def last_words(output: bytes) -> str:
    """The last error that a program named, or else the end of its output, on one line."""
    text = output.decode(errors="replace").strip()
    # pip and gunicorn both follow the real error with lines that say nothing.
    errors = re.findall(r"(?m)^ *((?:[\w.]+(?:Error|Exception)|ERROR): .*)", text)
    return " ".join(" ".join(errors[-1:] or text.splitlines()[-4:]).split())[:500] or "no output"
