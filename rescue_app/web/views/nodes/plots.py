"""The geometry of a bar chart over time. Positions are in percent, so it fits any width without a script."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Literal

from rescue_app.services.trails.reports import Touching

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_TIME_STEPS = (*(_HOUR * n for n in (1, 2, 3, 6, 12)), *(_DAY * n for n in (1, 2, 7, 14, 28, 91, 364)))
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)
_MOST_TIME_TICKS, _VALUE_STEPS = 8, 4
_BAR_SHARE, _WIDEST_BAR, _NARROWEST, _SHORTEST = 0.68, 8, 0.25, 0.8
_THINNEST_BAND = 3
_EDGE = 3  # no label is centred this near an end

State = Literal["", "wrong", "unfinished", "untimed"]


@dataclass(frozen=True)
class Unit:
    name: str
    spell: Callable[[float], str]
    tick: Callable[[float], str]
    least_step: float = 1
    most: float = math.inf


def _short(number: float) -> str:
    for size, letter in (1e9, "bn"), (1e6, "m"), (1e3, "k"):
        if number >= size:
            return f"{number / size:g}{letter}"
    return f"{number:g}"


def percent(share: float) -> str:
    """Format a percentage without rounding a small share to 0% or a large one to 100%."""
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "under 0.1%" if share < 1 else "over 99.9%"
    return f"{round(share, 1):g}%"


ROWS = Unit("rows", "{:,.0f}".format, _short)
PERCENT = Unit("% of rows", percent, "{:g}%".format, 0.1, 100)


@dataclass(frozen=True)
class Point:
    start: datetime
    end: datetime
    label: str
    value: float
    usual: tuple[float, float] | None = None
    state: State = ""
    note: str = ""
    wrong_since: datetime | None = None  # the first row of the first load in it that failed a check


@dataclass(frozen=True)
class Bar:
    point: Point
    x: float
    width: float
    height: float
    value: str
    usual: str

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 2)


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Shade:
    touching: Touching
    x: float
    width: float


@dataclass(frozen=True)
class Frame:
    """The time axis, which charts that lie below one another share."""

    start: datetime
    end: datetime
    incidents: Sequence[Touching] = ()

    def x(self, when: datetime) -> float:
        return round(min(max((when - self.start) / (self.end - self.start), 0), 1) * 100, 2)

    def holds(self, start: datetime, end: datetime) -> bool:
        return end > self.start and start < self.end

    @property
    def shades(self) -> Iterator[Shade]:
        for each in self.incidents:
            ended = each.incident.resolved_at or self.end
            if self.holds(each.began, ended):
                x = min(self.x(each.began), 100 - _NARROWEST)
                yield Shade(each, x, round(max(self.x(ended) - x, _NARROWEST), 2))

    def ticks(self, finest: timedelta) -> list[Tick]:
        fitting = (s for s in _TIME_STEPS if s >= finest and (self.end - self.start) / s <= _MOST_TIME_TICKS)
        step = next(fitting, _TIME_STEPS[-1])
        first = self.start + (_A_MONDAY - self.start) % step
        times = [(first + step * n).astimezone(UTC) for n in range((self.end - first) // step + 1)]
        ticks = [Tick(self.x(at), f"{at:%H:%M}" if at.hour else day_name(at)) for at in times]
        return [each for each in ticks if each.at <= 100 - _EDGE] or ticks


@dataclass(frozen=True)
class Plot:
    title: str
    summary: str
    unit: Unit
    bars: Sequence[Bar]
    band: str  # an SVG path in a box of 100 by 100
    values: Sequence[Tick]  # from the top
    times: Sequence[Tick]
    shades: Sequence[Shade]

    @property
    def states(self) -> list[State]:
        return list({bar.point.state for bar in self.bars})


def day_name(when: datetime) -> str:
    return f"{when.day} {when:%b}"


def plot(
    title: str, summary: str, unit: Unit, points: Sequence[Point], frame: Frame, *, steps: int = _VALUE_STEPS
) -> Plot:
    """The value axis starts at zero, and ends on a round number above every value and band."""
    shown = [each for each in points if frame.holds(each.start, each.end)]
    highest = max((max(each.value, each.usual[1] if each.usual else 0) for each in shown), default=0)
    step = _round_step(highest / steps, unit, is_only=steps == 1)
    count = max(math.ceil(round(highest / step, 9)), 1)
    top = step * count

    def height(value: float) -> float:
        return round(value / top * 100, 1)

    def bar(point: Point) -> Bar:
        left, right = frame.x(point.start), frame.x(point.end)
        width = min(max((right - left) * _BAR_SHARE, _NARROWEST), _WIDEST_BAR)
        tall = max(height(point.value), _SHORTEST) if point.value else 0
        usual = " to ".join(dict.fromkeys(map(unit.spell, point.usual or ())))
        return Bar(
            point, round((left + right - width) / 2, 2), round(width, 2), tall, unit.spell(point.value), usual
        )

    band = "".join(_band(shown, frame, height))
    values = [Tick(round(100 - n * 100 / count, 1), unit.tick(step * n)) for n in range(count, -1, -1)]
    finest = min((each.end - each.start for each in shown), default=_DAY)
    times = frame.ticks(min(finest, _DAY))
    return Plot(title, summary, unit, list(map(bar, shown)), band, values, times, list(frame.shades))


def _band(points: Sequence[Point], frame: Frame, height: Callable[[float], float]) -> Iterator[str]:
    """Yield one box for each stretch of time that has the same usual range."""
    for usual, alike in groupby(points, lambda each: each.usual):
        if usual and usual[1]:
            stretch, top = list(alike), height(usual[1])
            depth = min(max(top - height(usual[0]), _THINNEST_BAND), top)
            left, right = frame.x(stretch[0].start), frame.x(stretch[-1].end)
            yield f"M{left:g} {100 - top:g}H{right:g}v{depth:g}H{left:g}z"


def _round_step(at_least: float, unit: Unit, *, is_only: bool) -> float:
    at_least = max(at_least, unit.least_step)
    power = 10.0 ** math.floor(math.log10(at_least))
    factors: Sequence[float] = (1, 2, 3, 4, 5, 6, 8, 10) if is_only else (1, 2, 5, 10)
    if power >= 10 * unit.least_step:
        factors = sorted((*factors, 1.5, 2.5) if is_only else (*factors, 2.5))
    return min(next(power * each for each in factors if power * each >= at_least), unit.most)
