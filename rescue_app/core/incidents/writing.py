"""Writes the text of a notice. It must make sense alone on a phone, so what matters most comes first."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.causes.catalogue import CAUSES
from rescue_app.core.incidents.dashboards import BACK
from rescue_app.core.incidents.model import REPORTED, UNSEEN, Incident, Notice, Sighting, name_of
from rescue_app.core.incidents.reach import Reach
from rescue_app.core.markdown import for_chat
from rescue_app.core.spec import Severity

_ENDINGS = ("resolved", "merged", BACK)
_NO_FAULT_FOUND = "Open it, and compare its figures with their source. No other incident explains it."
_IN_PLAIN_WORDS = {
    REPORTED: "Someone has reported that its data looks wrong.",
    UNSEEN: "We cannot check its data just now, so we cannot say that it is right.",
}


@dataclass(frozen=True)
class Message:
    """The text of a notice.

    Everything but `link` is escaped, so that it cannot act as a link or a mention.
    """

    incident_id: str
    kind: str
    severity: Severity
    title: str
    lasting_title: str  # the same in every notice of the incident
    lines: tuple[str, ...]
    link: str  # empty if no page is served

    @property
    def resolved(self) -> bool:
        return self.kind in _ENDINGS


def notice_text(
    notice: Notice, incident: Incident, reach: Reach, causes: Sequence[Incident], link: str, now: datetime
) -> Message:
    """`causes` are the incidents that may explain one that a person reported."""
    lines = [
        *(_ended(notice, incident, now) if incident.resolved_at else _news(notice, incident, causes, now))
    ]
    if names := [each.name for each in reach.dashboards]:
        lines.append(f"Dashboards: {format.listed(names, 6)}")
    if not incident.resolved_at:
        lines += _advice(incident, causes, reach, now, has_link=bool(link))
    lines.append(f"Pipelines ({len(incident.pipelines)}): {format.listed(incident.pipelines, 8)}")
    owners = f" Owner: {format.listed(incident.owners)}." if incident.owners else ""
    lines.append(f"Cause: {incident.cause}. Severity: {incident.severity}.{owners} Notice id: {notice.id}")
    title = f"{notice.kind.capitalize()}: {incident.headline} ({incident.resource})"
    return _message(notice, incident, title, lines, link)


def _ended(notice: Notice, incident: Incident, now: datetime) -> Iterator[str]:
    assert incident.resolved_at is not None
    if incident.merged_into and notice.kind != "resolved":
        yield f"This is not over. It goes on as incident {incident.merged_into}. {incident.ending or ''}"
        yield incident.summary
        return
    late = (
        "" if notice.kind == "resolved" else "This notice is late, and the incident has since been resolved. "
    )
    lasted = format.duration(incident.resolved_at - incident.began_at)
    yield f"{late}Resolved {format.ago(incident.resolved_at, now)}, after {lasted}. {incident.ending or ''}"
    yield f"What was wrong: {incident.summary}" if incident.ending else incident.summary


def _news(notice: Notice, incident: Incident, causes: Sequence[Incident], now: datetime) -> Iterator[str]:
    if incident.news and notice.kind == "update":
        yield incident.news
    if incident.is_catching_up:
        yield f"The fault has cleared. Still to catch up: {format.listed(incident.waiting_names)}."
        yield f"What was wrong: {incident.summary}"
    else:
        yield incident.summary
    if incident.news and notice.kind == "opened":
        yield incident.news
    elif incident.flapping and notice.kind == "reminder":
        yield "It is flapping between failing and passing."
    for each in causes[:2]:
        yield f"Likely cause: {each.title} ({each.resource}, incident {each.id}). {each.summary}"
    since = incident.since or incident.began_at
    yield f"Since: {format.moment(since)} ({format.ago(since, now)})"


def _advice(
    incident: Incident, causes: Sequence[Incident], reach: Reach, now: datetime, *, has_link: bool
) -> Iterator[str]:
    sighting = incident.sighting or (causes[0].sighting if causes else None)
    yield f"Next: {sighting.action if sighting else _NO_FAULT_FOUND}"
    if not has_link:
        yield f"For the evidence and the plan, run rescue investigate {shlex.quote(incident.not_healthy[0])}"
    if reach.nodes:
        yield f"Downstream: {format.listed([name_of(each) for each in reach.nodes])}"
    if sighting:
        yield f"Evidence: {_evidence(sighting, now)}"


def _evidence(sighting: Sighting, now: datetime) -> str:
    if sighting.evidence_at is None:
        return "none"
    age = format.ago(sighting.evidence_at, now)
    if sighting.recalled:
        return "an earlier read of the table, as the next was not yet due"
    if sighting.recorded:
        return f"dbt's own record, read {age}"
    return f"fetched live {age}" if sighting.live else f"last known only, fetched {age}"


def plain_text(notice: Notice, incident: Incident, link: str) -> Message:
    """Write the notice for a dashboard's owner, without table names, vendors' errors or repair steps."""
    names, many = [name_of(each) for each in notice.dashboards], len(notice.dashboards) > 1
    if notice.kind == BACK:
        title = f"Back to normal: {format.listed(names)}"
        lines = [f"Every check on the data behind {format.listed(names, 20)} has passed again."]
    else:
        kind = CAUSES.get(incident.cause)
        why = f"Most likely, {kind.for_stakeholders}." if kind else "Its data may be late or incomplete."
        title = f"Needs review: {format.listed(names)}"
        lines = [
            f"Please do not rely on {format.listed(names, 20)} for now.",
            _IN_PLAIN_WORDS.get(incident.cause, why),
            f"This began at {format.moment(incident.since or incident.began_at)}.",
            f"We will tell you when {'each' if many else 'it'} is back.",
        ]
    return _message(notice, incident, title, [*lines, f"Notice id: {notice.id}"], link)


def _message(notice: Notice, incident: Incident, title: str, lines: Sequence[str], link: str) -> Message:
    return Message(
        incident_id=incident.id,
        kind=notice.kind,
        severity=incident.severity,
        title=for_chat(title),
        lasting_title=for_chat(
            f"{incident.first_resource or incident.resource} needs review (incident {incident.id})"
        ),
        lines=tuple(map(for_chat, lines)),
        link=link,
    )
