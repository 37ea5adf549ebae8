"""Watching the watcher."""

import logging
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta

from rescue_app.config import Settings
from rescue_app.core.clock_faults import is_ahead
from rescue_app.core.incidents.model import Incident, Notice
from rescue_app.runtime import http
from rescue_app.runtime.deadline import Deadline
from rescue_app.services.watch.watcher import LEASE
from rescue_app.store import Store

_PING_DEADLINE = timedelta(seconds=10)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnHealth:
    last_sweep: datetime | None = None
    sweep_overdue: bool = False
    unresolved_incidents: int = 0
    unsent: tuple[Notice, ...] = ()
    undeliverable: tuple[Notice, ...] = ()  # those that have failed, or have lost their channel
    untold: tuple[Incident, ...] = ()  # open incidents that none of the channels takes


def own_health(store: Store, settings: Settings, started_at: datetime, now: datetime) -> OwnHealth:
    last, unsent, overdue = store.schedule.last_beat(), store.outbox.unsent(), False
    if settings.watched:
        allowed = min(settings.watched.values()) * 1.5 + settings.longest_deadline + LEASE
        # A heartbeat from the future is no sign of life. A live watcher replaces it at its next sweep.
        overdue = abs(now - (last or started_at)) > allowed
    last = None if is_ahead(last, now) else last
    stuck = tuple(notice for notice in unsent if notice.error or notice.channel not in settings.channels)
    untold = tuple(store.incidents.untold()) if settings.channels else ()
    return OwnHealth(last, overdue, store.incidents.count_unresolved(), tuple(unsent), stuck, untold)


class Pinger:
    """Tells a dead man's switch that a sweep has finished. If this fails, the switch raises the alarm."""

    def __init__(self, settings: Settings) -> None:
        self._url = settings.watch.ping_url if settings.watch else None
        self._busy = threading.Lock()

    def after_sweep(self) -> None:
        if self._url and self._busy.acquire(blocking=False):
            threading.Thread(target=self._ping, args=(self._url.get_secret_value(),), daemon=True).start()

    def _ping(self, url: str) -> None:
        import requests  # slow to import

        try:
            status = http.send(requests.Request("GET", url), Deadline.after(_PING_DEADLINE), 2**16).status
            if status >= 300:
                log.warning("watch.ping_url answered HTTP %s.", status)
        except (http.TimedOut, http.TooLarge, http.Unreachable, ValueError) as error:
            log.warning("watch.ping_url could not be reached: %s.", str(error) or type(error).__name__)
        finally:
            self._busy.release()
