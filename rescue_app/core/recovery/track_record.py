"""How often each kind of action really restored health."""

from collections import Counter
from dataclasses import dataclass

from rescue_app.core.actions import BY_HAND, Action
from rescue_app.core.recovery.model import TRIED, State, label_of


@dataclass(frozen=True)
class TrackRecord:
    kind: str
    label: str
    tried: int  # finished attempts in which something was, or may have been, done
    restored: int
    failed: int


def track_record(tally: Counter[tuple[str, State]]) -> dict[str, TrackRecord]:
    return {
        kind: TrackRecord(
            kind,
            label_of(kind),
            tried=sum(tally[kind, state] for state in TRIED),
            restored=tally[kind, State.RECOVERED],
            failed=tally[kind, State.FAILED],
        )
        for kind in (*Action, BY_HAND)
    }
