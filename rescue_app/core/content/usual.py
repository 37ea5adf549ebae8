"""Summarises what has held in every load so far. Summaries can be merged, so no load has to be kept."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import TypeVar

from rescue_app.core.content.row_counts import FEWEST_LOADS
from rescue_app.core.facts.contents import (
    ColumnProfile,
    Profile,
    Usual,
    UsualColumn,
    UsualKey,
    UsualSegment,
    UsualSegments,
)

T = TypeVar("T")

FEWEST_ROWS = 10  # in fewer, a column has no scale and cannot be called stuck
_DEVIATIONS = 2
_LAPSES = 2  # after so many, absences are a habit of the column
_BY_CHANCE = 1e-4  # what is less likely than this in one load is no accident


def share_beyond_chance(count: int, rows: int) -> float:
    """Wilson's lower bound: near the plain share in a large load, and well under it in a small one."""
    if not count:
        return 0
    pull = _DEVIATIONS**2
    spread = _DEVIATIONS * math.sqrt(count * (rows - count) / rows + pull / 4)
    return round((count + pull / 2 - spread) / (rows + pull), 4)


def is_beyond_chance(chance_for_each_row: float, rows: int) -> bool:
    return bool(chance_for_each_row**rows < _BY_CHANCE)


def scale_of(column: ColumnProfile) -> float | None:
    """The logarithm of its typical size."""
    return round(column.log_sum / column.sized, 3) if column.sized >= FEWEST_ROWS else None


def may_lapse(usual: UsualSegments, value: str) -> bool:
    """Whether regular values of about its size keep dropping out, as people on leave or campaigns do."""
    return len(usual.lapses) == _LAPSES and usual.lapses[-1] * 2 >= usual.values[value].least


def learnt(profiles: Iterable[Profile], known: Usual | None = None) -> Usual:
    return merged(known or Usual(), *map(_of_one, profiles))


def merged(*parts: Usual) -> Usual:
    return Usual(
        sum(each.loads for each in parts),
        _joined((each.columns for each in parts), _columns),
        _joined((each.keys for each in parts), _keys),
        _joined((each.segments for each in parts), _segments),
    )


def _of_one(profile: Profile) -> Usual:
    rows = profile.rows
    return Usual(
        1,
        {name: _column(each, rows) for name, each in profile.columns.items()},
        {
            name: UsualKey(rows, repeats, share_beyond_chance(repeats, rows))
            for name, repeats in profile.repeats.items()
        },
        {
            name: _segment(values)
            for name, values in profile.segments.items()
            if sum(values.values()) >= FEWEST_ROWS
        },
    )


def _column(column: ColumnProfile, rows: int) -> UsualColumn:
    scale, filled = scale_of(column), rows - column.nulls
    return UsualColumn(
        loads=1,
        rows=rows,
        nulls=column.nulls,
        most_null=share_beyond_chance(column.nulls, rows),
        varied=int(column.only is None and filled >= FEWEST_ROWS),
        stuck=int(column.only is not None and filled >= FEWEST_ROWS),
        scaled=int(scale is not None),
        low=scale or 0,
        high=scale or 0,
    )


def _segment(values: Mapping[str, int]) -> UsualSegments:
    rows = sum(values.values())
    shares = {value: UsualSegment(count, round(count / rows, 4)) for value, count in values.items()}
    return UsualSegments(1, rows, int(len(values) > 1), shares)


def _joined(mappings: Iterable[Mapping[str, T]], join: Callable[[list[T]], T]) -> dict[str, T]:
    by_name: defaultdict[str, list[T]] = defaultdict(list)
    for mapping in mappings:
        for name, each in mapping.items():
            by_name[name].append(each)
    return {name: join(parts) if parts[1:] else parts[0] for name, parts in by_name.items()}


def _columns(parts: list[UsualColumn]) -> UsualColumn:
    loads, rows, nulls, most_null, varied, stuck, scaled, _, _ = zip(*parts, strict=True)
    with_scale = [each for each in parts if each.scaled] or parts[:1]
    return UsualColumn(
        loads=sum(loads),
        rows=sum(rows),
        nulls=sum(nulls),
        most_null=max(most_null),
        varied=sum(varied),
        stuck=sum(stuck),
        scaled=sum(scaled),
        low=min(each.low for each in with_scale),
        high=max(each.high for each in with_scale),
    )


def _keys(parts: list[UsualKey]) -> UsualKey:
    rows, repeats, most = zip(*parts, strict=True)
    return UsualKey(sum(rows), sum(repeats), max(most))


def _segments(parts: list[UsualSegments]) -> UsualSegments:
    return reduce(_two_segments, parts)


def _two_segments(earlier: UsualSegments, later: UsualSegments) -> UsualSegments:
    values = {
        value: UsualSegment(each.rows + later.values[value].rows, min(each.least, later.values[value].least))
        for value, each in earlier.values.items()
        if value in later.values
    }
    lapses = [*earlier.lapses, *later.lapses]
    # A weekly day off never makes a regular. A longer `later` has counted its own lapses.
    if earlier.loads >= FEWEST_LOADS and later.loads <= 1:
        gone = (each.rows for value, each in earlier.values.items() if value not in values)
        share = max(gone, default=0) / earlier.rows
        lapses += [round(share, 4)] if is_beyond_chance(1 - share, later.rows) else []
    totals = earlier.loads + later.loads, earlier.rows + later.rows, earlier.mixed + later.mixed
    return UsualSegments(*totals, values, tuple(sorted(lapses, reverse=True)[:_LAPSES]))
