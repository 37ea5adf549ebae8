"""Carries recoveries forward, a step at a time. All state is in the store, so any process can go on."""

import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial

from rescue_app.config import Settings
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.core.audit import SYSTEM, Entry
from rescue_app.core.clock_faults import is_ahead
from rescue_app.core.nodes import Table
from rescue_app.core.recovery import approval, verification
from rescue_app.core.recovery.model import Recovery, State
from rescue_app.core.recovery.progress import Origin, Progress
from rescue_app.core.situation import Situation
from rescue_app.core.verdict import ReviewKind
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.deadline import Deadline
from rescue_app.services.background import Loop
from rescue_app.services.investigate.investigator import Investigator
from rescue_app.services.investigate.sources import Sources
from rescue_app.services.investigate.versions import Versions
from rescue_app.services.recovery.history import pipelines_listing
from rescue_app.services.recovery.repeats import situation_of, why_a_repeat
from rescue_app.store import Store

_AT_ONCE, _MOST_RECENT = 8, 200
RECOVERY_POLL_SECONDS = 0.5
_SLACK = timedelta(seconds=5)
_LOST = Receipt(Delivery.UNKNOWN, "Pipeline Rescue stopped while it was sending the request.")
_ENDINGS = {
    State.EXPIRED: "Approval expired",
    State.VOID: "Approval void",
    State.REFUSED: "Request refused",
    State.RECOVERED: "Recovery verified",
    State.HEALTHY_AGAIN: "Healthy again",
    State.FAILED: "Recovery failed",
    State.SUPERSEDED: "Followed by another step",
    State.UNVERIFIED: "Could not verify",
}


