"""The parts of dbt's manifest.json that we read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rescue_app.core.graph_limits import MAX_LINKS, MAX_NODES
from rescue_app.dbt.artifacts import Name, Part, UniqueId, failing_as, parse, shown, utc_unless_zoned
from rescue_app.dbt.errors import without_access_key

TABLE_TYPES = ("model", "seed", "snapshot")
TEST_TYPES = ("test", "unit_test")

_LONGEST = timedelta(days=3650)
_META_KEYS = ("owner", "loaded_at")
_DEEPEST_FOLDER = 100


class ManifestError(Exception):
    """The message is a sentence that names the cause, and not the file."""


def _known_meta(meta: object) -> object:
    return {key: meta[key] for key in _META_KEYS if key in meta} if isinstance(meta, dict) else {}


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, dict) else value


_Meta = Annotated[dict[str, Any], BeforeValidator(_known_meta)]
_Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class Threshold(Part):
    count: float | None = Field(None, ge=0, le=1e8)
    period: Literal["second", "minute", "hour", "day"] | None = None

    @property
    def span(self) -> timedelta | None:
        if not (self.count and self.period):
            return None
        return min(timedelta(**{f"{self.period}s": self.count}), _LONGEST)


class Freshness(Part):
    warn_after: Threshold = Threshold()
    error_after: Threshold = Threshold()
    filter: str | None = None


class _Config(Part):
    enabled: bool = True
    materialized: Name = ""
    severity: str = "error"
    group: str | None = None
    meta: _Meta = Field(default_factory=dict)
    where: Annotated[bool, BeforeValidator(bool)] = False
    error_if: Any = "!= 0"
    full_refresh: Any = None
    target_lag: Annotated[Name, BeforeValidator(str)] = ""  # of a dynamic table

    @property
    def is_strict(self) -> bool:
        """Whether this test fails on a single wrong row anywhere in the table."""
        any_row = str(self.error_if).replace(" ", "") in ("!=0", ">0")
        return self.severity.lower() == "error" and any_row and not self.where


def _text_only(value: object) -> object:
    return value if isinstance(value, str) else ""


def _texts_only(value: object) -> object:
    return value if isinstance(value, list) and all(isinstance(each, str) for each in value) else ()


class _TestArguments(Part):
    column_name: Annotated[str, BeforeValidator(_text_only)] = ""
    combination_of_columns: Annotated[tuple[str, ...], BeforeValidator(_texts_only)] = ()


class _TestMetadata(Part):
    name: str = ""
    arguments: Annotated[_TestArguments, Field(alias="kwargs")] = _TestArguments()


class _DependsOn(Part):
    nodes: tuple[UniqueId, ...] = ()


class _Checksum(Part):
    checksum: Name = ""


class _Owner(Part):
    name: str | None = None
    email: _Names = ()


class Node(Part):
    name: str
    resource_type: str = ""
    package_name: str = ""
    fqn: tuple[str, ...] = Field((), max_length=_DEEPEST_FOLDER)
    version: str | int | float | None = None
    original_file_path: Name = ""
    checksum: _Checksum = _Checksum()
    created_at: float = Field(0, ge=0, le=1e11)  # when dbt last parsed its file
    tags: _Names = ()
    depends_on: _DependsOn = _DependsOn()
    config: _Config = _Config()
    meta: _Meta = Field(default_factory=dict)
    group: str | None = None
    database: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    alias: str | None = None
    relation_name: Name | None = None
    columns: _Names = ()  # those that are documented
    language: str = "sql"
    raw_code: str = ""
    compiled_code: str = ""
    attached_node: UniqueId | None = None  # set for a generic test
    test_metadata: _TestMetadata | None = None  # set for a generic test
    file_key_name: str | None = None  # for a generic test, where in its YAML file it is declared
    owner: _Owner | None = None  # of an exposure or a group
    label: str | None = None
    url: Annotated[str, AfterValidator(without_access_key)] | None = None

    @property
    def table(self) -> str:
        return self.alias or self.name

    @property
    def relation(self) -> tuple[str, str, str]:
        """Its database, schema and table, without quotes. The first two may be empty."""
        return (self.database or "").strip('`"'), (self.schema_name or "").strip('`"'), self.table.strip('`"')

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"

    @property
    def selector(self) -> str:
        """What `dbt --select` calls it."""
        return shown(self.name if self.version is None else f"{self.name}.v{self.version}")

    @property
    def all_meta(self) -> dict[str, Any]:
        return self.meta | self.config.meta

    @property
    def owned_by(self) -> str | None:
        owner = self.owner.model_dump() if self.owner else self.all_meta.get("owner")
        if isinstance(owner, dict):
            owner = owner.get("name") or owner.get("email")
        names = owner if isinstance(owner, list | tuple) else [owner]
        return ", ".join(name for name in names if isinstance(name, str)) or None


class Source(Node):
    resource_type: str = "source"
    source_name: str
    identifier: str | None = None
    loader: str = ""
    loaded_at_field: str | None = None
    loaded_at_query: str | None = None
    freshness: Freshness = Freshness()
    source_meta: _Meta = Field(default_factory=dict)

    @property
    def table(self) -> str:
        return self.identifier or self.name

    @property
    def selector(self) -> str:
        return shown(f"source:{self.source_name}.{self.name}")

    @property
    def all_meta(self) -> dict[str, Any]:
        return self.source_meta | super().all_meta


class UpstreamModel(Source):
    """A model of another project in a dbt Mesh. To this project it is a source."""

    @classmethod
    def of(cls, model: Node) -> "UpstreamModel":
        kept = {"name", "package_name", "fqn", "version", "database", "schema_name", "relation_name"}
        values = model.model_dump(include=kept, by_alias=True)
        return cls(**values, source_name=model.package_name, identifier=model.table)

    @property
    def selector(self) -> str:
        return super(Source, self).selector


class _UnitTest(Node):
    # dbt writes this one as plain text, and we have no use for it.
    checksum: Annotated[_Checksum, BeforeValidator(lambda _: {})] = _Checksum()


class _Metadata(Part):
    dbt_schema_version: str = Field(pattern="/manifest/")
    adapter_type: str = ""
    project_name: Name = ""
    invocation_id: str | None = None
    generated_at: Annotated[datetime, AfterValidator(utc_unless_zoned)] | None = None


class Manifest(Part):
    metadata: _Metadata
    sources: dict[UniqueId, Source]
    nodes: dict[UniqueId, Node]
    exposures: dict[UniqueId, Node] = Field(default_factory=dict)
    groups: dict[UniqueId, Node] = Field(default_factory=dict)
    unit_tests: dict[UniqueId, _UnitTest] = Field(default_factory=dict)
    # An exposure may reach its models through these.
    metrics: dict[UniqueId, Node] = Field(default_factory=dict)
    semantic_models: dict[UniqueId, Node] = Field(default_factory=dict)
    saved_queries: dict[UniqueId, Node] = Field(default_factory=dict)
    functions: dict[UniqueId, Node] = Field(default_factory=dict)

    @cached_property
    def project_name(self) -> str:
        """Before dbt 1.6 the manifest does not say, and the root project's nodes come first."""
        packages = (node.package_name for node in self.everything.values())
        return self.metadata.project_name or shown(next(filter(None, packages), ""))

    @cached_property
    def everything(self) -> dict[str, Node]:
        """The enabled nodes of every kind, by unique id."""
        kinds: Iterable[Mapping[str, Node]] = (
            *(self.nodes, self.sources, self.exposures, self.unit_tests),
            *(self.metrics, self.semantic_models, self.saved_queries, self.functions),
        )
        return {
            name: UpstreamModel.of(node) if self._is_of_another_project(node) else node
            for kind in kinds
            for name, node in kind.items()
            if node.config.enabled
        }

    @cached_property
    def tables(self) -> dict[str, Node]:
        """Sources, seeds, models and snapshots. Sorted, since a partial parse changes dbt's own order."""
        return {
            name: node
            for name, node in sorted(self.everything.items())
            if isinstance(node, Source) or node.resource_type in TABLE_TYPES
        }

    def dated(self, at: datetime) -> "Manifest":
        return self.model_copy(update={"metadata": self.metadata.model_copy(update={"generated_at": at})})

    def owner_of(self, node: Node) -> str | None:
        return node.owned_by or self._owners_of_groups.get(node.group or node.config.group or "")

    def tested_by(self, test: Node) -> Iterable[str]:
        """Return the tables that a test is about.

        A source's test has no attached node, and a relationships test also depends on the other table.
        """
        if test.attached_node:
            return [test.attached_node]
        tested = test.depends_on.nodes
        declared_on = (test.file_key_name or "").removeprefix("sources.")
        sources = [
            name for name in tested if name in self.sources and self.sources[name].source_name == declared_on
        ]
        return sources[-1:] or tested

    def parents(self, name: str) -> Iterable[str]:
        return self.everything[name].depends_on.nodes if name in self.everything else ()

    def children(self, name: str) -> Iterable[str]:
        return self._children.get(name, ())

    def compiled_into(self, name: str) -> Iterable[str]:
        """The tables that read an ephemeral model."""
        is_ephemeral = name in self.tables and self.tables[name].is_ephemeral
        return (each for each in self.children(name) if each in self.tables) if is_ephemeral else ()

    def _is_of_another_project(self, node: Node) -> bool:
        """dbt Mesh lists such a model with no file. Its config says `view`, whatever it really is."""
        is_foreign = node.package_name not in ("", self.metadata.project_name or node.package_name)
        return node.resource_type == "model" and is_foreign and not node.original_file_path

    @cached_property
    def _owners_of_groups(self) -> dict[str, str | None]:
        return {group.name: group.owned_by for group in self.groups.values()}

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for name, node in self.everything.items():
            for parent in node.depends_on.nodes:
                children.setdefault(parent, []).append(name)
        return children


