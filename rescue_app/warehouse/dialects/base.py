"""What a probe needs to know about one kind of database."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

from sqlalchemy import URL, Connection, Engine, inspect

from rescue_app.core.facts.tables import Dating, Refreshes
from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse import names
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import iso_literal

T = TypeVar("T")

SHARD = "SHARD"  # the grain of a column that holds the YYYYMMDD at the end of each table's name
# Probes that run at once against one warehouse, each on its own connection. The lookout uses one more.
CONCURRENCY = 8
# A probe waits this long for a lock, then goes to the back of the queue so that other tables get a turn.
LOCK_PATIENCE = 0.1
# The server gets this long to report its own timeout before we stop listening.
CANCEL_GRACE = 0.25
# A replica may be this far behind and still count as live. Healthy ones stall for up to 30 s.
REPLICA_LAG_SECONDS = 60.0


@dataclass(frozen=True)
class Options:
    """A warehouse's settings that only some dialects have. Each is None unless the user set it."""

    max_bytes_billed: int | None = None
    allow_hidden_rows: bool | None = None


class Failure(Enum):
    """The failures that have a remedy of their own."""

    LOCKED = auto()
    TIMED_OUT = auto()  # the database was working on the query when its time ran out
    TOO_COSTLY = auto()
    NEEDS_FILTER = auto()
    BAD_SQL = auto()
    NO_GRANT = auto()
    HIDDEN_ROWS = auto()
    REPLICA_BEHIND = auto()
    TOO_MANY_LOCKS = auto()


