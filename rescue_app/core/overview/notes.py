"""What is kept about one node beside its verdict, so that no page has to open thousands of answers."""

from dataclasses import dataclass, field
from datetime import datetime

from rescue_app.core.json_fields import OMIT_IF_EMPTY, OMIT_IF_NONE


@dataclass(frozen=True)
class Fault:
    """A node's own fault, as opposed to a symptom."""

    title: str
    summary: str
    action: str = ""
    plainly: str = "We do not know the cause yet."  # for someone who only reads dashboards
    since: datetime | None = None
    # Faults with the same likeness are shown as one, once `enough` nodes have it.
    likeness: str = ""
    enough: int = 1
    shared_title: str | None = None
    # The summary with a segment's value in it, which only pages may show.
    with_value: str | None = field(default=None, metadata=OMIT_IF_NONE)


@dataclass(frozen=True)
class NodeNotes:
    fault: Fault | None = None
    symptom_of: str | None = None  # a node's id
    data_at: datetime | None = None  # a table was written no earlier than this
    gaps: tuple[tuple[str, str], ...] = ()  # what is not checked, and why
    unknowable: tuple[str, ...] = field(default=(), metadata=OMIT_IF_EMPTY)  # the gaps that nobody can close
    business_at: datetime | None = field(default=None, metadata=OMIT_IF_NONE)  # of a table's newest row
    holds_no_rows: bool = field(default=False, metadata=OMIT_IF_EMPTY)  # a view, or empty as it may be
