"""The catalogue of causes that a diagnosis can name. Their ids are public."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import lru_cache

from rescue_app.core.causes.kinds import CauseKind
from rescue_app.core.causes.kinds import Issue as Issue
from rescue_app.core.causes.kinds.blind_spots import BLIND_SPOTS, CANNOT_OBSERVE
from rescue_app.core.causes.kinds.content import CONTENT_CAUSES
from rescue_app.core.causes.kinds.jobs import JOB_CAUSES, JOB_REMEDIES
from rescue_app.core.causes.kinds.loads import LOAD_CAUSES
from rescue_app.core.causes.kinds.rebuilds import REBUILD_CAUSES
from rescue_app.core.causes.kinds.replication import REPLICATION_REMEDIES
from rescue_app.core.causes.kinds.sources import SOURCE_CAUSES
from rescue_app.core.causes.kinds.transforms import TRANSFORM_CAUSES
from rescue_app.core.checks.model import NOT_LIVE, Check, Detail
from rescue_app.core.json_fields import OMIT_IF_EMPTY, OMIT_IF_NONE
from rescue_app.core.situation import Situation
from rescue_app.core.wording import USUAL_WORDING, Wording

# Within one stage and certainty, causes rank in this order.
_TEMPLATES = {
    "cannot_observe": CANNOT_OBSERVE,
    **JOB_CAUSES,
    **LOAD_CAUSES,
    **TRANSFORM_CAUSES,
    **REBUILD_CAUSES,
    **CONTENT_CAUSES,
    **SOURCE_CAUSES,
}
CAUSES = {cause: kind.worded(cause, USUAL_WORDING) for cause, kind in _TEMPLATES.items()}
# A remedy is a variant of a cause, with a more specific title and step. A job's rules refer to it by id.
REMEDIES = {**JOB_REMEDIES, **REPLICATION_REMEDIES}


class Certainty(StrEnum):
    CONFIRMED = "confirmed"  # live evidence, or dbt's own record of a failure, shows it
    LIKELY = "likely"  # it fits best
    POSSIBLE = "possible"  # it is not ruled out


class Stage(IntEnum):
    """The order in which causes rank: along the data's path, and last our access to the warehouse."""

    CONNECTOR = 0
    CONNECTOR_DETAIL = 1
    LOAD = 2
    TRANSFORM = 3
    QUALITY = 4
    MEASUREMENT = 5


@dataclass(frozen=True)
class Rebuild:
    """How to rebuild the models that a cause's bad rows have reached."""

    how: str  # whole sentences
    command: str | None
    in_full: bool  # an ordinary run would leave bad rows in an incremental model
    after_repair: bool  # the rows have yet to be repaired


@dataclass(frozen=True)
class Cause:
    id: str
    node: str
    nodes: tuple[str, ...]  # `node`, and the others of its pipeline that have the same cause
    pipeline: str | None
    title: str
    certainty: Certainty
    summary: str
    issue: Issue
    action: str
    next_check: str
    checks: tuple[str, ...]  # the checks it rests on, as "id:subject"
    advisory: bool = False  # no required check rests on it
    differences: tuple[str, ...] = ()  # the relevant differences, each with its baseline's version
    blind_spot: str | None = None  # why we cannot observe the node although we have access
    command: str | None = None  # the command that rebuilds the node, quoted for a shell
    remedy: str | None = None  # the key in REMEDIES, if a more specific step applies
    details: tuple[Detail, ...] = field(default=(), metadata=OMIT_IF_EMPTY)
    rebuild: Rebuild | None = field(default=None, metadata=OMIT_IF_NONE)

    @property
    def kind(self) -> CauseKind:
        return kind_of(self.id, self.blind_spot, remedy=self.remedy)


@lru_cache(maxsize=1024)
def kind_of(
    cause: str, blind_spot: str | None, wording: Wording = USUAL_WORDING, remedy: str | None = None
) -> CauseKind:
    if remedy and remedy in REMEDIES:
        return REMEDIES[remedy].worded(remedy, wording)
    return (BLIND_SPOTS[blind_spot] if blind_spot else _TEMPLATES[cause]).worded(blind_spot or cause, wording)


def blind_spot_of(situation: Situation, check: Check) -> str | None:
    """Return the reason why this check has no result, or None if we have simply lost access."""
    refused = (key for key in check.rests_on if situation.refusal(key))
    evidence = situation.evidence.get(next(refused, check.evidence))
    if check.code == NOT_LIVE and evidence and evidence.obstacle:
        return evidence.obstacle.value
    return check.code if check.code in BLIND_SPOTS else None
