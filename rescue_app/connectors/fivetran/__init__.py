"""Fivetran, over its REST API."""

from typing import ClassVar
from urllib.parse import quote

from pydantic import Field, SecretStr

from rescue_app.connectors.base import Connector, ConnectorSettings, Hold
from rescue_app.connectors.fivetran import replies
from rescue_app.connectors.fivetran.rest import PLAIN_JSON, RestClient, basic_token
from rescue_app.core.actions import Action, Receipt
from rescue_app.core.evidence import AccountFacts, ConnectionFacts, Evidence, Mode
from rescue_app.core.spec import Link
from rescue_app.outbound import ApiUrl
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline, SourceError

KIND = "fivetran"
_PAGE_SIZE = 1000
_MAX_PAGES = 10
# `force` would stop a running sync, and the trust_ options would approve whatever certificate is shown.
_REQUESTS: dict[Action, tuple[str, str, dict[str, bool]]] = {
    Action.SYNC: ("POST", "/sync", {"force": False}),
    Action.TEST: ("POST", "/test", {"trust_certificates": False, "trust_fingerprints": False}),
    Action.RESUME: ("PATCH", "", {"paused": False, "run_setup_tests": False}),
}


class FivetranSettings(ConnectorSettings):
    api_key: SecretStr = Field(min_length=1)
    api_secret: SecretStr = Field(min_length=1)
    base_url: ApiUrl = "https://api.fivetran.com/v1"

    load_column: ClassVar[str] = "_fivetran_synced"
    can_do: ClassVar[tuple[Action, ...]] = tuple(_REQUESTS)
    can_list: ClassVar[bool] = True

    @classmethod
    def links(cls, connection_id: str) -> tuple[Link, ...]:
        return (
            Link("Connection in Fivetran", f"https://fivetran.com/dashboard{_path(connection_id)}/status"),
            Link("Fivetran's status", "https://status.fivetran.com"),
        )

    @property
    def account(self) -> str:
        return f"{self.base_url} {self.api_key.get_secret_value()}"

    @property
    def secrets(self) -> list[str]:
        key, secret = self.api_key.get_secret_value(), self.api_secret.get_secret_value()
        return [key, secret, basic_token(key, secret)]

    def connect(self, hold: Hold, redact: Redactor, clock: Clock) -> Connector:
        token = basic_token(self.api_key.get_secret_value(), self.api_secret.get_secret_value())
        return Fivetran(RestClient(self.base_url, token, hold, redact, clock), redact)


class Fivetran:
    def __init__(self, rest: RestClient, redact: Redactor) -> None:
        self._rest, self._redact = rest, redact

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence:
        asked_at, body = self._rest.get(_path(connection_id), deadline)
        return Evidence(KIND, Mode.LIVE, asked_at, replies.connection(body, connection_id, self._redact))

    def selection(self, connection_id: str, deadline: Deadline) -> Evidence:
        asked_at, body = self._rest.get(f"{_path(connection_id)}/schemas", deadline, accept=PLAIN_JSON)
        return Evidence(KIND, Mode.LIVE, asked_at, replies.selection(body, self._redact))

    def listing(self, deadline: Deadline) -> Evidence:
        query, times = {"limit": str(_PAGE_SIZE)}, []
        listed: dict[str, ConnectionFacts] = {}
        for _ in range(_MAX_PAGES):
            asked_at, body = self._rest.get("/connections", deadline, query=query)
            times.append(asked_at)
            page, cursor = replies.page(body, self._redact)
            listed |= page
            if not cursor:
                return Evidence(KIND, Mode.LIVE, times[0], AccountFacts(listed))
            query["cursor"] = cursor
        raise SourceError(f"Fivetran lists more than {_MAX_PAGES * _PAGE_SIZE:,} connections.")

    def act(self, action: Action, connection_id: str, deadline: Deadline) -> Receipt:
        method, suffix, body = _REQUESTS[action]
        reply = self._rest.change(method, _path(connection_id) + suffix, body, deadline)
        return reply if isinstance(reply, Receipt) else replies.receipt(reply, action, self._redact)


def _path(connection_id: str) -> str:
    return f"/connections/{quote(connection_id, safe='')}"
