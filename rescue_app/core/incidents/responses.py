"""How people respond to an incident. A response is either saved with all of its text or refused."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.graph import Graph
from rescue_app.core.incidents import changes
from rescue_app.core.incidents.model import REPORTED, Change, Event, Incident, IncidentRules, IncidentState
from rescue_app.core.incidents.reach import is_in_settings
from rescue_app.core.refusal import Refused
from rescue_app.core.spec import Severity, digest

_NOTE, _REPORTED, _SNOOZED = "Note", "Reported", "Snoozed until"
_ACKNOWLEDGED, _TOOK_OVER = "Acknowledged", "Took over from"
_REPORTS_KEPT = 5  # in the summary. The timeline has them all
REPEAT_WITHIN = timedelta(minutes=2)  # a client may retry after its own timeout


def subject_of(target: str) -> str:
    return target.replace(":", " ", 1) if ":" in target else f"pipeline {target}"


def reported(graph: Graph, target: str, who: str, why: str, rules: IncidentRules, now: datetime) -> Change:
    behind = [target] if target in graph.pipelines else [node.pipeline for node in graph.upstream(target)]
    pipelines = tuple(dict.fromkeys(filter(None, behind)))
    owners = (graph.targets[name].owner for name in (target, *pipelines))
    incident = Incident(
        id=digest([target, who, now]),
        cause=REPORTED,
        resource=subject_of(target),
        title="Someone says that it looks wrong",
        severity=Severity.WARNING,
        state=IncidentState.OPEN,
        pipelines=pipelines,
        owners=tuple(dict.fromkeys(filter(None, owners))),
        began_at=now,
        opened_at=now,
        updated_at=now,
        summary=" ".join(f"{who}: {why}".split()),  # one line for each report
        remind_at=now + rules.remind_every,
        nodes=(target,),
    )
    return Change(incident, (Event(now, who, _REPORTED, why),)).then(changes.routed(incident, rules, now))


def reported_again(earlier: Incident, report: Change, rules: IncidentRules) -> Change:
    """Announce a second report of the same target, since it may be about a different problem."""
    new = report.incident
    newest_first = [new.summary, *earlier.summary.splitlines()]
    both = replace(earlier, summary="\n".join(newest_first[:_REPORTS_KEPT]))
    return Change(both, report.events).then(changes.updated(both, "Another report.", rules, new.opened_at))


def may_be_resolved_by_hand(incident: Incident, graph: Graph) -> bool:
    """No check can end a person's report, or an incident whose nodes have left the settings."""
    return not incident.resolved_at and (incident.cause == REPORTED or not is_in_settings(graph, incident))


def resolved_by_hand(incident: Incident, graph: Graph, who: str, why: str, now: datetime) -> Change:
    if not may_be_resolved_by_hand(_unresolved(incident), graph):
        raise Refused("Only live passes resolve this incident. Acknowledge or snooze it in the meantime.")
    ended = changes.resolved(incident, f"{who}: {why}", now)
    return replace(ended, events=(Event(now, who, "Resolved by hand", why),))


def acknowledged(incident: Incident, who: str, why: str, now: datetime) -> Change:
    """A second person who acknowledges it takes it over."""
    if (holder := _unresolved(incident).acknowledged_by) == who:
        return noted(incident, who, why, now) if why else Change(incident)
    if holder:
        return Change(
            replace(incident, acknowledged_by=who), (Event(now, who, f"{_TOOK_OVER} {holder}", why),)
        )
    taken = replace(
        incident,
        state=IncidentState.ACKNOWLEDGED,
        acknowledged_by=who,
        remind_at=None,
        snoozed_until=None,
        mended_at=None,
    )
    return Change(taken, (Event(now, who, _ACKNOWLEDGED, why),))


def snoozed(incident: Incident, who: str, why: str, until: datetime, now: datetime) -> Change:
    """One reminder follows when the snooze ends, even if the incident was acknowledged."""
    quiet = replace(
        _unresolved(incident), snoozed_at=now, snoozed_until=until, remind_at=until, mended_at=None
    )
    return Change(quiet, (Event(now, who, f"{_SNOOZED} {format.moment(until)}", why),))


def noted(incident: Incident, who: str, why: str, now: datetime) -> Change:
    return Change(incident, (Event(now, who, _NOTE, why),))


def is_repeat(before: Incident, change: Change, recent: Iterable[Event]) -> bool:
    """Whether a client has resent this person's last response, and it would change nothing else."""
    event, after = change.events[0], change.incident
    last = next((each for each in reversed(list(recent)) if each.who == event.who), None)
    if last is None or last.detail != event.detail:
        return False
    if event.what.startswith(_SNOOZED):
        return last.what.startswith(_SNOOZED) and _snoozed_for(before) == _snoozed_for(after)
    if event.what.startswith(_TOOK_OVER):  # a late retry must not take it back
        return last.what.startswith((_ACKNOWLEDGED, _TOOK_OVER))
    return event.what in (_NOTE, _REPORTED)


def _snoozed_for(incident: Incident) -> timedelta | None:
    until, since = incident.snoozed_until, incident.snoozed_at
    return until - since if until and since else None


def _unresolved(incident: Incident) -> Incident:
    if incident.state is IncidentState.RESOLVED:
        raise Refused("This incident is already resolved. You can still add a note to it.")
    return incident
