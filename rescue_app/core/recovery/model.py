"""One attempt at recovery, from the decision to its end."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from rescue_app.core.actions import BY_HAND, Action, Receipt
from rescue_app.core.clock_faults import is_ahead


class State(StrEnum):
    APPROVED = "approved"
    SENDING = "sending"
    VERIFYING = "verifying"
    # Ended with nothing done.
    REJECTED = "rejected"
    EXPIRED = "expired"
    VOID = "void"
    REFUSED = "refused"
    # Ended after something was, or may have been, done.
    RECOVERED = "recovered"
    FAILED = "failed"
    SUPERSEDED = "superseded"
    UNVERIFIED = "unverified"
    HEALTHY_AGAIN = "healthy_again"  # Healthy, but perhaps not because of this recovery

    @property
    def is_open(self) -> bool:
        return self in (State.APPROVED, State.SENDING, State.VERIFYING)


ENDED_WELL = (State.RECOVERED, State.HEALTHY_AGAIN)
TRIED = (State.RECOVERED, State.FAILED, State.SUPERSEDED, State.UNVERIFIED)


@dataclass(frozen=True)
class RecoveryRules:
    approval_ttl: timedelta
    action_deadline: timedelta
    check_every: timedelta
    verify_for: timedelta

    @property
    def sign_within(self) -> timedelta:
        """How long a request may show no effect before it counts as lost."""
        return self.verify_for / 6


@dataclass(frozen=True)
class Recovery:
    id: str
    target: str  # what was investigated, and is investigated again to verify
    pipeline: str  # the pipeline that has the fault
    settings_version: str
    before_id: str  # the investigation whose plan this is
    action: Action | None  # None for a fix made by hand
    who: str
    why: str
    decided_at: datetime
    expires_at: datetime
    state: State
    note: str  # progress so far, or how it ended
    due_at: datetime | None = None  # when its next step is due
    receipt: Receipt | None = None
    acted_at: datetime | None = None  # only evidence requested from then on is proof
    verify_until: datetime | None = None
    looks: int = 0  # investigations made to verify it
    after_id: str | None = None  # the latest of those investigations
    effect_seen: bool = False
    success_seen: bool = False
    ended_at: datetime | None = None
    revision: int = 0
    job: str | None = None  # the key of the job that is acted on
    lock: str | None = None  # the same for every approval of this action on this connection
    scheduled_at: datetime | None = None  # when due_at was set
    next_action: Action | None = None  # a further action that the latest investigation calls for
    worded: str | None = None  # the action, in its kind of job's words
    nodes: tuple[str, ...] = ()  # the ids of the nodes whose fault it is for. If empty, all of its pipeline
    waits_for: tuple[str, ...] = ()  # the ids of the models to be rebuilt, once nothing else is left
    other_faults: tuple[str, ...] = ()  # the ids of the nodes that keep its target from Healthy besides

    @property
    def kind(self) -> str:
        return self.action or BY_HAND

    @property
    def label(self) -> str:
        return self.worded or label_of(self.kind)

    @property
    def is_acting(self) -> bool:
        """Whether it keeps another approval off its job. One that only waits for a rebuild does not."""
        return self.state.is_open and not self.waits_for

    def concerns(self, nodes: Collection[str], pipelines: Collection[str]) -> bool:
        """Whether its fault is in one of these nodes. `pipelines` decide where either side names no node."""
        if self.nodes and nodes:
            return any(each in nodes for each in self.nodes)
        return self.pipeline in pipelines

    def timed_by_a_fast_clock(self, now: datetime) -> bool:
        return any(is_ahead(each, now) for each in (self.decided_at, self.acted_at, self.scheduled_at))

    def retimed(self, rules: RecoveryRules, now: datetime) -> "Recovery":
        """Adjust the times after the clock has been set back. An approval of unknown age expires."""
        return replace(
            self,
            decided_at=min(self.decided_at, now),
            expires_at=min(self.expires_at, now),
            acted_at=self.acted_at and min(self.acted_at, now),
            verify_until=self.verify_until and min(self.verify_until, now + rules.verify_for),
        )

    def ended(self, state: State, note: str, now: datetime) -> "Recovery":
        return replace(self, state=state, note=note, due_at=None, ended_at=now, next_action=None)


def label_of(kind: str) -> str:
    return "A fix made by hand" if kind == BY_HAND else Action(kind).label
