"""Installs each build in a virtual environment of its own."""

import contextlib
import functools
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import processes
from false_green import Invalid

_CONSTRAINTS = "constraints.txt"
_PACKAGING_FILES = ("pyproject.toml", _CONSTRAINTS)
# These would install somewhere else, or let another copy of a package pass for installed.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER")


class Installer:
    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self._seconds = folder, seconds
        self._environment = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
        self._installed: dict[tuple[bytes, ...], Path] = {}

    def install(self, source: Path, venv: Path) -> Path:
        """The build's `rescue` command."""
        if not (source / "pyproject.toml").is_file():
            raise Invalid("there is no pyproject.toml to install")
        self._run("making an environment", [sys.executable, "-m", "venv", "--without-pip", venv], source)
        # Only a build that asks for exactly the same dependencies may lend them: with any other, a
        # leftover package could hide one that this build forgot to declare.
        packaging = tuple((source / n).read_bytes() for n in _PACKAGING_FILES if (source / n).is_file())
        if twin := self._installed.get(packaging):
            shutil.copytree(_packages(twin), _packages(venv), copy_function=_link, dirs_exist_ok=True)
        # pip replaces the twin's copy of the product, because this one comes from another folder.
        pins = ["--constraint", _CONSTRAINTS] if (source / _CONSTRAINTS).is_file() else []
        self._run("installing", [*self._install_command(venv / "bin" / "python"), *pins, "."], source)
        self._installed.setdefault(packaging, venv)
        if not (command := venv / "bin" / "rescue").is_file():
            raise Invalid("the package installs no `rescue` command")
        return command

    def _install_command(self, python: Path) -> list[str | Path]:
        # Compiling every module takes longer than compiling the few that get imported.
        options = ["--quiet", "--no-compile", "--no-input", "--disable-pip-version-check"]
        return [self._python_with_pip, "-m", "pip", "--python", python, "install", *options]

    @functools.cached_property
    def _python_with_pip(self) -> Path:
        with contextlib.suppress(Invalid):
            probe = [sys.executable, "-m", "pip", "--python", sys.executable, "--version"]
            self._run("looking for pip", probe, self._folder)
            return Path(sys.executable)
        self._run("setting up pip", [sys.executable, "-m", "venv", "pip-environment"], self._folder)
        return self._folder / "pip-environment" / "bin" / "python"

    def _run(self, purpose: str, command: processes.Command, cwd: Path) -> None:
        processes.run(purpose, command, cwd, self._seconds, self._environment)


def _packages(venv: Path) -> str:
    return sysconfig.get_path("purelib", "venv", {"base": str(venv)})


def _link(source: str, target: str) -> None:
    """pip unlinks a file before it replaces it, so a hard link never changes the twin."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
