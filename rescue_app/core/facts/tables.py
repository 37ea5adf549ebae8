"""What a warehouse said about a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Literal

from rescue_app.core import format

# A probe's counts stop here, so that a huge load or table costs no more than a large one.
MAX_COUNTED_ROWS = 100_000


@dataclass(frozen=True)
class TimeValue:
    """A time as the column holds it. A naive `value` has no zone of its own."""

    value: datetime
    whole_day: bool = False
    read_as: str = "timestamp"


@dataclass(frozen=True)
class Size:
    """How many rows a table has, without those marked as deleted."""

    rows: int
    at_least: bool = False  # counting stopped here

    @property
    def shown(self) -> str:
        return f"{'at least ' if self.at_least else ''}{format.count(self.rows, 'row')}"


@dataclass(frozen=True)
class KnownSize:
    """A table's size when its own checks last passed, or as a person accepted it."""

    size: Size
    at: datetime
    fell_short_at: datetime | None = None  # when it was first seen to have lost its rows since
    # Only for a small table: since when it has had this size, and how much its size had moved by then.
    held_since: datetime | None = None
    churn: float = 0


@dataclass(frozen=True)
class SeenInput:
    """What earlier investigations saw of a model against one of its inputs."""

    caught_up_at: datetime | None = None  # when it last had every load
    lacked: datetime | None = None  # the earliest load that we saw and that it still lacks
    built_at: datetime | None = None  # of the build that had every load


@dataclass(frozen=True)
class KnownLayout:
    """A table's columns when none was missing, or as a person accepted them."""

    columns: tuple[tuple[str, str], ...]
    broke_at: datetime
    unread: tuple[str, ...] = ()  # the changed ones that nothing downstream is known to read


class Dating(StrEnum):
    """What the catalogue's time of a table is the time of."""

    WRITE = "write"
    CREATION = "creation"  # by a build, or by a clone or a restore of older rows
    CLONING = "cloning"


@dataclass(frozen=True)
class Refreshes:
    """How the warehouse refreshes a table by itself, as Snowflake does a dynamic table."""

    is_suspended: bool | None  # None if our role may not see that
    target_lag: timedelta | None = None


class ColumnState(StrEnum):
    READ = "read"
    NO_TABLE = "no_table"
    NO_COLUMN = "no_column"
    AMBIGUOUS = "ambiguous"
    EMPTY = "empty"
    FILTERED_OUT = "filtered_out"
    ALL_NULL = "all_null"
    UNREADABLE = "unreadable"
    ONLY_FUTURE = "only_future"
    BEYOND_LOOKBACK = "beyond_lookback"


@dataclass(frozen=True)
class ColumnFacts:
    state: ColumnState
    newest: TimeValue | None = None  # the newest value that is not future-dated
    future: TimeValue | None = None
    detail: str = ""
    load_rows: int | None = None
    columns: tuple[tuple[str, str], ...] = ()
    sql: tuple[str, ...] = ()
    seen_early: bool = False  # `newest` was already there while it lay in the future
    size: Size | None = None
    known_size: KnownSize | None = None  # from the store, not from this read
    history_unread: bool = False  # the store could not say whether there is a known size
    column: str | None = None  # which of the probe's candidates was read
    is_view: bool = False
    # According to the catalogue, its rows were last written between these two times.
    built_at: datetime | None = None
    unchanged_since: datetime | None = None
    dating: Dating = Dating.WRITE  # of `built_at`
    refreshes: Refreshes | None = None
    writes: str | None = None  # where the catalogue counts them
    known_layout: KnownLayout | None = None  # from the store, and only while a column is missing or retyped
    seen_inputs: Mapping[str, SeenInput] = field(default_factory=dict)  # from the store, by the input's id
    unseen: tuple[tuple[str, str], ...] = ()  # what we may not read, and why. Listed as gaps
    kind: Literal["column"] = "column"

    @property
    def had_rows(self) -> bool:
        return bool(self.known_size and self.known_size.size.rows)


@dataclass(frozen=True)
class QueryFacts:
    value: Decimal | None
    problem: str = ""  # why there is no value
    sql: tuple[str, ...] = ()
    kind: Literal["query"] = "query"
