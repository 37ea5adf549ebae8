"""Notices, through Apprise. It is imported on first use."""

import logging
import re
from typing import Any
from urllib.parse import unquote

from rescue_app.redaction import Redactor
from rescue_app.sources import SourceError

SEND_SECONDS = 20


def _plugin(url: str) -> Any:
    import apprise

    # It would log the URL's parts. Its messages reach us through the result instead.
    logging.getLogger("apprise").propagate = False
    # With no image addresses, a chat client fetches nothing from a third party.
    asset = apprise.AppriseAsset(app_id="Pipeline Rescue", image_url_mask="", image_url_logo="")
    return apprise.Apprise.instantiate(url, asset=asset, suppress_exceptions=True)


def is_notify_url(url: str) -> bool:
    return _plugin(url) is not None


def secrets_in(url: str) -> list[str]:
    """Services keep tokens in any part of the URL. Plain words are left, or they would vanish everywhere."""
    password = re.match(r"[^/:@]*:([^/@]+)@", url.partition("://")[2])
    tokens = [part for part in _long_parts(url) if len(part) >= 16 or re.search(r"\d", part)]
    return [url, *tokens, *([unquote(password[1])] if password else [])]


def _long_parts(url: str) -> list[str]:
    parts = map(unquote, re.split(r"[/:@?&=#]", url.partition("://")[2]))
    return [part for part in parts if len(part) >= 8 and not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", part)]


def send(url: str, title: str, body: str, *, incident_id: str, resolved: bool, redact: Redactor) -> None:
    """Raises SourceError unless the service took it."""
    import apprise

    plugin = _plugin(url)
    if hasattr(plugin, "dedup"):  # PagerDuty: one alert for each incident, which "resolved" closes
        plugin.dedup, plugin.action = incident_id, "map"
    result = apprise.Apprise(plugin).notify(
        body,
        title,
        apprise.NotifyType.SUCCESS if resolved else apprise.NotifyType.FAILURE,
        body_format=apprise.NotifyFormat.TEXT,
        interpret_escapes=False,
        timeout=SEND_SECONDS,
    )
    if not result:
        said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
        raise SourceError(
            redact.line(Redactor(_long_parts(url))(said)) or "The service did not take the notice."
        )
