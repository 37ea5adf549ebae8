"""What one investigation passes to incident tracking: a signal for each node with a fault of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from rescue_app.core.checks.model import NOT_LIVE, Check
from rescue_app.core.incidents.model import UNSEEN, Sighting, incident_key, is_outage
from rescue_app.core.spec import Severity


class Mark(StrEnum):
    """How a check or node came out, from best to worst."""

    PASS = "pass"
    UNCLEAR = "unclear"  # UNKNOWN on live evidence
    BLIND = "blind"  # UNKNOWN because there is no live evidence
    FAIL = "fail"


def mark_of(check: Check) -> Mark:
    if check.passed or check.failed:
        return Mark.PASS if check.passed else Mark.FAIL
    return Mark.BLIND if check.code == NOT_LIVE else Mark.UNCLEAR


@dataclass(frozen=True)
class Group:
    """Describes the incident that similar faults share once `enough` nodes show them."""

    name: str  # empty for an outage
    resource: str
    likeness: str  # equal for faults that are exactly alike
    enough: int
    within: timedelta = timedelta(hours=3)  # how close together they must have begun
    title: str | None = None  # set if together they count as a shared outage
    member: str | None = None  # what counts towards `enough`, if not the node

    @property
    def key(self) -> str:
        return f"{self.resource} {self.name}".strip()

    @property
    def is_outage(self) -> bool:
        return is_outage(self.resource, self.name)


@dataclass(frozen=True, kw_only=True)
class Signal:
    node: str
    target: str  # the node, or its pipeline where all of its tables share an outage
    owner: str | None
    mark: Mark
    cause: str
    title: str
    resource: str
    group: Group
    severity: Severity
    checks: frozenset[str]
    sighting: Sighting
    faults: Mapping[str, str] = field(default_factory=dict)  # the faults to announce, with titles
    particulars: Mapping[str, str] = field(default_factory=dict)  # likewise for columns, tests and alerts
    is_vague: bool = False  # no cause is better than possible
    since: datetime | None = None
    patience: timedelta = timedelta(0)  # how long to wait before opening an incident
    wider: tuple[Group, ...] = ()  # the groups beyond `group`, narrowest first
    family: str | None = None  # equal for faults that may share any of its groups
    errors: tuple[str, ...] = ()  # the fingerprints of the vendor's or dbt's messages
    went_wrong_at: datetime | None = None
    symptoms: frozenset[str] = frozenset()  # how its checks fail, as `symptom_of` writes it
    # If it lacks only a run, load or rebuild: the nodes whose outage would explain that, including itself.
    waits_for: tuple[str, ...] = ()
    catch_up_within: timedelta = timedelta(hours=1)

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.group, *self.wider

    @property
    def likeness(self) -> str:
        return self.family or self.group.likeness

    @property
    def area(self) -> str:
        return area_of(self.node, unseen=self.cause == UNSEEN)

    @property
    def own_key(self) -> str:
        return incident_key(self.cause, self.resource)

    @property
    def shared_keys(self) -> list[str]:
        return [incident_key(self.cause, each.resource, each.name) for each in self.groups]


def symptom_of(check: Check) -> str:
    """Name the way in which a check fails. A model that was skipped and one that failed to build differ."""
    return f"{check.ref} {check.code}"


def area_of(node: str, *, unseen: bool = False) -> str:
    """Return a track's name. A node's faults and its missing evidence are tracked separately."""
    return f"{'unseen' if unseen else 'wrong'} {node}"


@dataclass(frozen=True)
class RulesUsed:
    version: str
    loaded_at: datetime
    verdict_ttl: timedelta


@dataclass(frozen=True)
class Findings:
    """What one investigation found in one pipeline's own nodes."""

    pipeline: str
    investigation_id: str
    started_at: datetime
    evaluated_at: datetime
    signals: tuple[Signal, ...]
    marks: Mapping[str, Mark]  # of the checks that are required or passed
    nodes: Mapping[str, Mark]  # each node's worst mark
    blamed: Mapping[str, str] = field(default_factory=dict)  # for each node that is only a symptom, its root
    whole: bool = True  # it judged every node of the pipeline
    rules: RulesUsed | None = None
    # For each node in `blamed`, how its checks fail, with each one's ref.
    symptoms: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
