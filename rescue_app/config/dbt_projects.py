"""Each dbt project's current manifest: the one in its folder, or an uploaded one if that is newer."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL

from rescue_app import databases
from rescue_app.config.document import Document
from rescue_app.config.schema import SettingsFile
from rescue_app.dbt.manifest import Manifest, ManifestError
from rescue_app.dbt.manifest_file import Stamp, read_manifest_patiently, stamp_of
from rescue_app.dbt.packing import unpack
from rescue_app.runtime.redaction import Redactor
from rescue_app.store import Store, StoreError

_NEVER = datetime.fromtimestamp(0, UTC)
_STORE_SECONDS = 5.0
_UNREAD = "A newer manifest may have been uploaded, but the store cannot be read"
_NO_FILE = "Run `dbt parse`. If dbt runs on another machine, remove `artifacts` and upload the manifest."


@dataclass(frozen=True)
class DbtProject:
    manifest_file: Path | None  # None where the artifacts only come by upload
    in_folder: Manifest | None = field(default=None, repr=False)
    uploaded: Manifest | None = field(default=None, repr=False)
    stamp: Stamp | None = None  # of the file, from before it was read
    problem: str | None = None  # why `manifest` may not be the current one

    @property
    def folder(self) -> Path | None:
        return self.manifest_file.parent if self.manifest_file else None

    @property
    def manifest(self) -> Manifest | None:
        """None until the first upload."""
        return max(filter(None, (self.in_folder, self.uploaded)), key=_written_at, default=None)

    @property
    def written_at(self) -> datetime:
        return _written_at(self.manifest) if self.manifest else _NEVER

    @property
    def name(self) -> str:
        """dbt's own name for it."""
        return self.manifest.project_name if self.manifest else ""

    @property
    def may_lack_an_upload(self) -> bool:
        return (self.problem or "").startswith(_UNREAD)

    def with_upload(self, pipeline: str, store: Store) -> "DbtProject":
        """Raises StoreError and ManifestError."""
        packed = store.readers.within(
            _STORE_SECONDS, store.dbt_manifests.newer_than, pipeline, self.written_at
        )
        return replace(self, uploaded=unpack(packed)) if packed else self


def _written_at(manifest: Manifest) -> datetime:
    return manifest.metadata.generated_at or _NEVER


def read_projects(
    document: Document, file: SettingsFile, store: URL | None, known: Mapping[str, DbtProject] | None = None
) -> dict[str, DbtProject]:
    """Read each project's manifest, unless it is already `known`. Raises ConfigError.

    Without a store, uploaded manifests are left out.
    """
    beside = document.path.absolute().parent
    projects = {
        name: DbtProject(beside / each.dbt.artifacts / each.dbt.manifest if each.dbt.artifacts else None)
        for name, each in file.pipelines.items()
        if each.dbt
    }
    kept = {
        name: project
        for name, project in (known or {}).items()
        if name in projects and project.manifest_file == projects[name].manifest_file
    }
    if (
        projects.keys() - kept
        and store
        and (store.get_backend_name() != "sqlite" or Path(store.database or "").exists())
    ):
        projects = _with_uploads(projects, store)
    for name, project in projects.items():
        path = project.manifest_file
        if name not in kept and path and ((stamp := stamp_of(path)) or not project.uploaded):
            try:
                projects[name] = replace(project, in_folder=read_manifest_patiently(path), stamp=stamp)
            except ManifestError as error:
                hint = "Run `dbt parse` to write it again." if stamp else project.problem or _NO_FILE
                document.complain(("pipelines", name, "dbt", "artifacts"), f"{path}: {error} {hint}")
    document.raise_problems()
    return projects | kept


def _with_uploads(projects: Mapping[str, DbtProject], url: URL) -> dict[str, DbtProject]:
    try:
        with closing(Store(url, Redactor(databases.secrets_of(url)))) as store:
            return {name: project.with_upload(name, store) for name, project in projects.items()}
    except (StoreError, ManifestError) as error:
        return {name: replace(project, problem=uploads_unread(error)) for name, project in projects.items()}


def uploads_unread(error: Exception) -> str:
    return f"{_UNREAD}: {str(error).rstrip('.')}."
