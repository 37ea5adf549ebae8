"""Fivetran, over its MCP server and its REST API."""

import base64
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import ClassVar
from urllib.parse import quote

from pydantic import Field, SecretStr

from rescue_app.connectors.base import Connector, ConnectorSettings, Discovered, Toolkit
from rescue_app.connectors.fivetran import mcp, replies, states, webhooks
from rescue_app.connectors.fivetran.mcp import McpSettings
from rescue_app.connectors.rest import PLAIN_JSON, Api, RestClient
from rescue_app.core.actions import Action, Receipt
from rescue_app.core.evidence import Evidence, Mode
from rescue_app.core.facts.jobs import AccountFacts, HistoryFacts, JobFacts
from rescue_app.core.facts.runs import KEPT_RUNS, Run
from rescue_app.core.job_rules import JobRule
from rescue_app.core.spec import Link
from rescue_app.core.wording import Wording
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError
from rescue_app.runtime.urls import ApiUrl

KIND = "fivetran"
_PAGE_SIZE = 1000
_MAX_PAGES = 10
_MOST_INTERVALS_A_SYNC = 90  # keeps the history to about one page
_LONGEST_MCP_SECONDS = 10
_LONGEST_HISTORY = timedelta(days=7, minutes=-1)  # the API allows seven days
_API = Api(
    replies.VENDOR,
    {
        401: "Check api_key and api_secret; making a new key disables the old one.",
        402: "Check the account's plan and billing.",
        403: "Give the key read access to this connection.",
        404: "Check the connection id and base_url, and that the key can see the connection.",
        429: "The account's API quota, shared with your other tools, is used up.",
    },
    replies.error_message,
    # With no version named, the one served can depend on the account's age.
    accept="application/json;version=2",
    change_advice={
        403: "The key may not change this connection. Give it a role that can, or do it in Fivetran."
    },
)
_NO_HISTORY = "The sync history may not be open to this key or plan. If syncs are slow, set max_sync_age."
_HISTORY_API = Api(_API.vendor, {**_API.advice, 403: _NO_HISTORY, 404: _NO_HISTORY}, _API.error_message)

log = logging.getLogger(__name__)


