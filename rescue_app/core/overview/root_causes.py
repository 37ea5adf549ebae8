"""Lists the current root causes, each once, with the dashboards that it affects."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import REPORTED, UNSEEN, Incident
from rescue_app.core.nodes import Dashboard, Node
from rescue_app.core.overview.notes import Fault
from rescue_app.core.spec import digest
from rescue_app.core.standing import Lapse, Outcome, Standing
from rescue_app.core.verdict import ReviewKind

_DBT_FAILED = Fault(
    "dbt has reported a failure",
    "It passed when we last read it, and dbt has failed on it since.",
    "Investigate to see what failed.",
    "A step that prepares the data has reported a failure.",
    likeness="dbt",
)

_Member = tuple[Node, Fault, Incident | None]


@dataclass(frozen=True)
class RootCause:
    key: str
    title: str
    fault: Fault  # of its first node
    standing: Standing  # of its first node
    nodes: tuple[Node, ...]  # the worst first
    dashboards: tuple[Dashboard, ...]
    owners: tuple[str, ...]
    incident: Incident | None
    since: tuple[datetime, ...]  # when its nodes' data came into doubt, earliest first


def root_causes(graph: Graph, own: Mapping[str, Standing], unresolved: Sequence[Incident]) -> list[RootCause]:
    """Broken before unseen, then by how many dashboards each reaches.

    `own` has each node by itself, after its inputs.
    """
    roots = sorted(_roots(graph, own), key=lambda each: own[each[0].key].urgency)
    alike = Counter(likeness for likeness, _ in {(fault.likeness, node.id) for node, fault in roots})
    incidents = {
        (name, each.cause == UNSEEN): each
        for each in unresolved
        if each.cause != REPORTED
        for name in each.not_healthy
    }
    members = []
    for node, fault in roots:
        outcome = own[node.key].outcome
        unseen = outcome is not None and outcome.review_kind is ReviewKind.CANNOT_TELL
        places = [(node.id, unseen), (node.pipeline or "", unseen), *[(node.id, False)] * unseen]
        members.append((node, fault, next((incidents[each] for each in places if each in incidents), None)))
    # A node that is looked at again gets its incident before others with the same fault do.
    opened = {fault.likeness: incident for _, fault, incident in reversed(members) if incident}
    groups: dict[str, list[_Member]] = {}
    key_of_node: dict[str, str] = {}
    for node, fault, own_incident in members:
        shared = fault.likeness if alike[fault.likeness] >= fault.enough else ""
        incident = own_incident or (opened.get(shared) if shared else None)
        key = key_of_node.setdefault(node.id, incident.id if incident else digest(shared or node.id))
        groups.setdefault(key, []).append((node, fault, incident))
    found = [
        _root_cause(graph, own, digest([key, part[0][0].id]) if place else key, part)
        for key, group in groups.items()
        for place, part in enumerate(_by_outage(group, own))
    ]
    return sorted(
        found, key=lambda each: (each.standing.urgency, -len(each.dashboards), each.title, each.key)
    )


def out_of_date(graph: Graph, own: Mapping[str, Standing]) -> list[Node]:
    """The jobs and tables that no current verdict covers, and that are not known to be in trouble."""
    return [graph.nodes[key] for key, each in own.items() if each.lapse and not _trouble(each)]


def _trouble(standing: Standing) -> Outcome | None:
    """Return the node's failure, even if it has expired, since that is still the best lead."""
    outcome = standing.outcome
    is_bad = outcome and outcome.review_kind and standing.lapse in (None, Lapse.EXPIRED)
    return outcome if is_bad or standing.lapse is Lapse.DBT_FAILED else None


def _roots(graph: Graph, own: Mapping[str, Standing]) -> Iterator[tuple[Node, Fault]]:
    troubled = {key: outcome for key, each in own.items() if (outcome := _trouble(each))}
    names = {graph.nodes[key].id for key in troubled}
    below: set[str] = set()
    unnoted = []
    for key in own if troubled else ():
        node = graph.nodes[key]
        if any(each in troubled or each in below for each in node.inputs):
            below.add(key)
        if not (outcome := troubled.get(key)):
            continue
        notes = outcome.notes
        if own[key].lapse is Lapse.DBT_FAILED:
            yield node, _DBT_FAILED
        elif notes and notes.fault:
            yield node, notes.fault
        elif not notes or not _is_explained(notes.symptom_of, names, own[key], is_below=key in below):
            summary = outcome.summary.partition(". ")[2] or outcome.summary
            unnoted.append((node, Fault(outcome.likely_issue, summary)))
    yield from unnoted  # last, so that another listing of the same node gives the words


def _is_explained(root: str | None, troubled: set[str], own: Standing, *, is_below: bool) -> bool:
    """Whether a root upstream explains this node. A symptom that outlasts its root becomes a root itself."""
    return root in troubled if root else is_below and own.review_kind is not ReviewKind.BROKEN


def _by_outage(members: Sequence[_Member], own: Mapping[str, Standing]) -> list[list[_Member]]:
    """Split tables that did not stop together: one was still loaded when another was already late."""
    silences = {}
    for node, fault, _ in members:
        outcome = own[node.key].outcome
        loaded_at = outcome.notes.data_at if outcome and outcome.notes else None
        if outcome and outcome.failed_at and loaded_at and fault.since == loaded_at < outcome.failed_at:
            silences[node.id] = outcome.failed_at, loaded_at
    late_at: list[datetime] = []  # of each part's first table
    part_of = {}
    for name, (failed_at, loaded_at) in sorted(silences.items(), key=lambda each: each[1]):
        if not late_at or loaded_at > late_at[-1]:
            late_at.append(failed_at)
        part_of[name] = len(late_at) - 1
    parts: list[list[_Member]] = [[] for _ in range(max(len(late_at), 1))]
    for member in members:
        parts[part_of.get(member[0].id, 0)].append(member)
    return parts


def _root_cause(
    graph: Graph,
    own: Mapping[str, Standing],
    key: str,
    members: Sequence[_Member],
) -> RootCause:
    first, fault, incident = members[0]
    nodes = {node.id: node for node, _, _ in members}
    owners = dict.fromkeys(graph.targets[name].owner for name in nodes)
    return RootCause(
        key,
        (len(nodes) > 1 and fault.shared_title) or fault.title,
        fault,
        own[first.key],
        tuple(nodes.values()),
        graph.dashboards_fed(node.key for node, _, _ in members),
        tuple(filter(None, owners)),
        incident,
        tuple(sorted({each.since for _, each, _ in members if each.since})),
    )
