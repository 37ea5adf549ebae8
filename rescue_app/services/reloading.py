"""Keeps a running process on the settings file's last good content."""

import hashlib
import logging
import mmap
from collections.abc import Callable
from dataclasses import replace

from rescue_app.config import ConfigError, Settings, load_settings
from rescue_app.config.document import MAX_MIB, read_content
from rescue_app.config.unfinished import why_unfinished
from rescue_app.runtime.redaction import Redactor
from rescue_app.services.dbt.manifests import Manifests

RELOAD_POLL_SECONDS = 1.0
# The first half of a file can be valid settings, so an edit must stand still for this many polls.
SETTLED_AFTER = 3
_POLLS_BETWEEN_RETRIES = 10  # what refused it may lie outside the file, as a missing manifest does
_DIGEST_BYTES, _LENGTH_BYTES = 32, 4

log = logging.getLogger(__name__)


class LastGood:
    """The last good settings, in shared memory.

    It is made before any fork, so that a new worker does not start from older ones.
    """

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _DIGEST_BYTES + _LENGTH_BYTES + MAX_MIB * 2**20)

    def put(self, content: bytes) -> None:
        record = hashlib.sha256(content).digest() + len(content).to_bytes(_LENGTH_BYTES) + content
        self._memory[: len(record)] = record

    def get(self) -> bytes | None:
        """None before the first edit, or while another worker is writing."""
        start = _DIGEST_BYTES + _LENGTH_BYTES
        content = self._memory[start : start + int.from_bytes(self._memory[_DIGEST_BYTES:start])]
        return content if hashlib.sha256(content).digest() == self._memory[:_DIGEST_BYTES] else None


class Reloader:
    def __init__(
        self,
        settings: Settings,
        manifests: Manifests,
        last_good: LastGood | None,
        redact: Redactor,
        report: Callable[[BaseException], None],
    ) -> None:
        self._settings, self._manifests, self._last_good = settings, manifests, last_good
        self._redact, self._report = redact, report
        self._seen: bytes | str = settings.content  # the file, or why it cannot be read
        self._polls_unchanged = 0
        self.problem: str | None = None  # why the file is not in use

    def catch_up(self) -> None:
        """For a worker that is forked long after the settings were read."""
        if self._last_good and (content := self._last_good.get()):
            self._note(self._adopt(content))

    def poll(self) -> None:
        try:
            found: bytes | str = read_content(self._settings.path)
        except ConfigError as error:
            found = str(error)
        self._polls_unchanged = self._polls_unchanged + 1 if found == self._seen else 0
        self._seen, since_settled = found, self._polls_unchanged - SETTLED_AFTER
        if since_settled >= 0 and since_settled % _POLLS_BETWEEN_RETRIES == 0:
            self._note(found if isinstance(found, str) else self._unfinished(found) or self._adopt(found))

    def _unfinished(self, content: bytes) -> str | None:
        old = self._settings
        why = why_unfinished(old.path, content, old.content) if content != old.content else None
        return why and f"{old.path}: {why}"

    def _adopt(self, content: bytes) -> str | None:
        """Switch to the new settings, or return why they cannot be used."""
        old = self._settings
        if content == old.content:
            return None
        try:
            self._manifests.poll()  # the edit may name a model that dbt has only just written
            new = load_settings(old.path, content=content, known=self._manifests.found)
            if fixed := _needing_a_restart(old, new):
                return f"{old.path}: A change of {fixed} needs a restart. Restart, or undo that change."
            self._manifests.rebase(new := replace(new, listens_at=old.listens_at))
        except ConfigError as error:
            return str(error)
        except Exception as error:
            if not self.problem:
                self._report(error)
            return f"{old.path}: Pipeline Rescue hit an internal error. Its log has the details."
        self._settings = new
        if self._last_good:
            self._last_good.put(content)
        log.warning("The settings were reloaded from %s.", new.path)
        return None

    def _note(self, problem: str | None) -> None:
        problem = problem and self._redact(problem)
        if problem and problem != self.problem:
            log.warning("The edited settings are not in use. The last good ones still are.\n%s", problem)
        self.problem = problem


def _needing_a_restart(old: Settings, new: Settings) -> str | None:
    before, after = _fixed(old), _fixed(new)
    return next((name for name in before if before[name] != after[name]), None)


def _fixed(settings: Settings) -> dict[str, object]:
    """Return the settings that need a restart: the store holds work in progress, and sign-in is set up at
    start.
    """
    oidc = settings.auth.oidc if settings.auth else None
    return {
        "`store`": settings.store,
        "whether there is `auth`": settings.auth is None,
        "`auth.oidc`, other than its `users`,": oidc and oidc.model_dump(exclude={"users"}),
        "`public_url` between http and https": oidc and settings.public_url.partition(":")[0],
    }
