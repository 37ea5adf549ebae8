"""What `rescue dbt` says of one invocation: that it began, that it is still going, or how it ended."""

import signal
from contextlib import suppress
from datetime import datetime

from pydantic import Field

from rescue_app.core.dbt_runs.history import OF_WRAPPER, Command, Run
from rescue_app.dbt.artifacts import Name, Part, UniqueId
from rescue_app.dbt.errors import error_line
from rescue_app.dbt.run_results import Moment, Words
from rescue_app.runtime.redaction import Redactor


class Invocation(Part):
    id: str = Field(pattern=r"^[\w-]{8,64}$")
    project: Name = ""
    command: Name
    select: Words = ()
    exclude: Words = ()
    selector: Name = ""
    nodes: tuple[UniqueId, ...] = ()
    target: Name = ""
    default_target: Name | None = None
    started_at: Moment
    ended_at: Moment | None = None
    exit_code: int | None = Field(
        None, gt=-(2**32), lt=2**32
    )  # negative for a signal; unknown if `rescue dbt` was killed too
    wrote_results: bool = False
    error: str = ""

    def run(self, now: datetime, redact: Redactor) -> Run:
        crash = self._crash() if self.ended_at else None
        return Run(
            id=OF_WRAPPER + self.id,
            command=Command(self.command, self.select, self.exclude, self.selector),
            started_at=self.started_at,
            heard_at=now,
            ended_at=self.ended_at,
            target=self.target,
            default_target=self.default_target,
            nodes=self.nodes if crash or not self.ended_at else (),
            crash=crash,
            error=error_line(self.error, redact) if crash else "",
        )

    def _crash(self) -> str | None:
        """dbt exits with 1 when it ran to its end and a node failed. Its results then say which."""
        code = self.exit_code
        if code == 0 or (self.wrote_results and code in (1, None)):
            return None
        with suppress(ValueError):
            if code is not None and code < 0:
                return f"was stopped by {signal.Signals(-code).name}"
        return "was killed" if code is None else f"exited with code {code}"
