"""The requests to paging services that Apprise cannot make."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import requests

from rescue_app.core.incidents.writing import Message
from rescue_app.core.spec import Severity
from rescue_app.notifier.paging import ALERT_FOR_EACH_PRIORITY, alias_at
from rescue_app.runtime import http
from rescue_app.runtime.deadline import Deadline

SPIKE_URL = "https://hooks.spike.sh/{token}/push-events"
_SPIKE_SEVERITIES = {Severity.CRITICAL: "sev1", Severity.WARNING: "sev2", Severity.INFO: "sev3"}
_LARGEST_REPLY = 2**22


class NotTaken(Exception):
    """The message is not yet redacted."""


def deliver(plugin: Any, message: Message, body: str, deadline: Deadline) -> bool:
    """False if sending this notice is left to Apprise."""
    service = type(plugin).__name__
    if service in ALERT_FOR_EACH_PRIORITY:
        for alias in _outdated_aliases(plugin, message):
            _close_by_alias(plugin, alias, body, deadline)
        return message.resolved
    if service == "NotifySpike":
        _tell_spike(plugin, message, body, deadline)
    elif service == "NotifyBetterStack" and plugin.mode == "incident":
        return _follow_up_in_better_stack(plugin, message, deadline)
    else:
        return False
    return True


def _outdated_aliases(plugin: Any, message: Message) -> list[str]:
    """List the incident's aliases at other severities, or all of them once it has ended."""
    aliases = [] if message.kind == "opened" else [alias_at(each, message.incident_id) for each in Severity]
    return [each for each in aliases if message.resolved or each != plugin.alias]


def _close_by_alias(plugin: Any, alias: str, body: str, deadline: Deadline) -> None:
    """Apprise closes only alerts that it remembers, and reports success when it remembers none."""
    addresses = getattr(
        import_module(type(plugin).__module__), f"{plugin.secure_protocol.upper()}_API_LOOKUP"
    )
    request = requests.Request(
        "POST",
        f"{addresses[plugin.region_name]}/{alias}/close",
        {"Authorization": f"GenieKey {plugin.apikey}"},
        params={"identifierType": "alias"},
        json={"source": plugin.app_id, "note": body},
    )
    _call(request, deadline)


def _tell_spike(plugin: Any, message: Message, body: str, deadline: Deadline) -> None:
    """Spike's documented webhook groups and resolves by title. Apprise sends neither title nor status."""
    event = {
        "title": message.lasting_title,
        "body": f"{message.title}\n{body}",
        "severity": _SPIKE_SEVERITIES[message.severity],
    }
    ending = {"status": "resolve"} if message.resolved else {}
    _call(requests.Request("POST", SPIKE_URL.format(token=plugin.token), json=event | ending), deadline)


def _follow_up_in_better_stack(plugin: Any, message: Message, deadline: Deadline) -> bool:
    """Its alerts have no key, so ours are found by the incident's id in their name."""
    if message.kind == "opened":
        return False
    headers = {"Authorization": f"Bearer {plugin.token}"}
    try:
        ours = [
            int(each["id"])
            for each in _unresolved_in_better_stack(plugin.incident_url, headers, deadline)
            if message.incident_id in (each["attributes"]["name"] or "")
        ]
    except (ValueError, LookupError, TypeError):
        raise NotTaken("Better Stack's list of incidents could not be understood.") from None
    if message.resolved:
        for each in ours:
            _call(requests.Request("POST", f"{plugin.incident_url}/{each}/resolve", headers), deadline)
    return message.resolved or bool(ours)


def _unresolved_in_better_stack(url: str, headers: dict[str, str], deadline: Deadline) -> Iterator[Any]:
    page, more = 1, True
    while more:
        query = {"resolved": "false", "per_page": 50, "page": page}
        listing = json.loads(_call(requests.Request("GET", url, headers, params=query), deadline))
        yield from (each for each in listing["data"] if not each["attributes"]["resolved_at"])
        page, more = page + 1, bool(listing["pagination"]["next"])


def _call(request: requests.Request, deadline: Deadline) -> bytes:
    request.auth = lambda same: same  # or credentials in ~/.netrc would replace the key
    try:
        reply = http.send(request, deadline, _LARGEST_REPLY)
    except http.TimedOut:
        raise NotTaken(str(deadline.missed_by("The service"))) from None
    except (http.TooLarge, http.Unreachable) as error:
        raise NotTaken(f"The request failed: {str(error) or 'the reply was too large'}.") from None
    if reply.status >= 300:
        raise NotTaken(f"The service answered HTTP {reply.status}.")
    return reply.body