class Fivetran(Connector):
    def __init__(self, settings: "FivetranSettings", tools: Toolkit) -> None:
        key, secret = settings.api_key.get_secret_value(), settings.api_secret.get_secret_value()
        self._login = f"Basic {_basic_token(key, secret)}"
        self._rest = RestClient(_API, settings.base_url, tools)
        self._history = RestClient(_HISTORY_API, settings.base_url, tools)
        self._mcp = mcp.server_for(settings.mcp, key, secret, tools.redact) if settings.mcp else None
        self._redact, self._clock = tools.redact, tools.clock
        self._logged_detour: str | None = None
        self._idle_at: dict[str, datetime] = {}  # by connection

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence:
        detour = None
        if self._mcp:
            self._rest.wait_out_hold(deadline)  # both routes spend one quota
            asked_at = self._clock()
            share = deadline.within(min(deadline.remaining / 2, _LONGEST_MCP_SECONDS))
            try:
                body = mcp.connection_details(self._mcp, connection_id, share, self._redact)
                facts = replies.connection(body, connection_id, self._redact)
            except SourceError as error:
                detour = f"The MCP route failed: {error}"
            else:
                self._logged_detour = None
                return Evidence(KIND, Mode.MCP_LIVE, asked_at, self._timed(facts, asked_at))
        try:
            asked_at, body = self._rest.read(_path(connection_id), self._login, deadline)
            facts = replies.connection(body, connection_id, self._redact)
        except SourceError as error:
            raise type(error)(f"{error} {detour}" if detour else str(error), error.obstacle) from None
        if detour and detour != self._logged_detour:
            self._logged_detour = detour
            log.warning("%s Fivetran's REST API answered instead.", detour)
        return Evidence(KIND, Mode.LIVE, asked_at, self._timed(facts, asked_at), detour=detour)

    def selection(self, connection_id: str, deadline: Deadline) -> Evidence:
        path = f"{_path(connection_id)}/schemas"
        asked_at, body = self._rest.read(path, self._login, deadline, accept=PLAIN_JSON)
        return Evidence(KIND, Mode.LIVE, asked_at, replies.selection(body, self._redact))

    def history(self, connection: JobFacts, deadline: Deadline) -> Evidence:
        now = self._clock()
        # Far enough before the last success to see how long syncs usually take.
        gap = connection.schedule.every or timedelta(days=1)
        if connection.is_busy and connection.succeeded_at:  # they may outlast their interval
            gap = min(max(gap, now - connection.succeeded_at), gap * _MOST_INTERVALS_A_SYNC)
        before = gap * KEPT_RUNS
        start = max(min(connection.succeeded_at or now, now) - before, now - _LONGEST_HISTORY)
        # With a bound left out, the window would be one hour.
        query = {"start_time": _iso(start), "end_time": _iso(now), "limit": str(_PAGE_SIZE)}
        runs: list[Run] = []
        for _ in range(_MAX_PAGES):
            path = f"{_path(connection.id)}/sync-history"
            _, body = self._history.read(path, self._login, deadline, query=query)
            page, cursor = replies.history(body, self._redact)
            runs += page
            if not cursor:
                runs.sort(key=lambda run: run.started_at, reverse=True)  # no order is promised
                return Evidence(KIND, Mode.LIVE, now, HistoryFacts(tuple(runs[:KEPT_RUNS])))
            query["cursor"] = cursor
        raise SourceError(f"Fivetran's sync history has more than {_MAX_PAGES} pages.")

    def listing(self, deadline: Deadline) -> Evidence:
        times = []
        listed: dict[str, JobFacts] = {}
        for asked_at, page in self._pages(lambda: deadline, _MAX_PAGES):
            times.append(asked_at)
            listed |= {name: self._timed(facts, asked_at) for name, facts in page.connections.items()}
        return Evidence(KIND, Mode.LIVE, times[0], AccountFacts(listed))

    def discover(self, per_call: timedelta) -> Iterator[Discovered]:
        for _, page in self._pages(lambda: Deadline.after(per_call), _MAX_PAGES * 100):
            for facts in page.connections.values():
                name = facts.schema or facts.id
                unfinished = facts.reported["setup_state"] == "incomplete"
                left_out = "its setup was never finished" if unfinished else None
                yield Discovered(
                    facts.id,
                    name,
                    facts.schedule,
                    left_out="it is paused" if facts.paused else left_out,
                    tables=(name,) if "." in name else (),  # a connection to one file or sheet
                    destination=facts.destination,
                )
            for name in page.unreadable:
                yield Discovered(name, name, replies.UNKNOWN_SCHEDULE, "its entry could not be read")

    def sync(self, connection_id: str, deadline: Deadline) -> Receipt:
        # `force` would stop a running sync.
        return self._send(Action.SYNC, "POST", f"{_path(connection_id)}/sync", {"force": False}, deadline)

    def test(self, connection_id: str, deadline: Deadline) -> Receipt:
        # Setting either to true would approve whatever certificate the source presents.
        body = {"trust_certificates": False, "trust_fingerprints": False}
        return self._send(Action.TEST, "POST", f"{_path(connection_id)}/test", body, deadline)

    def resume(self, connection_id: str, deadline: Deadline) -> Receipt:
        body = {"paused": False, "run_setup_tests": False}
        return self._send(Action.RESUME, "PATCH", _path(connection_id), body, deadline)

    def warm_up(self, allowed: timedelta) -> None:
        if self._mcp:
            self._mcp.warm_up(allowed)

    def close(self) -> None:
        if self._mcp:
            self._mcp.close()

    def _timed(self, facts: JobFacts, asked_at: datetime) -> JobFacts:
        """Add when we last saw the connection idle.

        Fivetran does not report when a sync began, so that is our lower bound.
        """
        if facts.is_busy:
            return replace(facts, idle_at=self._idle_at.get(facts.id))
        self._idle_at[facts.id] = asked_at
        return facts

    def _send(self, action: Action, method: str, path: str, body: object, deadline: Deadline) -> Receipt:
        reply = self._rest.change(method, path, self._login, body, deadline)
        return reply if isinstance(reply, Receipt) else replies.receipt(reply, action, self._redact)

    def _pages(self, deadline: Callable[[], Deadline], most: int) -> Iterator[tuple[datetime, replies.Page]]:
        query = {"limit": str(_PAGE_SIZE)}
        for _ in range(most):
            asked_at, body = self._rest.read("/connections", self._login, deadline(), query=query)
            page = replies.page(body, self._redact)
            yield asked_at, page
            if not page.cursor:
                return
            if page.cursor == query.get("cursor"):
                break
            query["cursor"] = page.cursor
        raise SourceError(f"Fivetran's list of connections does not end within {most:,} pages.")


