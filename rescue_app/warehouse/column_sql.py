"""The SQL of a column probe. Bounds are converted to the column's type, so that its index can serve."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from rescue_app.core import times
from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.facts.tables import MAX_COUNTED_ROWS
from rescue_app.warehouse.dialects.base import SHARD, Dialect, Family
from rescue_app.warehouse.values import NUMBER_FORMATS, Reading, iso_literal, number_literal

NATIVE = (Family.INSTANT, Family.WALL_CLOCK, Family.DATE)
# Text sorts by wall clock, and offsets can put a later instant up to 26 hours earlier in that order.
_TEXT_SLACK = timedelta(days=2)


@dataclass(frozen=True)
class Column:
    dialect: Dialect
    sql: str
    family: Family
    ingestion_grain: str | None = None

    def since(self, start: datetime, zone: str | None) -> str:
        """A filter that keeps every row from `start` on. It may keep a few earlier ones."""
        if self.ingestion_grain == SHARD:
            # A shard's date is in a zone of its own. Suffixes such as intraday_20260101 sort after digits.
            return f"{self.sql} >= '{start - times.FURTHEST_WEST:%Y%m%d}'"
        if self.ingestion_grain:
            # It holds the start of a row's partition, in UTC, and NULL while a streamed row awaits one.
            floor = _partition_start(start, self.ingestion_grain)
            return f"({self.sql} >= {self.literal(floor, floor)} OR {self.sql} IS NULL)"
        wall = _wall_clock(start, zone) if zone else _wall_clock(start, None) - times.FURTHEST_WEST
        if self.family in NATIVE:
            return f"{self.sql} >= {self.literal(start, wall)}"
        ranges = []
        for form in NUMBER_FORMATS:
            low = form.encode(start if form.zoned else wall)
            ranges.append(f"{self.sql} BETWEEN {number_literal(low)} AND {number_literal(low * 2)}")
        # '1' to '2' takes in epoch counts held as text; ISO and YYYYMMDD text sort after the date.
        text = [
            f"{self.sql} >= '{start - times.DAY:%Y-%m-%d}'",
            f"{self.sql} BETWEEN '{start.timestamp():.0f}' AND '2'",
        ]
        clauses = {Family.NUMBER: ranges, Family.TEXT: text}.get(self.family, text + ranges)
        return f"({' OR '.join(clauses)})"

    def literal(self, instant: datetime, wall: datetime) -> str:
        if self.family is Family.DATE:
            return f"'{wall:%Y-%m-%d}'"
        return self.dialect.instant_literal(instant) if self.family is Family.INSTANT else iso_literal(wall)

    def shown(self, expression: str) -> str:
        # As text, because drivers refuse values such as infinity.
        return self.dialect.as_text(expression, self.family) if self.family in NATIVE else expression

    def bucket(self) -> str:
        """Equal only for values at most an hour apart, or of one date."""
        if self.family in NATIVE:
            return self.dialect.hour_of(self.sql, self.family)
        if self.family is Family.NUMBER:
            forms = sorted(NUMBER_FORMATS, key=lambda form: form.lowest, reverse=True)
            widths = (
                f"WHEN {self.sql} >= {number_literal(form.lowest)} THEN {number_literal(form.step)}"
                for form in forms
            )
            return f"floor({self.sql} / CASE {' '.join(widths)} END)"
        # So many leading characters: of ISO text, of an epoch count, of YYYYMMDDHH or a Julian day.
        text = f"CAST({self.sql} AS {self.dialect.text_type})"
        return (
            f"substr({text}, 1, CASE WHEN {text} LIKE '____-%' THEN 13 WHEN {text} < '2' THEN 7 ELSE 10 END)"
        )


@dataclass(frozen=True)
class ColumnSql:
    dialect: Dialect
    table: str
    column: Column
    zone: str | None
    window: str | None  # the look-back and the table's own filter

    def top(self) -> str:
        """Tells empty, all NULL and the highest value apart without counting, where an index can serve."""
        if self.dialect.columnar:
            return f"SELECT count(*), {self.column.shown(f'max({self.column.sql})')} {self._rows()}"
        return f"SELECT EXISTS (SELECT 1 {self._rows()}), {self._highest()}"

    def anything(self) -> str:
        """Whether there is any row, and any time, at all."""
        rows = f"SELECT 1 FROM {self.table}"
        return f"SELECT EXISTS ({rows}), EXISTS ({rows} WHERE {self.column.sql} IS NOT NULL)"

    def not_future(self, now: datetime, *, numbers: bool, text: bool, near: datetime | None) -> str:
        """The newest value up to now, in each spelling that the column may use."""
        instant = now + CLOCK_SKEW
        walls = [_wall_clock(instant, self.zone)]
        if self.zone is None:
            walls.append(walls[0] + times.FURTHEST_EAST)
        if self.column.family in NATIVE:
            bounds = (self.column.literal(instant, wall) for wall in walls)
            parts = [self._highest(f"{self.column.sql} <= {bound}") for bound in bounds]
        else:
            parts = [*self._numbers(instant, walls)] if numbers else []
            parts += self._texts(instant, walls, near) if text else []
        return "SELECT " + ",\n       ".join(dict.fromkeys(parts))

    def load_size(self, newest: Reading, window: timedelta) -> str:
        start = newest.time.value - (timedelta(0) if newest.time.whole_day else window)
        # The upper bound only has to leave future-dated rows out.
        end = newest.time.value + (times.DAY if newest.time.whole_day else 2 * CLOCK_SKEW)
        column = self.column.sql
        low, high = (
            self.column.literal(bound, bound) if self.column.family in NATIVE else newest.spell(bound)
            for bound in (start, end)
        )
        rows = self._rows(f"{column} >= {low}", f"{column} < {high}")
        return f"SELECT count(*) FROM (SELECT 1 {rows} LIMIT {MAX_COUNTED_ROWS}) AS last_load"

    def load_times(self, start: datetime, most: int) -> str:
        """The first and last value of each bucket, which between them show every hour that has a row."""
        column, since = self.column, self.column.since(start, self.zone)
        first, last = f"min({column.sql})", f"max({column.sql})"
        rows = self._rows() if since in (self.window or "") else self._rows(since)
        # Oldest first, so that the limit can only cut off values in the future.
        return (
            f"SELECT {column.shown(first)} AS earliest, {column.shown(last)} AS latest {rows}\n"
            f"GROUP BY {column.bucket()} ORDER BY {first} LIMIT {most}"
        )

    def _numbers(self, instant: datetime, walls: list[datetime]) -> Iterator[str]:
        column = self.column.sql
        for form in NUMBER_FORMATS:
            for bound in [instant] if form.zoned else walls:
                low, high = number_literal(form.lowest), number_literal(form.encode(bound))
                if self.column.family is Family.NUMBER:
                    yield self._highest(f"{column} BETWEEN {low} AND {high}")
                elif self.column.family is Family.ANY:
                    yield self._highest(f"{column} + 0 BETWEEN {low} AND {high}")
                else:  # Digits as text sort as numbers only at one length.
                    whole = high.partition(".")[0]
                    yield self._highest(f"length({column}) = {len(whole)}", f"{column} <= '{whole}'")

    def _texts(self, instant: datetime, walls: list[datetime], near: datetime | None) -> Iterator[str]:
        column = self.column.sql
        floor = [f"{column} >= '{near - _TEXT_SLACK:%Y-%m-%d}'"] if near else []
        for bound in (instant, *walls):
            parsed = self.dialect.parse_text(column, zoned=bound.tzinfo is not None)
            limit = self.dialect.time_literal(bound)
            yield (
                f"(SELECT raw FROM (SELECT {column} AS raw,\n          {parsed} AS parsed\n"
                f"          {self._rows(*floor)}) AS texts\n"
                f"        WHERE parsed <= {limit} ORDER BY parsed DESC LIMIT 1)"
            )

    def _highest(self, *conditions: str) -> str:
        value = self.column.shown(f"max({self.column.sql})")
        return f"(SELECT {value} {self._rows(*conditions)})"

    def _rows(self, *conditions: str) -> str:
        where = " AND ".join(filter(None, (self.window, *conditions)))
        return f"FROM {self.table}" + (f" WHERE {where}" if where else "")


def _partition_start(instant: datetime, grain: str) -> datetime:
    when = instant.astimezone(UTC)
    kept = ("YEAR", "MONTH", "DAY", "HOUR").index(grain) + 1
    year, month, day, hour = (when.year, when.month, when.day, when.hour)[:kept] + (1, 1, 1, 0)[kept:]
    return datetime(year, month, day, hour, tzinfo=UTC)


def _wall_clock(instant: datetime, zone: str | None) -> datetime:
    return instant.astimezone(ZoneInfo(zone) if zone else UTC).replace(tzinfo=None)
