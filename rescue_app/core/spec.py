"""A node's rules. They are stored, shown and exported, so they hold no address or credential."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from functools import cache, cached_property
from typing import Literal

from rescue_app.core.json_fields import OMIT_IF_EMPTY

Operator = Literal["<", "<=", "==", "!=", ">=", ">"]
Role = Literal["loaded_at", "event", "source", "stamp", "size", "earlier", "cursor"]


class Severity(StrEnum):
    INFO = "INFO"
    WARNING = "WARNING"
    CRITICAL = "CRITICAL"


class CheckMode(StrEnum):
    REQUIRED = "REQUIRED"
    ADVISORY = "ADVISORY"


class Risk(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def version_of(rules: object) -> str:
    """Fields at their defaults are left out, so a release that adds a rule changes no version."""
    return digest(_chosen(rules))


def _chosen(value: object) -> object:
    if isinstance(value, (tuple, list)):
        return [_chosen(each) for each in value]
    kind: type = type(value)
    if (defaults := _compared_fields(kind)) is None:
        return value
    return {name: _chosen(found) for name, usual in defaults if (found := getattr(value, name)) != usual}


@cache
def _compared_fields(kind: type) -> list[tuple[str, object]] | None:
    """Each with its default."""
    return (
        [(each.name, each.default) for each in fields(kind) if each.compare] if is_dataclass(kind) else None
    )


@dataclass(frozen=True)
class Lookback:
    """Read only rows whose `column` lies within `span` of now."""

    column: str
    span: timedelta


@dataclass(frozen=True)
class ColumnProbe:
    """Find the newest time in one column. With no `column`, the table is only counted."""

    role: Role
    warehouse: str
    table: str
    column: str
    timezone: str | None = None
    lookback: Lookback | None = None
    # When set, also count the rows loaded this long before the newest one.
    load_window: timedelta | None = None
    filter: str | None = None  # a user's SQL condition; only rows that meet it are read
    filter_moves: bool = False  # the filter depends on the time, so it is not applied to counts
    count_to: tuple[int, ...] = ()  # count the table's rows up to each of these in turn
    # With no `column`: read the first of these that the table has. Each is a name and its zone.
    candidates: tuple[tuple[str, str | None], ...] = field(default=(), compare=False)
    until: datetime | None = None  # ignore later values, as if they were future-dated
    computed: bool = False  # `column` is an SQL expression
    exists_only: bool = False  # only the catalogue is asked, as for a view that is costly to run

    @property
    def counted_filter(self) -> str | None:
        return None if self.filter_moves else self.filter

    @cached_property
    def key(self) -> str:
        bounds = f":{digest(asdict(self.lookback))}" if self.lookback else ""
        bounds += f":{digest(self.filter)}" if self.filter else ""
        bounds += ":exists" if self.exists_only else ""
        return f"{self.role}:{self.warehouse}:{self.table}:{self.column}{bounds}"


@dataclass(frozen=True)
class QueryProbe:
    """Run a user's SELECT for its one value."""

    warehouse: str
    sql: str

    @cached_property
    def key(self) -> str:
        return f"query:{self.warehouse}:{digest(self.sql)}"


Probe = ColumnProbe | QueryProbe


@dataclass(frozen=True)
class Due:
    cron: str
    timezone: str
    grace: timedelta
    skip: tuple[date, ...] = ()


@dataclass(frozen=True)
class AgeRule:
    probe: ColumnProbe
    limit: timedelta | Due | None  # None: never stale
    severity: Severity = Severity.CRITICAL
    mode: CheckMode = CheckMode.REQUIRED
    # The settings say `max_age: none`, as opposed to giving no limit.
    is_waived: bool = field(default=False, compare=False, metadata=OMIT_IF_EMPTY)


@dataclass(frozen=True)
class CustomRule:
    id: str
    probe: QueryProbe
    op: Operator
    threshold: Decimal
    tolerance: Decimal = Decimal(0)
    severity: Severity = Severity.CRITICAL
    mode: CheckMode = CheckMode.REQUIRED


@dataclass(frozen=True)
class VolumeRule:
    severity: Severity = Severity.WARNING
    mode: CheckMode = CheckMode.ADVISORY
    required_when_clear: bool = False  # required when a finished load is clearly normal or clearly collapsed


@dataclass(frozen=True)
class SizeRule:
    empty_until_filled: bool = False
    allow_shrink: bool = False


@dataclass(frozen=True)
class ContentRule:
    """The declared rules for a table's contents. Everything else is learnt."""

    keys: tuple[tuple[str, ...], ...] = ()
    not_null: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()  # patterns of columns
    severity: Severity = Severity.CRITICAL
    mode: CheckMode = CheckMode.REQUIRED
    # The columns whose rules come from dbt's tests.
    tested: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class LagRule:
    limit: timedelta | None = None  # None: worked out from the model's schedule or its builds
    # Columns whose times come from an input, in lower case.
    carried: tuple[str, ...] = field(default=(), compare=False)
    # The carried columns that were renamed on the way, each with its original name.
    renamed: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # The carried columns that a filter or rounding may hold back. They can show that a model is up to date,
    # but never that it is behind.
    filtered: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class ComparisonRules:
    timezone: str = "UTC"  # of the time slots
    # How many times more, or less, than usual a number must be to count as medium or high risk.
    medium_at: float = 2.0
    high_at: float = 4.0
    allow: tuple[str, ...] = ()  # patterns of paths
    risk: tuple[tuple[str, Risk], ...] = ()  # the first pattern that matches wins


@dataclass(frozen=True)
class Link:
    title: str
    url: str
