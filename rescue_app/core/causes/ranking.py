"""Ranks causes. The first is at the most upstream node that has a fault of its own."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rescue_app.core import format
from rescue_app.core.baselines.differences import Difference
from rescue_app.core.causes.catalogue import CAUSES, Cause, Certainty, Stage, blind_spot_of, kind_of
from rescue_app.core.causes.citations import cite
from rescue_app.core.causes.commands import rebuild_command
from rescue_app.core.causes.dbt import is_missing_model
from rescue_app.core.causes.notes import Suspicion
from rescue_app.core.causes.rebuilds import rebuild_for
from rescue_app.core.checks.model import ChecksByNode
from rescue_app.core.nodes import Table, key_of
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation

_PLACE_IN_CATALOGUE = {cause: place for place, cause in enumerate(CAUSES)}


class _Rank(NamedTuple):
    advisory: bool
    only_unseen: bool  # missing evidence for one node ranks below a known fault in another
    depth: int
    stage: Stage
    certainty: int
    place_in_catalogue: int
    blind_spot: str  # empty for lost access, which therefore sorts first
    pipeline: str
    command: str
    remedy: str


def ranked(
    situation: Situation,
    checks: ChecksByNode,
    suspicions: Sequence[Suspicion],
    differences: Mapping[str, Sequence[Difference]],  # by pipeline
) -> tuple[Cause, ...]:
    """Sort the suspicions, and merge those that a pipeline's tables or a server's jobs have in common."""
    depths, outranked = _depths(situation.scope), _jobs_beside_a_failure(situation.scope, checks)
    groups: dict[_Rank, list[Suspicion]] = {}
    found_in: dict[tuple[str, str, bool, str], str | None] = {}
    of_accounts: dict[tuple[str, str, str], _Rank] = {}
    for suspicion in suspicions:
        lead = suspicion.checks[0]
        key = key_of(lead.pipeline, lead.node) if lead.pipeline else lead.node
        # Two pipelines that list one node find the same thing there.
        same = (suspicion.id, lead.node, lead.required, suspicion.summary)
        if found_in.setdefault(same, lead.pipeline) == lead.pipeline:
            unseen = suspicion.stage is Stage.MEASUREMENT or key in outranked
            rank, job = _rank(situation, suspicion, depths[key], unseen=unseen), situation.scope.job(key)
            if job and lead.failed and job.is_of_account(lead.id):
                rank = of_accounts.setdefault((suspicion.id, job.connector, lead.id), rank)
            groups.setdefault(rank, []).append(suspicion)
    return tuple(
        _merged(situation, group, rank, differences.get(rank.pipeline, ()))
        for rank, group in sorted(groups.items())
    )


def _depths(scope: Scope) -> dict[str, int]:
    """Return each node's distance from the start of the graph.

    Triggers come first, then jobs. A table that no job loads has the same depth as one that a job does load.
    """
    depths = dict.fromkeys((job.key for job in scope.jobs), 0)
    for job in reversed(scope.jobs):
        if job.trigger:
            depths[job.trigger] = min(depths[job.trigger], depths[job.key] - 1)
    for key, node in scope.nodes.items():
        depths.setdefault(key, max([0, *(depths[each] for each in node.inputs)]) + 1)
    return depths


def _jobs_beside_a_failure(scope: Scope, checks: ChecksByNode) -> set[str]:
    """Return the jobs that have not failed themselves and are not upstream of every failed node."""
    failed = {key for key, found in checks.items() if any(each.required and each.failed for each in found)}
    if not failed:
        return set()
    fed_by: dict[str, set[str]] = {}
    for key, node in scope.nodes.items():
        fed_by[key] = {key} if scope.job(key) else set().union(*(fed_by[each] for each in node.inputs))
    feeding_all = set.intersection(*(fed_by[key] for key in failed))
    return {job.key for job in scope.jobs} - failed - feeding_all


def _rank(situation: Situation, suspicion: Suspicion, depth: int, *, unseen: bool) -> _Rank:
    lead, certainty = suspicion.checks[0], list(Certainty).index(suspicion.certainty)
    if suspicion.id == "shared_outage" and suspicion.certainty is Certainty.LIKELY:
        certainty = 0  # It explains this connection's own failure, so it comes before it.
    return _Rank(
        advisory=not any(check.blocks for check in suspicion.checks),
        only_unseen=unseen,
        depth=min(depth, 1) if unseen else depth,  # otherwise one outage is listed once per depth
        stage=suspicion.stage,
        certainty=certainty,
        place_in_catalogue=_PLACE_IN_CATALOGUE[suspicion.id],
        blind_spot=(suspicion.id == "cannot_observe" and blind_spot_of(situation, lead)) or "",
        pipeline=lead.pipeline or "",
        command=suspicion.command or "",
        remedy=suspicion.remedy or "",
    )


def _merged(
    situation: Situation, group: Sequence[Suspicion], rank: _Rank, differences: Sequence[Difference]
) -> Cause:
    first, blind_spot = group[0], rank.blind_spot or None
    wording = situation.scope.wording_of(rank.pipeline, first.checks[0].node)
    kind = kind_of(first.id, blind_spot, wording, first.remedy)
    checks = [check for each in group for check in each.checks]
    names = {each.checks[0].node: each.checks[0].subject for each in group}
    others = list(names.values())[1:]
    rebuild = rebuild_for(situation, group)
    command = rebuild.command if rebuild else first.command or _rebuild(situation, group)
    how = f" The command is `{command}`." if command else ""
    if rebuild:  # which is a step of its own, unless it is all that is left to do
        how = "" if rebuild.after_repair else f" {rebuild.how}"
    return Cause(
        id=first.id,
        node=first.checks[0].node,
        nodes=tuple(names),
        pipeline=first.checks[0].pipeline,
        title=kind.title,
        certainty=first.certainty,
        summary=first.summary + (f" This also applies to {format.listed(others)}." if others else ""),
        issue=kind.issue,
        action=kind.action + how,
        next_check=kind.next_check,
        checks=tuple(dict.fromkeys(check.ref for check in checks)),
        advisory=rank.advisory,
        differences=cite(kind, checks, differences),
        blind_spot=blind_spot,
        command=command,
        remedy=first.remedy,
        details=tuple(dict.fromkeys(each for suspicion in group for each in suspicion.checks[0].details)),
        rebuild=rebuild,
    )


def _rebuild(situation: Situation, group: Sequence[Suspicion]) -> str | None:
    cause, leads = group[0].id, (each.checks[0] for each in group)
    if cause not in ("transform_late", "table_emptied"):
        return None
    nodes = (situation.scope.nodes[key_of(lead.pipeline or "", lead.node)] for lead in leads)
    tables = [node for node in nodes if isinstance(node, Table)]
    if cause == "table_emptied":
        tables = [table for table in tables if is_missing_model(situation, table)]
    return rebuild_command(situation, tables)
