"""Moves nodes into, between and out of incidents. An incident is resolved when its last node leaves."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.incidents import catching_up, changes, released, sightings, tracking
from rescue_app.core.incidents.company import (
    Company,
    by_likeness,
    company_of,
    is_about,
    oldest,
    stays_apart,
    still_belongs,
)
from rescue_app.core.incidents.model import UNSEEN, Change, Incident, IncidentRules, name_of
from rescue_app.core.incidents.sightings import Seen
from rescue_app.core.incidents.signals import Findings, Mark, Signal, area_of
from rescue_app.core.incidents.tracking import Place, Track

_PROOFS = {
    Mark.FAIL: "Its checks passed on live evidence {times} in a row.",
    Mark.UNCLEAR: "Its checks gave a clear result {times} in a row.",
    Mark.BLIND: "Live evidence was available {times} in a row.",
}
_REMOVED = "{name} was removed from the settings. Nothing was verified."
_UNWATCHED = "{name} is not watched, so we cannot tell whether it has caught up."
_NO_REPAIR = "{name} is not Healthy yet, but needs no repair."


class Ledger:
    """A working copy of the tracks and incidents that one investigation can change. It does no I/O.

    It needs the tracks of the investigated pipelines and of nodes that fail alike, the incidents that those
    tracks name, and the unresolved incidents with the signals' keys. `elsewhere` lists the incidents that
    also have tracks which were not loaded.
    """

    def __init__(
        self,
        tracks: Mapping[Place, Track],
        incidents: Collection[Incident],
        elsewhere: Collection[str],
        rules: IncidentRules,
    ) -> None:
        self.tracks = dict(tracks)
        self.changes: dict[str, Change] = {}
        self._incidents = {each.id: each for each in sorted(incidents, key=lambda each: each.opened_at)}
        self._elsewhere, self._rules = elsewhere, rules
        self._seen: dict[str, list[Seen]] = {}
        self._left: dict[str, list[changes.Departure]] = {}
        self._merging: set[str] = set()  # the incidents that go on, whole, as another
        self._held_up: dict[str, Incident] = {}  # as `_outages` returns it

    def follow(self, found: Sequence[Findings], now: datetime) -> None:
        """Apply the findings of one investigation."""
        before, at = dict(self.tracks), found[0].evaluated_at
        own: dict[str, dict[str, Track]] = {findings.pipeline: {} for findings in found}
        for name, area in [place for place in self.tracks if place[0] in own]:
            own[name][area] = self.tracks.pop((name, area))
        failing = [
            each for findings in found for each in self._advance(own[findings.pipeline], findings, now)
        ]
        # Nodes that already have an incident go first, so that it widens before another is opened.
        failing.sort(key=lambda each: not self.tracks[each[0]].incident_id)
        alike = by_likeness(self.tracks)
        # Nodes that may only be waiting go last, once it is known which incidents there are to wait in.
        for waits in (False, True):
            self._held_up = self._outages(before, found)
            for place, signal in (each for each in failing if bool(each[1].waits_for) is waits):
                if not self._wait(place, signal):
                    self._place(place, signal, alike.get(signal.likeness, ()), at)
        self._fold_symptoms(found)
        self._settle(at, found[0].investigation_id)

    def remove(self, places: Collection[Place], now: datetime) -> None:
        """Drop the tracks of pipelines that have been removed from the settings."""
        for place in places:
            self._leave(self.tracks.pop(place), place, _REMOVED.format(name=place[0]))
        self._settle(now, None)

    def give_up_on_unwatched(self, now: datetime) -> None:
        """Drop the followers that would keep an incident open for ever. No loaded track may be watched."""
        for place, track in list(self.tracks.items()):
            if track.incident_id and catching_up.is_given_up(track, self._incidents[track.incident_id], now):
                self._leave(self.tracks.pop(place), place, _UNWATCHED.format(name=name_of(track.node)))
        self._settle(now, None)

    def _advance(
        self, before: Mapping[str, Track], findings: Findings, now: datetime
    ) -> list[tuple[Place, Signal]]:
        name, failing = findings.pipeline, []
        tracks, signals = released.by_node(before, findings), {each.area: each for each in findings.signals}
        self.tracks |= {(name, area): track for area, track in tracks.items()}
        for area, signal in signals.items():
            if track := tracking.failed(tracks.get(area), signal, findings, now):
                self.tracks[name, area] = track
                failing.append(((name, area), signal))
        symptoms = {area for area, track in tracks.items() if track.follows and track.node in findings.blamed}
        for area in sorted(tracks.keys() - signals.keys() - symptoms):
            if track := tracking.not_failed(tracks[area], findings, self._rules, now):
                self._note_pass((name, area), track, findings)
        return failing

    def _note_pass(self, place: Place, track: Track, findings: Findings) -> None:
        is_gone = bool(track.node) and findings.whole and track.node not in findings.nodes
        if track.incident_id and track.is_fixed(self._rules):
            proof = _PROOFS[track.mark].format(times=format.count(track.passes, "time"))
            self._leave(track, place, _REMOVED.format(name=name_of(track.node)) if is_gone else proof)
            left = (*track.earlier_incidents, track.incident_id)
            track = replace(
                track,
                incident_id=None,
                shares=None,
                record=track.record and replace(track.record, incidents=left),
            )
        elif track.incident_id:
            self._seen.setdefault(track.incident_id, []).append(Seen(place[0], track))
        self.tracks[place] = track
        if not track.incident_id and track.passes and not track.record:
            del self.tracks[place]

    def _outages(self, before: Mapping[Place, Track], found: Sequence[Findings]) -> dict[str, Incident]:
        """Map each node that has just recovered, or that an outage hides from us, to its incident."""
        passing = {node for each in found for node, mark in each.nodes.items() if mark is Mark.PASS}
        outages = {}
        for track in (*before.values(), *self.tracks.values()):
            for name in filter(None, (*track.earlier_incidents[-1:], track.incident_id)):
                incident = self._incidents.get(name)
                if incident and not incident.resolved_at:
                    is_hidden = track.mark is Mark.BLIND and incident.is_outage
                    if is_hidden or (track.mark is Mark.FAIL and track.node in passing):
                        outages[track.node] = incident
        return outages

    def _wait(self, place: Place, signal: Signal) -> bool:
        """Keep a node that has yet to catch up in the incident that held it up. Return True if it is one."""
        track = self.tracks[place]
        if not track.incident_id:
            home = next(filter(None, map(self._held_up.get, signal.waits_for)), None)
        else:
            is_as_before = bool(signal.symptoms) and signal.symptoms <= track.symptoms and not signal.patience
            waits = track.follows and (signal.waits_for or is_as_before)
            home = self._incidents[track.incident_id] if waits else None
        if home:
            self.tracks[place] = tracking.as_waiting(track)
            self._move(place, home, signal, merges=False)
        return home is not None

    def _place(self, place: Place, signal: Signal, alike: Collection[Place], at: datetime) -> None:
        """Put a node that has a fault of its own in the right incident, once that fault has lasted."""
        followed = self.tracks[place].follows
        if followed and not self._stops_following(place, signal):
            return
        track = self.tracks[place]
        held = None if followed else self._incidents.get(track.incident_id or "")
        if held is None and not track.is_confirmed(self._rules):
            return
        if held and not track.failures:  # its cause says to wait
            self._move(place, held, signal, merges=False)
            return
        is_settled = held and held.key == signal.shared_keys[-1]  # no group is wider
        others = {each: self.tracks[each] for each in (() if is_settled else (place, *alike))}
        company = company_of(place, signal, others) if others else None
        home = self._shared(signal, company) if company else self._unresolved(signal.own_key)
        if held and held.is_shared and still_belongs(held, signal, company):
            home = self._gathered(place, signal, company, at) if company else held
        elif held and (
            held is home or (not held.is_shared and stays_apart(held, home, track, signal, company))
        ):
            home = held
        elif held and not (company and home) and track.strays + 1 < self._rules.open_after:
            self.tracks[place] = replace(track, strays=track.strays + 1)
            return
        elif company:
            home = self._gathered(place, signal, company, at)
        elif home is None:
            home = self._apply(sightings.opened(signal, track, self._rules, at))
        # Moving into a wider incident is the same fault. Moving out of one is another.
        self._move(place, home, signal, merges=bool(held and company and not held.is_shared))
        for earlier in filter(
            None, map(self._incidents.get, track.earlier_incidents if track.flapping else ())
        ):
            if earlier.resolved_at and not earlier.merged_into and earlier.resource == home.resource:
                self._merge(earlier, home.id, "It is one fault, which comes and goes.", at)

    def _stops_following(self, place: Place, signal: Signal) -> bool:
        """Count a follower's fault of its own. It stays a follower until that has lasted."""
        track = self.tracks[place]
        track = replace(
            track, strays=track.strays + 1, began_at=track.began_at if track.strays else track.read_at
        )
        if signal.patience and not track.failures:
            self._leave(track, place, _NO_REPAIR.format(name=name_of(track.node)))
            track = replace(track, incident_id=None)
        elif track.strays < self._rules.open_after:
            self.tracks[place] = track
            return False
        self.tracks[place] = replace(
            track,
            follows=False,
            symptoms=frozenset(),
            waiting_since=None,
            checks=signal.checks,
            mark=signal.mark,
        )
        return True

    def _move(self, place: Place, home: Incident, signal: Signal | None, *, merges: bool) -> None:
        track = self.tracks[place]
        merged = self._incidents.get(track.incident_id or "") if merges else None
        if arrives := track.incident_id != home.id:
            name = name_of(track.node)
            why = (
                f"{name} fails along with others."
                if merges
                else f"{name} is still not Healthy: see incident {home.id}."
            )
            self._leave(track, place, why, into=home.id if merges else None)
            track = replace(track, target=signal.target if signal else track.target)
        shares = f"{home.resource} {home.group}".strip() if home.is_shared and not track.follows else None
        if arrives or track.strays or track.shares != shares:
            self.tracks[place] = track = replace(track, strays=0, incident_id=home.id, shares=shares)
        self._seen.setdefault(home.id, []).append(Seen(place[0], track, signal, arrives, merged))

    def _unresolved(self, key: str) -> Incident | None:
        return next(
            (each for each in self._incidents.values() if not each.resolved_at and each.key == key), None
        )

    def _held(self, signal: Signal, company: Company) -> dict[Place, Incident]:
        """Return the incidents that the company's nodes are in for this fault."""
        found = {place: self._incidents.get(self.tracks[place].incident_id or "") for place in company.places}
        return {
            place: incident
            for place, incident in found.items()
            if incident
            and not self.tracks[place].follows
            and (not incident.is_shared or is_about(incident, self.tracks[place], signal))
        }

    def _shared(self, signal: Signal, company: Company) -> Incident | None:
        """Return the shared incident that the company already has: the widest, or else the oldest."""
        key, *wider = signal.shared_keys[signal.groups.index(company.group) :]
        held = [each for each in self._held(signal, company).values() if each.is_shared]
        widest = (each for name in reversed(wider) for each in held if each.key == name)
        return next(widest, None) or self._unresolved(key) or oldest(held)

    def _gathered(self, place: Place, signal: Signal, company: Company, at: datetime) -> Incident:
        """Return one incident for the whole company. The oldest is widened, and the rest are merged in."""
        held, index = self._held(signal, company), signal.groups.index(company.group)
        home = self._shared(signal, company) or oldest(held.values()) or self._hiding(signal)
        if home is None:
            return self._apply(sightings.opened(signal, self.tracks[place], self._rules, at, company.group))
        if home.key not in signal.shared_keys[index:]:
            if (
                home.is_shared and home.cause != UNSEEN and not index
            ):  # its nodes have something else in common
                index = len(signal.groups) - 1
            home = self._unresolved(signal.shared_keys[index]) or self._apply(
                sightings.widened(home, signal, signal.groups[index])
            )
        for each, incident in held.items():
            if incident.id != home.id:
                self._merging.add(incident.id)
                self._move(each, home, None, merges=True)
        return home

    def _hiding(self, signal: Signal) -> Incident | None:
        """If an API has just come back and shows jobs that fail together, return the API's incident."""
        incident = self._held_up.get(signal.node)
        is_back = incident and incident.cause == UNSEEN and not incident.failing
        return incident if is_back and signal.groups[-1].title and signal.faults else None

    def _fold_symptoms(self, found: Sequence[Findings]) -> None:
        """Make each node that is only a symptom a follower in its root's incident. Its own is merged in."""
        blamed = {node: root for findings in found for node, root in findings.blamed.items()}
        own = {signal.node for findings in found for signal in findings.signals}
        by_area = {area: track for (_, area), track in self.tracks.items()}
        by_area |= {area: track for (_, area), track in self.tracks.items() if track.incident_id}
        for findings in found:
            areas = {signal.area for signal in findings.signals}
            for node, root in findings.blamed.items():
                if root not in own:
                    root = blamed.get(root, root)
                if area_of(node) not in areas:
                    self._fold((findings.pipeline, area_of(node)), node, by_area.get(area_of(root)), findings)

    def _fold(self, place: Place, node: str, root: Track | None, findings: Findings) -> None:
        track, into = self.tracks.get(place), root.incident_id if root else None
        if track and track.read_at > findings.evaluated_at:
            return
        if track and not track.follows:
            if track.read_at != findings.evaluated_at or (track.incident_id and (track.passes or not into)):
                return
            why = f"{name_of(node)} fails because {name_of(root.node)} does." if root else ""
            self._leave(self.tracks.pop(place), place, why, into)
            track = None
        if into:
            self.tracks[place] = follower = tracking.as_symptom(track, node, findings)
            if follower is not track or follower.incident_id != into:
                self._move(place, self._incidents[into], None, merges=False)
        elif track and root and not root.failures:  # its root's cause says to wait
            self._leave(self.tracks.pop(place), place, _NO_REPAIR.format(name=name_of(root.node)))

    def _leave(self, track: Track, place: Place, why: str, into: str | None = None) -> None:
        if track.incident_id:
            self._left.setdefault(track.incident_id, []).append(
                changes.Departure(track.target or place[0], why, into)
            )

    def _settle(self, at: datetime, investigation_id: str | None) -> None:
        occupied = {*self._elsewhere, *(track.incident_id for track in self.tracks.values())}
        for name, gone in self._left.items():
            incident, moved = self._incidents[name], [each for each in gone if each.into]
            rest = changes.without(incident, {each.target for each in gone})
            # Its followers, and nodes that were not loaded, go where its fault goes.
            if moved and (name in self._merging or not rest.failing) and self._surviving(moved[-1]) != name:
                self._merge(rest, self._surviving(moved[-1]), moved[-1].why, at)
            elif name in occupied:
                self._apply(changes.left(incident, gone, at, investigation_id))
            else:
                self._apply(changes.resolved(incident, gone[-1].why, at, investigation_id))
        for name, seen in self._seen.items():
            for follows, sighted in ((False, sightings.sighted), (True, catching_up.sighted)):
                some = [each for each in seen if each.track.follows is follows]
                if some and not self._incidents[name].resolved_at:
                    self._apply(sighted(self._incidents[name], some, self._rules, at))

    def _surviving(self, moved: changes.Departure) -> str:
        incident = self._incidents[moved.into or ""]
        while incident.merged_into:
            incident = self._incidents[incident.merged_into]
        return incident.id

    def _merge(self, incident: Incident, into: str, why: str, at: datetime) -> None:
        self._apply(changes.merged(incident, into, why, at))
        self._apply(changes.absorbed(self._incidents[into], incident, why, at))
        its = {place: track for place, track in self.tracks.items() if track.incident_id == incident.id}
        self.tracks |= {place: replace(track, incident_id=into) for place, track in its.items()}

    def _apply(self, change: Change) -> Incident:
        incident = self._incidents[change.incident.id] = change.incident
        earlier = self.changes.get(incident.id)
        self.changes[incident.id] = earlier.then(change) if earlier else change
        return incident
