"""The evidence trail: one entry for each thing fetched, the connector first."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from rescue_app.core import schedules, words
from rescue_app.core.checks import Check, Situation
from rescue_app.core.evidence import (
    CONNECTION,
    PEERS,
    SELECTION,
    WAREHOUSE,
    ColumnFacts,
    ConnectionFacts,
    Evidence,
    Mode,
    PeerFacts,
    QueryFacts,
    SelectionFacts,
    unavailable,
)
from rescue_app.services.answer import EvidenceView, TimelineEntry


def timeline(situation: Situation, checks: Sequence[Check]) -> tuple[TimelineEntry, ...]:
    resting: dict[str, list[Check]] = {}
    for check in checks:
        resting.setdefault(check.evidence, []).append(check)
    return tuple(
        _entry(situation, key, step, tool, resting.get(key, [])) for key, step, tool in _steps(situation)
    )


def _steps(situation: Situation) -> Iterator[tuple[str, str, str]]:
    spec = situation.spec
    if spec.connection:
        yield CONNECTION, f"Check {spec.connection.vendor} connection", f"{spec.connection.vendor} API"
    for table in spec.tables:
        tool = f"Warehouse {table.freshness.probe.warehouse}"
        yield table.freshness.probe.key, f"Check freshness of {table.name}", tool
        if table.event:
            yield table.event.probe.key, f"Check business time in {table.name}", tool
        for rule in table.checks:
            yield rule.probe.key, f"Run check {rule.id} on {table.name}", tool
        if table.source:
            yield (
                table.source.key,
                f"Read source table {table.source.table}",
                f"Warehouse {table.source.warehouse}",
            )
    for key, step in ((SELECTION, "Read the table selection"), (PEERS, "Compare with other connections")):
        if spec.connection and key in situation.evidence:
            yield key, step, f"{spec.connection.vendor} API"


def _entry(situation: Situation, key: str, step: str, tool: str, checks: Sequence[Check]) -> TimelineEntry:
    evidence = situation.evidence.get(key) or unavailable(WAREHOUSE, "No evidence was collected.")
    required = [check for check in checks if check.required]
    deciding = required or checks
    status: Literal["success", "failed", "fallback", "error"]
    if evidence.is_live:
        status = "success" if all(check.passed for check in deciding) else "failed"
        summary = _live_summary(evidence, deciding)
    elif evidence.mode is Mode.CACHED and evidence.observed_at:
        age = words.ago(evidence.observed_at, situation.now)
        status, summary = "fallback", f"No live answer. Showing what was last known, fetched {age}."
    else:
        status, summary = "error", "No live answer, and nothing is known from earlier."

    provenance: dict[str, Any] = (
        {"mode": evidence.label, "live_evidence": evidence.is_live}
        if required
        else {"context_mode": evidence.label}
    )
    view = EvidenceView(
        key=key,
        observed_at=evidence.observed_at,
        fallback_reason=evidence.fallback_reason,
        **provenance,
        **_details(evidence),
    )
    return TimelineEntry(step=step, tool=tool, summary=summary, status=status, evidence=view)


def _live_summary(evidence: Evidence, checks: Sequence[Check]) -> str:
    match evidence.facts:
        case PeerFacts(peers=peers):
            failing = sum(peer.failing and not peer.paused for peer in peers)
            return f"{words.count(len(peers), 'peer')} on this destination or service; {failing} failing."
        case SelectionFacts(enabled=enabled):
            return f"{sum(enabled.values())} of {words.count(len(enabled), 'table')} enabled."
        case ConnectionFacts() if all(check.passed for check in checks):
            return "The connection is set up, on schedule, and its last sync succeeded."
    return next((check for check in checks if not check.passed), checks[0]).reason


def _details(evidence: Evidence) -> dict[str, Any]:
    match facts := evidence.facts:
        case ConnectionFacts():
            return {
                "setup_state": facts.setup_state,
                "sync_state": facts.sync_state,
                "update_state": facts.update_state,
                "succeeded_at": facts.succeeded_at,
                "schedule": schedules.describe(facts.schedule),
            }
        case ColumnFacts() | QueryFacts():
            return {"sql": facts.sql}
    return {}
