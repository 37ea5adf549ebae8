"""Reads what one invocation of dbt left on disk. After a crash, the files are those of the run before."""

import json
import re
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property

from rescue_app.dbt.command_line import CommandLine
from rescue_app.dbt.errors import error_line
from rescue_app.dbt.invocation import Invocation
from rescue_app.dbt.log import read_log
from rescue_app.dbt.manifest import ManifestError
from rescue_app.dbt.manifest_file import MANIFEST, read_manifest
from rescue_app.dbt.run_results import RUN_RESULTS, RunResultsError, parse_run_results
from rescue_app.dbt.selectors import tables_run_by
from rescue_app.runtime.redaction import Redactor

_SECRET_NAME = re.compile(r"SECRET|PASSW|_PASS$|_PWD$|TOKEN|_KEY$", re.IGNORECASE)
_FILE_CLOCK_SECONDS = 2  # some file systems round their times down


@dataclass(frozen=True)
class Seen:
    invocation: Invocation
    run_results: bytes | None = None
    manifest: bytes | None = None
    notes: tuple[str, ...] = ()


class Observer:
    def __init__(self, line: CommandLine, started_at: datetime) -> None:
        self._line, self._started_at, self._id = line, started_at, secrets.token_hex(8)
        # dbt's own secrets are known only where it runs.
        self._redact = Redactor(
            v for name, v in line.environment.items() if _SECRET_NAME.search(name) and v[3:]
        )

    def running(self) -> Seen:
        return Seen(self._invocation.model_copy(update={"nodes": self._selected()}))

    def ended(self, exit_code: int | None) -> Seen:
        results, manifest, notes, unusable = None, None, [], ""
        try:
            results = self._own_results()
        except RunResultsError as error:
            unusable = f"{self._line.artifacts / RUN_RESULTS} was not reported. {error}"
        if results:
            with suppress(OSError):
                manifest = (self._line.artifacts / MANIFEST).read_bytes()
        elif exit_code == 0:
            notes.append(
                unusable
                or f"dbt wrote no new {RUN_RESULTS} in {self._line.artifacts}, so no result was reported."
            )
        failed = exit_code != 0
        ending = {
            "ended_at": datetime.now(UTC),
            "exit_code": exit_code,
            "wrote_results": bool(results),
            "nodes": self._selected() if failed else (),
            "error": self._logged_error() if failed else "",
        }
        return Seen(self._invocation.model_copy(update=ending), results, manifest, tuple(notes))

    @cached_property
    def _invocation(self) -> Invocation:
        line, command = self._line, self._line.command
        return Invocation(
            id=self._id,
            project=line.project_name,
            command=command.which,
            select=command.select,
            exclude=command.exclude,
            selector=command.selector,
            target=line.target,
            default_target=line.default_target,
            started_at=self._started_at,
        )

    def _own_results(self) -> bytes | None:
        """Raises RunResultsError."""
        with suppress(OSError):
            content = (self._line.artifacts / RUN_RESULTS).read_bytes()
            if (parsed := parse_run_results(content)).metadata.generated_at >= self._started_at:
                file = json.loads(content)
                if parsed.is_from_fusion:  # which leaves these out
                    given = {"empty": self._line.is_trial, "target": self._line.target}
                    file["args"] = asdict(self._line.command) | given | (file.get("args") or {})
                for result in file["results"]:
                    result["message"] = self._redact(str(result.get("message") or ""))
                if args := file.get("args"):  # variables and the rest of the command line may hold secrets
                    args |= {"vars": {}, "invocation_command": f"dbt {self._line.command.which}"}
                return json.dumps(file).encode()
        return None

    def _selected(self) -> tuple[str, ...]:
        """Empty if all were, or if only dbt could tell."""
        command = self._line.command
        if command.select or command.exclude:
            with suppress(ManifestError):
                return tuple(
                    sorted(tables_run_by(command, read_manifest(self._line.artifacts / MANIFEST)) or ())
                )
        return ()

    def _logged_error(self) -> str:
        with suppress(OSError):
            if self._line.log.stat().st_mtime >= self._started_at.timestamp() - _FILE_CLOCK_SECONDS:
                which = ("", self._line.command.which)  # a log at the level `info` names no command
                own = [run for run in read_log(self._line.log) if run.command.which in which]
                return error_line(own[-1].error or "", self._redact) if own else ""
        return ""
