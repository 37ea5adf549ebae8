"""The run_results.json files in an artifacts folder. dagster-dbt writes each into a subfolder of its own."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rescue_app.core.spec import digest
from rescue_app.dbt.artifacts import failing_as, read
from rescue_app.dbt.run_results import RUN_RESULTS, RunResults, RunResultsError, parse_run_results

_MOST_FILES, _MOST_LOGS = 100, 10
_PAUSES = (0.1, 0.2, 0.4)
_JUST_WRITTEN_SECONDS = 2


@dataclass(frozen=True)
class ResultsFile:
    path: Path
    written_at: float
    stamp: str  # changes whenever the file does

    def read(self) -> RunResults:
        """Raises RunResultsError. dbt writes in place, so a file that is being written gets a moment."""
        with failing_as(RunResultsError):
            for pause in _PAUSES if abs(time.time() - self.written_at) < _JUST_WRITTEN_SECONDS else ():
                with suppress(RunResultsError):
                    return parse_run_results(read(self.path))
                time.sleep(pause)
            return parse_run_results(read(self.path))


def results_file(folder: Path) -> ResultsFile | None:
    """Raises OSError, unless there is simply no such file."""
    path = folder / RUN_RESULTS
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    stamp = digest([str(path), found.st_mtime_ns, found.st_ctime_ns, found.st_size])
    return ResultsFile(path, found.st_mtime, stamp)


def results_files(folder: Path) -> list[ResultsFile]:
    """Return the most recent results files, oldest first. Raises OSError."""
    found = [results_file(folder)]
    for each in _subfolders(folder):
        with suppress(PermissionError):  # such as lost+found
            found.append(results_file(each))
    return sorted(filter(None, found), key=lambda file: file.written_at)[-_MOST_FILES:]


def logs_without_results(folder: Path) -> list[Path]:
    """Return the most recent logs in subfolders where dbt wrote no results."""
    written = {}
    with suppress(OSError):
        for each in _subfolders(folder):
            with suppress(OSError):
                if not (each / RUN_RESULTS).exists():
                    written[each / "dbt.log"] = (each / "dbt.log").stat().st_mtime
    return sorted(written, key=written.__getitem__)[-_MOST_LOGS:]


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry.path) for entry in entries if entry.is_dir()]
    except FileNotFoundError:  # as after `dbt clean`
        return []
