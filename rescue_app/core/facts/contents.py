"""What is in a table, as aggregates. A segment's values are the only values of a column that are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, NamedTuple

from rescue_app.core.json_fields import OMIT_IF_EMPTY
from rescue_app.core.spec import ColumnProbe, ContentRule

Layout = tuple[tuple[str, str], ...]  # each column's name and type
WHOLE_ROW = "whole row"
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


class Grain(StrEnum):
    """How rows are grouped to be compared with earlier ones."""

    HOUR = "hour"
    DAY = "day"
    TABLE = "table"

    @property
    def span(self) -> timedelta:
        return _HOUR if self is Grain.HOUR else _DAY


class ColumnKind(StrEnum):
    NUMBER = "number"
    TEXT = "text"
    TIME = "time"
    LABEL = "label"  # compared as text: booleans, enums and UUIDs
    OPAQUE = "opaque"  # only its NULLs are counted: JSON, arrays and bytes


class ColumnProfile(NamedTuple):
    nulls: int
    only: int | None = None  # set when it has one value; equal values have equal numbers within one read
    sized: int = 0  # numbers other than zero
    log_sum: float = 0  # of their sizes. Unlike a plain sum, one wild value hardly moves it


@dataclass(frozen=True)
class Profile:
    """Some rows of a table: those of an hour, of a day, or all."""

    rows: int
    columns: Mapping[str, ColumnProfile]
    repeats: Mapping[str, int] = field(default_factory=dict)  # by key, the rows that repeat an earlier row's
    segments: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # rows by column, then by value
    first: datetime | None = None
    last: datetime | None = None
    bounds: tuple[str, str] | None = None  # SQL literals between which its times lie


class KeyBasis(StrEnum):
    DECLARED = "declared"
    OWN_ID = "own_id"  # named as the table's id, and unique so far
    GUESSED = "guessed"  # a column that is unique so far, or the whole row


@dataclass(frozen=True)
class Key:
    columns: tuple[str, ...]
    basis: KeyBasis
    whole_row: bool = False

    @property
    def name(self) -> str:
        return WHOLE_ROW if self.whole_row else ", ".join(self.columns)


@dataclass(frozen=True)
class Clock:
    """The column by which a table's rows are grouped in time."""

    column: str | None = None  # None: the one that its freshness is read from
    timezone: str | None = None


@dataclass(frozen=True)
class Plan:
    """What a survey of a table found worth reading."""

    clock: Clock | None
    keys: tuple[Key, ...] = ()
    segments: tuple[str, ...] = ()
    commonest: Mapping[str, float] = field(default_factory=dict)  # the share of each column's commonest value
    surveyed_at: datetime | None = None
    surveyed_rows: int = 0
    missing: tuple[str, ...] = ()  # declared columns that the table lacks
    # The columns that are not read: because a query on them fails, and because a policy masks or bars them.
    refused: tuple[str, ...] = field(default=(), metadata=OMIT_IF_EMPTY)
    protected: tuple[str, ...] = field(default=(), metadata=OMIT_IF_EMPTY)
    uncounted: tuple[str, ...] = field(default=(), metadata=OMIT_IF_EMPTY)  # segments beyond the limits
    unchecked_keys: tuple[str, ...] = field(default=(), metadata=OMIT_IF_EMPTY)  # though they are declared
    # By segment column, the values that rows start with and later leave.
    early: Mapping[str, tuple[str, ...]] = field(default_factory=dict, metadata=OMIT_IF_EMPTY)


@dataclass(frozen=True)
class ContentProbe:
    table: ColumnProbe
    rule: ContentRule
    plan: Plan | None
    survey: bool  # look for keys and segments first. What `plan` has is kept, where the table still has it
    rows: int | None  # in the table, where they have been counted
    most_rows: int
    newest: datetime | None = None
    since: datetime | None = None  # rows from here on are grouped by hour. None: as far back as is learnt
    event: Clock | None = None
    repeated: frozenset[str] = frozenset()  # the keys that are known to have repeats
    refused: tuple[str, ...] = ()  # the columns to leave out, because a query on them fails


@dataclass(frozen=True)
class RowsSql:
    """Enough of the warehouse's SQL to write a query that shows a finding's rows."""

    table: str
    quote: str
    clock: str | None = None
    where: str | None = None
    # By its showable name, each column that has another in the table. None: that one is unsafe to show.
    real_names: Mapping[str, str | None] = field(default_factory=dict, metadata=OMIT_IF_EMPTY)


@dataclass(frozen=True)
class ContentReading:
    """One read, before it is grouped into loads and set beside what is usual."""

    plan: Plan
    rows_sql: RowsSql
    since: datetime  # `hours` has every row from here on
    until: datetime  # later times were in the future
    hours: tuple[Profile, ...] = ()  # oldest first
    rest: Profile | None = None  # every other row, if the whole table was read
    whole_days: bool = False  # the clock holds dates
    times: tuple[str, ...] = ()  # the columns that hold times
    unread: str | None = None  # what the budget left out
    starred: tuple[str, ...] = ()  # the columns of repeated keys whose values are partly blotted out
    sql: tuple[str, ...] = ()
    key_id: str = ""  # of the key that its values are hidden under. Empty: they are not hidden yet
    kind: Literal["content_reading"] = "content_reading"


