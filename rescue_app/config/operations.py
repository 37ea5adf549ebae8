"""The settings for running as a team: watching, notices, sign-in and retention."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from rescue_app import notifier
from rescue_app.config.fields import Duration, Id, Section, SeverityName, Text, Texts, in_any_case
from rescue_app.core.incidents.model import Route
from rescue_app.core.spec import Severity, digest
from rescue_app.runtime.urls import ApiUrl

DEFAULT_EVERY, METERED_EVERY = timedelta(minutes=15), timedelta(hours=1)
_SHORTEST_SECRET = 32


def _a_second_or_more(span: timedelta) -> timedelta:
    if span < timedelta(seconds=1):
        raise ValueError("The shortest interval is 1s.")
    return span


def _unguessable(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < _SHORTEST_SECRET:
        raise ValueError(
            f"Use at least {_SHORTEST_SECRET} random characters, as from `openssl rand -hex 32`."
        )
    return secret


def _web_url(secret: SecretStr) -> SecretStr:
    if not secret.get_secret_value().startswith(("https://", "http://")):
        raise ValueError("Write a full address that starts with https://.")
    return secret


def _names_or_switch(value: object) -> object:
    return {"true": True, "false": False}.get(str(value).lower(), value)


class Role(StrEnum):
    VIEWER = "viewer"
    RESPONDER = "responder"


Interval = Annotated[Duration, AfterValidator(_a_second_or_more)]
StrongSecret = Annotated[SecretStr, AfterValidator(_unguessable)]
RoleName = Annotated[Role, BeforeValidator(lambda role: str(role).lower()), in_any_case(Role)]


class PipelineWatchSection(Section):
    every: Interval | None = None


class WatchSection(PipelineWatchSection):
    poll_every: Interval = timedelta(minutes=1)
    requests_per_hour: int = Field(300, ge=0, le=1_000_000)
    ping_url: Annotated[SecretStr, AfterValidator(_web_url)] | None = None


class IncidentSection(Section):
    open_after: int = Field(2, ge=1, le=1000)
    resolve_after: int = Field(2, ge=1, le=1000)
    steady_after: int = Field(8, ge=1, le=1000)
    remind_every: Interval = timedelta(hours=4)


class NotifySection(Section):
    url: SecretStr
    name: Id | None = None
    owners: Texts = ()
    min_severity: SeverityName = Severity.INFO
    dashboards: Annotated[Texts | bool, BeforeValidator(_names_or_switch)] = False

    @property
    def followed(self) -> tuple[str, ...] | None:
        """As `Route.dashboards` has them."""
        return () if self.dashboards is True else self.dashboards or None


class OidcSection(Section):
    issuer: ApiUrl
    client_id: Text
    client_secret: SecretStr
    session_secret: StrongSecret
    users: dict[Text, RoleName] = Field(min_length=1)  # by verified email, or by "sub:" and a subject


class TokenSection(Section):
    token: StrongSecret
    role: RoleName = Role.VIEWER


class AuthSection(Section):
    oidc: OidcSection | None = None
    tokens: dict[Id, TokenSection] = {}

    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not self.oidc and not self.tokens:
            raise ValueError("Nobody could sign in. Give oidc, tokens, or both.")
        if len({each.token for each in self.tokens.values()}) < len(self.tokens):
            raise ValueError("Two tokens have the same value. Give each its own.")
        return self

    @property
    def secrets(self) -> list[str]:
        of_oidc = [self.oidc.client_secret, self.oidc.session_secret] if self.oidc else []
        return [
            secret.get_secret_value() for secret in (*of_oidc, *(each.token for each in self.tokens.values()))
        ]


class RetentionSection(Section):
    routine: Duration = timedelta(days=2)
    investigations: Duration = timedelta(days=30)
    records: Duration = timedelta(days=400)


def channels_of(sections: list[NotifySection]) -> list[tuple[Route, SecretStr]]:
    """Name the channels.

    An unnamed one is named after its scheme and routing, so that fixing its URL keeps its notices. Those that
    would share a name also get a mark of their URL, so that none takes the place of one that is removed.
    """
    names = [each.name or _usual_name(each) for each in sections]
    marked = _numbered(f"{name} #{_mark(each.url)}" for name, each in zip(names, sections, strict=True))
    channels = []
    for each, name, with_mark, by_place in zip(sections, names, marked, _numbered(names), strict=True):
        now, former = (name, with_mark) if names.count(name) == 1 else (with_mark, by_place)
        channels.append((Route(now, each.owners, each.min_severity, each.followed, former), each.url))
    return channels


def _usual_name(section: NotifySection) -> str:
    scheme, found, _ = section.url.get_secret_value().partition("://")
    owners = f" for {', '.join(section.owners)}" if section.owners else ""
    level = "" if section.min_severity is Severity.INFO else f" from {section.min_severity}"
    about = "" if section.followed is None else " about dashboards"
    return (scheme.lower() if found and scheme.isalnum() else "channel") + owners + level + about


def _mark(url: SecretStr) -> str:
    """Return four hex digits of the URL's hash. That is too few to confirm a guess at a secret in it."""
    return digest(url.get_secret_value())[:4]


def _numbered(names: Iterable[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} {seen[name]}"


def secrets_of(
    watch: WatchSection | None, notify: Iterable[SecretStr], auth: AuthSection | None
) -> list[str]:
    urls = list(notify) + ([watch.ping_url] if watch and watch.ping_url else [])
    of_urls = [secret for url in urls for secret in notifier.secrets_in(url.get_secret_value())]
    return of_urls + (auth.secrets if auth else [])
