"""How `rescue dbt` reports: to a server, or straight to the store that the settings name."""

import gzip
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import cache
from pathlib import Path

from rescue_app.cli.remote import NoAnswer, Remote, expecting_ours
from rescue_app.dbt.observer import Seen
from rescue_app.runtime import http
from rescue_app.runtime.clock import system_clock
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.redaction import Redactor
from rescue_app.runtime.retries import attempts

# Takes the seconds allowed, and returns notes for whoever ran dbt.
Sender = Callable[[Seen, float], list[str]]
_TOO_LARGE, _BUSY = 413, 429
_PAUSES = (1, 2, 4, 8, 16)


class NotSent(Exception):
    """The message is redacted."""


def to_server(url: str, pipeline: str | None) -> Sender:
    def post(remote: Remote, parts: dict[str, bytes | None], seconds: float) -> http.Reply:
        files = {name: gzip.compress(content, 1) for name, content in parts.items() if content}
        deadline = Deadline.after(timedelta(seconds=seconds))
        for _ in attempts(_PAUSES, deadline):
            reply = remote.send("POST", "/api/dbt/runs", deadline, params={"pipeline": pipeline}, files=files)
            if reply.status != _BUSY:
                break
        return reply

    def send(seen: Seen, seconds: float) -> list[str]:
        parts = {"invocation": seen.invocation.model_dump_json().encode(), "run_results": seen.run_results}
        try:
            remote, notes = Remote(url), []
            reply = post(remote, parts | {"manifest": seen.manifest}, seconds)
            if reply.status == _TOO_LARGE and seen.manifest:  # The results matter more.
                reply = post(remote, parts, seconds)
                notes.append("The manifest was left out: the server found it too large.")
            with expecting_ours(remote.url):
                receipts = remote.body_of(reply)["pipelines"]
                return notes + [remote.redact.line(note) for each in receipts for note in each["notes"]]
        except NoAnswer as error:
            raise NotSent(str(error)) from None

    return send


def to_store(config: Path, pipeline: str | None) -> Sender:
    """Return a sender that writes to the store, which applies its own time limits."""
    from rescue_app.config import ConfigError, load_settings  # slow, and not needed with a server
    from rescue_app.services.dbt.deliveries import BadDelivery, Deliveries, Delivery
    from rescue_app.services.dbt.manifests import Manifests
    from rescue_app.services.dbt.runs import DbtRuns
    from rescue_app.store import Store, StoreError

    read_settings = cache(load_settings)  # A failure is not cached: a first build brings the manifest.

    def send(seen: Seen, _seconds: float) -> list[str]:
        try:
            settings = read_settings(config)
            redact = Redactor(settings.secrets)
            with closing(Store(settings.store, redact)) as store:
                runs = DbtRuns(settings, store, redact, system_clock)
                manifests = Manifests(settings, store, redact, system_clock, runs.use)
                deliveries = Deliveries(
                    settings, runs, redact, system_clock, manifests.admit_unless_shared, manifests.poll
                )
                receipts = deliveries.receive(
                    Delivery(seen.run_results, seen.manifest, seen.invocation, pipeline)
                )
        except (ConfigError, BadDelivery) as error:
            raise NotSent(" ".join(str(error).split())) from None
        except StoreError as error:
            raise NotSent(f"The store failed: {error}.") from None
        return [note for receipt in receipts for note in receipt.notes]

    return send
