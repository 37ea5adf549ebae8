"""Reads a git repository. Nothing here changes its index, its working tree or its refs."""

import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import processes
from false_green import Invalid

WORKING_TREE = "."
_GIT_SECONDS = 60


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        if not folder.is_dir():
            raise Invalid(f"{folder} is not a folder; name the repository with --repo")
        root = cls(folder)._git("finding the repository (see --repo)", "rev-parse", "--show-toplevel")
        return cls(Path(root).resolve())

    def commit_of(self, ref: str) -> str:
        name = "HEAD" if ref == WORKING_TREE else ref
        # In two steps, because a suffix would become part of a search such as :/text.
        named = self._git(f"looking up {ref!r}", "rev-parse", "--verify", "--end-of-options", name)
        return self._git(f"looking up {ref!r}", "rev-parse", "--verify", f"{named}^{{commit}}")

    def has_changes(self) -> bool:
        return bool(self._git("reading the working tree", "--no-optional-locks", "status", "--porcelain"))

    def has_state(self, name: str) -> bool:
        """Whether git keeps a file such as BISECT_START."""
        return (self.root / self._git("reading git's state", "rev-parse", "--git-path", name)).exists()

    def changes_within_bisection(self, folder: Path) -> bool:
        if not self.has_state("BISECT_START"):
            return False
        options = ("--bisect", "--full-history", "--format=%H", "--max-count=1")
        return bool(self._git("reading the bisection", "log", *options, "--", str(folder)))

    def export_commit(self, commit: str, target: Path) -> None:
        archive = target.with_suffix(".tar")
        # The tree, because tarfile cannot open the archive of a commit that has no files.
        self._git(f"exporting {commit}", "archive", "--format=tar", f"--output={archive}", f"{commit}:")
        try:
            with tarfile.open(archive) as tar:
                tar.extraction_filter = getattr(tarfile, "data_filter", None)  # absent before Python 3.11.4
                tar.extractall(target)
        except tarfile.TarError as error:
            raise Invalid(f"exporting {commit} failed: {error}") from None

    def export_working_tree(self, target: Path) -> None:
        """Tracked and new files as they are now, without the ignored ones."""
        options = ("-z", "--cached", "--others", "--exclude-standard")
        for name in set(self._git("listing the working tree", "ls-files", *options).split("\0")):
            if (self.root / name).is_file():  # Deleted files are still listed.
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.root / name, target / name)

    def _git(self, purpose: str, *args: str) -> str:
        return os.fsdecode(processes.run(purpose, ["git", *args], self.root, _GIT_SECONDS)).rstrip("\n")
