"""The SQL that profiles a table's contents. It returns aggregates, and never a row."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rescue_app.core.content import columns
from rescue_app.core.facts.contents import ColumnKind, Key
from rescue_app.warehouse.catalogue import Table
from rescue_app.warehouse.column_sql import NATIVE, Column
from rescue_app.warehouse.dialects.base import CatalogueColumn
from rescue_app.warehouse.names import quote

SAMPLE_ROWS = 10_000
MOST_GROUPS = 200_000
_LONGEST_VALUE = 60
_COLUMNS_AT_ONCE = 150  # each takes up to four of a statement's outputs, of which PostgreSQL allows 1,664
_BLOTS = ("**", "XXX", "xxx", "###")  # what masks put in place of part of a value
_SIZED = "BETWEEN 1e-300 AND 1e300"  # not zero, infinite or NaN


@dataclass(frozen=True)
class Profiled:
    """A column, and which aggregates to compute for it."""

    listed: CatalogueColumn
    kind: ColumnKind
    compared: bool  # whether its lowest and highest values are compared, to tell if it is stuck
    scaled: bool

    @classmethod
    def of(cls, listed: CatalogueColumn, *, judged: bool = True) -> "Profiled":
        kind = columns.kind_of(listed.type)
        compared = judged and kind is not ColumnKind.OPAQUE
        is_amount = kind is ColumnKind.NUMBER and not columns.names_a_group(listed.name)
        return cls(listed, kind, compared, compared and is_amount and not columns.is_private(listed.name))


def in_parts(profiled: Sequence[Profiled]) -> list[Sequence[Profiled]]:
    """The columns for each statement. There is always at least one part."""
    return [profiled[n : n + _COLUMNS_AT_ONCE] for n in range(0, len(profiled) or 1, _COLUMNS_AT_ONCE)]


@dataclass(frozen=True)
class ContentSql:
    table: Table
    where: Sequence[str]  # the rows that are read
    clock: Column | None = None
    recent: str | None = None  # those of them that are grouped by hour
    real_names: Mapping[str, str] = field(default_factory=dict)  # where `table` has a showable one instead

    def hour_counts(self) -> str:
        assert self.clock is not None
        first, last = (self.clock.shown(f"{end}(at_time)") for end in ("min", "max"))
        timed = self._subquery(
            [f"{self.clock.bucket()} AS hour_of", f"{self.clock.sql} AS at_time"], self.recent
        )
        return (
            f"SELECT {first} AS earliest, {last} AS latest, count(*) AS loaded FROM {timed} AS timed\n"
            f"GROUP BY hour_of LIMIT {MOST_GROUPS}"
        )

    def survey(self, sampled: Sequence[Profiled]) -> str:
        """SQL for each sampled column's non-NULL rows, distinct values and top frequency."""
        picked = ", ".join(f"{self._value(each, exact=True)} AS c{n}" for n, each in enumerate(sampled))
        sample = f"(SELECT {picked or 1} {self._rows()} LIMIT {SAMPLE_ROWS})"
        if stacked := self.table.dialect.stacked(sample, [each.listed.type for each in sampled]):
            return (
                "SELECT place, sum(n) AS filled, count(*) AS kinds, max(n) AS commonest FROM "
                f"(SELECT place, count(*) AS n FROM ({stacked}) AS cells\n"
                "WHERE cell IS NOT NULL GROUP BY place, cell) AS counted GROUP BY place"
            )
        parts = [
            f"SELECT {index} AS place, sum(n) AS filled, count(*) AS kinds, max(n) AS commonest FROM "
            f"(SELECT count(*) AS n FROM sampled WHERE c{index} IS NOT NULL GROUP BY c{index}) AS g{index}"
            for index in range(len(sampled))
        ]
        return f"WITH sampled AS {sample}\n" + "\nUNION ALL ".join(
            ["SELECT -1 AS place, count(*), 0, 0 FROM sampled", *parts]
        )

    def profile(self, profiled: Sequence[Profiled], keys: Sequence[Key], in_all: Collection[Key] = ()) -> str:
        """Each row is one hour: its label, first and last time, rows, repeats, and each column's figures.

        For the keys `in_all`, every hour has the repeats of all the rows, which takes no sort of whole rows.
        """
        clock = self.clock
        inner = [f"{self._hour} AS hour_of", f"{clock.sql if clock else 'NULL'} AS at_time"]
        ends = [clock.shown(f"{end}(at_time)") if clock else "NULL" for end in ("min", "max")]
        outer = ["hour_of", *ends, "count(*)"]
        for index, key in enumerate(keys):
            if key in in_all:
                (value,) = self._parts(key)
                outer.append(f"(SELECT count({value}) - count(DISTINCT {value}) {self._rows()})")
            else:
                inner.append(f"{self._is_repeat(key)} AS k{index}")
                outer.append(f"sum(k{index})")
        for index, each in enumerate(profiled):
            inner.append(f"{self._value(each)} AS c{index}")
            outer += self._figures(each, f"c{index}")
            if each.scaled:
                inner.append(f"{self._size(each)} AS s{index}")
                size = f"CASE WHEN s{index} {_SIZED} THEN s{index} END"
                outer += f"count({size})", f"sum(ln({size}))"
        return (
            f"SELECT {_named(outer)}\nFROM {self._subquery(inner)} AS profiled\n"
            f"GROUP BY hour_of LIMIT {MOST_GROUPS}"
        )

    def segments(self, names: Sequence[str]) -> str:
        """Each row is a column's place in `names`, an hour, a value and its rows, from one scan."""
        dialect = self.table.dialect
        picked = ", ".join(f"{self._quoted(name)} AS s{index}" for index, name in enumerate(names))
        parts = (
            f"SELECT {n} AS place, hour_of, substr(CAST(s{n} AS {dialect.text_type}), 1, {_LONGEST_VALUE}) "
            f"AS label, count(*) AS loaded FROM segmented WHERE s{n} IS NOT NULL GROUP BY hour_of, s{n}"
            for n in range(len(names))
        )
        rows = self._subquery([f"{self._hour} AS hour_of", picked])
        return f"WITH segmented AS {rows}\n" + "\nUNION ALL ".join(parts) + f"\nLIMIT {MOST_GROUPS}"

    def starred(self, names: Sequence[str]) -> str:
        """One row, with a 1 for each column whose values vary, and of which nine in ten have a blot."""
        figures = []
        for name in map(self._quoted, names):
            blotted = " OR ".join(f"replace({name}, '{blot}', '') <> {name}" for blot in _BLOTS)
            is_usual = f"count(CASE WHEN {blotted} THEN 1 END) * 10 >= count({name}) * 9"
            figures.append(f"CASE WHEN {is_usual} AND min({name}) < max({name}) THEN 1 ELSE 0 END")
        return f"SELECT {_named(figures)} {self._rows()}"

    @property
    def _hour(self) -> str:
        """NULL for the rows that are in no recent hour."""
        if self.clock is None:
            return f"CAST(NULL AS {self.table.dialect.text_type})"
        return f"CASE WHEN {self.recent} THEN {self.clock.bucket()} END"

    def _parts(self, key: Key) -> list[str]:
        return [self._value(Profiled.of(self.table.find(quote(name))), exact=True) for name in key.columns]

    def _is_repeat(self, key: Key) -> str:
        """As in SQL and dbt, a NULL in a key equals nothing."""
        parts = self._parts(key)
        filled = [] if key.whole_row else [f"{each} IS NOT NULL" for each in parts]
        order = self.clock.sql if self.clock else parts[0]
        rank = f"row_number() OVER (PARTITION BY {', '.join(parts)} ORDER BY {order})"
        return f"CASE WHEN {' AND '.join([f'{rank} > 1', *filled])} THEN 1 ELSE 0 END"

    def _value(self, column: Profiled, *, exact: bool = False) -> str:
        dialect, listed = self.table.dialect, column.listed
        name = self._quoted(listed.name)
        if column.kind is ColumnKind.OPAQUE and not (exact and columns.is_binary(listed.type)):
            return f"CASE WHEN {name} IS NOT NULL THEN 1 END"
        if column.kind is ColumnKind.LABEL:
            return f"CAST({name} AS {dialect.text_type})"
        return dialect.groupable(name, listed.type) if exact else name

    def _quoted(self, name: str) -> str:
        return self.table.dialect.quote(self.real_names.get(name, name))

    def _size(self, column: Profiled) -> str:
        value = self._value(column)
        size = f"abs({self.table.dialect.as_float(value)})"
        # PostgreSQL's numeric can hold what a float cannot, and casting that would fail the statement.
        return f"CASE WHEN abs({value}) {_SIZED} THEN {size} END" if column.listed.type == "numeric" else size

    def _figures(self, column: Profiled, alias: str) -> Iterable[str]:
        dialect = self.table.dialect
        yield f"count({alias})"
        if column.compared:
            only, family = f"min({alias})", dialect.family(column.listed.type)
            if family in NATIVE:
                only = dialect.as_text(only, family)
            elif column.kind is not ColumnKind.NUMBER:
                only = f"substr(CAST({only} AS {dialect.text_type}), 1, {_LONGEST_VALUE})"
            yield f"CASE WHEN min({alias}) = max({alias}) THEN {only} END"

    def _subquery(self, picked: Sequence[str], condition: str | None = None) -> str:
        return f"(SELECT {', '.join(picked)}\n{self._rows(condition)}{self.table.dialect.unmerged})"

    def _rows(self, *conditions: str | None) -> str:
        where = " AND ".join(filter(None, (*self.where, *conditions)))
        return f"FROM {self.table.sql}" + (f" WHERE {where}" if where else "")


def _named(figures: Iterable[str]) -> str:
    return ", ".join(f"{each} AS f{index}" for index, each in enumerate(figures))
