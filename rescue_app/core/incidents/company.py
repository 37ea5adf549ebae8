"""Decides which nodes fail together, and whether a node still belongs in its incident."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from rescue_app.core.incidents import errors
from rescue_app.core.incidents.model import Incident
from rescue_app.core.incidents.signals import Group, Signal
from rescue_app.core.incidents.tracking import Place, Track

MOST_ALIKE = 12  # more than any group needs, so that an outage over thousands costs no more
_LONG_BEFORE = timedelta(days=1)


@dataclass(frozen=True)
class Company:
    group: Group
    places: tuple[Place, ...]  # including the node's own


def by_likeness(tracks: Mapping[Place, Track]) -> dict[str, list[Place]]:
    """Index the tracks that fail. The newest few of each group stand for the rest, which bounds the work."""
    found: dict[str, list[Place]] = {}
    taken: Counter[object] = Counter()
    for place, track in sorted(tracks.items(), key=lambda each: each[1].began_at, reverse=True):
        group = track.likeness, frozenset(track.groups)
        taken[group] += 1
        if track.likeness and taken[group] <= MOST_ALIKE:
            found.setdefault(track.likeness, []).append(place)
    return found


def company_of(place: Place, signal: Signal, alike: Mapping[Place, Track]) -> Company | None:
    """Return the narrowest group that holds all who fail with this node, or None if it fails alone.

    `alike` has the tracks with the signal's likeness.
    """
    track, found = alike[place], []
    for group in signal.groups:
        members = {each: other for each, other in alike.items() if _go_together(track, other, group)}
        # The last few of a shared incident are still enough for another to join.
        is_open = any(other.shares == group.key for other in members.values())
        count = len({other.groups[group.key] for other in members.values()})
        if count >= group.enough or is_open:
            found.append(Company(group, tuple(members)))
    return max(found, key=lambda each: len(each.places), default=None)


def _go_together(track: Track, other: Track, group: Group) -> bool:
    if group.key not in other.groups or not errors.agree(track.errors, other.errors):
        return False
    if track.errors and other.shares:  # the same error as in an outage that is still going on
        return True
    # A fault began between the last good data and the first failure, and nodes have different limits.
    (first, last), (others_first, others_last) = track.onset, other.onset
    return max(first, others_first) - min(last, others_last) <= group.within


def oldest(incidents: Iterable[Incident]) -> Incident | None:
    return min(incidents, key=lambda each: each.opened_at, default=None)


def is_about(shared: Incident, track: Track, signal: Signal) -> bool:
    """Whether the shared incident is about one of the track's groups."""
    return (
        shared.is_outage and signal.group.is_outage
    ) or f"{shared.resource} {shared.group}" in track.groups


def still_belongs(shared: Incident, signal: Signal, company: Company | None) -> bool:
    """A node stays in a shared incident, even as the last, until it passes or fails in another way."""
    if not (shared.is_outage and signal.group.is_outage):
        # Its group can change with the settings or the release, while its fault does not.
        return shared.key in signal.shared_keys or (not shared.is_outage and shared.cause == signal.cause)
    return (
        bool(company) or not (signal.errors and shared.errors) or errors.agree(signal.errors, shared.errors)
    )


def stays_apart(
    own: Incident, home: Incident | None, track: Track, signal: Signal, company: Company | None
) -> bool:
    """Whether a node keeps its own incident, although its signal points to another."""
    if company:
        is_older = home is not None and track.began_at < home.began_at - _LONG_BEFORE
        return is_older or (signal.is_vague and company.group.enough == 1)
    is_released = not own.nodes or (own.resource != signal.resource and signal.node in own.nodes)
    return is_released and own.cause == signal.cause