class FivetranSettings(ConnectorSettings):
    api_key: SecretStr = Field(min_length=1)
    api_secret: SecretStr = Field(min_length=1)
    webhook_secret: SecretStr | None = Field(None, min_length=1)
    base_url: ApiUrl = "https://api.fivetran.com/v1"
    mcp: McpSettings | None = None

    connector: ClassVar[type[Connector]] = Fivetran
    vendor: ClassVar[str] = replies.VENDOR
    load_column: ClassVar[str] = "_fivetran_synced"
    checks: ClassVar[tuple[JobRule, ...]] = states.CHECKS
    wording: ClassVar[Wording] = states.WORDING
    all_clear: ClassVar[str] = "The connection is set up, on schedule, and its last sync succeeded."
    credentials: ClassVar[tuple[str, ...]] = ("api_key", "api_secret")

    @classmethod
    def links(cls, connection_id: str) -> tuple[Link, ...]:
        return (
            Link("Connection in Fivetran", f"https://fivetran.com/dashboard{_path(connection_id)}/status"),
            Link("Fivetran's status", "https://status.fivetran.com"),
        )

    @classmethod
    def span_attributes(cls, state: Evidence | None) -> dict[str, bool | str]:
        reported = state.facts.reported if state and isinstance(state.facts, JobFacts) else {}
        return {
            "fivetran.mcp_ok": state is not None and state.mode is Mode.MCP_LIVE,
            "fivetran.setup_state": reported.get("setup_state") or "unknown",
            "fivetran.update_state": reported.get("update_state") or "unknown",
        }

    @property
    def account(self) -> str:
        return f"{self.base_url} {self.api_key.get_secret_value()}"

    @property
    def secrets(self) -> list[str]:
        key, secret = self.api_key.get_secret_value(), self.api_secret.get_secret_value()
        signing = [self.webhook_secret.get_secret_value()] if self.webhook_secret else []
        return [key, secret, _basic_token(key, secret), *signing]

    def has_signed(self, body: bytes, header: Callable[[str], str | None]) -> bool:
        secret, signature = self.webhook_secret, header(webhooks.SIGNATURE_HEADER)
        return bool(secret and signature and webhooks.is_signed(body, signature, secret.get_secret_value()))

    def connection_in_webhook(self, body: bytes) -> str | None:
        return webhooks.connection_in(body)


def _basic_token(key: str, secret: str) -> str:
    return base64.b64encode(f"{key}:{secret}".encode()).decode()


def _path(connection_id: str) -> str:
    return f"/connections/{quote(connection_id, safe='')}"


def _iso(when: datetime) -> str:
    return f"{when:%Y-%m-%dT%H:%M:%SZ}"
