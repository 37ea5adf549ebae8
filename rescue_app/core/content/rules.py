"""The content rules. Each says whether a load breaks something that held in all the loads before it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from rescue_app.core.content import columns
from rescue_app.core.content.row_counts import FEWEST_LOADS
from rescue_app.core.content.stages import Stages
from rescue_app.core.content.usual import (
    FEWEST_ROWS,
    is_beyond_chance,
    may_lapse,
    scale_of,
    share_beyond_chance,
)
from rescue_app.core.facts.contents import Comparison, ContentFacts, Grain, Key, KeyBasis, Load, Plan, Usual

_FEWEST = {Grain.HOUR: 12, Grain.DAY: FEWEST_LOADS, Grain.TABLE: 1}  # loads, before anything is usual
_FEWEST_USUAL_ROWS = 20
_NULL_MARGIN, _REPEAT_MARGIN = 0.08, 0.03  # shares of a load, beyond the highest so far
_OFTEN_REPEATED = 0.2  # where rows repeat this often, a replay cannot be told from chance
_FEWEST_REPEATS = 3  # of what is only guessed to be a key
# A column with one value in most loads, such as the month, may jump by itself.
_SCALE_FACTOR, _SCALE_FACTOR_OF_CONSTANT = 5, 50
_COMMONEST_AT_MOST = 0.9  # a column that is mostly one value may be all that value by chance
_FEWEST_IN_SEGMENT, _FADING = 2, 5
_LARGE_SEGMENT = 15  # rows, before a few states of a table are enough to expect it
_COLLAPSE, _BELOW_LOWEST, _STEADY_HOURS = 0.2, 0.6, 0.45  # shares of the rows expected


class Break(StrEnum):
    REPEATED = "repeated"
    RENAMED = "renamed"
    NULLS = "nulls"
    SEGMENT = "segment"
    STUCK = "stuck"
    SCALE = "scale"
    FEW_ROWS = "few_rows"


@dataclass(frozen=True)
class Fault:
    what: Break
    grain: Grain
    load: Load
    column: str  # or a key's name
    rows: int  # that are wrong or missing
    seen: float = 0  # a share, a size or a count
    usual: tuple[float, float] = (0, 0)  # the lowest and highest of the same before
    loads: int = 0  # the number of loads that `usual` rests on
    other: str | None = None  # the missing value, or the column's new name


def is_learnt(grain: Grain, usual: Usual) -> bool:
    return usual.loads >= _FEWEST[grain]


def faults(facts: ContentFacts) -> list[Fault]:
    return [
        fault
        for comparison in facts.comparisons
        for load in comparison.loads
        for fault in faults_in(facts.plan, comparison, load)
    ]


def broken_rules(facts: ContentFacts) -> list[tuple[Break, str]]:
    """The declared rules that more rows break than were accepted, each with its column or key."""
    names = (name.partition(":") for name, (rows, allowed) in facts.breaches.items() if rows > allowed)
    return [(Break(what), name) for what, _, name in names]


def columns_of(plan: Plan, what: Break, name: str) -> tuple[str, ...]:
    keys = (key.columns for key in plan.keys if what is Break.REPEATED and key.name == name)
    return next(keys, (name,))


def faults_in(plan: Plan, comparison: Comparison, load: Load) -> Iterator[Fault]:
    is_newest = not comparison.loads or load is comparison.loads[-1]
    trial = _Trial(plan, comparison.grain, comparison.usual, load, is_newest)
    yield from trial.repeats()
    if is_learnt(comparison.grain, comparison.usual):
        yield from (*trial.nulls(), *trial.segments(), *trial.stuck(), *trial.scales(), *trial.few_rows())


@dataclass(frozen=True)
class _Trial:
    plan: Plan
    grain: Grain
    usual: Usual
    load: Load
    is_newest: bool

    def repeats(self) -> Iterator[Fault]:
        rows = self.load.profile.rows
        for key in self.plan.keys:
            if (repeats := self.load.profile.repeats.get(key.name)) and self._repeats_too_often(key, repeats):
                most = self.usual.keys[key.name].most
                yield self._fault(Break.REPEATED, key.name, repeats, repeats / rows, (0, most))

    def _repeats_too_often(self, key: Key, repeats: int) -> bool:
        usual = self.usual.keys.get(key.name)
        if usual is None or usual.rows < FEWEST_ROWS or key.basis is KeyBasis.DECLARED:
            return False
        if key.basis is KeyBasis.OWN_ID and not usual.repeats:
            return True
        mean = usual.repeats / usual.rows
        is_known = self.usual.loads >= _FEWEST[self.grain] and usual.rows >= _FEWEST_USUAL_ROWS
        fewest = FEWEST_ROWS if usual.repeats else _FEWEST_REPEATS
        is_rare = is_known and mean < _OFTEN_REPEATED and repeats >= fewest
        return is_rare and self._exceeds(repeats, mean, usual.most, _REPEAT_MARGIN)

    def nulls(self) -> Iterator[Fault]:
        profile = self.load.profile
        for name, column in profile.columns.items():
            usual = self.usual.columns.get(name)
            if not (usual and column.nulls and self._knows(usual.loads, usual.rows)):
                continue
            # A load's first rows need not be like the rest, but a column that is never NULL has none.
            if (self._is_telling or not usual.nulls) and self._exceeds(
                column.nulls, usual.nulls / usual.rows, usual.most_null, _NULL_MARGIN
            ):
                share, mean = column.nulls / profile.rows, usual.nulls / usual.rows
                fault = self._fault(Break.NULLS, name, column.nulls, share, (mean, usual.most_null))
                successor = self._successor(column.nulls, mean)
                yield replace(fault, what=Break.RENAMED, other=successor) if successor else fault

    def _successor(self, nulls: int, usual_share: float) -> str | None:
        """A loader keeps a renamed column and adds the new one, which fills the rows that the old lacks."""
        profile = self.load.profile
        for name, column in profile.columns.items():
            usual, filled = self.usual.columns.get(name), profile.rows - column.nulls
            is_new = usual is None or usual.nulls == usual.rows
            if is_new and filled and abs(filled - nulls) <= nulls * 0.1 + 2 * usual_share * profile.rows:
                return name
        return None

    def segments(self) -> Iterator[Fault]:
        for name, values in self.load.profile.segments.items():
            usual, rows = self.usual.segments.get(name), sum(values.values())
            # A column with one value in most loads, such as the month, moves on by itself.
            if not (self.load.finished and usual and usual.mixed * 2 > usual.loads):
                continue
            for value, known in usual.values.items() if self._knows(usual.loads, usual.rows) else ():
                share = known.rows / usual.rows
                # A value that has been far rarer than on average may be fading out.
                chance = 1 - (share if known.least * _FADING >= share else known.least)
                is_due = is_beyond_chance(chance, rows) and known.least * rows >= _FEWEST_IN_SEGMENT
                is_known = usual.loads >= FEWEST_LOADS or known.rows >= _LARGE_SEGMENT * usual.loads
                is_absent = value not in values and (name, value) not in self.load.backfilled
                is_missed = is_absent and is_due and is_known and rows >= FEWEST_ROWS
                if is_missed and not (may_lapse(usual, value) or self._stages(name).explain_absence(value)):
                    missing = round(known.rows / usual.loads)
                    yield replace(self._fault(Break.SEGMENT, name, missing, 0, (share, share)), other=value)

    def stuck(self) -> Iterator[Fault]:
        profile = self.load.profile
        for name, column in profile.columns.items():
            usual, filled = self.usual.columns.get(name), profile.rows - column.nulls
            if column.only is None or filled < FEWEST_ROWS or not self._is_telling:
                continue
            commonest = self.plan.commonest.get(name, 1)
            is_varied = usual and not usual.stuck and self._knows(usual.varied, usual.rows)
            # An amount that has been almost all zeros, as snowfall is in spring, may be all zeros.
            if usual and not column.sized and 0 < usual.scaled < usual.varied:
                continue
            if name in self.usual.segments and self._stages(name).explain_one_value:
                continue
            if is_varied and commonest <= _COMMONEST_AT_MOST and is_beyond_chance(commonest, filled):
                yield self._fault(Break.STUCK, name, filled)

    def scales(self) -> Iterator[Fault]:
        for name, column in self.load.profile.columns.items():
            usual, scale = self.usual.columns.get(name), scale_of(column)
            if usual is None or scale is None or columns.is_id(name):
                continue
            factor = _SCALE_FACTOR if usual.varied > usual.stuck else _SCALE_FACTOR_OF_CONSTANT
            margin = max(math.log(factor), usual.high - usual.low)
            # A total is small by nature for a day that has not ended, or in a table of the month to date.
            below = max(margin, math.log(_SCALE_FACTOR_OF_CONSTANT)) if self.grain is Grain.TABLE else margin
            is_out = (scale > usual.high + margin and self._is_telling) or (
                scale < usual.low - below and self.load.finished
            )
            if is_out and self._knows(usual.scaled, usual.rows):
                sizes = math.exp(usual.low), math.exp(usual.high)
                yield self._fault(Break.SCALE, name, column.sized, math.exp(scale), sizes)

    def few_rows(self) -> Iterator[Fault]:
        usual, rows = self.load.usual_rows, self.load.profile.rows
        if usual is None or usual.expected < _FEWEST_USUAL_ROWS or self.load.is_enough:
            return
        # Rain or a late opening empties an hour, so only a table that has been steady is judged by it.
        if self.grain is Grain.HOUR and usual.lowest < _STEADY_HOURS:
            return
        if self.load.finished and rows < usual.expected * min(_COLLAPSE, usual.lowest * _BELOW_LOWEST):
            band = usual.expected * usual.lowest, usual.expected * usual.highest
            yield self._fault(Break.FEW_ROWS, "", round(usual.expected) - rows, rows, band)

    @property
    def _is_telling(self) -> bool:
        """Whether the load is finished, or far enough along that its shares will not change much."""
        usual = self.load.usual_rows
        return self.load.finished or bool(usual and self.load.profile.rows * 2 >= usual.expected)

    def _stages(self, name: str) -> Stages:
        return Stages(self.plan, name, self.usual.segments[name], self.load, self.is_newest)

    def _knows(self, loads: int, rows: int) -> bool:
        return loads >= _FEWEST[self.grain] and rows >= _FEWEST_USUAL_ROWS

    def _exceeds(self, count: int, mean: float, most: float, margin: float) -> bool:
        """Whether the share is too high. The margin grows with how much the share has varied before."""
        room = margin + max(most - mean, 0) + math.sqrt(mean * (1 - mean)) / 4
        return share_beyond_chance(count, self.load.profile.rows) > max(most, mean) + room

    def _fault(
        self, what: Break, column: str, rows: int, seen: float = 0, usual: tuple[float, float] = (0, 0)
    ) -> Fault:
        return Fault(what, self.grain, self.load, column, rows, seen, usual, self.usual.loads)
