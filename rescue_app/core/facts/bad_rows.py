"""What is remembered of the times when a table held bad rows."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal


class Flaw(StrEnum):
    LACKING = "lacking"  # rows are missing
    EXTRA = "extra"
    OTHER = "other"  # values are wrong, or the check does not say how the rows are


@dataclass(frozen=True)
class Origin:
    """One fault, in the table where a check found it."""

    table: str  # its id
    name: str
    rule: str  # identifies the check and its settings
    problem: str  # words that can follow "had"
    flaw: Flaw
    found_at: datetime
    good_until: datetime | None = None  # rows from before then are not affected
    passes_with_time: bool = False  # the check sees only recent rows, so it can pass with no row changed


@dataclass(frozen=True)
class Fingerprint:
    """Digests that change when a table is written."""

    mark: str  # of its size, its newest time and what the catalogue says
    contents: str = ""  # empty unless all of its rows were read, and they hold numbers
    rows: int | None = None  # if all were counted
    writes: str = ""  # PostgreSQL's count of them, which can move seconds after the write

    def differs_from(self, other: "Fingerprint | None") -> bool:
        if other is None:
            return False
        same = self.same_rows_as(other)
        return self.mark != other.mark or same is False or (same is None and self.writes != other.writes)

    def may_differ_from(self, other: "Fingerprint | None") -> bool:
        return self.differs_from(other) or (other is not None and self.writes != other.writes)

    def same_rows_as(self, other: "Fingerprint | None") -> bool | None:
        """None if the rows were not read both times."""
        return self.contents == other.contents if other and other.contents and self.contents else None


@dataclass(frozen=True)
class Spell:
    """A time during which a table held the bad rows of one fault, its own or an input's.

    The repair lies between `until` and `ended_by`, because we see a table only now and then.
    """

    origin: Origin
    since: datetime | None  # it was good before then. None if it is not known to have been
    until: datetime  # it was still bad then
    looked_at: datetime  # the last investigation that found it bad
    fingerprint: Fingerprint | None = None  # at that investigation
    ended_by: datetime | None = None
    reloaded: bool = False  # the repair came as a new load
    # The rest is for a model's spell.
    repaired_by: datetime | None = None  # of the origin
    inputs_good_by: datetime | None = None  # a build from then on takes no bad rows
    held_load: datetime | None = None  # the newest load upstream at `looked_at`, if the model held them all
    in_doubt: bool = False  # nothing shows whether its last build came before or after the repair
    presumed: bool = False  # only some model's changed rows show that its build followed the repair


@dataclass(frozen=True)
class RowHistory:
    spells: tuple[Spell, ...] = ()
    unread_since: datetime | None = None  # the last read of its contents, if it has changed since
    # For a model whose builds have no time, and for any model while an input has a spell.
    fingerprint: Fingerprint | None = None
    changed_at: datetime | None = None  # when that fingerprint was first seen
    watched_at: datetime | None = None  # when it was last read while an input had bad rows
    accepted_at: datetime | None = None  # when a person last accepted its contents. It is stored apart
    kind: Literal["row_history"] = "row_history"
