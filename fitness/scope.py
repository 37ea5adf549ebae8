"""The files that a rubric's globs name, and their recent changes, as git sees them."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_COMMITS_LISTED = 10
# Common git settings would otherwise change the diff, and with it the input's digest.
_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--full-index", "--no-prefix")


class ScopeError(Exception):
    """The scope cannot be read whole."""


@dataclass(frozen=True)
class Scope:
    files: Mapping[str, str]
    changes: str


class Tree:
    def __init__(self, inside: Path) -> None:
        self.root = inside
        self.root = Path(self._git("rev-parse", "--show-toplevel").rstrip("\n"))

    def commit(self, ref: str) -> str | None:
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return self._git(*asked, allowed=(0, 1)).strip() or None

    def read(self, globs: Sequence[str], since: str | None) -> Scope:
        """`since` is a commit. Without it, changes start at the last commit that touched the scope."""
        # A glob that a rename has emptied would otherwise shrink the review unnoticed.
        for glob in globs:
            if not glob.startswith("!") and not self._paths([glob]):
                raise ScopeError(f"{glob} matches no file. Files that git ignores are never in a scope.")
        files = {path: self._text(path) for path in self._paths(globs)}
        if not files:
            raise ScopeError("The globs that start with ! leave no file in the scope.")
        return Scope(files, self._changes(_pathspecs(globs), since))

    def _paths(self, globs: Sequence[str]) -> list[str]:
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", *_pathspecs(globs))
        # The index still lists a file that was deleted and not yet committed.
        return sorted({path for path in listed.split("\0") if path and (self.root / path).exists()})

    def _text(self, path: str) -> str:
        file, leave_out = self.root / path, f'Leave it out with "!{path}".'
        if file.resolve() != file:
            raise ScopeError(f"{path} is a link, which could lead out of the repository. {leave_out}")
        try:
            return file.read_text(encoding="utf-8")
        except UnicodeDecodeError:
            raise ScopeError(f"{path} is not UTF-8 text. {leave_out}") from None
        except OSError as error:
            raise ScopeError(f"Cannot read {path}: {error.strerror}. {leave_out}") from None

    def _changes(self, pathspecs: Sequence[str], since: str | None) -> str:
        if self.commit("HEAD") is None:
            return "Nothing is committed yet."
        log = ("log", "--no-show-signature", "--no-follow", f"--max-count={_COMMITS_LISTED}")
        commits = self._git(*log, "--format=%H %s", *pathspecs)
        base = since or (commits and self.commit(f"{commits.split()[0]}^"))
        if not base:
            # The scope is as old as the history, or the clone is shallow.
            base = commits.split()[0] if commits else "HEAD"
        changed = self._git("diff", *_PLAIN, "--name-status", base, *pathspecs)
        # An added file is in the scope in full already.
        diff = self._git("diff", *_PLAIN, "--unified=1", "--diff-filter=a", base, *pathspecs)
        return f"Latest commits in this scope:\n{commits}\nChanged since {base}:\n{changed}\n{diff}"

    def _git(self, *arguments: str, allowed: Sequence[int] = (0,)) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self.root, capture_output=True, encoding="utf-8", errors="replace"
            )
        except OSError as error:
            raise ScopeError(f"Cannot run git: {error.strerror}.") from None
        if done.returncode not in allowed:
            raise ScopeError(f"git {arguments[0]} failed: {done.stderr.strip()}")
        return done.stdout


def _pathspecs(globs: Sequence[str]) -> list[str]:
    return ["--", *(f":(glob,exclude){g[1:]}" if g.startswith("!") else f":(glob){g}" for g in globs)]
