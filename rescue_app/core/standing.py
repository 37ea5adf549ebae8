"""A target's status, worked out when it is read, from the newest outcome of each node upstream."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from operator import itemgetter

from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.first_faults import FirstFault, unpacked
from rescue_app.core.json_fields import OMIT_IF_NONE
from rescue_app.core.nodes import Dashboard, Node, Table
from rescue_app.core.overview.notes import NodeNotes
from rescue_app.core.verdict import ReviewKind, Verdict

_NEVER = datetime.max.replace(tzinfo=UTC)
_URGENCIES = {ReviewKind.BROKEN: 0, ReviewKind.CANNOT_TELL: 1, None: 3}


@dataclass(frozen=True)
class Outcome:
    """The part of an investigation that the home page needs, about either the target or a single node."""

    id: str  # the investigation's
    target: str  # a target's id, or a node's key
    settings_version: str
    started_at: datetime
    evaluated_at: datetime
    valid_until: datetime
    verdict: Verdict
    review_kind: ReviewKind | None
    likely_issue: str
    summary: str
    evidence_at: datetime | None = None  # of the oldest required evidence
    dated_at: datetime | None = None  # see `ordering.dated`
    notes: NodeNotes | None = None  # about one node
    # For a node that did not pass: when it last passed, and when it first failed after that.
    passed_at: datetime | None = field(default=None, metadata=OMIT_IF_NONE)
    failed_at: datetime | None = field(default=None, metadata=OMIT_IF_NONE)
    # For a table: the dbt failures that were weighed. A pass says nothing about any other, however old.
    dbt_news: tuple[str, ...] | None = field(default=None, metadata=OMIT_IF_NONE)
    # For a table: the latest repair at or above it that was weighed. See `repairs.history.last_repairs`.
    last_repair: datetime | None = field(default=None, metadata=OMIT_IF_NONE)
    # Where its trouble starts, packed. A node's outcome holds its own fault, whatever is upstream.
    first_faults: str | None = field(default=None, metadata=OMIT_IF_NONE)
    # The id of the wider investigation whose evidence this was judged from.
    excerpt_of: str | None = field(default=None, metadata=OMIT_IF_NONE)
    # The summary with a segment's value in it, which only pages may show.
    with_value: str | None = field(default=None, metadata=OMIT_IF_NONE)

    @property
    def at(self) -> datetime:
        return self.dated_at or self.started_at


class Lapse(StrEnum):
    """Why an outcome no longer says what is true now."""

    NEVER_RUN = "never_run"
    EXPIRED = "expired"
    RULES_CHANGED = "rules_changed"
    NOT_CHECKED = "not_checked"
    SUPERSEDED = "superseded"
    DBT_FAILED = "dbt_failed"  # dbt has reported a failure since
    INPUT_REPAIRED = "input_repaired"  # so it may have been built from bad rows
    STORE_UNREADABLE = "store_unreadable"
    STORE_UNWRITABLE = "store_unwritable"  # so another process may hold bad news that it cannot save


@dataclass(frozen=True)
class Standing:
    """A target's status at the moment someone reads it."""

    outcome: Outcome | None
    lapse: Lapse | None

    @property
    def status(self) -> Verdict:
        return self.outcome.verdict if self.outcome and not self.lapse else Verdict.NEEDS_REVIEW

    @property
    def review_kind(self) -> ReviewKind | None:
        return self.outcome.review_kind if self.outcome and not self.lapse else ReviewKind.CANNOT_TELL

    @property
    def urgency(self) -> int:
        """The sort order: broken first, then cannot tell, then lapsed, then Healthy."""
        return 2 if self.lapse else _URGENCIES[self.review_kind]

    @property
    def own_fault(self) -> FirstFault | None:
        """A single node's fault, while that is current."""
        faults = self.outcome.first_faults if self.outcome and not self.lapse else None
        return min(unpacked(faults)) if faults else None


_NOT_CHECKED = Standing(None, Lapse.NOT_CHECKED)


def standing(outcome: Outcome | None, settings_version: str, now: datetime) -> Standing:
    if outcome is None:
        return Standing(None, Lapse.NEVER_RUN)
    if outcome.settings_version != settings_version:
        return Standing(outcome, Lapse.RULES_CHANGED)
    # A clock that was set back must not stretch a verdict's life.
    if not outcome.evaluated_at - CLOCK_SKEW <= now < outcome.valid_until:
        return Standing(outcome, Lapse.EXPIRED)
    return Standing(outcome, None)


def lapsed_by_repairs(nodes: Iterable[Node], own: Mapping[str, Standing]) -> dict[str, Standing]:
    """End the pass of each model that did not know of a repair upstream. `nodes` follow their inputs."""
    repaired: dict[str, datetime] = {}
    lapsed = {}
    for node in (each for each in nodes if isinstance(each, Table)):
        above = max((repaired[key] for key in node.after if key in repaired), default=None)
        outcome = own[node.key].outcome
        known = outcome.last_repair if outcome else None
        if above and own[node.key].review_kind is None and (known is None or known < above):
            lapsed[node.key] = Standing(outcome, Lapse.INPUT_REPAIRED)
        if last := max(filter(None, (above, known)), default=None):
            repaired[node.key] = last
    return lapsed


def with_upstream(nodes: Iterable[Node], own: Mapping[str, Standing]) -> dict[str, Standing]:
    """Return the worst standing at or upstream of each node. `nodes` must be in topological order."""
    ranked: dict[str, tuple[tuple[int, datetime], Standing]] = {}  # so that each is ranked only once
    for node in nodes:
        key, candidates = node.key, [ranked[each] for each in node.inputs]
        if not isinstance(node, Dashboard):
            candidates.append((_rank(own[key]), own[key]))
        elif not node.is_checked:
            candidates.append((_rank(_NOT_CHECKED), _NOT_CHECKED))
        ranked[key] = min(candidates, key=itemgetter(0))
    return {key: each for key, (_, each) in ranked.items()}


def worst(standings: Iterable[Standing]) -> Standing:
    """Return the most urgent standing.

    A tie goes to the first, or among Healthy ones to the first to expire.
    """
    return min(standings, key=_rank)


def told_by(deciding: Standing, own: Standing, faults_now: Callable[[], frozenset[FirstFault]]) -> Standing:
    """Combine the standing of a target's nodes with that of its own last investigation.

    The nodes decide the status. The target's own investigation is shown for as long as it names the same
    first faults as they do.
    """
    node, last = deciding.outcome, own.outcome
    if deciding.lapse is Lapse.NEVER_RUN and last:  # the node is new to the target
        return Standing(last, Lapse.RULES_CHANGED)
    if deciding.lapse or node is None:
        return Standing(last if last and (node is None or last.id == node.id) else node, deciding.lapse)
    if last and not own.lapse and last.review_kind == node.review_kind:
        if node.review_kind is None:
            return Standing(replace(last, valid_until=node.valid_until), None)
        if last.first_faults is None:  # an earlier release stored it
            return own if last.id == node.id or last.at >= node.at else deciding
        if faults_now() == unpacked(last.first_faults):
            return own
    return deciding


def _rank(each: Standing) -> tuple[int, datetime]:
    return each.urgency, each.outcome.valid_until if each.outcome and each.review_kind is None else _NEVER
