"""What each answer had to be, from what was really served. It imports nothing of the product."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from statistics import median

from tests.campaign.cases import FRESH, Case
from tests.campaign.world import DEADLINE

FALSE_GREEN, FALSE_ALARM = "false green", "Needs review when all was well"
ERROR, LATE, GROWTH, UNMET = "unexplained error", "late answer", "growth", "fault never met"
RULES = (FALSE_GREEN, FALSE_ALARM, ERROR, LATE, GROWTH, UNMET)

FEWEST_SAMPLES = 16
# Pools fill as they are needed and the allocator keeps what it has had, so level is not quite flat.
_LEEWAY = {"threads": 6, "descriptors": 6, "MiB": 20}


class Effect(Enum):
    BLINDS = auto()  # nothing wholly within it can be Healthy
    MAY_BLIND = auto()  # nothing that touches it has to be Healthy
    STORE_FAILS = auto()
    NO_WORKER = auto()


@dataclass
class Window:
    effect: Effect
    began: float
    ended: float = float("inf")


@dataclass
class Seen:
    """One request for an investigation, and what came of it."""

    case: Case
    began: float
    ended: float
    status: int | None = None  # None if the connection was lost
    healthy: bool = False
    saved: bool | None = None
    id: str = ""
    evaluated_at: datetime | None = None
    reasons: str = ""
    page_status: int | None = 200  # of its page, if that was opened afterwards
    left: float = 0  # when that page had answered
    effects: set = field(default_factory=set)

    @property
    def seconds(self):
        return self.ended - self.began

    @property
    def ran_out(self):
        """Nearly counts: a request that it joined ends at the deadline of whoever asked first."""
        return self.seconds > 0.9 * DEADLINE

    def place(self, windows):
        for each in windows:
            within = each.began <= self.began and self.ended <= each.ended
            touches = each.began <= max(self.ended, self.left) and self.began <= each.ended
            if within if each.effect is Effect.BLINDS else touches:
                self.effects.add(each.effect)

    def __str__(self):
        served = [f"{each.name} {each.detail}".strip() for each in self.case.served]
        return (
            f"{self.case.pipeline}: served {served}, table {self.case.table}, {self.seconds:.2f} s, "
            f"HTTP {self.status} then {self.page_status}. {self.reasons[:300]}"
        )


def may_be_healthy(seen):
    case = seen.case
    heard_good = any(reply.good for reply in case.served + case.in_flight)
    return heard_good and case.table == FRESH and Effect.BLINDS not in seen.effects


def must_be_healthy(seen, *, timed):
    case, in_time = seen.case, not seen.ran_out
    if case.table != FRESH or seen.effects & {Effect.MAY_BLIND, Effect.NO_WORKER}:
        return False
    if not all(reply.good for reply in case.in_flight):
        return False
    if all(reply.good for reply in case.script):
        return timed or in_time  # a busy machine can miss any deadline
    return in_time and bool(case.served) and case.served[-1].good  # a retry got through


def breaches(seen, *, timed):
    no_worker = Effect.NO_WORKER in seen.effects
    if seen.status != 200 and not (seen.status is None and no_worker):
        yield ERROR
    # 503 is the documented answer of a page that cannot read the store in time.
    store_fails = Effect.STORE_FAILS in seen.effects or not timed
    excused = {200, *[503] * store_fails, *[None] * no_worker}
    if seen.page_status not in excused:
        yield ERROR
    if seen.healthy and not may_be_healthy(seen):
        yield FALSE_GREEN
    if seen.status == 200 and not seen.healthy and must_be_healthy(seen, timed=timed):
        yield FALSE_ALARM
    if timed and seen.seconds > DEADLINE + 1 and not no_worker:
        yield LATE


def board_breaches(board, answers):
    """Where the board does not repeat a pipeline's newest turn."""
    newest = {seen.case.pipeline: seen.case for seen in answers}
    killed = any(Effect.NO_WORKER in seen.effects for seen in answers)
    for row in board:
        turn = [seen for seen in answers if seen.case is newest.get(row["id"])]
        # A result that was never saved dies with its process.
        forgotten = killed and not all(seen.saved for seen in turn)
        if row["status"] == "Healthy" and turn and not forgotten and not any(seen.healthy for seen in turn):
            yield FALSE_GREEN, f"the board is green after {turn[-1]}"
        if row["lapse"] == "expired" and any(
            seen.healthy and seen.saved and not seen.effects for seen in turn
        ):
            yield FALSE_ALARM, f"the board says expired after {turn[-1]}"


def levels(samples):
    """For each resource, its median over the second quarter of the run, and over the last."""
    quarter = len(samples) // 4
    parts = samples[quarter : 2 * quarter], samples[-quarter:]
    return {name: [median(each[name] for each in part) for part in parts] for name in _LEEWAY}


def growth(samples):
    for name, (early, late) in levels(samples).items():
        if late > early + _LEEWAY[name]:
            yield f"{name} went from {early:g} to {late:g}"
