"""Counts the consecutive failures and passes of one node in one pipeline. We call that count a track."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from rescue_app.core.incidents.model import IncidentRules
from rescue_app.core.incidents.signals import Findings, Mark, Signal
from rescue_app.core.ordering import precedence

Place = tuple[str, str]  # a pipeline, and the area of a signal

# The marks that end each kind of trouble. A failure ends an incident about missing evidence, and opens a new
# one.
_ENDED_BY = {
    Mark.FAIL: (Mark.PASS,),
    Mark.UNCLEAR: (Mark.PASS, Mark.FAIL),
    Mark.BLIND: (Mark.PASS, Mark.FAIL, Mark.UNCLEAR),
}
_MEMORY = timedelta(days=1)  # how long a past failure counts towards flapping
_RULES_OUTLIVED = timedelta(hours=1)
_FLAPS, _FLAP_FAILURES = 3, 4


@dataclass(frozen=True)
class Record:
    """The node's history since it was last steady, which is used to detect flapping."""

    since: datetime
    looks: int = 0  # investigations
    failures: int = 0
    spells: int = 0  # unbroken runs of failures
    incidents: tuple[str, ...] = ()  # the incidents that it has left

    @property
    def is_flapping(self) -> bool:
        """Whether it keeps failing and passing.

        A third of its investigations must have failed, so that rare blips do not count.
        """
        return self.spells >= _FLAPS and self.failures >= max(_FLAP_FAILURES, self.looks / 3)


@dataclass(frozen=True)
class Track:
    mark: Mark
    checks: frozenset[str]
    began_at: datetime
    read_at: datetime
    failures: int = 0  # in a row
    passes: int = 0
    incident_id: str | None = None
    strays: int = 0  # consecutive investigations that place the fault in another incident
    node: str = ""
    target: str = ""
    cause: str = ""
    likeness: str | None = None  # its signal's likeness, while it has a fault of its own
    faults: Mapping[str, int] = field(default_factory=dict)  # how many times in a row each was seen
    particulars: Mapping[str, int] = field(default_factory=dict)
    record: Record | None = None
    flapping: bool = False
    failed_at: datetime | None = None
    rules: str | None = None  # the version of the rules under which it last failed
    rules_failed_at: datetime | None = None  # when it first failed under that version
    groups: Mapping[str, str] = field(default_factory=dict)  # by each group's key, what it counts as there
    shares: str | None = None  # the key of its incident's group, if that incident is shared
    errors: Mapping[str, int] = field(default_factory=dict)  # counted like `faults`
    good_until: datetime | None = None
    went_wrong_at: datetime | None = None
    follows: bool = False  # it is in its incident only because that held it up
    symptoms: frozenset[str] = frozenset()  # how a follower's checks failed while its root did
    waiting_since: datetime | None = None  # since when nothing upstream explains a follower

    @property
    def onset(self) -> tuple[datetime, datetime]:
        """The earliest and the latest time at which its fault can have begun."""
        latest = min(self.went_wrong_at or self.began_at, self.began_at)
        return min(self.good_until or latest, latest), latest

    @property
    def earlier_incidents(self) -> tuple[str, ...]:
        return self.record.incidents if self.record else ()

    def is_confirmed(self, rules: IncidentRules) -> bool:
        return self.failures >= (1 if self.flapping else rules.open_after)

    def is_fixed(self, rules: IncidentRules) -> bool:
        """Whether it has passed often enough to leave its incident.

        A node that has relapsed before needs more passes.
        """
        wanted = rules.steady_after if self.flapping else min(2 * rules.resolve_after, rules.steady_after)
        return self.passes >= max(
            rules.resolve_after, wanted if self.flapping or self.earlier_incidents else 0
        )