class DialectError(Exception):
    """A failure that the driver does not report as its own. The message is not yet redacted."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.failure = failure


class GaveWay(Exception):
    """A read was given up so as not to harm another session. It can be made again."""


class Storage(Enum):
    """How a table is kept, which decides what would make a query on it quicker."""

    TABLE = auto()
    VIEW = auto()  # never a materialized one, which can be behind
    FOREIGN = auto()  # its rows are in another system
    PARTITIONED = auto()  # PostgreSQL's parent of other tables
    WHOLE_COLUMNS = auto()  # a filter saves nothing, except on the column that partitions it


class Family(Enum):
    INSTANT = auto()
    WALL_CLOCK = auto()
    DATE = auto()
    NUMBER = auto()
    TEXT = auto()
    ANY = auto()  # the column's values carry their own types
    OTHER = auto()


_FAMILIES = {
    r"timestamp(\(\d\))? with time zone|timestamptz": Family.INSTANT,
    r"timestamp(\(\d\))?( without time zone)?|timestamp_[mn]?s|datetime": Family.WALL_CLOCK,
    r"date": Family.DATE,
    r"u?(small|big|huge)?int(eger)?|(numeric|decimal)(\(.*\))?|real|float|double( precision)?": Family.NUMBER,
    r"text|citext|(varchar|character|character varying)(\(.*\))?": Family.TEXT,
}


@dataclass(frozen=True)
class CatalogueColumn:
    table: tuple[str, ...]  # database, schema and name, as far as the dialect has them
    name: str
    type: str
    needs_filter: bool = False  # the table refuses a query that does not filter on it
    ingestion_grain: str | None = None  # HOUR, DAY, MONTH, YEAR or SHARD, for BigQuery's pseudo-columns
    storage: Storage = Storage.TABLE
    indexed: bool = False  # an index starts with it
    partitions: bool = False  # the table is partitioned by its time
    # The table's rows were last written no earlier than the first and no later than the second.
    built_at: datetime | None = None
    unchanged_since: datetime | None = None
    dating: Dating = Dating.WRITE
    refreshes: Refreshes | None = None
    writes: str | None = None  # a counter that moves soon after any write to the table
    table_rows: int | None = None  # an estimate, if the table keeps its own rows and we may read it all
    unseen: tuple[tuple[str, str], ...] = ()  # what our login may not learn about the table, and why


class Dialect(ABC):
    sqlglot_name: str
    engine: Engine
    families: ClassVar[Mapping[str, Family]] = _FAMILIES
    text_type = "text"
    float_type = "double precision"
    unmerged = ""  # ends a subquery that must be planned by itself
    enforces_keys = True
    metered = False  # each probe costs money
    columnar = False  # has no indexes, so one pass over a column beats two
    row_hides_column = False  # in a table with a column of its own name, that name means the whole row
    batches = False  # many small tables are quicker to probe over one connection
    default_deadline: timedelta | None = None  # instead of the settings' general one
    settings: ClassVar[tuple[str, ...]] = ()  # the Options that it heeds
    missing_hint = ""
    hidden_rows_advice = ""

    @abstractmethod
    def __init__(self, url: URL, options: Options) -> None: ...

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        """A connection that cannot write, where the database has such a thing."""
        with self.engine.connect() as connection:
            yield connection

    def run(self, deadline: Deadline, work: Callable[[Connection], T]) -> T:
        with self.connect(deadline) as connection:
            return work(connection)

    @abstractmethod
    def limited(self, connection: Connection, deadline: Deadline) -> AbstractContextManager[None]:
        """Have the database itself cancel a statement that is still running at the deadline."""

    @abstractmethod
    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        """The columns of every table or view that may be `table`, in any letter case."""

    def catalogues(self, connection: Connection, tables: Sequence[Name]) -> dict[Name, list[CatalogueColumn]]:
        return {table: self.catalogue(connection, table) for table in tables}

    def primary_key(self, connection: Connection, table: Name) -> Sequence[str]:
        return inspect(connection).get_pk_constraint(table[-1], table[-2])["constrained_columns"]

    @contextmanager
    def reading(self, connection: Connection, statements: Sequence[str]) -> Iterator[None]:
        """Surrounds all statements on the user's tables. Raises GaveWay to spare another session."""
        yield

    def rows(self, connection: Connection, sql: str, deadline: Deadline) -> Sequence[Sequence[Any]]:
        with self.reading(connection, [sql]), self.limited(connection, deadline):
            # With no parameters, the driver leaves % and : in the statement alone.
            return connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).all()

    def protected_columns(self, connection: Connection, table: Name, deadline: Deadline) -> Sequence[str]:
        """The columns that a policy may mask for our role, or bar it from."""
        return ()

    def all_rows(
        self, connection: Connection, statements: Sequence[str], seconds_each: float
    ) -> list[Sequence[Sequence[Any]]]:
        each = timedelta(seconds=seconds_each)
        return [self.rows(connection, sql, Deadline.after(each)) for sql in statements]

    def confirm_missing(self, connection: Connection, table: Name) -> None:  # noqa: B027
        """Raise if the catalogue may have left `table` out for want of a grant."""

    @abstractmethod
    def failure(self, error: BaseException) -> Failure | None:
        """What kind of error the driver has raised."""

    def index_advice(self, column: CatalogueColumn) -> str | None:
        """Ends in the statement that indexes `column`. None where an index would not serve max()."""
        return None

    def filter_advice(self, message: str) -> str:
        """How to meet a table's demand for a filter, given the database's refusal."""
        return message

    @abstractmethod
    def parse_text(self, expression: str, *, zoned: bool) -> str:
        """SQL for ISO text as a sortable time. NULL unless it has an offset exactly when `zoned`."""

    def time_literal(self, when: datetime) -> str:
        """A literal comparable with what parse_text gives."""
        return iso_literal(when)

    def instant_literal(self, instant: datetime) -> str:
        return iso_literal(instant)

    def as_text(self, expression: str, family: Family) -> str:
        """A date or timestamp as ISO text, with an offset if it is an instant."""
        return f"CAST({expression} AS {self.text_type})"

    def expression_as_text(self, expression: str) -> str:
        """As `as_text`, for a time of unknown type."""
        return self.as_text(expression, Family.INSTANT)

    def hour_of(self, expression: str, family: Family) -> str:
        """Any value that is equal for the dates or timestamps of one hour."""
        return f"substr({self.as_text(expression, family)}, 1, 13)"

    def as_float(self, number: str) -> str:
        return f"CAST({number} AS {self.float_type})"

    def stacked(self, rows: str, types: Sequence[str]) -> str | None:
        """SQL for a row of `place` and `cell` from each of the columns c0, c1 and so on of `rows`.

        Place -1 is never NULL. None where a WITH query that is named many times is run only once.
        """
        return None

    def groupable(self, column: str, column_type: str) -> str:
        """The column as PARTITION BY takes it."""
        return column

    def quote(self, *parts: str) -> str:
        return names.quote(*parts)

    def table_sql(self, table: Name) -> str:
        return self.quote(*table[-2:])

    def describe(self, error: BaseException) -> str:
        """The driver's error in words; only the first line is shown."""
        return str(error)

    def bytes_billed(self, connection: Connection) -> int | None:
        return None

    def family(self, column_type: str) -> Family:
        return _family(type(self), column_type)


@lru_cache(maxsize=1024)
def _family(dialect: type[Dialect], column_type: str) -> Family:
    patterns = dialect.families.items()
    matches = (family for pattern, family in patterns if re.fullmatch(pattern, column_type.lower()))
    return next(matches, Family.OTHER)
