"""Which charts a table's page has, and the sentence that says what each shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from rescue_app.core import format
from rescue_app.core.content.privacy import is_hidden
from rescue_app.core.content.rules import Break
from rescue_app.core.facts.contents import WHOLE_ROW, Grain
from rescue_app.core.trails.tables import KEPT_HOURS
from rescue_app.services.trails.reports import Touching
from rescue_app.web.views.nodes.history import UNFINISHED, History
from rescue_app.web.views.nodes.plots import PERCENT, ROWS, Bar, Frame, Plot, Point, Unit, plot

_SHOWN_COLUMNS, _SHOWN_VALUES = 4, 8
_SHORTEST_FRAME = timedelta(days=7)


@dataclass(frozen=True)
class Segment:
    column: str
    values: Sequence[Plot]  # those that are missing first, then the largest
    left_out: int

    @property
    def is_wrong(self) -> bool:
        return any("wrong" in each.states for each in self.values)

    @property
    def days(self) -> list[tuple[Bar, ...]]:
        """Newest first, each with a bar for every value."""
        return list(zip(*(reversed(each.bars) for each in self.values), strict=False))


@dataclass(frozen=True)
class TableCharts:
    history: History
    incidents: Sequence[Touching]
    now: datetime
    days: int
    column: str | None = None  # one that was asked for

    @property
    def grouped_by(self) -> str:
        trail = self.history.trail
        if trail.clock is None:
            return "The whole table, as last read on each day."
        starts = (
            f" A day starts at {trail.day_starts:02}:00 UTC." if trail.day_starts else " Days are in UTC."
        )
        return f"Rows are grouped by {trail.clock.column or 'the time of their load'}.{starts}"

    @cached_property
    def rows(self) -> Plot:
        title = "Rows per day" if self.history.trail.clock else "Rows in the table"
        return self._plot(title, ROWS, self.history.rows(Grain.DAY), self._frame)

    @cached_property
    def loads(self) -> Plot | None:
        """The chart of rows per hour, for a table that is loaded several times a day."""
        if Grain.HOUR not in self.history.memory.rhythm.spans or not self.history.trail.hours:
            return None
        points = self.history.rows(Grain.HOUR)
        frame = self._frame_of(points, KEPT_HOURS, Grain.HOUR.span)
        return self._plot("Rows per hour", ROWS, points, frame)

    @cached_property
    def shares(self) -> list[Plot]:
        """The charts of repeats and NULLs. A share that has always been zero is drawn only on request."""
        history, trail = self.history, self.history.trail
        keys = (key for key, counts in trail.repeats.items() if any(counts))
        repeats = [
            self._plot(
                f"Repeated {'rows' if key == WHOLE_ROW else key}", PERCENT, history.repeats(key), self._frame
            )
            for key in keys
        ]
        nulls = (
            self._plot(f"NULLs in {name}", PERCENT, history.nulls(name), self._frame)
            for name in self._charted
        )
        return [*repeats, *nulls]

    @property
    def nulls_left_out(self) -> int:
        return sum(
            any(counts) and name not in self._charted for name, counts in self.history.trail.nulls.items()
        )

    @cached_property
    def segments(self) -> list[Segment]:
        missing = {(each.column, each.other) for each in self.history.wrong(Break.SEGMENT)}
        found = []
        for column, values in self.history.trail.segments.items():
            ranked = sorted(values, key=lambda value: (column, value) not in missing)
            shown = ranked if column == self.column else ranked[:_SHOWN_VALUES]
            plots = [
                self._plot(
                    f"Hidden value {v}" if is_hidden(v) else v,
                    ROWS,
                    self.history.segment(column, v),
                    self._frame,
                    steps=1,
                )
                for v in shown
            ]
            found.append(Segment(column, plots, len(ranked) - len(shown)))
        return found

    @cached_property
    def _charted(self) -> list[str]:
        """The columns to chart: the one asked for, those that failed, then those that varied most."""
        trail = self.history.trail
        wrong = {each.column for each in self.history.wrong(Break.NULLS, Break.RENAMED)}

        def spread(name: str) -> float:
            pairs = zip(trail.nulls[name], trail.rows, strict=True)
            shares = [nulls / rows for nulls, rows in pairs if rows and nulls is not None]
            return max(shares, default=0) - min(shares, default=0)

        asked = (
            self.column
            if self.column not in trail.segments or any(trail.nulls.get(self.column or "", ()))
            else None
        )
        names = [name for name, counts in trail.nulls.items() if any(counts) or name == asked]
        return sorted(names, key=lambda name: (name != asked, name not in wrong, -spread(name)))[
            :_SHOWN_COLUMNS
        ]

    @cached_property
    def _frame(self) -> Frame:
        return self._frame_of(self.history.rows(Grain.DAY), timedelta(days=self.days), Grain.DAY.span)

    def _frame_of(self, points: Sequence[Point], span: timedelta, step: timedelta) -> Frame:
        """The frame ends now, so that a silence shows, unless the table has had no rows in all that time."""
        last = max((each.end for each in points if each.value), default=points[-1].end)
        ahead = -((last - self.now) // step) if last < self.now < last + span else 0
        end = last + step * ahead
        return Frame(min(max(end - span, points[0].start), end - _SHORTEST_FRAME), end, self.incidents)

    def _plot(self, title: str, unit: Unit, points: Sequence[Point], frame: Frame, steps: int = 4) -> Plot:
        shown = [each for each in points if frame.holds(each.start, each.end)]
        return plot(title, _summary(unit, shown) + _failure(points), unit, shown, frame, steps=steps)


def _summary(unit: Unit, points: Sequence[Point]) -> str:
    if not points:
        return "Nothing was counted in this time."
    last = points[-1]
    value = format.count(round(last.value), "row") if unit is ROWS else unit.spell(last.value)
    if UNFINISHED in last.note:
        value += " so far"
    usual = " to ".join(dict.fromkeys(map(unit.spell, last.usual or ())))
    return f"{last.label}: {value}." + (f" Usual is {usual}." if usual else "")


def _failure(points: Sequence[Point]) -> str:
    """Date the fault as its check does, even if it began before the days that are drawn."""
    if (first := next((each for each in points if each.state == "wrong"), None)) is None:
        return ""
    return (
        f" Failed a check since {format.moment(first.wrong_since)}."
        if first.wrong_since
        else " It failed a check."
    )
