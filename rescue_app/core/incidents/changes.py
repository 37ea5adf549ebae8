"""The changes that Pipeline Rescue makes to an incident: announcing, reminding, merging and resolving it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.audit import SYSTEM
from rescue_app.core.clock_faults import is_ahead
from rescue_app.core.incidents.model import (
    REPORTED,
    Change,
    Event,
    Incident,
    IncidentRules,
    IncidentState,
    Notice,
    name_of,
)
from rescue_app.core.spec import Severity
from rescue_app.core.standing import Outcome


@dataclass(frozen=True)
class Departure:
    target: str
    why: str
    into: str | None = None  # the incident in which the same fault goes on


def routed(incident: Incident, rules: IncidentRules, now: datetime) -> Change:
    """Queue one "opened" notice for each channel whose owners and severity the incident now matches."""
    routes = [route for route in rules.responders if route.takes(incident.severity, incident.owners)]
    if (
        incident.cause == REPORTED and not routes
    ):  # a person is waiting, so it is better to page than to drop it
        routes = [route for route in rules.responders if route.takes(Severity.CRITICAL, incident.owners)]
    new = [each.channel for each in routes if {each.channel, each.former_name}.isdisjoint(incident.channels)]
    notices = tuple(Notice(incident.id, "opened", channel, now) for channel in new)
    return Change(replace(incident, channels=(*incident.channels, *new)), (), notices)


def updated(incident: Incident, news: str, rules: IncidentRules, now: datetime) -> Change:
    """Announce news. It ends any acknowledgement or snooze, since whoever gave that had not seen the news."""
    count = incident.reminders + 1
    awake = replace(
        incident,
        state=IncidentState.OPEN,
        acknowledged_by=None,
        snoozed_until=None,
        remind_at=now + rules.remind_every,
        reminders=count,
        announced_nodes=len(incident.failing),
        announced_at=now,
        news=news,
    )
    ended = "snooze" if incident.snoozed_until else "acknowledgement"
    events = (Event(now, SYSTEM, f"The {ended} no longer covers it", news),) if incident.is_quiet else ()
    return _followed_up(Change(awake, events), f"update-{count}", rules, now)


def left(
    incident: Incident, gone: Sequence[Departure], now: datetime, investigation_id: str | None
) -> Change:
    """Record that some nodes have left an incident that others are still in."""
    targets = {each.target: each.why for each in gone}
    what = f"No longer in this incident: {format.listed([name_of(each) for each in targets])}"
    return Change(without(incident, targets), (Event(now, SYSTEM, what, gone[0].why, investigation_id),))


def without(incident: Incident, targets: Collection[str]) -> Incident:
    return replace(
        incident,
        failing=tuple(name for name in incident.failing if name not in targets),
        waiting=tuple(name for name in incident.waiting if name not in targets),
    )


def resolved(incident: Incident, why: str, now: datetime, investigation_id: str | None = None) -> Change:
    """Resolve the incident. Its summary still says what was wrong."""
    ended = replace(
        incident,
        state=IncidentState.RESOLVED,
        resolved_at=now,
        remind_at=None,
        snoozed_until=None,
        failing=(),
        waiting=(),
        ending=why,
    )
    event = Event(now, SYSTEM, "Resolved", why, investigation_id)
    return Change(ended, (event,), _to_channels(incident, "resolved", now))


def merged(incident: Incident, into: str, why: str, now: datetime) -> Change:
    """End an incident that continues as another.

    Its channels are told, so that a paging service closes its alert.
    """
    if incident.resolved_at:
        return Change(replace(incident, merged_into=into))
    ended = replace(resolved(incident, why, now).incident, merged_into=into)
    return Change(ended, (), _to_channels(incident, "merged", now))


def absorbed(incident: Incident, other: Incident, why: str, now: datetime) -> Change:
    """Record that `other` was merged into this incident, which takes over its timeline, notes and nodes."""
    whole = replace(
        incident,
        began_at=min(incident.began_at, other.began_at),
        nodes=tuple(dict.fromkeys((*incident.nodes, *other.failing))),
        failing=tuple(dict.fromkeys((*incident.failing, *other.failing))),
        waiting=tuple(dict.fromkeys((*incident.waiting, *other.waiting))),
    )
    return Change(whole, (Event(now, SYSTEM, f"Incident {other.id} was merged into this one", why),))


def verdict_turned(outcome: Outcome) -> Event:
    """Return the timeline event that each of a target's incidents gets when its verdict changes."""
    what = f"{outcome.target}: {outcome.verdict}"
    return Event(outcome.evaluated_at, SYSTEM, what, outcome.summary, outcome.id)


def reminded(incident: Incident, rules: IncidentRules, now: datetime) -> Change:
    if incident.remind_at is None or incident.remind_at > now:
        return Change(incident)
    count = incident.reminders + 1
    waiting = replace(
        incident,
        reminders=count,
        remind_at=None if incident.state is IncidentState.ACKNOWLEDGED else now + rules.remind_every,
        snoozed_until=None,
        announced_nodes=len(incident.failing),
    )
    return _followed_up(Change(waiting), f"reminder-{count}", rules, now)


def rescheduled(incident: Incident, rules: IncidentRules, now: datetime) -> Change:
    """Restart a reminder or snooze from now, if it was set by a clock that was fast."""
    until, since = incident.snoozed_until, incident.snoozed_at
    if until and since and is_ahead(since, now):
        until = now + (until - since)
        return Change(replace(incident, snoozed_at=now, snoozed_until=until, remind_at=until))
    if not until and is_ahead(incident.remind_at, now + rules.remind_every):
        return Change(replace(incident, remind_at=now + rules.remind_every))
    return Change(incident)


def _followed_up(change: Change, event: str, rules: IncidentRules, now: datetime) -> Change:
    """Queue a follow-up for the channels in the current settings.

    A removed channel gets nothing, and a new one gets an "opened" notice.
    """
    current = {route.channel for route in rules.routes}
    notices = tuple(each for each in _to_channels(change.incident, event, now) if each.channel in current)
    return replace(change, notices=notices).then(routed(change.incident, rules, now))


def _to_channels(incident: Incident, event: str, now: datetime) -> tuple[Notice, ...]:
    return tuple(Notice(incident.id, event, channel, now) for channel in incident.channels)
