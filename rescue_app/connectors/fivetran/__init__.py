"""Fivetran, over its REST API."""

from typing import ClassVar
from urllib.parse import quote

from pydantic import Field, SecretStr

from rescue_app.connectors.base import ApiUrl, Connector, ConnectorSettings, Hold
from rescue_app.connectors.fivetran import replies
from rescue_app.connectors.fivetran.rest import PLAIN_JSON, RestClient, basic_token
from rescue_app.core.evidence import ConnectionFacts, Evidence, Mode, Peer, PeerFacts
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline, SourceError

KIND = "fivetran"
_PAGE_SIZE = 1000
_MAX_PAGES = 10


class FivetranSettings(ConnectorSettings):
    api_key: SecretStr = Field(min_length=1)
    api_secret: SecretStr = Field(min_length=1)
    base_url: ApiUrl = "https://api.fivetran.com/v1"

    load_column: ClassVar[str] = "_fivetran_synced"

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
        asked_at, body = self._rest.get(f"/connections/{quote(connection_id, safe='')}", deadline)
        return Evidence(KIND, Mode.LIVE, asked_at, replies.connection(body, connection_id, self._redact))

    def selection(self, connection_id: str, deadline: Deadline) -> Evidence:
        path = f"/connections/{quote(connection_id, safe='')}/schemas"
        asked_at, body = self._rest.get(path, deadline, accept=PLAIN_JSON)
        return Evidence(KIND, Mode.LIVE, asked_at, replies.selection(body, self._redact))

    def peers(self, of: ConnectionFacts, deadline: Deadline) -> Evidence:
        query, times = {"limit": str(_PAGE_SIZE)}, []
        listed: dict[str, Peer] = {}
        for _ in range(_MAX_PAGES):
            asked_at, body = self._rest.get("/connections", deadline, query=query)
            times.append(asked_at)
            page, cursor = replies.peer_page(body, self._redact)
            listed |= {peer.id: peer for peer in page if peer.id != of.id and peer.is_near(of)}
            if not cursor:
                return Evidence(KIND, Mode.LIVE, times[0], PeerFacts(tuple(listed.values())))
            query["cursor"] = cursor
        raise SourceError(f"Fivetran lists more than {_MAX_PAGES * _PAGE_SIZE:,} connections.")
