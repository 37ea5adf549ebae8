"""Delivers the outbox, at least once. Each channel has its own loop, so that a dead one holds up no other."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import urlencode

from rescue_app import notifier
from rescue_app.config import Settings
from rescue_app.core.incidents import changes
from rescue_app.core.incidents.dashboards import BACK
from rescue_app.core.incidents.model import REPORTED, Change, Incident, Notice
from rescue_app.core.incidents.reach import explaining, is_in_settings, reach
from rescue_app.core.incidents.writing import Message, notice_text, plain_text
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError
from rescue_app.runtime.redaction import Redactor
from rescue_app.services.background import Loop
from rescue_app.services.incidents.dashboard_owners import DashboardOwners
from rescue_app.services.incidents.holding import Holding
from rescue_app.store import Store
from rescue_app.telemetry import Telemetry

_TICK_SECONDS, _SLOW_TICK_SECONDS = 0.5, 2
_LEASE = timedelta(seconds=notifier.SEND_SECONDS + 5)
_LONGEST_GATHERING = timedelta(seconds=30)
_RESCHEDULE_EVERY = timedelta(minutes=1)

log = logging.getLogger(__name__)


class Notices:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        telemetry: Telemetry,
        clock: Clock,
        redact: Redactor,
        sweep_began: Callable[[], datetime | None],
        holding: Holding,
        owners: DashboardOwners,
    ) -> None:
        self._settings, self._redact, self._sweep_began = settings, redact, sweep_began
        self._store, self._clock, self._holding, self._owners = store, clock, holding, owners
        self._rescheduled_at: datetime | None = None
        turns: list[Callable[[], None]] = [
            self.remind,
            *(partial(self.deliver, channel) for channel in settings.channels),
        ]
        self.loops = [Loop("Notices", turn, _TICK_SECONDS, telemetry.report) for turn in turns]
        self.loops += [
            Loop(name, turn, _SLOW_TICK_SECONDS, telemetry.report)
            for name, turn in (("Planned work", holding.let_go), ("Telling dashboards' owners", owners.tell))
        ]

    def remind(self) -> None:
        now = self._clock()
        # Only once, or replicas with different settings would keep undoing each other's names.
        if self._rescheduled_at is None:
            if names := self._settings.incidents.renamed_channels:
                self._store.incidents.rename_channels(names)
            self._store.incidents.follow_renamed_pipelines(self._settings.graph, now)
        if self._rescheduled_at is None or abs(now - self._rescheduled_at) >= _RESCHEDULE_EVERY:
            reschedule = partial(changes.rescheduled, rules=self._settings.incidents, now=now)
            for incident in self._store.incidents.newest(resolved=0):
                if reschedule(incident).incident != incident:
                    self._change(incident.id, reschedule)
            self._rescheduled_at = now
        for incident in self._store.incidents.owed_a_reminder(now):
            # Other incidents stay due, since a replica with different settings may still know them.
            if is_in_settings(self._settings.graph, incident):
                self._change(incident.id, partial(changes.reminded, rules=self._settings.incidents, now=now))

    def _change(self, incident_id: str, make: Callable[[Incident], Change]) -> None:
        self._store.incidents.change(incident_id, make)

    def flush(self) -> None:
        """Run every step once. This is for a process that has no background loops."""
        self.remind()
        self._holding.let_go()
        self._owners.tell()
        for channel in self._settings.channels:
            self.deliver(channel)

    def deliver(self, channel: str) -> None:
        """Send notices until none is due.

        Failures stop the loop only after they have taken as long as one timeout.
        """
        patience = Deadline.after(timedelta(seconds=notifier.SEND_SECONDS))
        while (notices := self._claim(channel)) and (self._send_in_order(notices) or patience.remaining):
            pass

    def _claim(self, channel: str) -> list[Notice]:
        now = self._clock()
        # A sweep gets a moment to finish, so that a notice can name every pipeline that an outage has hit.
        made_by = max(self._sweep_began() or now, now - _LONGEST_GATHERING)
        return self._store.outbox.claim(channel, made_by, now, _LEASE)

    def _send_in_order(self, notices: list[Notice]) -> bool:
        """Try each notice, even if the one before it failed. Return True if the last was delivered."""
        taken, outbox = False, self._store.outbox
        if self._holding.keeps_back(self._incident(notices[0]), notices):
            outbox.release(notices[0])
            return True
        for notice in map(self._still_true, notices):
            repeats = taken and notice.kind in ("reminder", "update")  # what has just been said
            if repeats or (notice.kind == BACK and not notice.dashboards):
                outbox.withdraw(notice)
            elif begun := outbox.begin_attempt(notice, self._clock() + _LEASE):
                taken = self._send(begun)
        outbox.release(notices[0])
        return taken

    def _still_true(self, notice: Notice) -> Notice:
        """Drop from a "back to normal" notice any dashboard that has failed again while it waited."""
        if notice.kind != BACK:
            return notice
        turned = self._store.turned_dashboards.told(notice.channel)
        return replace(notice, dashboards=tuple(each for each in notice.dashboards if each not in turned))

    def _incident(self, notice: Notice) -> Incident:
        incident = self._store.incidents.get(notice.incident_id)
        assert incident is not None
        return incident

    def _text(self, notice: Notice) -> Message:
        settings, incident = self._settings, self._incident(notice)
        link = f"{settings.public_url}/incidents/{incident.id}" if settings.has_pages else ""
        if notice.dashboards:
            own_page = f"{settings.public_url}/nodes?{urlencode({'id': notice.dashboards[0]})}"
            page = f"{link}/dashboards" if notice.dashboards[1:] else own_page
            return plain_text(notice, incident, link and page)
        unresolved = self._store.incidents.newest(resolved=0) if incident.cause == REPORTED else []
        causes = explaining(settings.graph, incident, unresolved)
        return notice_text(
            notice, incident, reach(settings.graph, incident.at_fault), causes, link, self._clock()
        )

    def _send(self, notice: Notice) -> bool:
        url = self._settings.channels[notice.channel].get_secret_value()
        try:
            notifier.send(url, self._text(notice), self._redact)
        except SourceError as error:
            reason = str(error)
            if reason != notice.error:
                log.warning("Notice %s to %s will be tried again: %s", notice.id, notice.channel, reason)
            self._store.outbox.mark_failed(notice, reason, self._clock())
            return False
        self._store.outbox.mark_sent(notice, self._clock())
        return True
