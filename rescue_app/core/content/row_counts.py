"""How many rows a load should have, from the loads before it."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import median

from rescue_app.core.facts.contents import Grain, UsualRows

FEWEST_LOADS = 7
_LEVEL_LOADS = {Grain.HOUR: 24, Grain.DAY: 7}  # today's level is the median of so many
_FEWEST_ALIKE = 2
_STEADY_LOADS, _STEADY_FACTOR = 20, 3
_LONE_DIP_AFTER = 28  # loads; in a history this long, a single dip is a holiday or a fault
_WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Counts:
    loads: Sequence[tuple[datetime, int]]  # those that passed, oldest first
    grain: Grain
    day_starts: int

    def usual_at(self, start: datetime, accepted_share: float | None = None) -> UsualRows | None:
        """None while too few loads like this one have been seen."""
        before = bisect_left(self.loads, (start, 0))
        factor = self._factors.get(self._slot(start)) or (1 if accepted_share or self._is_steady else None)
        if before < FEWEST_LOADS or factor is None:
            return None
        ratios = self._ratios[:before]
        lowest, *others = sorted(ratios)
        if len(ratios) >= _LONE_DIP_AFTER and lowest not in ratios[-FEWEST_LOADS:]:
            lowest = others[0]
        lowest = min(lowest, accepted_share or lowest)
        # With erratic counts, a high level times a high factor can exceed every load so far.
        expected = min(self._levels[before] * factor, max(rows for _, rows in self.loads[:before]))
        return UsualRows(round(expected, 1), round(lowest, 3), round(max(ratios), 3))

    @cached_property
    def usual_gap(self) -> timedelta:
        gaps = sorted(later - earlier for (earlier, _), (later, _) in pairwise(self.loads))
        return gaps[len(gaps) // 2] if gaps else self.grain.span

    def _slot(self, start: datetime) -> tuple[int, int]:
        weekday = (start.weekday() - (start.hour < self.day_starts)) % 7
        # Which days make the weekend depends on where the business is, so each has slots of its own.
        return weekday, start.hour if self.grain is Grain.HOUR else 0

    @cached_property
    def _slotted(self) -> list[tuple[tuple[int, int], int]]:
        return [(self._slot(start), rows) for start, rows in self.loads]

    @cached_property
    def _factors(self) -> dict[tuple[int, int], float]:
        """Each slot's usual size, against that of all loads."""
        alike: dict[tuple[int, int], list[int]] = {}
        for slot, rows in self._slotted:
            alike.setdefault(slot, []).append(rows)
        middle = median([rows for _, rows in self.loads] or [1])
        # Of two, the smaller: one large load, such as the first, must not set the standard.
        return {
            slot: sorted(counts)[(len(counts) - 1) // 2] / middle
            for slot, counts in alike.items()
            if len(counts) >= _FEWEST_ALIKE
        }

    @cached_property
    def _is_steady(self) -> bool:
        """Whether loads are so alike that no slot is likely to differ.

        The first is skipped, as it is often a backfill.
        """
        counts = [rows for _, rows in self.loads[1:]]
        covers_week = bool(counts) and self.loads[-1][0] - self.loads[0][0] >= _WEEK - Grain.DAY.span
        is_enough = covers_week or len(counts) >= _STEADY_LOADS
        return is_enough and max(counts) <= min(counts) * _STEADY_FACTOR

    @cached_property
    def _levelled(self) -> list[float]:
        return [rows / self._factors.get(slot, 1) for slot, rows in self._slotted]

    @cached_property
    def _levels(self) -> list[float]:
        """For each load, and for the next: the median of those before it. The first few share one."""
        span, rows = _LEVEL_LOADS[self.grain], self._levelled
        window = sorted(rows[:FEWEST_LOADS])
        levels = [median(window)] * (FEWEST_LOADS + 1)
        for index in range(FEWEST_LOADS, len(rows)):
            insort(window, rows[index])
            if index >= span:
                window.remove(rows[index - span])
            middle = len(window) // 2
            levels.append((window[middle] + window[~middle]) / 2)
        return levels

    @cached_property
    def _ratios(self) -> list[float]:
        return [rows / level for rows, level in zip(self._levelled, self._levels, strict=False)]
