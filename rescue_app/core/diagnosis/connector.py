"""Why a connection is not cleared."""

from collections.abc import Mapping
from datetime import datetime

from rescue_app.core import words
from rescue_app.core.checks import NOT_LIVE, UNRECOGNISED, Check, Situation
from rescue_app.core.diagnosis.catalogue import Certainty, Stage
from rescue_app.core.diagnosis.notes import Notes
from rescue_app.core.evidence import CONNECTION, PEERS, ConnectionFacts, PeerFacts

# Causes that one check confirms by failing, and rules out by passing.
_SHOWN_BY = {
    "connection_broken": ("setup_state", "tasks"),
    "paused": ("enabled",),
    "schema_blocked": ("schema_status",),
}


def diagnose_connector(situation: Situation, checks: Mapping[str, Check], notes: Notes) -> None:
    facts = situation.live(CONNECTION, ConnectionFacts)
    blind = [check for check in checks.values() if check.code in (NOT_LIVE, UNRECOGNISED, "no_limit")]
    if blind:
        # One unreadable field matters less than a fault that the rest of a live reply shows.
        shows_fault = any(check.failed and check.required for check in checks.values())
        stage = Stage.CONNECTOR_DETAIL if shows_fault else Stage.CONNECTOR
        summary = blind[0].reason + _last_known(situation)
        notes.suspect("cannot_observe", Certainty.CONFIRMED, stage, summary, *blind)
    if facts is None:
        return

    for cause, ids in _SHOWN_BY.items():
        related = [checks[check_id] for check_id in ids]
        if failed := [check for check in related if check.failed]:
            summary = " ".join(check.reason for check in failed)
            if cause == "paused" and facts.last_sync_failed:
                summary += " Its last sync failed, so the pause may have been automatic."
            notes.suspect(cause, Certainty.CONFIRMED, Stage.CONNECTOR, summary, *failed)
        elif all(check.passed for check in related):
            notes.rule_out(cause, " ".join(check.reason for check in related))

    last_sync = checks["last_sync"]
    if last_sync.code == "failed":
        notes.suspect("sync_failed", Certainty.CONFIRMED, Stage.CONNECTOR, last_sync.reason, last_sync)
    elif last_sync.passed:
        notes.rule_out("sync_failed", last_sync.reason)
    if (warnings := checks["warnings"]).failed:
        notes.suspect("data_quality", Certainty.CONFIRMED, Stage.CONNECTOR, warnings.reason, warnings)
    if not facts.is_paused and checks["setup_state"].passed and not checks["schema_status"].failed:
        _timing(facts, checks, situation.now, notes)
    _peers(facts, situation.live(PEERS, PeerFacts), checks, notes)


def _last_known(situation: Situation) -> str:
    facts = situation.last_known(CONNECTION, ConnectionFacts)
    fetched = situation.evidence[CONNECTION].observed_at if facts else None
    if facts is None or fetched is None or not situation.refusal(CONNECTION):
        return ""
    state = f"{facts.setup_state} and {facts.update_state}"
    return f" Last known, {words.ago(fetched, situation.now)}: {state}. That does not tell us about now."


def _timing(facts: ConnectionFacts, checks: Mapping[str, Check], now: datetime, notes: Notes) -> None:
    """Why a connection that could sync has not."""
    state, age, update = checks["sync_state"], checks["sync_age"], checks["update_state"]
    stalled = "hung_sync" if facts.sync_state == "syncing" else "never_triggered"
    if facts.sync_state == "rescheduled":
        if facts.rescheduled_for is None or facts.rescheduled_for > now:
            certainty = Certainty.CONFIRMED if facts.rescheduled_for else Certainty.LIKELY
            notes.suspect("rate_limited", certainty, Stage.CONNECTOR, state.reason, state)
        else:
            certainty = Certainty.CONFIRMED if facts.schedule.kind == "manual" else Certainty.LIKELY
            summary = f"{state.reason} That time has passed, and nothing has started it."
            notes.suspect("never_triggered", certainty, Stage.CONNECTOR, summary, state)
    elif facts.historical:
        load = checks["initial_sync"]
        certainty = Certainty.CONFIRMED if facts.sync_state == "syncing" else Certainty.LIKELY
        notes.suspect("initial_sync", certainty, Stage.CONNECTOR, load.reason, load)
        if age.failed and not facts.last_sync_failed:
            notes.suspect("never_triggered", Certainty.POSSIBLE, Stage.CONNECTOR, age.reason, age)
    elif facts.last_sync_failed or not state.passed:
        return
    elif age.failed:
        # The connector does not say when a running sync began, so a hang is an inference.
        certainty = Certainty.LIKELY if stalled == "hung_sync" else Certainty.CONFIRMED
        notes.suspect(stalled, certainty, Stage.CONNECTOR, f"{age.reason} {state.reason}", age, state)
    elif update.failed:
        notes.suspect(stalled, Certainty.POSSIBLE, Stage.CONNECTOR, update.reason, update)
    elif age.passed:
        notes.rule_out(stalled, f"A sync {age.observed}, within its limit.")


def _peers(
    facts: ConnectionFacts, found: PeerFacts | None, checks: Mapping[str, Check], notes: Notes
) -> None:
    symptoms = [checks[name] for name in ("setup_state", "last_sync", "update_state") if checks[name].failed]
    if found is None or not symptoms:
        return
    active = found.comparable(facts)
    groups = {
        f"destination {facts.destination}": [p for p in active if p.destination == facts.destination],
        f"service {facts.service}": [p for p in active if p.service == facts.service],
    }
    for shared, peers in groups.items():
        failing = [peer.id for peer in peers if peer.failing]
        if failing and len(failing) * 2 >= len(peers):
            summary = f"{len(failing)} of {len(peers)} other connections on {shared} are failing too: "
            certainty = Certainty.LIKELY if len(failing) > 1 else Certainty.POSSIBLE
            summary += f"{words.listed(failing)}."
            notes.suspect("shared_outage", certainty, Stage.CONNECTOR, summary, *symptoms)
            return
    if active:
        working = sum(not peer.failing for peer in active)
        notes.rule_out("shared_outage", f"{working} of {words.count(len(active), 'peer')} are working.")
