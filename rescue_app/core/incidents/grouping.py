"""Decides which faults belong in one incident: what nodes have in common, and how many must show it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from rescue_app.core.causes.catalogue import CAUSES
from rescue_app.core.checks.freshness import STALE
from rescue_app.core.checks.lag import BEHIND
from rescue_app.core.checks.model import NOT_LIVE, Check
from rescue_app.core.checks.reconcile import RECONCILED
from rescue_app.core.evidence import PEERS
from rescue_app.core.facts.jobs import JobFacts, PeerFacts
from rescue_app.core.incidents.model import UNSEEN
from rescue_app.core.incidents.signals import Group
from rescue_app.core.nodes import Job, Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import digest

SHARED_OUTAGE, STALE_DATA = "shared_outage", "stale_data"
_KNOWN, _A_PAIR, _AN_OUTAGE, _MANY = 1, 2, 3, 5
_LATE_LOADS, _LATE_BUILDS = "late loads", "late builds"
_ANY_TIME = timedelta(days=3650)


def resource_of(node: Job | Table) -> str:
    if isinstance(node, Job):
        return f"connection {node.connector}/{node.external_id}"
    return f"table {node.probe.warehouse}/{node.name}"


def source_is_down(situation: Situation, key: str) -> bool:
    evidence = situation.evidence.get(key)
    return evidence is not None and not evidence.is_live and not evidence.source_answered


def groups_of(
    situation: Situation,
    node: Job | Table,
    checks: Sequence[Check],
    cause: str,
    title: str,
    errors: Sequence[str],
) -> tuple[list[Group], str | None]:
    """Return the groups that the fault may share, narrowest first, and its family if there are several."""
    if down := [
        each for each in checks if each.code == NOT_LIVE and source_is_down(situation, each.evidence)
    ]:
        return [_group("", _source_of(node, down), _KNOWN, UNSEEN)], None
    if isinstance(node, Job):
        return _of_job(situation, node, checks, cause, errors)
    groups = _of_table(situation, node, checks, cause, title)
    return groups, groups[-1].likeness


def lateness(table: Table, checks: Sequence[Check], cause: str) -> str | None:
    """If the table is late, return whether it lacks a load or a build."""
    if cause in CAUSES and CAUSES[cause].follows_outage and table.after:
        return _LATE_BUILDS
    if not all(each.code in (STALE, BEHIND) for each in checks):
        return None
    if cause == STALE_DATA and table.after:
        return _LATE_BUILDS
    return (
        _LATE_LOADS if cause == STALE_DATA or (cause in CAUSES and CAUSES[cause].lies_in_connection) else None
    )


def _source_of(node: Job | Table, checks: Sequence[Check]) -> str:
    if isinstance(node, Job):
        return f"account {node.connector}"
    if node.reconcile and all(each.id == RECONCILED for each in checks):
        return f"warehouse {node.reconcile.source.warehouse}"
    return f"warehouse {node.probe.warehouse}"


def _of_job(
    situation: Situation, job: Job, checks: Sequence[Check], cause: str, errors: Sequence[str]
) -> tuple[list[Group], str | None]:
    account, facts = f"account {job.connector}", situation.job_facts(job)
    if cause != UNSEEN and any(job.is_of_account(each.id) for each in checks):
        return [_group("", account, _KNOWN, cause)], None
    may_be_outage = cause in (SHARED_OUTAGE, "connector_not_cleared") or CAUSES[cause].follows_outage
    if facts is None or not may_be_outage or not checks[0].failed:
        return [_group(cause, account, _MANY)], None
    family = digest([account, None if errors else checks[0].code])
    near = {"destination": facts.destination, "service": facts.service}
    if cause == SHARED_OUTAGE and not _is_destination(situation, job, facts):
        del near["destination"]
    # Two may fail together by chance, but hardly with one error in one place.
    few = _A_PAIR if errors else _AN_OUTAGE
    shared = {f"{kind} {job.connector}/{name}": few for kind, name in near.items() if name}
    shared[account] = _AN_OUTAGE if errors or not facts.destination else _MANY
    title = f"Several {job.wording.job}s are failing together"
    first, *wider = (
        replace(_group("", resource, enough, family, *errors), title=title)
        for resource, enough in shared.items()
    )
    return [replace(first, enough=_KNOWN, title=None) if cause == SHARED_OUTAGE else first, *wider], family


def _is_destination(situation: Situation, job: Job, facts: JobFacts) -> bool:
    found = situation.live(job.evidence_key(PEERS), PeerFacts)
    peers = found.comparable(facts) if found else []
    near = [peer.failing for peer in peers if peer.destination == facts.destination]
    return bool(near) and sum(near) * 2 >= len(near)


def _of_table(
    situation: Situation, table: Table, checks: Sequence[Check], cause: str, title: str
) -> list[Group]:
    job, owner = situation.scope.job(table.job), table.dbt.owner if table.dbt else None
    shared = resource_of(job) if job else f"pipeline {table.pipeline}"
    if not checks[0].failed:  # one setting or grant is usually missing for them all
        return [_group(title if cause in CAUSES else cause, shared, _A_PAIR)]
    if late := lateness(table, checks, cause):
        name = f"{late} {owner}" if owner and late == _LATE_LOADS else late
        own = _group(name, shared, _A_PAIR, within=_ANY_TIME)
        # The tables of one loader say nothing about the warehouse, so they count once.
        return [own, replace(_group(late, f"warehouse {table.probe.warehouse}", _AN_OUTAGE), member=own.key)]
    return [_group(f"{cause} {owner or ''}".strip(), shared, _MANY)]


def _group(name: str, resource: str, enough: int, *more: str, within: timedelta = Group.within) -> Group:
    return Group(name, resource, digest([name, resource, *more]), enough, within)
