"""rescue.yml, read and checked."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from dataclasses import fields as dataclass_fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import SecretStr
from sqlalchemy import URL

from rescue_app import databases, notifier
from rescue_app.config import operations
from rescue_app.config.dbt_projects import DbtProject, read_projects
from rescue_app.config.document import ConfigError, Document, Place, read_content
from rescue_app.config.maintenance import windows_of
from rescue_app.config.pipelines import GraphBuilder
from rescue_app.config.schema import ModelSection, SettingsFile
from rescue_app.config.suggestions import suggest
from rescue_app.config.validation import validate
from rescue_app.connectors import KINDS
from rescue_app.connectors.base import ConnectorSettings
from rescue_app.core import format
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.maintenance import Window
from rescue_app.core.incidents.model import IncidentRules
from rescue_app.core.recovery.model import RecoveryRules
from rescue_app.warehouse.dialects import DIALECTS
from rescue_app.warehouse.dialects.base import Options

__all__ = ["ConfigError", "DbtProject", "Settings", "WarehouseSettings", "load_rules", "load_settings"]


@dataclass(frozen=True)
class WarehouseSettings:
    url: URL = field(repr=False)
    deadline: timedelta
    options: Options = field(default_factory=Options)

    @property
    def metered(self) -> bool:
        """Each probe costs money."""
        return DIALECTS[self.url.get_backend_name()].metered


@dataclass(frozen=True)
class Settings:
    store: URL = field(repr=False)
    deadline: timedelta
    default_pipeline: str | None
    connectors: Mapping[str, ConnectorSettings]
    warehouses: Mapping[str, WarehouseSettings]
    graph: Graph
    recovery: RecoveryRules
    model: ModelSection | None
    watch: operations.WatchSection | None
    watched: Mapping[str, timedelta]  # how often each pipeline is swept
    incidents: IncidentRules
    maintenance: tuple[Window, ...]
    channels: Mapping[str, SecretStr]
    auth: operations.AuthSection | None
    retention: operations.RetentionSection
    own_url: str | None
    dbt_projects: Mapping[str, DbtProject]  # by pipeline
    builder: GraphBuilder = field(repr=False)
    path: Path
    content: bytes = field(repr=False)
    listens_at: str = "http://127.0.0.1:8000"  # empty in a process that serves no page

    def with_projects(self, projects: Mapping[str, DbtProject]) -> Self:
        """The same file, filled in from other manifests. Raises ConfigError."""
        return replace(self, dbt_projects=projects, graph=self.builder.build(projects))

    @property
    def public_url(self) -> str:
        return self.own_url or self.listens_at

    @property
    def has_pages(self) -> bool:
        return bool(self.public_url)

    @property
    def longest_deadline(self) -> timedelta:
        return max([self.deadline, *(warehouse.deadline for warehouse in self.warehouses.values())])

    @property
    def secrets(self) -> list[str]:
        return list(self.builder.secrets)


def load_settings(
    path: Path,
    environment: Mapping[str, str] = os.environ,
    *,
    content: bytes | None = None,
    known: Mapping[str, DbtProject] | None = None,
    recheck_channels: bool = True,
) -> Settings:
    """Raises ConfigError, listing every problem found at the first stage that has any.

    A reload passes the file's `content`, and the dbt projects that it has `known` so far. Without
    `recheck_channels`, a channel's URL that was found valid in the last day is not parsed again.
    """
    content = read_content(path) if content is None else content
    document = Document(path, environment, content=content)
    file = _read(document)
    store = _url(document, ("store",), file.store, ("sqlite", "postgresql"))
    urls = {
        name: url
        for name, section in file.warehouses.items()
        if (url := _url(document, ("warehouses", name, "url"), section.url, tuple(DIALECTS)))
    }
    connectors = {
        name: connector
        for name, values in file.connectors.items()
        if (connector := _connector(document, ("connectors", name), values))
    }
    for name, connector in connectors.items():
        for key, wanted in connector.reads_from.items():
            place, needed = ("connectors", name, key), connector.backend
            document.knows("warehouse", wanted, file.warehouses, place)
            if needed and wanted in urls and urls[wanted].get_backend_name() != needed:
                document.complain(place, f"The url of '{wanted}' must begin with {needed}://.")
    document.raise_problems()
    assert store is not None

    kinds = {name: connector.kind for name, connector in connectors.items()}
    backends = {name: url.get_backend_name() for name, url in urls.items()}
    projects = read_projects(document, file, store, known)
    pipelines, channels = file.pipelines, operations.channels_of(file.notify)
    secrets = [secret for connector in connectors.values() for secret in connector.secrets]
    secrets += file.model.secrets if file.model else []
    secrets += operations.secrets_of(file.watch, [url for _, url in channels], file.auth)
    secrets += [secret for url in (store, *urls.values()) for secret in databases.secrets_of(url)]
    builder = GraphBuilder(document, file, kinds, backends, secrets)
    _check_operations(document, file, recheck_channels)
    warehouses = {name: _warehouse(document, file, name, url) for name, url in urls.items()}
    default = file.default_pipeline
    if default:
        document.knows("pipeline", default, pipelines, ("default_pipeline",))
    graph = builder.build(projects)
    windows = tuple(windows_of(document, file.maintenance, graph))
    _check_owners(document, file, graph)
    return Settings(
        store=store,
        deadline=file.deadline,
        default_pipeline=next(iter(pipelines)) if len(pipelines) == 1 else default,
        connectors=connectors,
        warehouses=warehouses,
        graph=graph,
        recovery=RecoveryRules(**file.recovery.model_dump()),
        model=file.model,
        watch=file.watch,
        watched={name: every for name, each in file.pipelines.items() if (every := builder.interval(each))},
        incidents=IncidentRules(
            **file.incidents.model_dump(),
            routes=tuple(route for route, _ in channels),
        ),
        maintenance=windows,
        channels={route.channel: url for route, url in channels},
        auth=file.auth,
        retention=file.retention,
        own_url=file.public_url,
        dbt_projects=projects,
        builder=builder,
        path=path,
        content=content,
    )


def load_rules(
    path: Path, environment: Mapping[str, str] = os.environ, projects: Mapping[str, DbtProject] | None = None
) -> Graph:
    """The graph alone, for judging offline: no credential or driver is needed."""
    document = Document(path, environment, needs_credentials=False)
    file = _read(document)
    kinds = {name: _kind(document, ("connectors", name), values) for name, values in file.connectors.items()}
    document.raise_problems()
    named = {
        name: databases.backend_of(each.url.get_secret_value()) for name, each in file.warehouses.items()
    }
    # The SQL will not run, so with no URL to go by, the most forgiving grammar serves.
    backends = {name: backend if backend in DIALECTS else "duckdb" for name, backend in named.items()}
    builder = GraphBuilder(document, file, kinds, backends)
    return builder.build(read_projects(document, file, None) if projects is None else projects)


def _check_operations(document: Document, file: SettingsFile, recheck_channels: bool) -> None:
    if file.auth and file.auth.oidc and not file.public_url:
        document.complain(("auth", "oidc"), "Add `public_url`: the provider sends people back to it.")
    for index, channel in enumerate(file.notify):
        if not notifier.is_notify_url(channel.url.get_secret_value(), afresh=recheck_channels):
            hint = (
                "Apprise does not know this URL. One looks like slack://TOKEN/#channel or json://host/path."
            )
            document.complain(("notify", index, "url"), hint)


def _check_owners(document: Document, file: SettingsFile, graph: Graph) -> None:
    """Owners and dashboards may come from dbt, so this waits for the graph."""
    owners = {each.owner.casefold(): each.owner for each in graph.targets.values() if each.owner}
    dashboards = [each.name for each in graph.dashboards]
    for index, channel in enumerate(file.notify):
        for name in channel.followed or ():
            document.knows("dashboard", name, dashboards, ("notify", index, "dashboards"))
        for owner in channel.owners:
            if owner.casefold() not in owners:
                hint = suggest(owner, owners.values())
                document.complain(("notify", index, "owners"), f"Nothing is owned by '{owner}'. {hint}")
    document.raise_problems()


def _read(document: Document) -> SettingsFile:
    file = validate(SettingsFile, document.read(), document)
    document.raise_problems()
    assert file is not None
    return file


def _url(document: Document, place: Place, text: SecretStr, backends: Sequence[str]) -> URL | None:
    try:
        return databases.parse_url(text.get_secret_value(), document.path.absolute().parent, backends)
    except ValueError as error:
        document.complain(place, str(error))
        return None


def _warehouse(document: Document, file: SettingsFile, name: str, url: URL) -> WarehouseSettings:
    section, dialect = file.warehouses[name], DIALECTS[url.get_backend_name()]
    given = section.model_dump(include={each.name for each in dataclass_fields(Options)}, exclude_none=True)
    for key in given.keys() - dialect.settings:
        heeding = [other.__name__ for other in DIALECTS.values() if key in other.settings]
        document.complain(("warehouses", name, key), f"Only {format.listed(heeding)} can use this setting.")
    usual = max(file.deadline, dialect.default_deadline or file.deadline)
    return WarehouseSettings(url, section.deadline or usual, Options(**given))


def _connector(document: Document, place: Place, values: Mapping[str, Any]) -> ConnectorSettings | None:
    kind = _kind(document, place, values)
    return validate(KINDS[kind], values, document, place) if kind in KINDS else None


def _kind(document: Document, place: Place, values: Mapping[str, Any]) -> str:
    kind = str(values.get("kind"))
    if kind not in KINDS:
        problem = f"'{kind}' is not a kind of connector." if "kind" in values else "This key is required."
        document.complain((*place, "kind"), f"{problem} {suggest(kind, KINDS)}")
    return kind
