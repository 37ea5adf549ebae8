"""Drafting, editing and approving a brief for stakeholders."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from rescue_app.core.audit import Entry
from rescue_app.core.recovery.brief_writing import write_brief
from rescue_app.core.recovery.briefs import Brief, BriefText, facts_of
from rescue_app.core.recovery.model import ENDED_WELL, Recovery
from rescue_app.core.refusal import Refused
from rescue_app.core.spec import digest
from rescue_app.core.standing import Outcome
from rescue_app.runtime.clock import Clock
from rescue_app.services.board import Board
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.investigator import Investigator
from rescue_app.services.investigate.stored import stored_answer, stored_situation
from rescue_app.services.recovery.history import fault_began, recent_in, so_far
from rescue_app.store import Store, StoredInvestigation, StoreError

_RECENT = timedelta(hours=12)


class BriefOutdated(Refused):
    def __init__(self, reason: str, newest_id: str) -> None:
        super().__init__(reason)
        self.newest_id = newest_id  # the investigation to write from instead


@dataclass(frozen=True)
class Briefing:
    store: Store
    board: Board
    investigator: Investigator
    clock: Clock

    def draft(self, seen: StoredInvestigation) -> BriefText:
        outcome, situation = seen.outcome, stored_situation(seen)
        find = so_far if outcome.review_kind else recent_in
        told = self.store.read(find, self.store, self.investigator.graph, situation.scope)
        told = told if outcome.review_kind else _of_the_last_fault(told[:5], outcome)
        unresolved = self.store.read(self.store.incidents.newest, resolved=0)
        return write_brief(situation, stored_answer(seen).path, told[::-1], unresolved)

    def investigate_again(self, seen: StoredInvestigation) -> Answer:
        if seen.outcome.target not in self.investigator.graph.targets:
            raise Refused("This brief is out of date: its target is no longer in the settings.")
        fresh = self.investigator.investigate(seen.outcome.target)
        if not fresh.saved:
            raise StoreError("the new investigation was not saved")
        return fresh

    def is_current(self, seen: StoredInvestigation) -> bool:
        """Whether the stored results still agree with this investigation. Approving also checks live."""
        investigations, outcome = self.store.investigations, seen.outcome
        last = self.store.read(investigations.latest_outcomes, [outcome.target]).get(outcome.target, outcome)
        newest = seen if last.id == outcome.id else self.store.read(investigations.get, last.id)
        return (
            newest is not None and self.board.still_describes(outcome) and _agree(seen, stored_answer(newest))
        )

    def approved(self, outcome: Outcome) -> list[Brief]:
        """Of this investigation, and of the others since its trouble began. Newest first."""
        target = outcome.target
        began = self.store.read(fault_began, self.store, target, target) if outcome.review_kind else None
        since = began if began and began <= outcome.at else None
        return self.store.read(self.store.briefs.of_target, target, outcome.id, since)

    def approve(
        self, seen: StoredInvestigation, read_digest: str, typed: Mapping[str, str], who: str, why: str
    ) -> Brief:
        """Approve a brief if a live investigation still finds the facts that the person read.

        `typed` holds their edits.
        """
        outcome, fresh = seen.outcome, self.investigate_again(seen)
        if not (_agree(seen, fresh) and self.board.still_describes(outcome)):
            raise BriefOutdated("This brief is out of date, so it was not approved.", fresh.id)
        ours, now = self.draft(seen), self.clock()
        if ours.digest != read_digest:
            raise BriefOutdated(
                "The brief changed while you were reading it, so it was not approved.", fresh.id
            )
        text = ours.edited(typed)
        if not text.sections:
            raise Refused("This brief is empty, so it was not approved. Write at least one point.")
        brief_id = digest([outcome.id, text.digest, who, why])
        brief = Brief(brief_id, outcome.target, outcome.id, text, who, now, edited=text != ours)
        entry = Entry(now, outcome.target, who, "Approved a brief", why or text.status, "brief", brief.id)
        self.store.briefs.add(brief, entry)
        return brief


def _agree(seen: StoredInvestigation, newer: Answer) -> bool:
    then = stored_answer(seen)
    return facts_of(then.checks, then.causes) == facts_of(newer.checks, newer.causes)


def _of_the_last_fault(newest_first: list[Recovery], healthy: Outcome) -> list[Recovery]:
    recent = [each for each in newest_first if each.decided_at >= healthy.evaluated_at - _RECENT]
    return [*recent[:1], *takewhile(lambda each: each.state not in ENDED_WELL, recent[1:])]
