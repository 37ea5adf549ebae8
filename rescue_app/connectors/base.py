"""The shape that every connector has."""

from abc import abstractmethod
from datetime import datetime
from typing import Annotated, ClassVar, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator

from rescue_app.core.actions import Action, Receipt
from rescue_app.core.evidence import Evidence
from rescue_app.core.spec import Link
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline


class Connector(Protocol):
    """Each reading method returns live evidence or raises SourceError."""

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence: ...

    def selection(self, connection_id: str, deadline: Deadline) -> Evidence: ...

    def listing(self, deadline: Deadline) -> Evidence:
        """The state of every connection, as AccountFacts. Called only if the settings' `can_list` is set."""

    def act(self, action: Action, connection_id: str, deadline: Deadline) -> Receipt:
        """Send the request once, and never again."""


class Hold(Protocol):
    """The time before which an account has asked not to be called."""

    def until(self) -> datetime | None: ...

    def extend(self, until: datetime) -> None: ...


def one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


class ConnectorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    kind: str
    actions: Annotated[tuple[Action, ...], BeforeValidator(one_or_many)] = ()  # those that may be approved

    load_column: ClassVar[str]  # stamped on every row, in UTC
    can_do: ClassVar[tuple[Action, ...]] = ()
    can_list: ClassVar[bool] = False

    @field_validator("actions")
    @classmethod
    def _supported(cls, actions: tuple[Action, ...]) -> tuple[Action, ...]:
        if not set(actions) <= set(cls.can_do):
            raise ValueError(f"This kind of connector can do: {', '.join(cls.can_do) or 'no action'}.")
        return actions

    @classmethod
    def links(cls, connection_id: str) -> tuple[Link, ...]:
        """They are stored and exported, so they may not depend on the settings."""
        return ()

    @property
    @abstractmethod
    def account(self) -> str:
        """Differs whenever the settings may point at another account. It is hashed before use."""

    @property
    @abstractmethod
    def secrets(self) -> list[str]: ...

    @abstractmethod
    def connect(self, hold: Hold, redact: Redactor, clock: Clock) -> Connector: ...
