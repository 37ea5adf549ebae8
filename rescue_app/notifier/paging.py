"""Paging services: one alert for each incident, at its severity, which "resolved" closes.

The incident's id is the alert's key. Nothing is remembered, so any process can follow up on any other.
"""

from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

from rescue_app.core.incidents.writing import Message
from rescue_app.core.spec import Severity

# By Apprise's plugin class: the attribute that is sent as the alert's key.
_KEYS = {
    "NotifyFireHydrant": "dedup",
    "NotifyGoAlert": "dedup",
    "NotifyILert": "dedup",
    "NotifyIncidentIO": "dedup",
    "NotifyJira": "alias",
    "NotifyOpsgenie": "alias",
    "NotifyOpsiMate": "dedup",
    "NotifyPagerDuty": "dedup",
    "NotifyPagerTree": "thirdparty",
    "NotifySIGNL4": "external_id",
    "NotifySplunk": "entity_id",
    "NotifySquadcast": "dedup",
}
# The services that do not derive severity from the notice's type, with their setting and its values for INFO,
# WARNING and CRITICAL.
_URGENCIES: dict[str, tuple[str, tuple[object, object, object]]] = {
    "NotifyILert": ("priority", ("low", None, "high")),
    "NotifyJira": ("priority", (5, 3, 1)),
    "NotifyOpsgenie": ("priority", (5, 3, 1)),
    "NotifyPagerTree": ("urgency", ("low", "medium", "critical")),
    "NotifySquadcast": ("priority", ("P5", "P3", "P1")),
}
# A repeated alias only raises an alert's count, and Jira's integration API cannot change a priority.
ALERT_FOR_EACH_PRIORITY = ("NotifyJira", "NotifyOpsgenie")


def alias_at(severity: Severity, incident_id: str) -> str:
    return incident_id if severity is Severity.CRITICAL else f"{incident_id}-{severity.lower()}"


def tie_to_incident(plugin: Any, url: str, message: Message) -> Message:
    """Sets the plugin up, and returns the message to send with it."""
    service = type(plugin).__name__
    if service == "NotifyBetterStack":  # It has no key but the name.
        return replace(message, title=f"{message.incident_id} {message.title}")
    if service not in _KEYS:
        return message
    setattr(plugin, _KEYS[service], message.incident_id)
    plugin.action = "map"
    if hasattr(plugin, "click"):
        plugin.click = plugin.click or message.link or None
    if service in _URGENCIES:
        setting, values = _URGENCIES[service]
        if setting not in parse_qs(url.partition("?")[2].lower()):
            setattr(plugin, setting, values[list(Severity).index(message.severity)])
            if service in ALERT_FOR_EACH_PRIORITY:
                plugin.alias = alias_at(message.severity, message.incident_id)
    if service in ALERT_FOR_EACH_PRIORITY:
        # Mapped, INFO would be a note on no alert. And a request for each responder would reach only
        # the first, as the rest have the same alias.
        plugin.action, plugin.batch_size = "new", plugin.default_batch_size
    elif service == "NotifySIGNL4":
        plugin.status = "resolved" if message.resolved else "new"
    elif service == "NotifySplunk" and message.resolved:
        plugin.action = "recovery"
    return message
