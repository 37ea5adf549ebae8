"""The shape that every connector has."""

from abc import abstractmethod
from datetime import datetime
from typing import Annotated, ClassVar, Protocol
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict

from rescue_app.core.evidence import ConnectionFacts, Evidence
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline, is_loopback


class Connector(Protocol):
    """Each method returns live evidence or raises SourceError."""

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence: ...

    def selection(self, connection_id: str, deadline: Deadline) -> Evidence: ...

    def peers(self, of: ConnectionFacts, deadline: Deadline) -> Evidence: ...


class Hold(Protocol):
    """The time before which an account has asked not to be called."""

    def until(self) -> datetime | None: ...

    def extend(self, until: datetime) -> None: ...


class ConnectorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    kind: str
    load_column: ClassVar[str]  # stamped on every row, in UTC

    @property
    @abstractmethod
    def account(self) -> str:
        """Differs whenever the settings may point at another account. It is hashed before use."""

    @property
    @abstractmethod
    def secrets(self) -> list[str]: ...

    @abstractmethod
    def connect(self, hold: Hold, redact: Redactor, clock: Clock) -> Connector: ...


def _api_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        well_formed = False
    if not well_formed or parts.username or parts.query or parts.fragment:
        raise ValueError("Write a plain address like https://host/v1, with no credentials or query.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise ValueError("Use https: plain http would send the credentials in the clear.")
    return text.rstrip("/")


ApiUrl = Annotated[str, AfterValidator(_api_url)]
