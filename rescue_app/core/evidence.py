"""Evidence: the facts that a source returned, with how and when they were fetched."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum

from rescue_app.core.facts.bad_rows import RowHistory
from rescue_app.core.facts.contents import ContentFacts, ContentMemory, ContentReading
from rescue_app.core.facts.counts import CountFacts
from rescue_app.core.facts.dbt import DbtRecords
from rescue_app.core.facts.jobs import AccountFacts, HistoryFacts, JobFacts, PeerFacts, SelectionFacts
from rescue_app.core.facts.loads import LoadFacts
from rescue_app.core.facts.tables import ColumnFacts, QueryFacts

# What can be read about a job. Each starts an evidence key.
STATE = "state"
SELECTION = "selection"
PEERS = "peers"
HISTORY = "history"

WAREHOUSE, DBT = "warehouse", "dbt"

# Two honest clocks may differ by this much; anything later than now plus this is future-dated.
CLOCK_SKEW = timedelta(seconds=60)


class Mode(StrEnum):
    MCP_LIVE = "mcp_live"
    LIVE = "live"
    RECORD = "record"  # a stored result, such as dbt's; it can fail a check but never clear a node
    CACHED = "cached"
    UNAVAILABLE = "unavailable"


class Obstacle(StrEnum):
    """Why there is no live evidence although we have access to the source."""

    TOO_SLOW = "too_slow"  # the database answers, but this query ran past the deadline
    BAD_QUERY = "bad_query"  # the database rejects a user's SQL, as after a column is renamed
    HIDDEN_ROWS = "hidden_rows"  # row-level security may hide rows from our role
    REPLICA_BEHIND = "replica_behind"  # we read a standby that is not following its primary
    GAVE_WAY = "gave_way"  # our read kept giving way to other sessions until its time was up
    VENDOR_DOWN = "vendor_down"  # its API answers with a server error
    RATE_LIMITED = "rate_limited"  # its API has asked us to wait


Facts = (
    JobFacts
    | SelectionFacts
    | HistoryFacts
    | PeerFacts
    | AccountFacts
    | CountFacts
    | LoadFacts
    | ColumnFacts
    | QueryFacts
    | DbtRecords
    | ContentReading
    | ContentFacts
    | ContentMemory
    | RowHistory
)


@dataclass(frozen=True)
class Cost:
    """What one probe of a warehouse took."""

    seconds: float
    bytes_billed: int | None = None  # where the warehouse tells


@dataclass(frozen=True)
class Evidence:
    source: str  # a connector's kind, or WAREHOUSE
    mode: Mode
    observed_at: datetime | None = None  # the start of the request that fetched the facts
    # Told which field names the kind, pydantic does not try each in turn, which takes ten times as long.
    facts: Facts | None = field(default=None, metadata={"discriminator": "kind"})
    fallback_reason: str | None = None
    source_answered: bool = False  # the source is up, and only this read failed
    cost: Cost | None = None
    detour: str | None = None  # why a preferred live route did not answer
    obstacle: Obstacle | None = None
    took: timedelta = timedelta(0)  # from the request to its answer

    @property
    def is_live(self) -> bool:
        return self.mode in (Mode.LIVE, Mode.MCP_LIVE)

    @property
    def label(self) -> str:
        return f"cached_{self.source}_evidence" if self.mode is Mode.CACHED else self.mode.value

    def as_cached(self, reason: str) -> "Evidence":
        return replace(self, mode=Mode.CACHED, fallback_reason=reason)


def records_key(project: str) -> str:
    return f"records:{project}"


def unavailable(source: str, reason: str) -> Evidence:
    return Evidence(source, Mode.UNAVAILABLE, fallback_reason=reason)
