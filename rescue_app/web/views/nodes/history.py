"""A table's trail, set beside what its content checks have learnt and found."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from rescue_app.core.content import loads, profiles, rules
from rescue_app.core.content.row_counts import Counts
from rescue_app.core.content.rules import Break, Fault
from rescue_app.core.content.side_effects import without_side_effects
from rescue_app.core.facts.contents import ContentMemory, Grain, Series, Usual
from rescue_app.core.trails import tables
from rescue_app.web.views.nodes.plots import Point, State, day_name

FAILED, UNFINISHED = "Failed a check", "Not finished"


@dataclass(frozen=True)
class History:
    trail: tables.TableTrail
    memory: ContentMemory

    @cached_property
    def faults(self) -> list[Fault]:
        return without_side_effects(rules.faults(self.memory.facts)) if self.memory.facts else []

    @cached_property
    def usual(self) -> Usual:
        """What is usual for the table. It is empty until the checks have learnt enough to use it."""
        grain = Grain.DAY if self.trail.clock else Grain.TABLE
        found = loads.usual_of(self.memory.series.get(grain, Series()))
        return found if rules.is_learnt(grain, found) else Usual()

    def wrong(self, *breaks: Break) -> list[Fault]:
        return [each for each in self.faults if each.what in breaks]

    def rows(self, grain: Grain) -> list[Point]:
        """Return the row counts, with a zero for each hour or day that usually has rows but had none."""
        counted = dict(self.trail.hours) if grain is Grain.HOUR else self._by_day(self.trail.rows)
        if not counted:
            return []
        passed = self.memory.series.get(grain, Series()).counts if self.trail.clock else ()
        counts, slots = Counts(passed, grain, self.trail.day_starts), {_slot(at) for at, _ in passed}
        empty = {at: 0 for at in self._ended(min(counted), grain) if _slot(at) in slots}
        faults = self.wrong(Break.FEW_ROWS, Break.REPEATED, Break.SEGMENT)
        return [
            self._point(at, grain, rows, _band(counts, at), faults)
            for at, rows in sorted((empty | counted).items())
        ]

    def repeats(self, key: str) -> list[Point]:
        usual = self.usual.keys.get(key)
        faults = [each for each in self.wrong(Break.REPEATED) if each.column == key]
        return self._shares(self.trail.repeats[key], (0, usual.most * 100) if usual else None, faults)

    def nulls(self, column: str) -> list[Point]:
        """Return the column's share of NULLs. The usual range is that of the days that passed."""
        faults = [each for each in self.wrong(Break.NULLS, Break.RENAMED) if each.column == column]
        shares = self._shares(self.trail.nulls[column], None, faults)
        band = self._range(shares) if column in self.usual.columns else None
        return self._shares(self.trail.nulls[column], band, faults)

    def segment(self, column: str, value: str) -> list[Point]:
        faults = [each for each in self.wrong(Break.SEGMENT) if (each.column, each.other) == (column, value)]
        counted = self._by_day(self.trail.segments[column][value])
        points = [self._point(at, Grain.DAY, rows, None, faults) for at, rows in counted.items()]
        band = self._range(points) if column in self.usual.segments else None
        return [self._point(each.start, Grain.DAY, each.value, band, faults) for each in points]

    def _range(self, points: list[Point]) -> tuple[float, float] | None:
        passed = dict(self.memory.series.get(Grain.DAY, Series()).counts)
        values = [
            each.value
            for each in points
            if each.state != "wrong" and (each.start in passed or not (self.trail.clock or each.state))
        ]
        return (min(values), max(values)) if values else None

    def _shares(
        self, counts: tables.Counts, usual: tuple[float, float] | None, faults: list[Fault]
    ) -> list[Point]:
        rows = self._by_day(self.trail.rows)
        return [
            self._point(at, Grain.DAY, count * 100 / rows[at], usual, faults)
            for at, count in self._by_day(counts).items()
            if rows.get(at)
        ]

    def _by_day(self, counts: tables.Counts) -> dict[datetime, int]:
        return {at: count for at, count in zip(self.trail.days, counts, strict=True) if count is not None}

    def _ended(self, first: datetime, grain: Grain) -> Iterator[datetime]:
        """The hours or days that were over when the table was last read."""
        read = self.memory.facts_read
        last = min(read.at, first + 2 * tables.KEPT_DAYS) if read else first
        return (first + grain.span * n for n in range((last - first) // grain.span))

    @cached_property
    def _unfinished(self) -> set[tuple[Grain, datetime | None]]:
        comparisons = self.memory.facts.comparisons if self.memory.facts else ()
        return {(each.grain, load.start) for each in comparisons for load in each.loads if not load.finished}

    def _point(
        self, at: datetime, grain: Grain, value: float, usual: tuple[float, float] | None, faults: list[Fault]
    ) -> Point:
        wrong = [each.load for each in faults if self._touches(each, at, grain)]
        is_wrong, since = bool(wrong), min(filter(None, (each.profile.first for each in wrong)), default=None)
        is_open = (grain, at) in self._unfinished
        state: State = "wrong" if is_wrong else "unfinished" if is_open else ""
        note = ". ".join(each for each, applies in ((FAILED, is_wrong), (UNFINISHED, is_open)) if applies)
        # A night's load is named for the day on which it usually lands.
        lands = self.memory.rhythm.spans.get(grain) if self.trail.clock else None
        middle = at + (timedelta(seconds=sum(lands) / 2) if lands else grain.span / 2)
        label = f"{middle:%a} {day_name(middle)}" + (f", {at:%H:%M}" if grain is Grain.HOUR else "")
        return Point(at, at + grain.span, label, value, usual, state, note, since)

    def _touches(self, fault: Fault, at: datetime, grain: Grain) -> bool:
        if fault.load.start is None:
            return self.trail.clock is None and at == self.trail.days[-1]
        is_finer = fault.grain is grain or grain is Grain.DAY
        return is_finer and profiles.start_of(fault.load.start, grain, self.trail.day_starts) == at


def _slot(at: datetime) -> timedelta:
    return timedelta(days=at.weekday(), hours=at.hour)


def _band(counts: Counts, at: datetime) -> tuple[float, float] | None:
    usual = counts.usual_at(at)
    return (usual.expected * usual.lowest, usual.expected * usual.highest) if usual else None
