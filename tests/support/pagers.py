"""Paging services on loopback. Each keeps alerts by key, and refuses a field over its limit."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from urllib.parse import parse_qs, urlsplit

from rescue_app.notifier import direct
from tests.support.servers import LoopbackServer

KEY, UUID = "a1" * 16, "0a1b2c3d-0a1b-4c3d-8a1b-0a1b2c3d4e5f"


@dataclass(frozen=True)
class Service:
    url: str
    key: str
    text: str
    closes: tuple[str, str] | None  # the field and value that end an alert
    severity: tuple[str, ...] = ()  # its field, then its values for INFO, WARNING and CRITICAL
    limits: dict = field(default_factory=dict)
    redirect: Callable = lambda *_: None


def _attribute(module, plugin, path="/", name="notify_url"):
    def redirect(monkeypatch, url):
        monkeypatch.setattr(getattr(import_module(f"apprise.plugins.{module}"), plugin), name, url + path)

    return redirect


def _lookup(module):
    def redirect(monkeypatch, url):
        addresses = getattr(import_module(f"apprise.plugins.{module}"), f"{module.upper()}_API_LOOKUP")
        for region in addresses:
            monkeypatch.setitem(addresses, region, f"{url}/v2/alerts")

    return redirect


_GENIE = ("alias", "description", None, ("priority", "P5", "P3", "P1"), {"message": 130, "description": 15000, "alias": 512})  # fmt: skip
SERVICES = {
    "pagerduty": Service(f"pagerduty://{KEY}@{KEY}", "dedup_key", "summary", ("event_action", "resolve"), ("severity", "info", "warning", "critical"), {"summary": 1024, "dedup_key": 255}, _lookup("pagerduty")),
    "opsgenie": Service(f"opsgenie://{UUID}/#data/#platform", *_GENIE, _lookup("opsgenie")),
    "jira": Service(f"jira://{UUID}", *_GENIE, _lookup("jira")),
    "splunk": Service(f"splunk://data@{UUID}", "entity_id", "state_message", ("message_type", "RECOVERY"), ("message_type", "INFO", "WARNING", "CRITICAL"), {"state_message": 400}, _attribute("splunk", "NotifySplunk")),
    "pagertree": Service("pagertree://int_a1b2c3d4e5", "id", "description", ("event_type", "resolve"), ("urgency", "low", "medium", "critical"), {}, _attribute("pagertree", "NotifyPagerTree")),
    "signl4": Service(f"signl4://{KEY}", "X-S4-ExternalID", "body", ("X-S4-Status", "resolved"), (), {}, _attribute("signl4", "NotifySIGNL4")),
    "spike": Service(f"spike://{KEY}", "title", "body", ("status", "resolve"), ("severity", "sev3", "sev2", "sev1"), {}, lambda patch, url: patch.setattr(direct, "SPIKE_URL", url)),
    "firehydrant": Service(f"firehydrant://{KEY}", "idempotency_key", "body", ("status", "CLOSED"), ("level", "INFO", "WARN", "ERROR"), {"summary": 255}, _attribute("firehydrant", "NotifyFireHydrant")),
    "goalert": Service(f"goalert://HOST/{UUID}", "dedup", "details", ("action", "close"), (), {"summary": 1024, "details": 6144}),
    "ilert": Service(f"ilert://{KEY}", "alertKey", "details", ("eventType", "RESOLVE"), ("priority", "LOW", None, "HIGH"), {}, _attribute("ilert", "NotifyILert")),
    "incidentio": Service(f"incidentio://SOURCE1/{KEY}", "deduplication_key", "description", ("status", "resolved"), (), {}, _attribute("incidentio", "NotifyIncidentIO")),
    "opsimate": Service(f"opsimate://{KEY}@HOST", "id", "summary", ("status", "resolved"), ("severity", "info", "warning", "critical")),
    "squadcast": Service(f"squadcast://{KEY}", "event_id", "description", ("status", "resolve"), ("priority", "P5", "P3", "P1"), {"description": 30000}, _lookup("squadcast")),
    "betterstack": Service(f"betterstack://{KEY}", "no key", "description", None, (), {}, _attribute("betterstack", "NotifyBetterStack", "/incidents", "incident_url")),
}  # fmt: skip


class Pager(LoopbackServer):
    def __init__(self, service, monkeypatch):
        super().__init__()
        self.service, self.alerts, self.raised, self.down = service, {}, 0, False
        self.apprise_url = service.url.replace("HOST", f"127.0.0.1:{self.server_port}")
        service.redirect(monkeypatch, self.url)
        # Should a plugin gain an address that is not redirected, its request still ends here.
        monkeypatch.setenv("https_proxy", self.url)

    def texts(self):
        """Of the open alerts, without Markdown's escapes."""
        return [alert[self.service.text].replace("\\", "") for alert in self.alerts.values()]

    def respond(self, http):
        address, service = urlsplit(http.path), self.service
        event = json.loads(http.seen.body or "{}")
        event |= event.pop("payload", {})
        if self.down:
            return http.reply(503)
        if any(len(event.get(name, "")) > most for name, most in service.limits.items()):
            return http.reply(400)
        if http.command == "GET":
            return http.reply(200, self._page(int(parse_qs(address.query)["page"][0])))
        if ending := re.search(r"/([\w-]+)/(close|resolve)$", address.path):
            if ending[2] == "resolve" or address.query == "identifierType=alias":
                self.alerts.pop(ending[1], None)
        elif service.closes and event.get(service.closes[0]) == service.closes[1]:
            self.alerts.pop(event.get(service.key), None)
        elif (key := event.get(service.key, str(self.raised))) not in self.alerts:
            self.alerts[key], self.raised = event, self.raised + 1
        return http.reply(200, {"requestId": UUID})

    def _page(self, number):
        """Better Stack's list, newest first and one to a page."""
        found = [
            {"id": key, "attributes": {"name": alert["name"], "resolved_at": None}}
            for key, alert in reversed(self.alerts.items())
        ]
        more = f"{self.url}/incidents?page={number + 1}" if number < len(found) else None
        return {"data": found[number - 1 : number], "pagination": {"next": more}}
