"""The actions that Pipeline Rescue can take on a job. None of them forces, re-syncs or clears anything."""

from dataclasses import dataclass
from enum import StrEnum

from rescue_app.core.wording import USUAL_WORDING, Wording

BY_HAND = "manual"  # takes the place of an action when a person makes the fix


class Action(StrEnum):
    SYNC = "sync"
    TEST = "test"
    RESUME = "resume"

    @property
    def label(self) -> str:
        return self.worded(USUAL_WORDING)

    def worded(self, wording: Wording) -> str:
        if self is Action.SYNC and wording.run_action:
            return wording.run_action
        return _LABELS[self].format(job=wording.job, run=wording.run)


_LABELS = {
    Action.SYNC: "Trigger one plain {run}",
    Action.TEST: "Run the setup tests",
    Action.RESUME: "Resume the {job}",
}


class Delivery(StrEnum):
    ACCEPTED = "accepted"
    REFUSED = "refused"  # nothing happened
    UNSUCCESSFUL = "unsuccessful"  # it ran, and the vendor says that it failed
    UNKNOWN = "unknown"  # it may or may not have happened


@dataclass(frozen=True)
class Receipt:
    """The result of sending an action. An accepted request does not yet mean that the data has recovered."""

    delivery: Delivery
    detail: str
