"""Decides whether a session is still valid. Only the store knows whether a signed cookie was signed out.

While the store cannot be read, a session is valid only if it was confirmed just before the store failed, or
began after that. Anyone else must sign in again, which needs no store and which a copied cookie cannot do.
"""

import logging
import secrets
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum, auto

from flask import current_app, session

from rescue_app.services.application import Application
from rescue_app.store import StoreError
from rescue_app.store.sessions import UnsavedSignOuts

EXTENSION = "rescue.sessions"
LIFE = timedelta(hours=12)

_RECENTLY = timedelta(minutes=1)  # an open page is confirmed several times in this
_STORE_SECONDS, _RETRY_SECONDS = 2, 1

log = logging.getLogger(__name__)


class SessionState(Enum):
    CONFIRMED = auto()
    UNCONFIRMED = auto()  # enough to view pages while the store cannot be read
    ENDED = auto()


class Sessions:
    """Each public method acts on the session of the current request."""

    def __init__(self, application: Application) -> None:
        self._store, self._clock = application.store, application.clock
        self._confirmed: dict[str, datetime] = {}
        self._ended: dict[str, datetime] = {}
        self._unreadable_since: datetime | None = None
        self._lock = threading.Lock()
        self._unsaved = UnsavedSignOuts(application.settings.store)
        self._save_in_background()  # what a process that has stopped left behind

    def begin(self, key: str) -> None:
        session.permanent = True
        # The cookie's own timestamp will not do: it is renewed whenever the cookie changes.
        session.update(key=key, id=secrets.token_hex(16), began=self._clock().isoformat())

    def state(self) -> SessionState:
        session_id, now = session.get("id"), self._clock()
        if session_id is None or session_id in self._ended or session_id in self._unsaved.ids():
            return SessionState.ENDED
        began = datetime.fromisoformat(session["began"])
        if now - began > LIFE:
            return SessionState.ENDED
        try:
            has_ended = self._store.readers.within(_STORE_SECONDS, self._store.sessions.has_ended, session_id)
        except StoreError:
            self._unreadable_since = failed = self._unreadable_since or now
            known_good = self._confirmed.get(session_id, began) >= failed - _RECENTLY
            return SessionState.UNCONFIRMED if known_good else SessionState.ENDED
        self._unreadable_since = None
        self._note(self._ended if has_ended else self._confirmed, session_id)
        return SessionState.ENDED if has_ended else SessionState.CONFIRMED

    def end(self) -> bool:
        """Sign out.

        Return False if the store is down, in which case the sign-out is saved as soon as it is back.
        """
        session_id, now = session.get("id"), self._clock()
        session.clear()
        if session_id is None or session_id in self._ended:
            return True
        self._note(self._ended, session_id)
        try:
            self._store.writer.within(_STORE_SECONDS, self._store.sessions.end, session_id, now)
        except StoreError as error:
            log.warning("A sign-out will be saved when the store works: %s.", error)
            self._unsaved.keep(session_id)
            self._save_in_background()
            return False
        return True

    def _save_in_background(self) -> None:
        threading.Thread(target=self._save_unsaved, daemon=True).start()

    def _save_unsaved(self) -> None:
        waiting, until = self._unsaved.ids(), self._clock() + LIFE
        while waiting and self._clock() < until:
            time.sleep(_RETRY_SECONDS)
            with suppress(StoreError):
                for session_id in list(waiting):
                    self._store.sessions.end(session_id, self._clock())
                    self._unsaved.drop(session_id)
                    waiting.remove(session_id)

    def _note(self, seen: dict[str, datetime], session_id: str) -> None:
        now = self._clock()
        with self._lock:
            if session_id not in seen:
                for expired in [each for each, at in seen.items() if now - at > LIFE]:
                    del seen[expired]
            seen[session_id] = now


def sessions() -> Sessions:
    found: Sessions = current_app.extensions[EXTENSION]
    return found
