"""Two answers side by side, for replay and for the compare page."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from rescue_app.core import format
from rescue_app.core.checks.model import Check, Status
from rescue_app.services.investigate.answer import Answer

_SPAN = re.compile(r"\d+ (second|minute|hour|day)s?( and \d+ (second|minute|hour)s?)?|under a second")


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

    @property
    def changed(self) -> bool:
        """Its result, or what it says while it does not pass. Growing older is no change."""
        if self.turned or self.before is None or self.after is None:
            return True
        old, new = (
            [_SPAN.sub("", text) for text in (check.mode, check.observed, check.reason) if not check.passed]
            for check in (self.before, self.after)
        )
        return old != new


def headline_pairs(before: Answer, after: Answer) -> list[FieldPair]:
    old, new = _headlines(before), _headlines(after)
    return [FieldPair(name, old[name], new[name]) for name in old]


def check_pairs(before: Answer, after: Answer) -> list[CheckPair]:
    """Those whose status differs come first, then those that changed otherwise."""
    old, new = ({(check.pipeline, check.ref): check for check in answer.checks} for answer in (before, after))
    return sorted(
        (CheckPair(old.get(ref), new.get(ref)) for ref in old | new),
        key=lambda p: (not p.turned, not p.changed),
    )


def changed_by_replay(stored: Answer, replayed: Answer) -> list[str]:
    """Decisions only. A later release may reword, add fields, and add checks that leave the verdict alone."""
    known = {check.ref for check in stored.checks}
    changed = {
        "verdict": stored.decision.pipeline_status != replayed.decision.pipeline_status,
        "review kind": stored.decision.review_kind != replayed.decision.review_kind,
        "checks": any(pair.turned for pair in check_pairs(stored, replayed) if pair.before),
        # A check cut out of the file would otherwise pass for one that this release added.
        "count of checks": not _adds_up(stored),
        "causes": _causes(stored) != _causes(replayed, resting_on=known),
    }
    return [part for part, differs in changed.items() if differs]


def changed_by_new_rules(stored: Answer, replayed: Answer) -> list[str]:
    """Like `changed_by_replay`, but a new check counts as a change, because the user added it."""
    changed = {
        "verdict": stored.decision.pipeline_status != replayed.decision.pipeline_status,
        "checks": any(pair.turned for pair in check_pairs(stored, replayed)),
    }
    return [part for part, differs in changed.items() if differs]


def _adds_up(answer: Answer) -> bool:
    counts, found = answer.summary, Counter(check.status for check in answer.checks)
    stated = {Status.PASS: counts.passed, Status.FAIL: counts.failed, Status.UNKNOWN: counts.unknown}
    return found == Counter(stated) and found.total() == counts.total


def _causes(answer: Answer, resting_on: Collection[str] | None = None) -> list[tuple[str, str]]:
    """In order, and each once: how tables are grouped under a cause is wording."""
    causes = (
        (cause.id, cause.certainty)
        for cause in answer.causes
        if resting_on is None or any(ref in resting_on for ref in cause.checks)
    )
    return list(dict.fromkeys(causes))


def _headlines(answer: Answer) -> dict[str, str]:
    decision = answer.decision
    return {
        "Verdict": decision.pipeline_status,
        "Likely issue": decision.likely_issue,
        "Connector": decision.connector_status or "none",
        "Data": decision.data_status or "no tables",
        "Causes": ", ".join(f"{cause.title} ({cause.certainty})" for cause in answer.causes) or "none",
        "Valid until": format.moment(answer.valid_until),
        "Spec version": answer.spec_version,
    }
