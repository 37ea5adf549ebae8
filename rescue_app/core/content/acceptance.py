"""A person accepts a table's change as expected, or takes that back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rescue_app.core.content import learning, rules
from rescue_app.core.facts.contents import ContentFacts, ContentMemory, Layout
from rescue_app.core.nodes import TABLE
from rescue_app.core.refusal import Refused

_ONE_REQUEST = timedelta(seconds=5)


@dataclass(frozen=True)
class Acceptance:
    id: str
    pipeline: str
    node: str
    at: datetime
    who: str
    why: str
    findings: tuple[str, ...]
    keys: tuple[str, str]  # of the table's memory
    before: ContentMemory
    undone_at: datetime | None = None
    undone_by: str | None = None
    group: str | None = None  # the id of the acceptance that the person asked for, whose effects this covers


def accept(
    memory: ContentMemory,
    seen: ContentFacts | None,
    layout: Layout | None,
    now: datetime,
    *,
    awaits_rebuild: bool = False,
) -> ContentMemory:
    """Accept the findings in `seen`, which the person looked at.

    `layout` is the columns that they saw, if those had changed. `awaits_rebuild` says that they saw a model
    that has not been rebuilt since a repair.
    """
    if not _breaks(memory.facts) <= _breaks(seen):
        raise Refused("Something else has been found in that table since. Investigate again, then accept.")
    if not (_breaks(memory.facts) or (layout and memory.layout_broke_at) or awaits_rebuild):
        raise Refused("That finding has already been fixed or accepted. Investigate again.")
    memory = replace(learning.accepted(memory, now), chosen_at=now, accepted_at=now)
    return replace(memory, layout=layout, layout_broke_at=None) if layout else memory


def made_together(chosen: Acceptance, others: Sequence[Acceptance]) -> list[Acceptance]:
    """Return `chosen`, then the other standing acceptances that the same request made."""

    def is_same_request(other: Acceptance) -> bool:
        if chosen.group or other.group:
            return other.group == chosen.group
        # Older acceptances name no group.
        return (other.who, other.why) == (chosen.who, chosen.why) and abs(other.at - chosen.at) < _ONE_REQUEST

    return [chosen, *(e for e in others if e.id != chosen.id and not e.undone_at and is_same_request(e))]


def undo(acceptance: Acceptance, others: Sequence[Acceptance], now: datetime) -> ContentMemory:
    """Restore the memory from before the acceptance, so that every load since is judged again."""
    if acceptance.undone_at:
        raise Refused(f"{acceptance.undone_by} has already undone that.")
    if any(e.node == acceptance.node and e.at > acceptance.at and not e.undone_at for e in others):
        name = acceptance.node.removeprefix(TABLE)
        raise Refused(f"A later change to {name} was accepted too. Undo that one first.")
    return replace(acceptance.before, chosen_at=now)


def _breaks(facts: ContentFacts | None) -> set[object]:
    if facts is None:
        return set()
    declared = {name for name, (rows, allowed) in facts.breaches.items() if rows > allowed}
    return declared | {(each.what, each.column, each.other) for each in rules.faults(facts)}