class Recoverer:
    def __init__(
        self,
        settings: Settings,
        investigator: Investigator,
        sources: Sources,
        versions: Versions,
        store: Store,
        loop: Loop,
        clock: Clock,
    ) -> None:
        self._settings, self._rules, self._investigator = settings, settings.recovery, investigator
        self._sources, self._versions, self._store, self._clock = sources, versions, store, clock
        self._places = threading.BoundedSemaphore(_AT_ONCE)
        self._loop = loop

    def turn_in_background(self) -> None:
        self.turn(self._aside)

    def turn(self, run: Callable[[Callable[[], None]], None]) -> None:
        for recovery in self._store.recoveries.due(self._clock(), 100):
            run(partial(self._step, recovery))

    def _aside(self, step: Callable[[], None]) -> None:
        def work() -> None:
            self._loop.attempt(step)
            self._places.release()

        if self._places.acquire(blocking=False):
            threading.Thread(target=work, daemon=True).start()

    def _step(self, due: Recovery) -> None:
        if due.timed_by_a_fast_clock(self._clock()):
            due = due.retimed(self._rules, self._clock())
        # Putting the next step off is the claim on this one. If this process dies, it comes due again.
        recovery = self._save(replace(due, due_at=self._clock() + self._time_to_look(due.target) + _SLACK))
        if recovery is None:
            return
        if recovery.state is State.SENDING:
            self._begin(recovery, _LOST)
        elif self._versions.of_target(recovery.target) != recovery.settings_version:
            state = State.VOID if recovery.state is State.APPROVED else State.UNVERIFIED
            self._end(recovery, state, "The pipeline's settings changed, so the same rules no longer apply.")
        elif recovery.state is State.APPROVED:
            self._act(recovery)
        else:
            self._verify(recovery)

    def _verify(self, recovery: Recovery) -> None:
        recovery, before, fresh = self._look(recovery)
        if later := self._followed_by(recovery):
            note = f"Before it was verified, {later.who} followed it with another step: {later.label}."
            return self._end(recovery, State.SUPERSEDED, note)
        origin = Origin(recovery, before)
        own, below = Progress(origin, fresh), []
        was_broken = origin.judgement.review_kind is ReviewKind.BROKEN
        if own.is_mended and was_broken and (pipelines := self._pipelines_below(recovery, fresh)):
            # The claim on this step must last through these investigations too.
            due_at = self._clock() + sum(map(self._time_to_look, pipelines), _SLACK)
            if (claimed := self._save(replace(recovery, due_at=due_at))) is None:
                return None
            recovery, answers = claimed, self._investigator.investigate_all(pipelines)
            below = [Progress(origin, self._stored(each.id)) for each in answers]
        self._save(verification.assess(recovery, before, own, below, self._rules))
        return None

    def _pipelines_below(self, recovery: Recovery, seen: Situation) -> list[str]:
        """Return the pipelines with tables that the fault reaches and its target does not cover."""
        graph = self._settings.graph
        below = graph.downstream(*(each for each in recovery.nodes if each in graph.targets))
        unseen = (node for node in below if isinstance(node, Table) and node.key not in seen.scope.nodes)
        return list(dict.fromkeys(table.pipeline for table in unseen))

    def _time_to_look(self, target: str) -> timedelta:
        """By its own sources: another's deadline could outlast an approval whose process has died."""
        graph = self._settings.graph
        first = self._sources.first_requests(graph.scope(target)) if target in graph.targets else []
        return max([self._settings.deadline, *(request.lane.allowed for _, request in first)])

    def _act(self, recovery: Recovery) -> None:
        action, job = recovery.action, self._settings.graph.scope(recovery.target).job(recovery.job)
        assert action is not None
        assert job is not None
        recovery, before, fresh = self._look(recovery)
        if self._clock() >= recovery.expires_at:
            return self._end(recovery, State.EXPIRED, "It was not carried out in time. Nothing was done.")
        if reason := (
            self._sources.why_not_allowed(job, action)
            or approval.what_changed(action, job, before, fresh)
            # Again, now that this recovery holds the lock: another may have ended during the approval.
            or why_a_repeat(self._store, recovery, job, self._rules, self._clock())
        ):
            return self._end(recovery, State.VOID, f"{reason} Nothing was done.")

        # Saved before the request leaves: whatever happens next, this approval is spent.
        limit = self._rules.action_deadline
        note = f"Sending the request to {job.vendor}."
        sending = replace(recovery, state=State.SENDING, note=note, due_at=self._clock() + limit + _SLACK)
        if spent := self._save(sending, ("Request sent", "A new investigation found the same.")):
            self._begin(spent, self._sources.act(job, action, Deadline.after(limit)))
        return None

    def _begin(self, recovery: Recovery, receipt: Receipt) -> None:
        begun = verification.begin(recovery, receipt, self._rules, self._clock())
        what = "Outcome unknown" if receipt.delivery is Delivery.UNKNOWN else "Request accepted"
        self._save(begun, *([(what, receipt.detail)] if begun.state.is_open else []))
        self._loop.wake()

    def _followed_by(self, recovery: Recovery) -> Recovery | None:
        """Only the last thing that was tried for a fault can take the credit."""
        pipelines = {recovery.pipeline, *pipelines_listing(self._settings.graph, recovery.nodes)}
        recent = self._store.recoveries.of_pipelines(pipelines, _MOST_RECENT)
        same = (each for each in recent if each.concerns(recovery.nodes, [recovery.pipeline]))
        tried = (each for each in same if each.acted_at and each.state is not State.REFUSED)
        later = (each for each in tried if each.decided_at > recovery.decided_at)
        return next((each for each in later if not is_ahead(each.decided_at, self._clock())), None)

    def _look(self, recovery: Recovery) -> tuple[Recovery, Situation, Situation]:
        answer = self._investigator.investigate_alone(recovery.target)
        return (
            replace(recovery, after_id=answer.id),
            self._stored(recovery.before_id),
            self._stored(answer.id),
        )

    def _stored(self, investigation_id: str) -> Situation:
        return situation_of(self._store, investigation_id)

    def _end(self, recovery: Recovery, state: State, note: str) -> None:
        self._save(recovery.ended(state, note, self._clock()))

    def _save(self, recovery: Recovery, *events: tuple[str, str]) -> Recovery | None:
        ending = [(_ENDINGS[recovery.state], recovery.note)] if recovery.state in _ENDINGS else []
        entries = [
            Entry(
                self._clock(),
                recovery.pipeline,
                SYSTEM,
                f"{what}: {recovery.label}",
                detail,
                "recovery",
                recovery.id,
            )
            for what, detail in (*events, *ending)
        ]
        stamped = replace(recovery, scheduled_at=self._clock())
        return self._store.recoveries.advance(stamped, *entries)