class UsualColumn(NamedTuple):
    loads: int
    rows: int
    nulls: int
    most_null: float  # the highest share that a load had beyond chance
    varied: int  # loads in which it had several values
    stuck: int  # and loads in which it had one, in too many rows for chance
    scaled: int  # loads with enough numbers to have a scale
    low: float  # the range of those scales, as logarithms
    high: float


class UsualKey(NamedTuple):
    rows: int
    repeats: int
    most: float  # the highest share that a load had beyond chance


class UsualSegment(NamedTuple):
    rows: int
    least: float  # its lowest share of a load


@dataclass(frozen=True)
class UsualSegments:
    loads: int
    rows: int
    mixed: int  # loads that had more than one value
    values: Mapping[str, UsualSegment]  # only those that every load had
    # For the two largest values that were regular and then missed a load, their shares. Largest first.
    lapses: tuple[float, ...] = field(default=(), metadata=OMIT_IF_EMPTY)


@dataclass(frozen=True)
class Usual:
    """What has held in every earlier load of one grain."""

    loads: int = 0
    columns: Mapping[str, UsualColumn] = field(default_factory=dict)
    keys: Mapping[str, UsualKey] = field(default_factory=dict)
    segments: Mapping[str, UsualSegments] = field(default_factory=dict)


@dataclass(frozen=True)
class UsualRows:
    expected: float
    lowest: float  # as shares of what was expected, the smallest and largest earlier loads
    highest: float


@dataclass(frozen=True)
class Load:
    """The rows of one hour or day, or the whole table, to be judged."""

    profile: Profile
    start: datetime | None = None
    finished: bool = True
    usual_rows: UsualRows | None = None
    is_enough: bool = False  # it has passed or was accepted at this size, or a later load made up for it
    backfilled: tuple[tuple[str, str], ...] = ()  # the segments that it lacks, and that a later load brought


@dataclass(frozen=True)
class Comparison:
    grain: Grain
    usual: Usual
    loads: tuple[Load, ...]  # oldest first


@dataclass(frozen=True)
class ContentFacts:
    plan: Plan
    rows_sql: RowsSql
    comparisons: tuple[Comparison, ...]
    # For each declared rule, the rows that break it, and how many of them a person has accepted.
    breaches: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    unread: str | None = None
    outdated: str | None = None  # why it was not read again, although the table has changed
    sql: tuple[str, ...] = ()
    # The columns that seem masked: they break a declared rule, although dbt's own test passes.
    masked: tuple[str, ...] = field(default=(), metadata=OMIT_IF_EMPTY)
    kind: Literal["contents"] = "contents"


@dataclass(frozen=True)
class Series:
    """What is remembered at one grain. `recent` becomes `older` in time, and that is how habits fade."""

    older: Usual = field(default_factory=Usual)
    recent: Usual = field(default_factory=Usual)
    recent_since: datetime | None = None
    through: datetime | None = None  # the start of the newest load that was judged in full
    counts: tuple[tuple[datetime, int], ...] = ()  # the start and rows of each load that passed
    mark: str | None = None  # of the last whole table that was learnt


@dataclass(frozen=True)
class Rhythm:
    """When a table's rows usually come."""

    day_starts: int = 0  # the hour, in UTC, that parts one day's loads from the next's
    # In seconds from the start of an hour or a day, its usual first and last row.
    spans: Mapping[Grain, tuple[float, float]] = field(default_factory=dict)
    whole_days: bool = False  # its times are dates


@dataclass(frozen=True)
class LastRead:
    at: datetime
    mark: str  # of the table at the time; it changes when a live read shows a write
    seconds: float
    bytes_billed: int | None = None
    failure: str | None = None
    may_retry: bool = False  # at once, as the budget was lowered


@dataclass(frozen=True)
class ContentMemory:
    """All that is remembered of one table's contents."""

    layout: Layout = ()  # when no column was missing
    layout_broke_at: datetime | None = None
    facts: ContentFacts | None = None
    facts_read: LastRead | None = None
    failed_read: LastRead | None = None  # a later try
    changed_at: datetime | None = None  # when the mark of `facts_read` was first seen
    rule: str = ""  # the version of the rule and filter that `facts` were read by
    series: Mapping[Grain, Series] = field(default_factory=dict)
    rhythm: Rhythm = field(default_factory=Rhythm)
    accepted: Usual = field(default_factory=Usual)  # it is added to a history that is learnt afresh
    accepted_drop: tuple[datetime, float] | None = None  # until when a load may be this small a share
    most_rows: int | None = None  # a lower budget, after a read that took too long
    chosen_at: datetime | None = None  # of the person's choice that it descends from
    # For the digests of hidden values. It is kept with them, and is in no investigation or export.
    digest_key: str = field(default="", repr=False)
    accepted_at: datetime | None = None  # of the last acceptance that has not been undone
    kind: Literal["content_memory"] = "content_memory"