def walk(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """The starts, and all that can be reached from them."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for name in queue:
        new = [each for each in dict.fromkeys(neighbours(name)) if each not in seen]
        seen.update(new)
        queue += new
    return queue


def parse_manifest(content: bytes) -> Manifest:
    """Raises ManifestError."""
    with failing_as(ManifestError):
        manifest = parse(Manifest, content, "a dbt manifest")
    if (count := len(manifest.tables) + len(manifest.exposures)) > MAX_NODES:
        raise ManifestError(f"It has {count:,} tables and exposures. The limit is {MAX_NODES:,}.")
    if any(total > 2 * MAX_LINKS for total in accumulate(_links(manifest))):
        raise ManifestError(
            f"It has more than {2 * MAX_LINKS:,} links between its nodes, which is the limit. "
            "Each use of an ephemeral model repeats the links of that model."
        )
    return manifest


def _links(manifest: Manifest) -> Iterator[int]:
    """Yield each node's number of links. Links through an ephemeral model are multiplied out."""
    unbuilt = {
        name for name, node in manifest.everything.items() if name not in manifest.tables or node.is_ephemeral
    }
    for node in manifest.everything.values():
        yield len(node.depends_on.nodes)
        if hidden := unbuilt.intersection([*node.depends_on.nodes, node.attached_node]):
            reached = walk(hidden, lambda name: manifest.parents(name) if name in unbuilt else ())
            yield sum(
                len(manifest.everything[name].depends_on.nodes) for name in unbuilt.intersection(reached)
            )
            if node.resource_type in TEST_TYPES:
                yield len(walk(hidden, manifest.compiled_into))
