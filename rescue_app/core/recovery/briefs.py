"""A brief for people outside engineering: what is affected, what is known, and what is being done."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.causes.catalogue import Cause, Certainty
from rescue_app.core.checks.model import Check
from rescue_app.core.markdown import escaped
from rescue_app.core.spec import digest

AFFECTED, KNOWN, BEING_DONE = "What is affected", "What we know", "What is being done"
_BULLETS = re.compile(r"^(([-*+\u2013\u2014]|\d{1,2}[.)])(\s+|$)|\u2022\s*)+")


@dataclass(frozen=True)
class BriefText:
    status: str  # a person cannot edit this
    sections: tuple[tuple[str, tuple[str, ...]], ...]

    @property
    def digest(self) -> str:
        return digest(asdict(self))

    @property
    def marks(self) -> list[str]:
        """A digest of each point. The editor sends them back, so that our points can be told from edits."""
        return [_mark(line) for _, lines in self.sections for line in lines]

    def edited(self, typed: Mapping[str, str]) -> "BriefText":
        """Apply a person's edits. `typed` maps each heading to its text, with one point on each line."""
        sections = (
            (heading, _points(typed[heading]) if heading in typed else lines)
            for heading, lines in self.sections
        )
        return replace(self, sections=tuple(each for each in sections if each[1]))

    def with_edits_of(self, typed: Mapping[str, str], marks: Collection[str]) -> "BriefText":
        """Carry over the edits made to an older draft, which had these `marks`.

        What the person wrote or deleted stays so. Our own points give way to this draft's.
        """

        def merged(ours: tuple[str, ...], text: str) -> tuple[str, ...]:
            points = _points(text)
            kept = (line for line in ours if line in points or _mark(line) not in marks)
            return tuple(dict.fromkeys([*kept, *(line for line in points if _mark(line) not in marks)]))

        sections = (
            (heading, merged(lines, typed[heading]) if heading in typed else lines)
            for heading, lines in self.sections
        )
        return replace(self, sections=tuple(sections))


@dataclass(frozen=True)
class Brief:
    id: str
    target: str
    investigation_id: str
    text: BriefText
    who: str
    approved_at: datetime
    edited: bool = False

    @property
    def signed(self) -> str:
        verb = "Edited and approved" if self.edited else "Approved"
        return f"{verb} by {self.who} at {format.moment(self.approved_at)}"

    @property
    def markdown(self) -> str:
        blocks = [f"**{escaped(self.text.status)}**"]
        for heading, lines in self.text.sections:
            blocks += [f"### {escaped(heading)}", "\n".join(f"- {escaped(line)}" for line in lines)]
        return "\n\n".join([*blocks, f"{escaped(self.signed)}."]) + "\n"


def facts_of(checks: Sequence[Check], causes: Sequence[Cause]) -> set[tuple[str, ...]]:
    """Return the findings that a brief rests on. A brief stays valid while these are unchanged."""
    findings = {(each.node, each.id, each.status) for each in checks if each.blocks or each.failed}
    named = (each for each in causes if each.certainty is not Certainty.POSSIBLE)
    return {*findings, *((each.node, each.id) for each in named)}


def _points(typed: str) -> tuple[str, ...]:
    """Split typed text into points. Each gets a bullet when it is shown, so a typed one is dropped."""
    return tuple(filter(None, (_BULLETS.sub("", line.strip()) for line in typed.splitlines())))


def _mark(line: str) -> str:
    return digest([line])
