"""Rows may move from one value of a segment to another as they age, as orders go from pending to shipped.

A load then lacks some values only because it is younger or older than the loads that it is compared with.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rescue_app.core.content import columns
from rescue_app.core.facts.contents import Load, Plan, Profile, UsualSegments

FIRST_STAGES = frozenset(
    ("pending", "created", "placed", "queued", "processing", "draft", "submitted", "initiated", "waiting")
)
# These are first stages only in a status. Elsewhere they are classes, as in new and returning customers.
_FIRST_IN_A_STATUS = frozenset(("new", "open", "received", "ordered", "scheduled", "unpaid", "started"))
_RARE, _MOST = 0.1, 0.5  # shares of a load
_PASSING = 0.25  # a stage that holds less of a table than this may empty


def early_values(days: Sequence[Profile]) -> dict[str, tuple[str, ...]]:
    """By column, the values that a table's history shows its rows to start with. `days` come oldest first."""
    found = {name: tuple(_early(name, days)) for name in days[-1].segments} if days[1:] else {}
    return {name: values for name, values in found.items() if values}


def _early(name: str, days: Sequence[Profile]) -> Iterator[str]:
    *earlier, newest = (day.segments.get(name, {}) for day in days)
    settled = earlier[: len(earlier) // 2 + 1]
    totals = sum(map(Counter, settled), Counter[str]())
    spellings = {value.casefold() for value in totals}
    for value, rows in newest.items():
        share, before = rows / sum(newest.values()), totals[value] / (totals.total() or 1)
        is_respelt = value not in totals and value.casefold() in spellings
        if share >= max(_RARE, 3 * before) and before < _RARE and not is_respelt:
            # A value that has just been renamed looks the same, unless the day before has what is left of it.
            fades = value in earlier[-1] and sum(value in day for day in settled) * 2 < len(settled)
            if fades or columns.is_stage(name) or value.lower() in FIRST_STAGES:
                yield value


@dataclass(frozen=True)
class Stages:
    """One segment column in one load."""

    plan: Plan
    name: str
    usual: UsualSegments
    load: Load
    is_newest: bool

    def explain_absence(self, value: str) -> bool:
        """Whether the load lacks this usual value only because of its rows' age."""
        counts, share = self._counts, self.usual.values[value].rows / self.usual.rows
        if any(each.casefold() == value.casefold() for each in counts):
            return False
        has_retired = columns.is_version(self.name) and self._least(value) < share / 2
        if self._has_aged or has_retired:
            return True
        waiting = sum(self._share(each) - self._least(each) for each in counts if self._is_waiting(each))
        unusual = (each for each in counts if each not in self.usual.values and not self._is_early(each))
        if sum(map(self._share, unusual)) >= max(share / 2, waiting / 4):  # it goes by another name now
            return False
        is_table = self.load.start is None
        has_emptied = is_table and self._is_status and share < _PASSING
        return waiting >= share / 2 or self._is_early(value) or has_emptied

    @property
    def explain_one_value(self) -> bool:
        return any(map(self._is_waiting, self._counts)) or self._has_aged

    @property
    def _is_status(self) -> bool:
        may_be_a_place = "state" in self.name.lower() and not any(map(self._is_early, self.usual.values))
        return columns.is_stage(self.name) and not may_be_a_place

    @property
    def _has_aged(self) -> bool:
        """Whether the load has left a stage that the usual loads, which were younger, still had."""
        left = [
            each
            for each in self.usual.values
            if self._is_early(each) and self._share(each) < self._least(each) / 2
        ]
        matures = self.name in self.plan.early or sum(map(self._least, left)) >= _MOST
        return bool(left) and (self.load.is_enough or (matures and not self.is_newest))

    def _is_waiting(self, value: str) -> bool:
        """Whether it is an early value that older loads have left."""
        return self._is_early(value) and self._least(value) < _RARE

    def _is_early(self, value: str) -> bool:
        words = FIRST_STAGES | _FIRST_IN_A_STATUS if columns.is_stage(self.name) else FIRST_STAGES
        return value.lower() in words or value in self.plan.early.get(self.name, ())

    def _least(self, value: str) -> float:
        return self.usual.values[value].least if value in self.usual.values else 0

    def _share(self, value: str) -> float:
        return self._counts.get(value, 0) / (sum(self._counts.values()) or 1)

    @property
    def _counts(self) -> Mapping[str, int]:
        return self.load.profile.segments.get(self.name, {})
