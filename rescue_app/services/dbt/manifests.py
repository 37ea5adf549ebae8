"""Keeps a running process on each dbt project's current manifest."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from rescue_app.config import ConfigError, DbtProject, Settings
from rescue_app.config.dbt_projects import uploads_unread
from rescue_app.core import format
from rescue_app.core.graph import Graph
from rescue_app.dbt.manifest import Manifest, ManifestError
from rescue_app.dbt.manifest_file import Stamp, read_manifest, stamp_of
from rescue_app.dbt.packing import pack
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.redaction import Redactor
from rescue_app.store import Store, StoreError
from rescue_app.store.dbt_manifests import PackedManifest

MANIFEST_POLL_SECONDS = 2.0
_POLLS_BETWEEN_RETRIES = 15  # of a file that could not be read and has not changed since

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Failure:
    stamp: Stamp | None
    cause: str
    polls: int  # in a row


class Manifests:
    """Calls `use` with new settings whenever the graph, or what is wrong with a manifest, has changed."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        redact: Redactor,
        clock: Clock,
        use: Callable[[Settings], None],
    ) -> None:
        self._settings, self._store, self._redact, self._clock, self._use = (
            settings,
            store,
            redact,
            clock,
            use,
        )
        self._found = dict(settings.dbt_projects)  # the newest that could be read, in use or not
        self._failures: dict[str, _Failure] = {}
        self._lock = threading.Lock()

    def poll(self) -> None:
        with self._lock:
            found = {name: self._look(name, project) for name, project in self._found.items()}
            has_news = any(_differ(project, self._found[name]) for name, project in found.items())
            self._found = found
            if has_news:
                self._adopt(found)

    @property
    def found(self) -> Mapping[str, DbtProject]:
        return self._found

    def rebase(self, settings: Settings) -> None:
        """Switch to edited settings. The lock keeps a poll from bringing the old ones back."""
        with self._lock:
            self._use(settings)
            self._settings, self._found = settings, dict(settings.dbt_projects)

    def admit(self, pipeline: str, manifest: Manifest) -> PackedManifest | str | None:
        """Return an uploaded manifest packed for the store, or why it is not used.

        Return None if it is in use already.
        """
        settings, now = self._settings, self._clock()
        if (project := settings.dbt_projects.get(pipeline)) is None:
            return f"The manifest was not used: {pipeline} has just been removed from the settings."
        # A manifest dated in the future would keep every later one out.
        manifest = manifest.dated(min(manifest.metadata.generated_at or now, now))
        uploaded = DbtProject(project.manifest_file, uploaded=manifest)
        if project.name and manifest.project_name != project.name:
            return f"The manifest was not used: it is of another dbt project than {pipeline}'s."
        if uploaded.written_at <= project.written_at:
            return None if uploaded.written_at == project.written_at else "A newer manifest is in use."
        try:
            settings.with_projects({**settings.dbt_projects, pipeline: uploaded})
        except ConfigError as error:
            return f"The manifest was not used. {self._misfit(error)}"
        return PackedManifest(uploaded.written_at, pack(manifest, self._redact))

    def admit_unless_shared(self, pipeline: str, manifest: Manifest) -> PackedManifest | str | None:
        """Like `admit`, but skip a project with a folder, because every process reads that folder itself."""
        return None if self._settings.dbt_projects[pipeline].folder else self.admit(pipeline, manifest)

    def _look(self, name: str, project: DbtProject) -> DbtProject:
        project, problem = self._with_file(name, project), None
        try:
            project = project.with_upload(name, self._store)
        except (StoreError, ManifestError) as error:
            problem = uploads_unread(error) if project.uploaded or not project.in_folder else None
        failure = self._failures.get(name)
        # One failure may be dbt writing the file. And where uploads are in use, there need be no file.
        if failure and failure.polls > 1 and (failure.stamp or project.manifest is project.in_folder):
            problem = f"{project.manifest_file}: {failure.cause} {_in_use(project)} Run `dbt parse`."
        return replace(project, problem=problem and self._redact.line(problem, 900))

    def _with_file(self, name: str, project: DbtProject) -> DbtProject:
        if (path := project.manifest_file) is None:
            return project
        stamp, failure = stamp_of(path), self._failures.pop(name, None)
        if failure and failure.stamp == stamp and failure.polls % _POLLS_BETWEEN_RETRIES:
            self._failures[name] = replace(failure, polls=failure.polls + 1)
        elif failure or stamp is None or stamp != project.stamp:
            try:
                return replace(project, in_folder=read_manifest(path), stamp=stamp)
            except ManifestError as error:
                self._failures[name] = _Failure(stamp, str(error), failure.polls + 1 if failure else 1)
        return project

    def _adopt(self, found: Mapping[str, DbtProject]) -> None:
        before = self._settings
        try:
            settings = before.with_projects(found)
        except ConfigError as error:
            kept = {
                name: found[name]
                if found[name].manifest is project.manifest
                else replace(project, problem=f"{self._misfit(error)} {_in_use(project)}")
                for name, project in before.dbt_projects.items()
            }
            settings = before.with_projects(kept)
        for name, project in settings.dbt_projects.items():
            if project.problem and project.problem != before.dbt_projects[name].problem:
                log.warning("The dbt manifest of %s is not followed. %s", name, project.problem)
        self._settings = settings
        if _described(settings.graph) != _described(before.graph):
            self._use(settings)

    def _misfit(self, error: ConfigError) -> str:
        return (
            f"The settings do not fit the new manifest: {self._redact.line(str(error).splitlines()[0], 600)}"
        )


def _differ(one: DbtProject, other: DbtProject) -> bool:
    return one.manifest is not other.manifest or one.problem != other.problem


def _in_use(project: DbtProject) -> str:
    written = project.manifest.metadata.generated_at if project.manifest else None
    return f"The last good manifest{f', of {format.moment(written)},' if written else ''} is still in use."


def _described(graph: Graph) -> str:
    """Return text to compare graphs by. Equality ignores fields that void no verdict, such as checksums."""
    return repr((graph.pipelines, graph.nodes))
