"""Asks for a table's aggregates, and turns the warehouse's rows into profiles."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from rescue_app.core.content.profiles import added
from rescue_app.core.content.survey import MOST_VALUES
from rescue_app.core.escape import as_typed
from rescue_app.core.facts.contents import ColumnProfile, Key, Plan, Profile
from rescue_app.runtime.errors import OverBudget
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse.content_clock import Timed
from rescue_app.warehouse.content_sql import MOST_GROUPS, ContentSql, Profiled, in_parts
from rescue_app.warehouse.steps import Rows, Steps

_FIRST_FIGURE = 4  # in a row of the profile


class Profiles:
    """Its segments hold values as they are in the table, so they must be hidden before anything is kept."""

    def __init__(self, timed: Timed | None, since: datetime, now: datetime, redact: Redactor) -> None:
        self._timed, self._since, self._now, self._redact = timed, since, now, redact
        self._numbers: dict[object, int] = {}  # stand-ins for the values of stuck columns
        self._segments: dict[object, dict[str, dict[str, int]]] = {}  # by hour, column and value
        self.hours: list[Profile] = []
        self.rest = Profile(0, {})
        self.whole_days = False
        self.too_varied: list[str] = []  # the segment columns that have too many values to count

    def read(
        self, sql: ContentSql, profiled: Sequence[Profiled], plan: Plan, unique: Sequence[Key]
    ) -> Steps[None]:
        leading, *further = in_parts(profiled)
        of_segments = [sql.segments(plan.segments)] if plan.segments else []
        of_further = [sql.profile(part, ()) for part in further]
        rows, *answers = yield [sql.profile(leading, plan.keys, unique), *of_further, *of_segments]
        if any(row[_FIRST_FIGURE + plan.keys.index(key)] for row in rows[:1] for key in unique):
            (rows,) = yield [sql.profile(leading, plan.keys)]
        if len(rows) >= MOST_GROUPS:
            raise OverBudget(f"Its times fall in more than {MOST_GROUPS:,} different hours.")
        if of_segments:
            yield from self._count_segments(sql, plan.segments, answers[-1])
        by_hour = [{row[0]: row for row in each} for each in answers[: len(further)]]
        others = []
        for label, first, last, count, *figures in rows:
            cells, total = iter(figures), int(count)
            repeats = {key.name: int(next(cells)) for key in plan.keys}
            of_columns = self._columns(leading, total, cells)
            for part, found in zip(further, by_hour, strict=True):
                of_columns |= self._further_columns(part, total, found.get(label))
            counts = total, of_columns, repeats, self._segments.get(label, {})
            hour = self._timed.hour(first, last, self._now) if self._timed and label is not None else None
            if hour and hour.last >= self._since:
                self.hours.append(Profile(*counts, hour.first, hour.last, hour.bounds))
                self.whole_days = hour.whole_day
            else:
                others.append(Profile(*counts))
        self.rest = added(others) if others else self.rest

    def _columns(self, part: Sequence[Profiled], rows: int, cells: Iterator[Any]) -> dict[str, ColumnProfile]:
        found = {}
        for column in part:
            filled, value = int(next(cells)), next(cells) if column.compared else None
            only = None if value is None else self._numbers.setdefault(str(value), len(self._numbers))
            sized, logs = (int(next(cells)), float(next(cells) or 0)) if column.scaled else (0, 0.0)
            found[column.listed.name] = ColumnProfile(rows - filled, only, sized, round(logs, 3))
        return found

    def _further_columns(
        self, part: Sequence[Profiled], rows: int, row: Sequence[Any] | None
    ) -> dict[str, ColumnProfile]:
        """These come from a statement of their own, and the hour may have gained or lost rows in between."""
        if row is None:
            return {each.listed.name: ColumnProfile(0) for each in part}
        own_rows = int(row[_FIRST_FIGURE - 1])
        found = self._columns(part, own_rows, iter(row[_FIRST_FIGURE:]))
        return {name: each._replace(nulls=each.nulls * rows // own_rows) for name, each in found.items()}

    def _count_segments(self, sql: ContentSql, names: Sequence[str], together: Rows) -> Steps[None]:
        counted: Sequence[Rows] = [[row for row in together if int(row[0]) == n] for n in range(len(names))]
        if len(together) >= MOST_GROUPS and names[1:]:
            counted = yield [sql.segments([name]) for name in names]
        for name, rows in zip(names, counted, strict=True):
            values = {str(row[2]) for row in rows}
            if len(rows) >= MOST_GROUPS or len(values) > 2 * MOST_VALUES:
                self.too_varied.append(name)
                continue
            tidy = {value: " ".join(as_typed(self._redact.data(value)).split()) for value in values}
            for _, label, value, count in rows:
                counts = self._segments.setdefault(label, {}).setdefault(name, {})
                counts[tidy[str(value)]] = counts.get(tidy[str(value)], 0) + int(count)
