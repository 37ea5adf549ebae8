"""Which loads a table's rows belong to, for a loader that stamps each row with its load."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class UnfinishedLoad:
    id: str
    began: datetime
    rows: int


@dataclass(frozen=True)
class LoadFacts:
    """Each time here is when a load began."""

    stamped: bool = True  # False when there is no such table, or its rows do not name their load
    unfinished: tuple[UnfinishedLoad, ...] = ()  # oldest first
    newest: datetime | None = None  # of the loads that have rows here
    newest_finished: datetime | None = None  # the same, of those recorded as finished
    recorded_through: datetime | None = None  # the newest finished load of any table, when this one was read
    staged: datetime | None = None  # the newest finished load with rows in this table's staging copy
    missed: datetime | None = None  # the first load with no rows here, where every earlier one had many
    since: datetime | None = None  # set when the table was too slow to read whole
    kind: Literal["loads"] = "loads"


@dataclass(frozen=True)
class Extraction:
    """New rows were taken for a table after one load began, and a later load should have written them."""

    after: datetime
    due_in: datetime
