"""What a probe needs to know about one kind of database."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from enum import Enum, auto

from sqlalchemy import URL, Connection, Engine

from rescue_app.sources import Deadline

# Probes that run at once against one warehouse, and so the most connections we open to it.
CONCURRENCY = 8
# A probe waits this long for a lock, then goes to the back of the queue so that other tables get a turn.
LOCK_PATIENCE = 0.1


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


class Dialect(ABC):
    sqlglot_name: str
    engine: Engine

    @abstractmethod
    def __init__(self, url: URL) -> None: ...

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        """A connection that cannot write."""
        with self.engine.connect() as connection:
            yield connection

    @abstractmethod
    def limited(self, connection: Connection, deadline: Deadline) -> AbstractContextManager[None]:
        """Have the database itself cancel a statement that is still running at the deadline."""

    @abstractmethod
    def catalogue(self, connection: Connection, name: str, *, qualified: bool) -> list[CatalogueColumn]:
        """The columns of every table or view called `name` in any letter case."""

    @abstractmethod
    def is_lock(self, error: BaseException) -> bool: ...

    @abstractmethod
    def parse_text(self, expression: str, *, zoned: bool) -> str:
        """SQL for ISO text as a sortable time. NULL unless it has an offset exactly when `zoned`."""

    def time_literal(self, quoted: str) -> str:
        """A literal comparable with what parse_text gives."""
        return quoted

    def family(self, column_type: str) -> Family:
        matches = (
            family for pattern, family in _FAMILIES.items() if re.fullmatch(pattern, column_type.lower())
        )
        return next(matches, Family.OTHER)


def iso_pattern(*, zoned: bool) -> str:
    date = "[12][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
    time = "[T ]([01][0-9]|2[0-3]):[0-5][0-9][0-9:.]*"
    return f"^{date}{time} ?(Z|UTC|[+-][0-9:]{{2,5}})$" if zoned else f"^{date}({time})?$"
