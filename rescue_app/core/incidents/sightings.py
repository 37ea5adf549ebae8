"""Updates an incident from the latest investigation of its nodes, and decides whether that is news."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.audit import SYSTEM
from rescue_app.core.causes.catalogue import CAUSES
from rescue_app.core.incidents import changes, errors
from rescue_app.core.incidents.grouping import SHARED_OUTAGE
from rescue_app.core.incidents.model import (
    Change,
    Event,
    Incident,
    IncidentRules,
    IncidentState,
    Sighting,
    name_of,
    rank,
)
from rescue_app.core.incidents.signals import Group, Signal
from rescue_app.core.incidents.tracking import Track
from rescue_app.core.spec import digest

# A spreading incident is announced at once when it has tripled in size, and otherwise when it stops
# spreading.
_GROWTH, _A_FEW = 3, 3
_MOST_ERRORS = 50  # that an incident remembers
# Phrases that show a summary already lists the others.
_LISTS_OTHERS = ("are failing too", "This also applies to")
_STOPPED_AFTER = timedelta(hours=1)
_SAME_SWEEP = timedelta(minutes=1)
_FLAPPING = "It is flapping between failing and passing. It stays open until it has passed {times} in a row."
_ROSE = "Its severity rose to {}."
_CAME_BACK = "It came back soon after it was resolved, so it may be flapping. It must now pass for longer."


@dataclass(frozen=True)
class Seen:
    pipeline: str
    track: Track
    signal: Signal | None = None
    arrives: bool = False
    merged_from: Incident | None = None  # whose severity and owners it brings


def opened(
    signal: Signal, track: Track, rules: IncidentRules, now: datetime, group: Group | None = None
) -> Change:
    """Create an incident that has no nodes or notices yet. `sighted` adds both."""
    began_at = track.record.since if track.flapping and track.record else track.began_at
    incident = Incident(
        id=digest([signal.sighting.investigation_id, signal.area, group.key if group else signal.own_key]),
        cause=signal.cause,
        resource=signal.resource,
        title=signal.title,
        severity=signal.severity,
        state=IncidentState.OPEN,
        pipelines=(),
        owners=(),
        began_at=began_at,
        opened_at=now,
        updated_at=now,
        summary=signal.sighting.summary,
        remind_at=now + rules.remind_every,
        news=_CAME_BACK if track.earlier_incidents and not track.flapping else None,
    )
    return widened(incident, signal, group) if group else Change(incident)


def widened(incident: Incident, signal: Signal, group: Group) -> Change:
    """Widen the incident to cover every fault in the group."""
    cause, title = (SHARED_OUTAGE, group.title) if group.title else (signal.cause, signal.title)
    wide = replace(incident, cause=cause, title=title, resource=group.resource, group=group.name)
    first = incident.first_resource or incident.resource
    return Change(replace(wide, first_resource=first) if incident.announced else wide)


def still_failing(before: Sequence[str], seen: Sequence[Seen]) -> tuple[str, ...]:
    """Return these targets without those that have just passed, and with those that have just failed."""
    passing = {each.track.target for each in seen if each.track.passes}
    failing = (each.track.target for each in seen if not each.track.passes and each.track.target)
    return tuple(dict.fromkeys((*(name for name in before if name not in passing), *failing)))


def sighted(before: Incident, seen: Sequence[Seen], rules: IncidentRules, now: datetime) -> Change:
    incident = replace(before, failing=still_failing(before.failing, seen))
    if incident.is_outage and incident.failing != before.failing:
        incident = replace(incident, mended_at=now if len(incident.failing) < len(before.failing) else None)
    if incident.is_catching_up and before.failing and not (incident.is_quiet or incident.flapping):
        incident = replace(incident, remind_at=now + rules.remind_every)  # the repair is done
    if not (signals := [each.signal for each in seen if each.signal]):
        return Change(incident)
    merged = [each.merged_from for each in seen if each.merged_from]
    owners = (*incident.owners, *(e.owner for e in signals), *(name for e in merged for name in e.owners))
    incident = replace(
        _described(incident, signals),
        nodes=tuple(dict.fromkeys((*incident.nodes, *incident.failing))),
        pipelines=tuple(
            dict.fromkeys((*incident.pipelines, *(e.pipeline for e in seen if e.signal or e.arrives)))
        ),
        owners=tuple(dict.fromkeys(filter(None, owners))),
        severity=max(
            incident.severity, *(e.severity for e in signals), *(e.severity for e in merged), key=rank
        ),
        since=min(filter(None, (incident.since, *(e.since for e in signals))), default=None),
        flapping=incident.flapping or any(each.track.flapping for each in seen),
        updated_at=now,
    )
    if incident.since and incident.since >= incident.began_at:
        incident = replace(incident, since=None)
    waiting = {each.track.target for each in seen if each.signal and not each.track.failures}
    if waiting and waiting.issuperset(incident.failing) and not incident.is_quiet:
        incident = replace(incident, remind_at=now + rules.remind_every)  # there is nothing to repair
    if not before.announced:
        return _first_announced(before, incident, signals, rules, now)
    return _with_news(before, incident, seen, rules, now)


def _described(incident: Incident, signals: Sequence[Signal]) -> Incident:
    """Update the incident's description.

    Of many nodes the fullest one is kept, so that the vendor's error is not lost.
    """
    last = incident.sighting
    lead = max(signals, key=lambda each: (not each.is_vague, len(each.sighting.summary)))
    lead = next((each for each in signals if last and each.node == last.node and not each.is_vague), lead)
    sighting = lead.sighting
    if incident.is_shared and last and last.node != lead.node and last.node in incident.failing:
        sighting = max(last, sighting, key=lambda each: len(each.summary))
    if incident.cause == SHARED_OUTAGE and lead.group.title:
        sighting = replace(sighting, action=CAUSES[SHARED_OUTAGE].action)
    elif not lead.is_vague and not incident.is_outage:
        incident = replace(incident, cause=lead.cause, title=lead.title)
    return replace(incident, summary=_naming_all(incident, sighting), sighting=sighting)


def _naming_all(incident: Incident, sighting: Sighting) -> str:
    summary, first = sighting.summary, name_of(sighting.node or "")
    if not (incident.is_shared and sighting.live and sighting.node in incident.failing):
        return summary
    others = [name_of(each) for each in incident.failing if each != sighting.node]
    summary = summary if first in summary else f"{first}: {summary}"
    is_listed = any(words in summary for words in _LISTS_OTHERS)
    return summary if is_listed or not others else f"{summary} Also failing: {format.listed(others)}."


def _first_announced(
    before: Incident, incident: Incident, signals: Sequence[Signal], rules: IncidentRules, now: datetime
) -> Change:
    """Announce an incident for the first time.

    One from the released version also comes here, but its channels hear only of a rise in severity.
    """
    faults = (incident.cause, *(name for signal in signals for name in (*signal.faults, *signal.particulars)))
    incident = replace(
        incident,
        announced=tuple(dict.fromkeys(faults)),
        errors=tuple(dict.fromkeys(each for signal in signals for each in signal.errors))[:_MOST_ERRORS],
        announced_nodes=len(incident.failing),
        announced_at=now,
        news=_flapping(rules) if incident.flapping else incident.news,
    )
    detail = " ".join(filter(None, (incident.summary, incident.news)))
    event = _event(f"Opened for {format.listed(incident.pipelines)}", detail, incident, now)
    if before.channels and incident.severity is not before.severity:
        return changes.updated(incident, _ROSE.format(incident.severity), rules, now)
    return Change(incident, () if before.pipelines else (event,)).then(changes.routed(incident, rules, now))


def _with_news(
    before: Incident, incident: Incident, seen: Sequence[Seen], rules: IncidentRules, now: datetime
) -> Change:
    """An acknowledgement or a snooze covers only the nodes, faults and severity that were there by then."""
    news, events = [], []
    arrived = [
        each
        for each in seen
        if each.arrives
        and (each.track.target not in before.failing or before.id in each.track.earlier_incidents)
    ]
    if arrived:
        names = list(dict.fromkeys(name_of(each.track.target) for each in arrived))
        what = f"{format.listed(names)} {'is' if len(names) == 1 else 'are'} affected too"
        reason = next((each.signal.sighting.summary for each in arrived if each.signal), "")
        events.append(_event(what, reason, incident, now))
        incident, at_once = _spread(incident, arrived, rules, now)
        count = f" That makes {len(incident.failing)}." if len(incident.failing) > 2 else ""
        news += [f"It has spread: {what}.{count}"] * at_once
    faults, particulars = _new_faults(before, seen, rules), _new_particulars(before, seen, rules)
    incident = replace(incident, announced=(*incident.announced, *faults, *particulars))
    if titles := _titles({**faults, **particulars}):
        events.append(_event("Another fault", f"{titles}. {incident.summary}", incident, now))
        # In a shared incident every node has particulars of its own, and a notice for each would flood the
        # channel.
        news += [f"New: {titles}."] if faults or before.is_quiet or not before.is_shared else []
    incident, changed = _with_errors(incident, seen, rules)
    if changed:
        events.append(_event("Another error", changed.sighting.summary, incident, now))
        # The first error only explains what people know of. An outage may have as many errors as nodes.
        if before.errors and (before.is_quiet or not before.is_shared or len(before.errors) < _A_FEW):
            is_in_summary = changed.sighting.summary in incident.summary
            detail = "" if is_in_summary else f" {name_of(changed.node)}: {changed.sighting.summary}"
            news += [] if titles and news else [f"It now fails with another error.{detail}"]
    if _has_stalled(incident, seen, now):
        left = format.listed([name_of(each) for each in incident.failing])
        news.append(f"The others have recovered. Still failing: {left}.")
        incident = replace(incident, mended_at=None)
    if incident.severity is not before.severity:
        events.append(_event(f"Severity rose to {incident.severity}", incident.summary, incident, now))
        news.append(_ROSE.format(incident.severity))
    if incident.flapping and not before.flapping:
        events.append(_event("Flapping", _flapping(rules), incident, now))
        news += [] if before.is_quiet or before.news == _CAME_BACK else [_flapping(rules)]
    change = Change(incident, tuple(events))
    if news:
        change = change.then(changes.updated(incident, " ".join(news), rules, now))
    return change.then(changes.routed(change.incident, rules, now))


def _with_errors(
    incident: Incident, seen: Sequence[Seen], rules: IncidentRules
) -> tuple[Incident, Signal | None]:
    """Remember the errors that have lasted. Also return a signal that has a new one."""
    known, changed = list(incident.errors), None
    for each in seen:
        for error, times in each.track.errors.items() if each.signal else ():
            if (each.arrives or times >= rules.open_after) and not errors.is_among(error, known):
                known.append(error)
                changed = each.signal
    return replace(incident, errors=tuple(known[-_MOST_ERRORS:])), changed


def _has_stalled(incident: Incident, seen: Sequence[Seen], now: datetime) -> bool:
    """Whether an outage has stopped mending, and a response keeps anyone from hearing of what is left."""
    is_left = any(each.signal and each.track.failures for each in seen)
    return bool(
        is_left and incident.is_quiet and incident.mended_at and now - incident.mended_at >= _STOPPED_AFTER
    )


def _spread(
    incident: Incident, arrived: Sequence[Seen], rules: IncidentRules, now: datetime
) -> tuple[Incident, bool]:
    """Return the incident, and whether to announce the spread now.

    If not, the next reminder may be brought forward.
    """
    told, told_at = incident.announced_nodes, incident.announced_at or incident.opened_at
    if incident.is_quiet:
        return incident, True
    # They were already failing at the last notice.
    if all(each.track.began_at <= told_at for each in arrived):
        return replace(incident, announced_nodes=max(told, len(incident.failing))), False
    if told == 1 or len(incident.failing) >= _GROWTH * max(told, _A_FEW):
        return incident, True
    if now - told_at < _SAME_SWEEP:
        return incident, False
    return replace(incident, remind_at=now + min(_STOPPED_AFTER, rules.remind_every)), False


def _new_faults(incident: Incident, seen: Sequence[Seen], rules: IncidentRules) -> dict[str, str]:
    return {
        name: title
        for each in seen
        for name, title in (each.signal.faults if each.signal else {}).items()
        if name not in incident.announced and each.track.faults[name] >= rules.open_after
    }


def _new_particulars(incident: Incident, seen: Sequence[Seen], rules: IncidentRules) -> dict[str, str]:
    """Return the particulars not yet announced.

    Those of a node that has just joined have no title, since they are announced with the node.
    """
    found = {
        name: title
        for each in seen
        for name, title in (each.signal.particulars if each.signal else {}).items()
        if each.track.particulars[name] >= rules.open_after
    }
    found |= {name: "" for each in seen if each.arrives for name in each.track.particulars}
    told = set(incident.announced)
    return {name: title for name, title in found.items() if name not in told}


def _titles(faults: Mapping[str, str]) -> str:
    """Join the titles, leaving out any that a longer one repeats."""
    titles = list(dict.fromkeys(filter(None, faults.values())))
    return "; ".join(each for each in titles if not any(other.startswith(f"{each} (") for other in titles))


def _flapping(rules: IncidentRules) -> str:
    return _FLAPPING.format(times=format.count(max(rules.steady_after, rules.resolve_after), "time"))


def _event(what: str, detail: str, incident: Incident, now: datetime) -> Event:
    source = incident.sighting.investigation_id if incident.sighting else None
    return Event(now, SYSTEM, what, detail, source)
