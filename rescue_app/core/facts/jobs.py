"""What a vendor said about a job and the others of its account."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Literal

from rescue_app.core.facts.dbt import Handover
from rescue_app.core.facts.loads import Extraction
from rescue_app.core.facts.runs import Run, Throughput
from rescue_app.core.json_fields import OMIT_IF_EMPTY
from rescue_app.core.spec import Link

_MOST_PEERS = 50  # enough to spot an outage; each investigation stores them
_SAME_OUTAGE = timedelta(hours=36)  # a peer may sync only once a day

Activity = Literal["idle", "queued", "running", "postponed", "unknown"]


@dataclass(frozen=True)
class Alert:
    code: str
    message: str = ""


def codes_of(alerts: Sequence[Alert] | None) -> str:
    return "not reported" if alerts is None else ", ".join(sorted({each.code for each in alerts})) or "none"


@dataclass(frozen=True)
class Schedule:
    """When a connection should sync."""

    kind: Literal["interval", "cron", "calendar", "manual", "unknown"]  # calendar: only `due_at` tells
    every: timedelta | None = None
    weekdays: tuple[int, ...] = ()  # Monday is 0; empty means every day
    cron: str | None = None
    timezone: str = "UTC"  # of the cron expression
    any_offset: bool = False  # the vendor may read the expression at an offset that it does not report
    shown_as: str | None = None


@dataclass(frozen=True)
class SelectionFacts:
    """Whether the connector syncs each table, by lower-case `schema.table` in the destination."""

    enabled: Mapping[str, bool]
    aliases: Mapping[str, str] = field(default_factory=dict)  # what a destination may rename each of them to
    # Set where the vendor lists only what is enabled: the column that marks a table as one that it wrote.
    marked_by: str | None = None
    kind: Literal["selection"] = "selection"

    def selects(self, table: str) -> bool | None:
        """None when no table, or more than one, goes by that name."""
        name, known = short_name(table), self._known
        matches = [on for each, on in known.items() if each == name or each.endswith(f".{name}")]
        if not matches:  # a connector may not know the destination's default schema
            return known.get(name.rpartition(".")[2])
        return matches[0] if len(matches) == 1 else None

    def lacks(self, table: str) -> bool:
        """Whether the table is in a schema that the connector writes to, yet matches none of its listed
        tables.
        """
        schema, _, name = short_name(table).rpartition(".")
        listed = [each.rpartition(".") for each in self._known]
        # A raw table's name holds its stream's after a prefix.
        if any(name == own or ("_raw_" in name and name.endswith(f"_{own}")) for _, _, own in listed):
            return False
        return not schema or not listed or any(each in ("", schema) for each, _, _ in listed)

    @cached_property
    def _known(self) -> dict[str, bool]:
        return {alias: self.enabled[name] for alias, name in self.aliases.items()} | dict(self.enabled)


def short_name(table: str) -> str:
    return ".".join(table.replace('"', "").lower().split(".")[-2:])


@dataclass(frozen=True, kw_only=True)
class JobFacts:
    """Everything that we keep about a job. A connector fills in only the fields that its vendor reports."""

    id: str

    # In the vendor's own words, which only the job's rules interpret. What a reply omits is left out.
    reported: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, str] = field(default_factory=dict)  # each ends the sentence of that reported word
    alerts: Mapping[str, tuple[Alert, ...]] = field(default_factory=dict)
    unseen: Mapping[str, str] = field(default_factory=dict)  # what we may not read, and why. Listed as gaps
    # Likewise, for what no setting or grant could show.
    unknowable: Mapping[str, str] = field(default_factory=dict, metadata=OMIT_IF_EMPTY)
    links: tuple[Link, ...] = ()  # to the vendor's pages for the runs that matter now
    # What stays the same from run to run while all is well. Baselines keep it as `state.*`.
    steady: Mapping[str, str] = field(default_factory=dict)

    # What it is doing.
    activity: Activity = "unknown"
    paused: bool = False
    needs_input: bool = False  # we can start no useful run: it lacks a partition, or its period is done
    historical: bool = False  # its first load has not finished
    in_trouble: bool = False  # it has a fault, other than a failed run, that an outage could cause
    postponed_until: datetime | None = None
    idle_at: datetime | None = None  # for a running job, when we last saw it idle

    # Its runs.
    schedule: Schedule = Schedule("manual")
    due_at: datetime | None = None  # of the first scheduled run after the last success, if the vendor tells
    succeeded_at: datetime | None = None
    as_of: datetime | None = None  # when that success was due, if it was a run for an earlier period
    began_at: datetime | None = None  # of the run that succeeded last, where `runs` does not list it
    failed_at: datetime | None = None
    reports_failures: bool = False  # so an empty `failed_at` means that none failed
    runs: tuple[Run, ...] = ()  # newest first
    rows: Throughput | None = None
    clear: Run | None = None  # a clear or reset since the last successful sync
    retrying_since: datetime | None = None

    # What it reads and writes.
    service: str | None = None
    schema: str | None = None
    destination: str | None = None
    selection: SelectionFacts | None = None  # where it comes with the job, at no further call
    keeps_every_row: tuple[str, ...] = ()  # tables to which a load writes every row that it has for them
    replaced: tuple[str, ...] = ()  # tables that a load rewrites, even if their source has nothing new
    extractions: Mapping[str, Extraction] = field(default_factory=dict)  # the newest, by table
    # For a kind with a `table_rule`: each table that it carries, by `short_name`, and what is wrong with it.
    tables: Mapping[str, tuple[Alert, ...]] = field(default_factory=dict)
    part_of: Mapping[str, str] = field(default_factory=dict)  # maps each partition to its parent table
    dbt: Handover | None = None

    kind: Literal["job"] = "job"

    @property
    def queued(self) -> Run | None:
        """The run that is waiting for a worker, if none is running."""
        waiting = (run for run in self.runs if run.outcome == "queued")
        return next(waiting, None) if self.activity == "queued" else None

    @property
    def is_busy(self) -> bool:
        return self.activity in ("running", "queued")

    @property
    def last_sync_failed(self) -> bool:
        # A success never clears failed_at, so only the order of the two times tells.
        if self.failed_at is None:
            return False
        return self.succeeded_at is None or self.failed_at >= self.succeeded_at

    @property
    def is_failing(self) -> bool:
        """Shows a symptom that an outage elsewhere could cause."""
        return self.in_trouble or self.last_sync_failed

    @property
    def as_peer(self) -> "Peer":
        return Peer(
            self.id,
            self.service,
            self.destination,
            self.paused,
            self.is_failing,
            self.state,
            self.succeeded_at,
        )

    @property
    def state(self) -> dict[str, str]:
        last_sync = "failed" if self.last_sync_failed else "succeeded" if self.succeeded_at else "none"
        return {**self.steady, "last_sync": last_sync}


@dataclass(frozen=True)
class HistoryFacts:
    runs: tuple[Run, ...]  # newest first
    kind: Literal["history"] = "history"


@dataclass(frozen=True)
class Peer:
    id: str
    service: str | None
    destination: str | None
    paused: bool
    failing: bool
    state: Mapping[str, str]
    succeeded_at: datetime | None

    def is_near(self, connection: JobFacts) -> bool:
        same_destination = self.destination is not None and self.destination == connection.destination
        return same_destination or (self.service is not None and self.service == connection.service)


@dataclass(frozen=True)
class PeerFacts:
    """Other connections on the same destination or service."""

    peers: tuple[Peer, ...]
    kind: Literal["peers"] = "peers"

    def comparable(self, connection: JobFacts) -> list[Peer]:
        """Leaves out the paused, and those that stopped working long before this connection did."""
        ours = connection.succeeded_at

        def stopped_earlier(peer: Peer) -> bool:
            return bool(ours and (peer.succeeded_at is None or peer.succeeded_at < ours - _SAME_OUTAGE))

        return [
            peer for peer in self.peers if not peer.paused and not (peer.failing and stopped_earlier(peer))
        ]


@dataclass(frozen=True)
class AccountFacts:
    """Every connection that one list call returned.

    Each job takes its own part, and the whole is never stored.
    """

    connections: Mapping[str, JobFacts]
    kind: Literal["account"] = "account"

    def peers_of(self, connection: JobFacts) -> PeerFacts:
        others = (each.as_peer for each in self.connections.values() if each.id != connection.id)
        return PeerFacts(tuple(islice((peer for peer in others if peer.is_near(connection)), _MOST_PEERS)))
