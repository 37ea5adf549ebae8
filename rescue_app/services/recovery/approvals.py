"""A person approves or rejects one action of one plan, or records a fix made by hand."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

from rescue_app.config import Settings
from rescue_app.core import format
from rescue_app.core.actions import Action
from rescue_app.core.audit import Entry
from rescue_app.core.nodes import Job
from rescue_app.core.recovery import approval, verification
from rescue_app.core.recovery.faults import fault_of_job, first_fault, nodes_at_fault
from rescue_app.core.recovery.model import Recovery, State
from rescue_app.core.refusal import Refused
from rescue_app.core.spec import digest
from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import Verdict
from rescue_app.runtime.clock import Clock
from rescue_app.services.board import Board
from rescue_app.services.investigate.sources import Sources
from rescue_app.services.investigate.stored import stored_answer
from rescue_app.services.investigate.versions import Versions
from rescue_app.services.recovery.history import fault_began, so_far
from rescue_app.services.recovery.repeats import why_a_repeat
from rescue_app.store import Store, StoredInvestigation

_DOUBLE_CLICK = timedelta(minutes=1)


@dataclass(frozen=True)
class Approvals:
    """Each method raises Refused or StoreError. The same decision made twice gives the same recovery."""

    settings: Settings
    sources: Sources
    versions: Versions
    store: Store
    board: Board
    clock: Clock
    wake: Callable[[], None]

    def approve(self, plan: StoredInvestigation, action: Action, who: str, why: str) -> Recovery:
        job = self._offering(plan, action)
        if problem := self.sources.why_not_allowed(job, action):
            raise Refused(problem)
        recovery = self._decision(plan, job, action, who, why)
        if repeat := why_a_repeat(self.store, recovery, job, self.settings.recovery, self.clock()):
            raise Refused(repeat)
        assert recovery.lock is not None
        return self._add(recovery, recovery.lock, "Approved")

    def reject(self, plan: StoredInvestigation, action: Action, who: str, why: str) -> Recovery:
        """Reject an action, and stop its approval on this plan if that has not been sent."""
        while approved := self._unsent(plan, action):
            rejected = approval.stopped(approved, who, why, self.clock())
            # This fails if a worker has moved the approval on, perhaps to send it.
            if saved := self.store.recoveries.advance(rejected, _entry(rejected, "Rejected")):
                return saved
        recovery = self._decision(plan, self._offering(plan, action), action, who, why)
        return self._add(
            recovery.ended(State.REJECTED, "Nothing was done.", self.clock()), recovery.id, "Rejected"
        )

    def record_fix(self, plan: StoredInvestigation, who: str, why: str, node: str | None = None) -> Recovery:
        """Record a fix for the fault in `node`, or else for the plan's first cause.

        The plan may be old: a fix takes time, and recording it changes nothing outside.
        """
        if plan.outcome.verdict is Verdict.HEALTHY:
            raise Refused("That investigation was Healthy, so there is nothing to recover from.")
        if self.versions.of_target(plan.outcome.target) != plan.outcome.settings_version:
            raise Refused(
                "The settings have changed, so the same rules cannot be verified. Investigate again."
            )
        causes = stored_answer(plan).causes
        at_fault = nodes_at_fault(causes)
        if node and node not in at_fault:
            choices = format.listed(list(at_fault), most=10) or "none"
            raise Refused(f"This plan has no fault in that node. The nodes at fault: {choices}.")
        nodes = (node,) if node else first_fault(causes)
        pipeline = (at_fault[nodes[0]].pipeline if nodes else None) or plan.outcome.target
        recovery, now = replace(self._new(plan, pipeline, who, why), nodes=nodes), self.clock()
        for each in self.store.recoveries.of_plan(plan.outcome.id):
            if each.action is None and each.nodes == nodes and _is_double_click(each, recovery):
                return each
        last = self.board.current(plan.outcome.target).outcome
        if last and not last.review_kind and plan.outcome.evaluated_at < last.evaluated_at <= now:
            recovery = verification.came_too_late(recovery, last, now)
        else:
            recovery = verification.begin(recovery, None, self.settings.recovery, now)
        return self._add(recovery, digest([plan.outcome.id, who, why, nodes]), "Recorded")

    def attempts(self, plan: Outcome) -> list[Recovery]:
        """Return the recoveries from this plan and, while its fault lasts, from any other plan.

        Newest first.
        """
        graph, found = self.settings.graph, self.store.read(self.store.recoveries.of_plan, plan.id)
        if plan.review_kind and plan.target in graph.targets:
            others = self.store.read(so_far, self.store, graph, graph.scope(plan.target))
            if others and plan.evaluated_at >= self.store.read(
                fault_began, self.store, plan.target, plan.target
            ):
                found += (each for each in others if each.before_id != plan.id)
        return sorted(found, key=lambda each: each.decided_at, reverse=True)

    def _unsent(self, plan: StoredInvestigation, action: Action) -> Recovery | None:
        decided = self.store.recoveries.of_plan(plan.outcome.id)
        return next((r for r in decided if r.action is action and r.state is State.APPROVED), None)

    def _offering(self, plan: StoredInvestigation, action: Action) -> Job:
        if (key := stored_answer(plan).recovery_plan.job_for(action)) is None:
            raise Refused(f"This plan does not offer the action {action}.")
        if not self.board.still_describes(plan.outcome):
            raise Refused("This plan is out of date. Investigate again, and decide on the new one.")
        job = self.settings.graph.scope(plan.outcome.target).job(key)
        assert job is not None  # the settings have not changed
        return job

    def _decision(self, plan: StoredInvestigation, job: Job, action: Action, who: str, why: str) -> Recovery:
        new, lock = self._new(plan, job.pipeline, who, why), f"{self.sources.identity(job)}:{action}"
        nodes, worded = fault_of_job(job, stored_answer(plan).causes), action.worded(job.wording)
        return replace(new, action=action, worded=worded, job=job.key, lock=lock, nodes=nodes)

    def _new(self, plan: StoredInvestigation, pipeline: str, who: str, why: str) -> Recovery:
        outcome, now = plan.outcome, self.clock()
        return Recovery(
            id=secrets.token_hex(8),
            target=outcome.target,
            pipeline=pipeline,
            settings_version=outcome.settings_version,
            before_id=outcome.id,
            action=None,
            who=who,
            why=why,
            decided_at=now,
            expires_at=now + self.settings.recovery.approval_ttl,
            state=State.APPROVED,
            note="Investigating again before acting.",
            due_at=now,
        )

    def _add(self, new: Recovery, lock: str, verb: str) -> Recovery:
        kept = self.store.recoveries.add(new, lock, _entry(new, verb))
        if kept.before_id != new.before_id:
            raise Refused(
                f"{kept.who} has already approved this on the same connection, and it is under way."
            )
        if new.state is State.REJECTED and (kept.acted_at or kept.state is State.SENDING):
            raise Refused(f"It is too late to reject this: {kept.who} approved it, and it has been sent.")
        if (kept.state is State.REJECTED) != (new.state is State.REJECTED):
            earlier = "rejected" if kept.state is State.REJECTED else "approved"
            raise Refused(f"{kept.who} has already {earlier} this action of this plan.")
        if not _is_double_click(kept, new):
            raise Refused(f"{kept.who} has already decided this. Investigate again for a new plan.")
        self.wake()
        return kept


def _entry(new: Recovery, verb: str) -> Entry:
    return Entry(new.decided_at, new.pipeline, new.who, f"{verb}: {new.label}", new.why, "recovery", new.id)


def _is_double_click(kept: Recovery, new: Recovery) -> bool:
    same = (kept.who, kept.why) == (new.who, new.why)
    return same and (kept.state.is_open or new.decided_at - kept.decided_at < _DOUBLE_CLICK)
