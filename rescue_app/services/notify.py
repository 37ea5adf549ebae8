"""Delivers the outbox, at least once. Each channel has its own loop, so that a dead one holds up no other."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from rescue_app import notifier
from rescue_app.config import Settings
from rescue_app.core.incidents import changes
from rescue_app.core.incidents.model import Notice
from rescue_app.core.incidents.writing import notice_text
from rescue_app.redaction import Redactor
from rescue_app.services.background import Loop
from rescue_app.services.investigate import Investigator
from rescue_app.sources import SourceError

_TICK_SECONDS = 0.5
_LEASE = timedelta(seconds=notifier.SEND_SECONDS + 5)
_FIRST_RETRY, _SLOWEST_RETRY = timedelta(seconds=2), timedelta(minutes=10)
_LONGEST_GATHERING = timedelta(seconds=30)


class Notices:
    def __init__(
        self,
        settings: Settings,
        investigator: Investigator,
        redact: Redactor,
        sweep_began: Callable[[], datetime | None],
    ) -> None:
        self._settings, self._redact, self._sweep_began = settings, redact, sweep_began
        self._records, self._clock = investigator.records, investigator.clock
        turns: list[Callable[[], None]] = [
            self.remind,
            *(partial(self.deliver, channel) for channel in settings.channels),
        ]
        self.loops = [Loop("Notices", turn, _TICK_SECONDS, investigator.telemetry.report) for turn in turns]

    def remind(self) -> None:
        now = self._clock()
        remind = partial(changes.reminded, rules=self._settings.incidents, now=now)
        for incident_id in self._records.run(lambda store: store.incidents.owed_a_reminder(now)):
            self._records.run(
                partial(lambda store, each: store.incidents.change(each, remind), each=incident_id)
            )

    def flush(self) -> None:
        """Once through, for a process with no loops."""
        self.remind()
        for channel in self._settings.channels:
            self.deliver(channel)

    def deliver(self, channel: str) -> None:
        """Until nothing is due, or a notice fails."""
        while (notice := self._claim(channel)) and self._send(notice):
            pass

    def _claim(self, channel: str) -> Notice | None:
        now = self._clock()
        # A sweep gets a moment to finish, so that a notice can name every pipeline that an outage has hit.
        made_by = max(self._sweep_began() or now, now - _LONGEST_GATHERING)
        return self._records.run(lambda store: store.outbox.claim(channel, made_by, now, now + _LEASE))

    def _send(self, notice: Notice) -> bool:
        incident = self._records.run(lambda store: store.incidents.get(notice.incident_id))
        assert incident is not None
        link = f"{self._settings.public_url}/incidents/{incident.id}"
        title, body = notice_text(notice, incident, link, self._clock())
        url = self._settings.channels[notice.channel].get_secret_value()
        try:
            notifier.send(
                url,
                title,
                body,
                incident_id=incident.id,
                resolved=notice.event == "resolved",
                redact=self._redact,
            )
        except SourceError as error:
            reason, retry_at = (
                str(error),
                self._clock() + min(_FIRST_RETRY * 2 ** min(notice.attempts - 1, 10), _SLOWEST_RETRY),
            )
            self._records.run(lambda store: store.outbox.mark_failed(notice, reason, retry_at))
            return False
        self._records.run(lambda store: store.outbox.mark_sent(notice, self._clock()))
        return True
