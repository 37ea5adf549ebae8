"""Gathers what is shown with an incident: what it affects, its timeline, and related incidents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.audit import SYSTEM
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.dashboards import BACK
from rescue_app.core.incidents.model import REPORTED, Event, Incident, Notice, name_of
from rescue_app.core.incidents.reach import explaining, reach
from rescue_app.core.incidents.responses import may_be_resolved_by_hand
from rescue_app.core.recovery.model import Recovery, State
from rescue_app.services.incidents import maintenance
from rescue_app.store import Store
from rescue_app.store import incidents as incident_store

_AFTERMATH = timedelta(minutes=30)  # a recovery's last entry, or a brief, can follow the resolution
_MOST_EARLIER, _MOST_RECOVERIES = 5, 200


@dataclass(frozen=True)
class ShownIncident(Incident):
    affected: tuple[str, ...] = ()  # the jobs, tables and dashboards downstream
    dashboards: tuple[str, ...] = ()  # by name
    held_until: datetime | None = None  # planned work holds its notices
    held_for: str | None = None
    nobody_told: bool = False  # no channel takes its owners and severity
    resolvable: bool = False  # no check can end it, so a person may


@dataclass(frozen=True)
class Earlier:
    id: str
    title: str
    summary: str
    opened_at: datetime
    resolved_at: datetime | None
    ending: str
    fixes: tuple[str, ...]  # the verified recoveries
    last_note: str | None


@dataclass(frozen=True)
class Story:
    incident: ShownIncident
    timeline: list[Event]
    related: list[ShownIncident]  # for one that a person reported, the open ones that may explain it
    earlier: list[Earlier]


@dataclass(frozen=True)
class Stories:
    """Each method raises StoreError."""

    graph: Graph
    store: Store
    maintenance: maintenance.Maintenance

    def newest(self, resolved: int) -> list[ShownIncident]:
        return self.store.read(lambda: self._shown(self.store.incidents.newest(resolved)))

    def of(self, incident: Incident) -> Story:
        return self.store.read(self._story, incident)

    def _story(self, incident: Incident) -> Story:
        unresolved = self.store.incidents.newest(resolved=0) if incident.cause == REPORTED else []
        shown, *related = self._shown([incident, *explaining(self.graph, incident, unresolved)])
        earlier = [self._earlier(each) for each in self.store.incidents.earlier_than(incident, _MOST_EARLIER)]
        return Story(shown, sorted(self._happenings(incident), key=lambda event: event.at), related, earlier)

    def _shown(self, incidents: Sequence[Incident]) -> list[ShownIncident]:
        holds, shown = self.maintenance.holds([each for each in incidents if not each.resolved_at]), []
        for each in incidents:
            below, hold = reach(self.graph, each.at_fault), holds.get(each.id)
            shown.append(
                ShownIncident(
                    **vars(each),
                    affected=(*below.nodes, *(dashboard.id for dashboard in below.dashboards)),
                    dashboards=tuple(dashboard.name for dashboard in below.dashboards),
                    held_until=hold.until if hold else None,
                    held_for=hold.window.why if hold else None,
                    nobody_told=not each.channels,
                    resolvable=may_be_resolved_by_hand(each, self.graph),
                )
            )
        return shown

    def _earlier(self, incident: Incident) -> Earlier:
        assert incident.resolved_at is not None
        fixes = (
            f"{each.label}, by {each.who}: {each.why}"
            for each in self.store.recoveries.of_pipelines(incident.pipelines, _MOST_RECOVERIES)
            if each.state is State.RECOVERED and incident.began_at <= each.decided_at <= incident.resolved_at
            if _is_for(each, incident)
        )
        notes = [
            each for each in self.store.incidents.events(incident.id) if each.who != SYSTEM and each.detail
        ]
        return Earlier(
            incident.id,
            incident.title,
            incident.summary,
            incident.opened_at,
            incident.resolved_at,
            incident.ending or incident.summary,
            tuple(fixes),
            f"{notes[-1].who}: {notes[-1].detail}" if notes and incident.cause != REPORTED else None,
        )

    def _happenings(self, incident: Incident) -> Iterator[Event]:
        store = self.store
        if incident.began_at < incident.opened_at:
            yield Event(incident.began_at, SYSTEM, "First seen")
        yield from store.incidents.events(incident.id)
        yield from (_delivery(each) for each in store.outbox.of_incident(incident.id) if not each.held)
        if incident.pipelines:
            until = incident.resolved_at and incident.resolved_at + _AFTERMATH
            entries = store.audit.entries(
                1000, pipelines=incident.pipelines, since=incident.began_at, until=until
            )
            recoveries = store.recoveries.of_pipelines(incident.pipelines, _MOST_RECOVERIES)
            unrelated = {each.id for each in recoveries if not _is_for(each, incident)}
            for entry in reversed(entries.values()):
                if entry.kind != incident_store.AUDITED_AS and entry.ref not in unrelated:
                    yield Event(entry.at, entry.who, f"{entry.what} ({entry.pipeline})", entry.detail)


def _is_for(recovery: Recovery, incident: Incident) -> bool:
    """Whether the recovery is for this incident's fault. A report can be about any fault upstream."""
    is_whole = incident.cause == REPORTED or recovery.pipeline in incident.nodes
    return is_whole or recovery.concerns(incident.nodes, incident.pipelines)


def _delivery(notice: Notice) -> Event:
    name = f"{notice.kind} notice to {notice.channel}"
    if notice.dashboards:
        state = "back to normal" if notice.kind == BACK else "needs review"
        name = (
            f'"{state}" notice for {format.listed(list(map(name_of, notice.dashboards)))} to {notice.channel}'
        )
    if notice.sent_at:
        tries = f"After {notice.attempts} attempts." if notice.attempts > 1 else ""
        return Event(notice.sent_at, SYSTEM, f"Sent the {name}", tries)
    failure = f"{format.count(notice.attempts, 'attempt')} failed. {notice.error}" if notice.error else ""
    return Event(notice.created_at, SYSTEM, f"Not yet delivered: the {name}", failure)
