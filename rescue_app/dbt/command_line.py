"""What a dbt command line asks for, and where dbt will put its files."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from rescue_app.core.dbt_runs.history import Command

# `compile`, `docs generate`, `show` and `clone` also report success, with nothing built from its inputs.
BUILDING = ("build", "run", "test", "seed", "snapshot", "retry")
_OTHERS = (
    "clean",
    "clone",
    "compile",
    "debug",
    "deps",
    "docs",
    "init",
    "list",
    "ls",
    "parse",
    "show",
    "source",
)
_COMMANDS = (*BUILDING, *_OTHERS, "run-operation")
_TAKE_A_NAME = (
    "--target",
    "-t",
    "--profile",
    "--profiles-dir",
    "--project-dir",
    "--log-path",
    "--target-path",
)
_PROJECT_FILE = "dbt_project.yml"
_ENV_VAR = re.compile(r"""\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}""")


@dataclass(frozen=True)
class CommandLine:
    arguments: Sequence[str]
    environment: Mapping[str, str]

    @property
    def builds(self) -> bool:
        return self.command.which in BUILDING and not {"-h", "--help"} & set(self.arguments)

    @cached_property
    def command(self) -> Command:
        words = (word for before, word in pairwise(["", *self.arguments]) if before not in _TAKE_A_NAME)
        return Command(
            which=next((word for word in words if word in _COMMANDS), ""),
            select=self._words("--select", "-s", "--models", "--model", "-m"),
            exclude=self._words("--exclude"),
            selector=self._last("--selector") or "",
        )

    @property
    def target(self) -> str:
        return self._option("target", "-t") or ""

    @property
    def is_trial(self) -> bool:
        """Whether it builds on no rows, or on a sample."""
        is_empty = "--empty" in self.arguments or (self._option("empty") or "").lower() in (
            "1",
            "true",
            "yes",
        )
        return bool(self._option("sample")) or (is_empty and "--no-empty" not in self.arguments)

    @cached_property
    def default_target(self) -> str | None:
        """None if profiles.yml does not plainly say."""
        here = Path.cwd() if Path("profiles.yml").exists() else Path.home() / ".dbt"
        profiles = _read_yaml(Path(self._option("profiles-dir") or here, "profiles.yml"))
        profile = profiles.get(self._option("profile") or self._setting(self._project, "profile"))
        return self._setting(profile, "target") if isinstance(profile, dict) else None

    @cached_property
    def project_name(self) -> str:
        return self._setting(self._project, "name") or ""

    @cached_property
    def artifacts(self) -> Path:
        given = self._option("target-path") or self._setting(self._project, "target-path")
        return self._project_folder / (given or "target")

    @cached_property
    def log(self) -> Path:
        usual = self._project_folder / (self._setting(self._project, "log-path") or "logs")
        return Path(self._option("log-path") or usual, "dbt.log")

    @cached_property
    def _project_folder(self) -> Path:
        if given := self._option("project-dir"):
            return Path(given).absolute()
        here = Path.cwd()
        return next((each for each in (here, *here.parents) if os.path.exists(each / _PROJECT_FILE)), here)

    @cached_property
    def _project(self) -> dict[Any, Any]:
        return _read_yaml(self._project_folder / _PROJECT_FILE)

    def _setting(self, section: Mapping[Any, Any], key: str) -> str | None:
        if not isinstance(value := section.get(key), str):
            return None
        filled = _ENV_VAR.sub(lambda call: self.environment.get(call[1], call[2] or ""), value)
        return None if "{{" in filled else filled

    def _option(self, name: str, *short: str) -> str | None:
        variable = name.upper().replace("-", "_")
        variables = (self.environment.get(prefix + variable) for prefix in ("DBT_ENGINE_", "DBT_"))
        return self._last(f"--{name}", *short) or next(filter(None, variables), None)

    def _last(self, *names: str) -> str | None:
        return next((values[0] for values in reversed(self._given(names)) if values), None)

    def _words(self, *names: str) -> tuple[str, ...]:
        return tuple(word for values in self._given(names) for value in values for word in value.split())

    def _given(self, names: Sequence[str]) -> list[list[str]]:
        """For each use of the option, the words from there to the next option."""
        found = []
        for place, word in enumerate(self.arguments):
            name, _, joined = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
            if name in names:
                rest = takewhile(lambda each: not each.startswith("-"), self.arguments[place + 1 :])
                found.append([*filter(None, [joined]), *rest])
        return found


def _read_yaml(path: Path) -> dict[Any, Any]:
    from ruamel.yaml import YAML  # slow to import, and not needed before dbt starts
    from ruamel.yaml.error import YAMLError

    reader = YAML(typ="safe")
    reader.allow_duplicate_keys = True
    with suppress(OSError, ValueError, YAMLError):
        if isinstance(content := reader.load(path.read_bytes()), dict):
            return content
    return {}
