"""Planned work: making and ending windows, auditing them, and saying which incidents they hold."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.config import Settings
from rescue_app.config.maintenance import MaintenanceSection
from rescue_app.core import format
from rescue_app.core.audit import SYSTEM, Entry
from rescue_app.core.incidents.maintenance import Hold, Window, hold_on
from rescue_app.core.incidents.model import Incident
from rescue_app.core.refusal import Refused
from rescue_app.runtime.clock import Clock
from rescue_app.store import Store

AUDITED_AS = "maintenance"
_REMEMBERED_FOR = timedelta(days=7)
_RECURRING_LOOKBACK = timedelta(days=1)
_SETTINGS = "the settings file"


class Maintenance:
    """Each method raises Refused or StoreError."""

    def __init__(self, settings: Settings, store: Store, clock: Clock) -> None:
        self._settings, self._store, self._clock = settings, store, clock
        self._audited: set[tuple[str, datetime | None]] = set()
        self._ends_audited: dict[str, datetime] = {}  # up to when, for each window

    def windows(self) -> list[Window]:
        """Return the windows, including those that ended in the last week."""
        stored = self._store.maintenance.ending_after(self._clock() - _REMEMBERED_FOR)
        return [*self._settings.maintenance, *stored]

    def holds(self, incidents: Iterable[Incident]) -> dict[str, Hold]:
        settings, windows, now = self._settings, self.windows(), self._clock()
        found = (
            (each.id, hold_on(each, windows, settings.graph, settings.watched, now)) for each in incidents
        )
        return {name: hold for name, hold in found if hold} if windows else {}

    def plan(self, asked: MaintenanceSection, who: str, why: str) -> Window:
        now = self._clock()
        try:
            named = asked.with_target_ids(self._settings.graph)
            window = named.model_copy(update={"why": why}).window(who, now)
        except ValueError as error:
            raise Refused(str(error)) from None
        if window.span(now) is None:
            raise Refused(f"That window is already over. It is now {format.moment(now)}.")
        if same := next((each for each in self.windows() if window.repeats(each) and each.span(now)), None):
            return same
        self._store.maintenance.add(window, _entry(window, now, who, "Planned maintenance", window.when))
        return window

    def end(self, window_id: str, who: str, why: str) -> Window | None:
        """End a window. A recurring one ends permanently."""
        now = self._clock()
        if any(each.id == window_id for each in self._settings.maintenance):
            raise Refused("This window is in the settings file. Remove it there.")

        def ended(window: Window) -> tuple[Window, Entry]:
            if window.span(now) is None:
                raise Refused("This window has already ended.")
            what = "Ended maintenance" if window.open_until(now) else "Cancelled maintenance"
            entry = _entry(window, now, who, what, window.when)
            return replace(window, ended_at=now), replace(entry, detail=f"{why} {entry.detail}".strip())

        return self._store.maintenance.change(window_id, ended)

    def audit(self) -> None:
        """Audit what no person's request records: windows in the settings, and each start and end."""
        now = self._clock()
        for window in self.windows():
            self._audit_ends(window, now)
            if not (span := window.span(now)):
                continue
            if window.who is None:
                self._once(window, None, _entry(window, now, _SETTINGS, "Planned maintenance", window.when))
            if span[0] <= now:
                self._once(window, span[0], _entry(window, now, SYSTEM, "Maintenance began", _during(*span)))

    def audit_removal(self, before: Iterable[Window]) -> None:
        """Audit the unfinished windows that were in the earlier settings and have been removed."""
        now = self._clock()
        for window in (each for each in before if each not in self._settings.maintenance):
            if span := window.span(now):
                what = "Ended maintenance" if span[0] <= now else "Cancelled maintenance"
                self._store.maintenance.audit_once(_entry(window, now, _SETTINGS, what, window.when))

    def _audit_ends(self, window: Window, now: datetime) -> None:
        missed_for = _RECURRING_LOOKBACK if window.cron else _REMEMBERED_FOR  # while no process was running
        for start, end in window.run_out(self._ends_audited.get(window.id, now - missed_for), now):
            entry = _entry(window, end, SYSTEM, "Maintenance ended", _during(start, end))
            self._store.maintenance.audit_end(entry)
        self._ends_audited[window.id] = now

    def _once(self, window: Window, start: datetime | None, entry: Entry) -> None:
        if (window.id, start) not in self._audited:
            self._store.maintenance.audit_once(entry)
            self._audited.add((window.id, start))


def _during(start: datetime, end: datetime) -> str:
    return f"from {format.moment(start)} until {format.moment(end)}"


def _entry(window: Window, now: datetime, who: str, what: str, when: str) -> Entry:
    detail = f"{', '.join(window.targets)}, {when}: {window.why}"
    return Entry(now, window.targets[0], who, what, detail, AUDITED_AS, window.id)
