"""Keeps an incident open until all that its fault held up has caught up, and says when that takes too long.

A follower is a node with no fault of its own: a symptom of the incident's fault, or one that still waits for
a run, load or rebuild after that fault has cleared.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.audit import SYSTEM
from rescue_app.core.incidents import changes
from rescue_app.core.incidents.model import UNSEEN, Change, Event, Incident, IncidentRules, rank
from rescue_app.core.incidents.sightings import Seen, still_failing
from rescue_app.core.incidents.tracking import Track

# Each is announced once, and not for every follower.
_LATE, _OVERDUE = "followers late", "followers overdue"
_UNWATCHED_FOR = timedelta(hours=1)


def sighted(before: Incident, seen: Sequence[Seen], rules: IncidentRules, now: datetime) -> Change:
    """Update the incident from the latest investigation of some of its followers."""
    incident = replace(before, waiting=still_failing(before.waiting, seen))
    change = Change(incident)
    if incident.is_catching_up and (lead := next((each.signal for each in seen if each.signal), None)):
        change = Change(replace(incident, sighting=lead.sighting))  # the next step is now the follower's
    if overdue := [each for each in seen if _is_overdue(each, incident, rules, now)]:
        news = f"Not caught up in the time allowed: {_names(incident)}."
        return _announced(replace(change.incident, updated_at=now), overdue, _OVERDUE, news, rules, now)
    # People have only been told that we cannot see, so data that is known to be late is news.
    late = [each for each in seen if each.signal and each.track.is_confirmed(rules)]
    if late and incident.cause == UNSEEN:
        incident = change.incident
        if incident.is_quiet and any(each.track.failures == rules.open_after for each in late):
            # Whoever responded had not seen this one.
            incident = replace(incident, announced=tuple(key for key in incident.announced if key != _LATE))
        return _announced(incident, late, _LATE, f"Now late too: {_names(incident)}.", rules, now)
    return change


def is_given_up(track: Track, incident: Incident, now: datetime) -> bool:
    """Whether to stop waiting for a follower that no sweep will look at again.

    One that was last seen to be behind after the fault had cleared is known to need work, so it stays.
    """
    is_behind = track.waiting_since and not track.passes
    is_unread = now - max(track.read_at, incident.updated_at) >= _UNWATCHED_FOR
    return track.follows and incident.is_catching_up and is_unread and not is_behind


def _is_overdue(seen: Seen, incident: Incident, rules: IncidentRules, now: datetime) -> bool:
    since = seen.track.waiting_since
    if not (seen.signal and since and seen.track.failures):
        return False
    if incident.cause == UNSEEN:  # the outage lasted as long as we could not see
        since = max(since, now if incident.failing else incident.updated_at)
    return now - since >= min(seen.signal.catch_up_within, rules.remind_every)


def _announced(
    incident: Incident, seen: Sequence[Seen], key: str, news: str, rules: IncidentRules, now: datetime
) -> Change:
    """Tell the followers' owners too. Those who already know of the incident get one update."""
    signals = [each.signal for each in seen if each.signal]
    owners = tuple(dict.fromkeys(filter(None, (*incident.owners, *(each.owner for each in signals)))))
    severity = max(incident.severity, *(each.severity for each in signals), key=rank)
    is_news = key not in incident.announced or severity is not incident.severity
    incident = replace(incident, owners=owners, severity=severity)
    if not is_news:
        return changes.routed(incident, rules, now)
    sighting = signals[0].sighting
    told = replace(incident, announced=tuple(dict.fromkeys((*incident.announced, key))))
    event = Event(now, SYSTEM, news.rstrip("."), sighting.summary, sighting.investigation_id)
    return Change(told, (event,)).then(changes.updated(told, f"{news} {sighting.summary}", rules, now))


def _names(incident: Incident) -> str:
    return format.listed(incident.waiting_names)
