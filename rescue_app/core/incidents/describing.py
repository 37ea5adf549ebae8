"""Describes one node's fault. It quotes only reasons and causes, because they hold no column values."""

from collections.abc import Sequence
from datetime import timedelta

from rescue_app.core.causes.catalogue import Cause, Certainty, Issue, blind_spot_of, kind_of
from rescue_app.core.causes.kinds.jobs import AWAIT_FIRST_RUN
from rescue_app.core.checks.builds import lag_limit, last_write, stored_inputs
from rescue_app.core.checks.freshness import STALE
from rescue_app.core.checks.lag import BEHIND
from rescue_app.core.checks.model import Check
from rescue_app.core.evidence import DBT, Mode, Obstacle
from rescue_app.core.incidents.errors import errors_of
from rescue_app.core.incidents.grouping import (
    SHARED_OUTAGE,
    STALE_DATA,
    groups_of,
    lateness,
    resource_of,
    source_is_down,
)
from rescue_app.core.incidents.model import UNSEEN, Sighting, rank
from rescue_app.core.incidents.particulars import particulars_of
from rescue_app.core.incidents.signals import Mark, Signal, mark_of, symptom_of
from rescue_app.core.nodes import Job, Table
from rescue_app.core.onset import onset
from rescue_app.core.situation import Situation

_NO_LIMIT = timedelta(days=3650)
# How long to wait before opening an incident, for causes whose advice is to wait. The first two have no real
# limit, because they end by themselves.
_PATIENCE = {
    "quiet_source": _NO_LIMIT,
    AWAIT_FIRST_RUN: _NO_LIMIT,
    "initial_sync": timedelta(days=1),
    "catching_up": timedelta(hours=2),
    "rate_limited": timedelta(hours=2),
}
# Likewise for obstacles that usually pass by themselves, as when a large load leaves a replica behind.
_PATIENCE_WHILE_BLIND: dict[str | None, timedelta] = dict.fromkeys(
    (Obstacle.REPLICA_BEHIND, Obstacle.GAVE_WAY), timedelta(minutes=30)
)
_MOST_CAUSES = 3


def signal_of(
    situation: Situation,
    node: Job | Table,
    checks: Sequence[Check],
    causes: Sequence[Cause],
    investigation_id: str,
    unseen: bool,
) -> Signal:
    """Build the node's signal. `causes` are the causes of `checks`, most likely first."""
    # An outage sets the incident's resource, so it sets the advice too.
    lead = min(checks, key=lambda each: not source_is_down(situation, each.evidence))
    firm = [each for each in causes if each.certainty is not Certainty.POSSIBLE]
    pressing = [each for each in firm if not _patience_with(each)]
    told = (pressing or firm)[:_MOST_CAUSES]
    if unseen:
        kind = kind_of(UNSEEN, blind_spot_of(situation, lead))
        cause, title, summary, action = UNSEEN, kind.title, lead.reason, kind.action
    elif told:
        cause, title, action = told[0].id, told[0].title, told[0].action
        # The vendor's reason comes before the list of peers, as a long notice loses its end.
        ordered = sorted(told, key=lambda each: each.id == SHARED_OUTAGE)
        summary = " ".join(dict.fromkeys(_about(node, each, checks) for each in ordered))
    else:
        cause, title, summary, action = _unexplained(node, lead, causes)
    errors = errors_of(situation, node, checks)
    (group, *wider), family = groups_of(situation, node, checks, cause, title, errors)
    evidence, mark = situation.evidence.get(lead.evidence), mark_of(lead)
    own_owner = node.dbt.owner if isinstance(node, Table) and node.dbt else None
    as_one = group.enough == 1 and isinstance(node, Table)
    patience = timedelta(0) if pressing else _patience(firm, checks)
    if unseen:
        spots = (blind_spot_of(situation, each) for each in checks)
        patience = patience or min(_PATIENCE_WHILE_BLIND.get(each, timedelta(0)) for each in spots)
    dated = onset(situation, [each for each in checks if each.failed])
    waits = not errors and patience < _NO_LIMIT and _only_waits(node, checks, firm or causes, cause)
    return Signal(
        node=node.id,
        target=node.pipeline if as_one else node.id,
        owner=(not as_one and own_owner) or situation.scope.pipeline(node.pipeline).owner,
        mark=mark,
        cause=cause,
        title=title,
        resource=resource_of(node),
        group=group,
        severity=max((check.severity for check in checks), key=rank),
        checks=frozenset(check.ref for check in checks),
        sighting=Sighting(
            investigation_id,
            summary,
            action,
            evidence.observed_at if evidence else None,
            live=mark is not Mark.BLIND,
            recorded=bool(evidence and evidence.mode is Mode.RECORD and evidence.source == DBT),
            recalled=bool(evidence and evidence.mode is Mode.RECORD and evidence.source != DBT),
            node=node.id,
        ),
        faults=_faults(pressing, checks) if mark is Mark.FAIL else {},
        particulars={} if patience else particulars_of(situation, node, checks, firm),
        is_vague=not unseen and not firm,
        since=dated.since,
        patience=patience,
        wider=tuple(wider),
        family=family,
        errors=errors,
        went_wrong_at=dated.went_wrong_at,
        symptoms=frozenset(map(symptom_of, checks)),
        waits_for=_just_upstream(situation, node) if waits else (),
        catch_up_within=(
            lag_limit(situation, node, last_write(situation, node))
            if isinstance(node, Table) and node.after
            else Signal.catch_up_within
        ),
    )


