"""An incident, its timeline and its notices."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from rescue_app.core.spec import Severity

REPORTED = "reported"  # the cause of an incident that a person opened
UNSEEN = "cannot_observe"
_OUTAGES = ("account ", "destination ", "service ", "warehouse ")
_SLOWEST_RETRY = timedelta(minutes=10)
rank = list(Severity).index


class IncidentState(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class Route:
    channel: str
    owners: tuple[str, ...]  # empty means every owner
    min_severity: Severity
    # If set, the channel gets only plain notices about these dashboards. Empty means all of its owners'
    # dashboards.
    dashboards: tuple[str, ...] | None = None
    former_name: str | None = None  # what other settings, or the released version, may have called it

    def takes(self, severity: Severity, owners: Iterable[str]) -> bool:
        wanted = {owner.casefold() for owner in self.owners}
        is_theirs = not wanted or any(owner.casefold() in wanted for owner in owners)
        return is_theirs and rank(severity) >= rank(self.min_severity)


@dataclass(frozen=True)
class IncidentRules:
    open_after: int
    resolve_after: int
    steady_after: int
    remind_every: timedelta
    routes: tuple[Route, ...]

    @property
    def responders(self) -> list[Route]:
        """The channels that are told of incidents, and not only of dashboards."""
        return [route for route in self.routes if route.dashboards is None]

    @property
    def renamed_channels(self) -> dict[str, str]:
        return {route.former_name: route.channel for route in self.routes if route.former_name}


@dataclass(frozen=True)
class Sighting:
    """The latest observation of an incident's fault."""

    investigation_id: str
    summary: str
    action: str
    evidence_at: datetime | None
    live: bool
    recorded: bool = False  # it rests on dbt's records, which were read at `evidence_at`
    recalled: bool = False  # it rests on an earlier read that was not yet due to be repeated
    node: str | None = None


@dataclass(frozen=True)
class Incident:
    id: str
    cause: str
    resource: str
    title: str
    severity: Severity
    state: IncidentState
    pipelines: tuple[str, ...]  # every pipeline that it has ever affected
    owners: tuple[str, ...]
    began_at: datetime
    opened_at: datetime
    updated_at: datetime
    summary: str
    sighting: Sighting | None = None
    channels: tuple[str, ...] = ()  # the channels that were told that it opened
    remind_at: datetime | None = None
    reminders: int = 0
    acknowledged_by: str | None = None
    snoozed_until: datetime | None = None
    resolved_at: datetime | None = None
    snoozed_at: datetime | None = None
    # Every node in which it has found a fault. A pipeline's id stands for all of its tables.
    nodes: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()  # the nodes that did not pass their last investigation
    since: datetime | None = None  # when the evidence says that it began, if before `began_at`
    group: str = ""  # what its nodes have in common, unless it is an outage
    first_resource: str | None = None  # its original resource, if it has since widened
    flapping: bool = False
    announced: tuple[str, ...] = ()  # the faults that people have been told of
    announced_nodes: int = 0
    announced_at: datetime | None = None
    news: str | None = None  # what its last update was about
    ending: str | None = None  # what resolved it
    merged_into: str | None = None
    waiting: tuple[str, ...] = ()  # the nodes that its fault has held up, until each has caught up
    errors: tuple[str, ...] = ()  # the fingerprints of the errors that people have been told of
    mended_at: datetime | None = None  # when a node last recovered, if nobody has responded since

    @property
    def key(self) -> str:
        return incident_key(self.cause, self.resource, self.group)

    @property
    def is_outage(self) -> bool:
        return is_outage(self.resource, self.group)

    @property
    def is_shared(self) -> bool:
        return self.is_outage or bool(self.group)

    @property
    def is_quiet(self) -> bool:
        return self.state is IncidentState.ACKNOWLEDGED or self.snoozed_until is not None

    @property
    def is_catching_up(self) -> bool:
        """Whether its fault has cleared, and only nodes that it held up are left."""
        return bool(self.waiting) and not self.failing

    @property
    def at_fault(self) -> tuple[str, ...]:
        """The target ids of what is at fault."""
        return self.failing or self.nodes or self.pipelines

    @property
    def not_healthy(self) -> tuple[str, ...]:
        """The target ids of what keeps it open, beginning with what is at fault."""
        return (*self.failing, *self.waiting) or self.at_fault

    @property
    def waiting_names(self) -> list[str]:
        return [name_of(each) for each in self.waiting]

    @property
    def headline(self) -> str:
        return f'Catching up after "{self.title}"' if self.is_catching_up else self.title


def incident_key(cause: str, resource: str, group: str = "") -> str:
    """Return an incident's key.

    It leaves out the exact cause, because the diagnosis can change while the fault stays the same.
    """
    return f"{cause if cause in (REPORTED, UNSEEN) else 'wrong'} {resource} {group}".strip()


def is_outage(resource: str, group: str) -> bool:
    return resource.startswith(_OUTAGES) and not group


def name_of(target: str) -> str:
    return target.partition(":")[2] or target


@dataclass(frozen=True)
class Event:
    """One line of an incident's timeline."""

    at: datetime
    who: str
    what: str
    detail: str = ""
    investigation_id: str | None = None


@dataclass(frozen=True)
class Notice:
    incident_id: str
    event: str  # opened, update-N, reminder-N, merged or resolved; about dashboards, turned-N or back-N
    channel: str
    created_at: datetime
    attempts: int = 0
    sent_at: datetime | None = None
    error: str | None = None
    held: bool = False  # for planned work
    dashboards: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """The same on every attempt, so that a receiver can drop a repeat."""
        return f"{self.incident_id}-{self.event}"

    @property
    def kind(self) -> str:
        return self.event.partition("-")[0]

    @property
    def pause(self) -> timedelta:
        """How long to wait before the next attempt."""
        return min(timedelta(seconds=2 ** min(self.attempts, 10)), _SLOWEST_RETRY)


@dataclass(frozen=True)
class Change:
    """An incident's next state, and all that must be written with it."""

    incident: Incident
    events: tuple[Event, ...] = ()
    notices: tuple[Notice, ...] = ()

    def then(self, later: "Change") -> "Change":
        return Change(later.incident, (*self.events, *later.events), (*self.notices, *later.notices))
