"""Two answers side by side, for replay and for the compare page."""

from dataclasses import dataclass

from rescue_app.core import words
from rescue_app.core.checks import Check
from rescue_app.services.answer import Answer

# How an answer was delivered, not what it says.
_DELIVERY = {"saved", "not_saved_reason", "trace"}


@dataclass(frozen=True)
class FieldPair:
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class CheckPair:
    before: Check | None
    after: Check | None

    @property
    def check(self) -> Check:
        either = self.after or self.before
        assert either is not None
        return either

    @property
    def turned(self) -> bool:
        return (self.before and self.before.status) != (self.after and self.after.status)


def headline_pairs(before: Answer, after: Answer) -> list[FieldPair]:
    old, new = _headlines(before), _headlines(after)
    return [FieldPair(name, old[name], new[name]) for name in old]


def check_pairs(before: Answer, after: Answer) -> list[CheckPair]:
    """Those whose status differs come first."""
    old, new = ({check.ref: check for check in answer.checks} for answer in (before, after))
    return sorted((CheckPair(old.get(ref), new.get(ref)) for ref in old | new), key=lambda p: not p.turned)


def differing_parts(before: Answer, after: Answer) -> list[str]:
    old, new = (answer.model_dump(exclude=_DELIVERY) for answer in (before, after))
    return [name for name in old if old[name] != new[name]]


def _headlines(answer: Answer) -> dict[str, str]:
    decision = answer.decision
    return {
        "Verdict": decision.pipeline_status,
        "Likely issue": decision.likely_issue,
        "Connector": decision.connector_status or "none",
        "Data": decision.data_status or "no tables",
        "Causes": ", ".join(f"{cause.title} ({cause.certainty})" for cause in answer.causes) or "none",
        "Valid until": words.moment(answer.valid_until),
        "Spec version": answer.spec_version,
    }
