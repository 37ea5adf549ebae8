"""Known-bad builds: one deliberate fault each, and the assertion that has to notice it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from false_green import Invalid
from suite.results import ScenarioResult, failures

FOLDER = Path(__file__).resolve().parents[1] / "known_bad"

_FORMAT = re.compile(
    r"Fault: (?P<fault>.+)\nCaught-by: (?P<caught_by>\S+)\n(?:Trips-alarm-in: (?P<alarm>\S+)\n)?\n"
    r"--- a/(?P<path>.+)\n\+\+\+ b/(?P=path)\n@@ .*\n(?P<hunk>(?:[-+ ].*\n)+)"
)


@dataclass(frozen=True)
class Patch:
    name: str
    fault: str
    caught_by: str
    trips_alarm_in: str | None
    path: str
    before: str
    after: str

    def apply(self, source: Path) -> None:
        """Stricter than `git apply`: line numbers are ignored, and the lines must occur exactly once."""
        file = source / self.path
        if not (file.is_file() and file.resolve().is_relative_to(source.resolve())):
            raise Invalid(f"the patch does not apply: the build has no {self.path}")
        text, lines = file.read_text(encoding="utf-8"), re.compile(f"(?m)^{re.escape(self.before)}")
        patched, found = lines.subn(lambda _: self.after, text)
        if found != 1:
            raise Invalid(f"the patch does not apply: its lines occur {found} times in {self.path}, not once")
        file.write_text(patched, encoding="utf-8")

    def escape(self, results: Sequence[ScenarioResult]) -> str | None:
        """How the fault got past what should have caught it. Failing for another reason is no catch."""
        if self.caught_by not in failures(results):
            return f"{self.caught_by} did not fail"
        alarmed = [result.id for result in results if result.false_green_detected and result.sentry_errors]
        if self.trips_alarm_in and self.trips_alarm_in not in alarmed:
            return f"{self.trips_alarm_in} did not give both false_green.detected and a Sentry error"
        return None


def load_patches() -> dict[str, Patch]:
    return {file.stem: _parse(file) for file in sorted(FOLDER.glob("*.patch"))}


def _parse(file: Path) -> Patch:
    parts = _FORMAT.fullmatch(file.read_text(encoding="utf-8").rstrip("\n") + "\n")
    if not parts:
        raise Invalid(f"{file.name} must hold Fault: and Caught-by: lines, a blank line, and one hunk")
    lines = parts["hunk"].splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != left_out) for left_out in "+-")
    return Patch(file.stem, parts["fault"], parts["caught_by"], parts["alarm"], parts["path"], before, after)