def failed(track: Track | None, signal: Signal, findings: Findings, now: datetime) -> Track | None:
    """Count a failure. Return None if this investigation is no newer than the last one counted."""
    at, sighting = findings.evaluated_at, signal.sighting
    if track:
        at_rest = not track.incident_id and track.passes > 0
        last = (track.failed_at if at_rest else None) or track.read_at
        # A costly read is not repeated in every investigation, so its stored fault is dated by this
        # investigation instead.
        asked_at = sighting.evidence_at if sighting.live and not sighting.recalled else None
        if not _is_newer(asked_at or findings.started_at, last, now):
            return None
        if at_rest:
            track = replace(track, checks=frozenset(), began_at=at) if at - last < _MEMORY else None
    track = track or Track(signal.mark, frozenset(), at, at)
    version, record = findings.rules and findings.rules.version, track.record or Record(at)
    if track.passes and not track.incident_id and track.cause != signal.cause:
        record = replace(record, incidents=())  # a new cause is not a relapse of those incidents
    track = replace(
        track,
        cause=signal.cause,
        mark=Mark.FAIL if track.mark is Mark.FAIL and track.checks else signal.mark,
        checks=track.checks | signal.checks,
        read_at=at,
        passes=0,
        node=signal.node,
        target=track.target if track.incident_id else signal.target,
        faults={name: track.faults.get(name, 0) + 1 for name in signal.faults},
        particulars={name: track.particulars.get(name, 0) + 1 for name in signal.particulars},
        errors={name: track.errors.get(name, 0) + 1 for name in signal.errors},
        groups={each.key: each.member or signal.node for each in signal.groups},
        good_until=signal.since,
        went_wrong_at=signal.went_wrong_at,
        failed_at=at,
        rules=version or None,
        rules_failed_at=track.rules_failed_at if track.rules == version else at,
    )
    if signal.patience and at - track.began_at < signal.patience:
        return replace(track, failures=0, likeness=None)
    spells = record.spells + (track.failures == 0)
    record = replace(record, looks=record.looks + 1, failures=record.failures + 1, spells=spells)
    return replace(
        track,
        failures=track.failures + 1,
        likeness=signal.likeness,
        record=record,
        flapping=track.flapping or (record.is_flapping and track.failures < _FLAP_FAILURES),
    )


def as_symptom(track: Track | None, node: str, findings: Findings) -> Track:
    """Return the track of a node that fails only because of another. An unchanged one is not stored again."""
    found, at = findings.symptoms.get(node, {}), findings.evaluated_at
    checks, symptoms = frozenset(found.values()), frozenset(found)
    if track and track.follows:
        if symptoms <= track.symptoms and not (track.passes or track.failures or track.waiting_since):
            return track
        checks, symptoms = checks | track.checks, symptoms | track.symptoms
    held_by = track.incident_id if track else None
    return Track(
        Mark.FAIL,
        checks,
        at,
        at,
        incident_id=held_by,
        node=node,
        target=node,
        follows=True,
        symptoms=symptoms,
    )


def as_waiting(track: Track) -> Track:
    """Return the track of a node that has yet to catch up. That is no fault, so it cannot flap."""
    since = track.waiting_since or track.read_at
    return replace(track, follows=True, waiting_since=since, likeness=None, record=None, flapping=False)


def not_failed(track: Track, findings: Findings, rules: IncidentRules, now: datetime) -> Track | None:
    """Count an investigation that gave no signal for this node.

    Return None if it says nothing about the node.
    """
    looked_at = findings.whole or track.checks <= findings.marks.keys()
    if (
        not looked_at
        or not _is_newer(findings.started_at, track.read_at, now)
        or _is_outdated(findings, track)
    ):
        return None
    # A check may be required only while it fails, or have left the settings.
    marks = [findings.marks[ref] for ref in track.checks if ref in findings.marks]
    if not marks:
        marks = [findings.nodes.get(track.node, Mark.PASS)] if track.node else list(findings.nodes.values())
    track = replace(track, read_at=findings.evaluated_at, strays=0, likeness=None)
    if not all(mark in _ENDED_BY[track.mark] for mark in marks):
        return replace(track, passes=0 if track.incident_id else track.passes)
    record = track.record and replace(track.record, looks=track.record.looks + 1)
    is_steady = track.passes + 1 >= rules.steady_after
    return replace(
        track,
        failures=0,
        passes=track.passes + 1,
        faults={},
        particulars={},
        errors={},
        record=None if is_steady else record,
    )


def _is_newer(asked_at: datetime, last: datetime, now: datetime) -> bool:
    """Investigations that overlap may share one request, and so count once."""
    return precedence(asked_at, now, good=True).over(last)


def _is_outdated(findings: Findings, track: Track) -> bool:
    """Whether a pass came from a replica that still runs older rules than those that found the fault.

    Rules loaded after the fault do count, since they may be someone's fix.
    """
    used = findings.rules
    if (
        not (used and track.rules and track.rules_failed_at and track.failed_at)
        or used.version == track.rules
    ):
        return False
    silent_for = abs(findings.evaluated_at - track.failed_at)
    return used.loaded_at < track.rules_failed_at and silent_for < max(_RULES_OUTLIVED, 2 * used.verdict_ttl)