def _only_waits(node: Job | Table, checks: Sequence[Check], causes: Sequence[Cause], cause: str) -> bool:
    """Whether the node looks as it would after an outage, until its next run, load or build."""
    if isinstance(node, Job):
        cannot_run = {"last_sync", *(rule.id for rule in node.states("ready"))}
        own = [each for each in causes if each.id != SHARED_OUTAGE]
        is_late = bool(own) and all(each.kind.follows_outage for each in own)
        return is_late and not any(each.failed and each.id in cannot_run for each in checks)
    cited = {ref for each in causes if each.kind.follows_outage for ref in each.checks}
    is_late = bool(lateness(node, checks, cause))
    return all(each.ref in cited or (is_late and each.code in (STALE, BEHIND)) for each in checks)


def _just_upstream(situation: Situation, node: Job | Table) -> tuple[str, ...]:
    """Return the ids of the node, its inputs and their jobs, looking past views."""
    stored = stored_inputs(situation, node) if isinstance(node, Table) and node.after else []
    keys = (*node.inputs, *filter(None, (each.job for each in stored)))
    inputs = (situation.scope.nodes[key] for key in keys)
    return tuple(dict.fromkeys(each.id for each in (node, *inputs, *stored)))


def _about(node: Job | Table, cause: Cause, checks: Sequence[Check]) -> str:
    """Return the cause's summary, or the check's reason if that summary describes another node with the same
    cause.
    """
    if cause.node == node.id:
        return cause.summary
    return next(check.reason for check in checks if check.ref in cause.checks)


def _unexplained(node: Job | Table, lead: Check, possible: Sequence[Cause]) -> tuple[str, str, str, str]:
    """Return a cause id, title, summary and next step for a fault that has no likely cause."""
    summary = (
        f"{lead.subject} is {lead.observed}. {lead.reason}"
        if lead.code == STALE and not lead.of_job
        else lead.reason
    )
    if guesses := list(dict.fromkeys(each.title[0].lower() + each.title[1:] for each in possible)):
        summary += f" Possible causes: {'; '.join(guesses[:_MOST_CAUSES])}."
    step = possible[0].next_check if possible else f"Look at {node.name}, and at what last wrote to it."
    if isinstance(node, Job):
        return "connector_not_cleared", f"{node.vendor} {node.name} needs review", summary, step
    if lead.code == STALE:
        return STALE_DATA, "Data is stale, and the cause is not yet known", summary, step
    return "table_not_cleared", f"{node.name} needs review", summary, step


def _faults(causes: Sequence[Cause], checks: Sequence[Check]) -> dict[str, str]:
    """Return the faults to announce, with their titles.

    Each content rule counts separately. A shared outage is left out, since it is announced when the node
    joins it.
    """
    faults = {each.id: each.title for each in causes if each.id != SHARED_OUTAGE}
    for cause in (each for each in causes if each.issue is Issue.QUALITY):
        cited = (check for check in checks if check.ref in cause.checks)
        faults |= {f"{cause.id} {check.id}": f"{cause.title} ({check.title})" for check in cited}
    return faults


def _patience(causes: Sequence[Cause], checks: Sequence[Check]) -> timedelta:
    """Return how long to wait before opening an incident.

    It is zero if a check has failed that these causes do not explain. They always explain a late job.
    """
    explained = (
        (check.of_job and check.id != "last_sync") or any(check.ref in each.checks for each in causes)
        for check in checks
    )
    return min(map(_patience_with, causes)) if causes and all(explained) else timedelta(0)


def _patience_with(cause: Cause) -> timedelta:
    return _PATIENCE.get(cause.remedy or "") or _PATIENCE.get(cause.id, timedelta(0))
