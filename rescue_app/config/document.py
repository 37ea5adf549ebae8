"""The settings file as plain values, with the line that each came from."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from rescue_app.config import released, slips
from rescue_app.config.suggestions import suggest
from rescue_app.core.escape import UNPRINTABLE
from rescue_app.runtime.redaction import Redactor

Place = tuple[str | int, ...]

MAX_MIB = 5
MAX_DEPTH = 20
MAX_VALUES = 500_000
MAX_CHARACTERS = 20_000_000  # once aliases and variables are expanded
_MAX_PROBLEMS = 1000
_MAX_REPORTED = 20
_USUAL_VARIABLE = re.compile(r"[A-Z]+|[A-Z0-9]+(_[A-Z0-9]+)+|[a-z]+(_[a-z]+)+")
_VARIABLE = re.compile(r"\$(\$)?\{([^}]*)\}")


class ConfigError(Exception):
    """Bad settings. The message gives file, line and a hint, and holds no secret."""


class _TooManyValues(Exception):
    pass


class _CountingComposer(Composer):
    """A node takes hundreds of bytes, so the limit must hold while the file is still being parsed."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += index is not None  # a key has no index
        if self.values > MAX_VALUES:
            raise _TooManyValues
        return super().compose_node(parent, index)


def read_content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MIB * 2**20 + 1)
    except FileNotFoundError:
        raise ConfigError(f"{path}: No such file. Write one, or name yours with --config.") from None
    except OSError as error:
        raise ConfigError(f"{path}: Cannot read it: {error.strerror}.") from None
    if len(content) > MAX_MIB * 2**20:
        raise ConfigError(f"{path}: The file is over {MAX_MIB} MiB.")
    return content


@dataclass
class Document:
    path: Path
    environment: Mapping[str, str]
    needs_credentials: bool = True
    content: bytes | None = field(default=None, repr=False)  # None until the file is read
    lines: dict[Place, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    _substituted: dict[str, str] = field(default_factory=dict)
    _not_to_quote: dict[str, str] = field(default_factory=dict, repr=False)
    _characters: int = 0

    def read(self) -> Any:
        """Every scalar stays text, so that a secret such as 0123 or 1e5 is not read as a number."""
        if self.content is None:
            self.content = read_content(self.path)
        try:
            parser = YAML(typ="safe", pure=True)
            parser.Composer = _CountingComposer
            root = parser.compose(released.upgraded(self.content))
        except _TooManyValues:
            raise ConfigError(f"{self.path}: It holds more than {MAX_VALUES:,} values.") from None
        except ReaderError as error:
            where = f"byte {error.position}"
            raise ConfigError(
                f"{self.path}: Cannot read the character at {where}. Save it as UTF-8."
            ) from None
        except MarkedYAMLError as error:
            line, problem = slips.syntax_error(error)
            raise ConfigError(f"{self.path}:{line}: {problem}") from None
        except RecursionError:
            raise ConfigError(f"{self.path}: It is nested more than {MAX_DEPTH} levels deep.") from None
        values = self._convert(root, ()) if root else {}
        self.raise_problems()
        return values

    def complain(self, place: Place, message: str, line: int | None = None) -> None:
        known = next((place[:size] for size in range(len(place), 0, -1) if place[:size] in self.lines), ())
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:500]}" for step in place).lstrip(
            "."
        )
        # A variable put in the wrong place may hold a secret, so it is shown by name.
        for value, name in self._substituted.items():
            message = message.replace(f"'{value}'", f"the value of ${{{name}}}")
        text = f"{where}: {message}" if where else message
        for typed, shown in self._not_to_quote.items():
            text = text.replace(typed, shown)
        self.problems.append((line or self.lines.get(known, 1), Redactor(()).line(text, 500)))

    def knows(self, noun: str, name: str, known: Collection[str], place: Place) -> bool:
        """Complains if `name` is not among `known`."""
        if name not in known:
            self.complain(place, f"No {noun} is called '{name}'. {suggest(name, known)}")
        return name in known

    def raise_problems(self) -> None:
        if self.problems:
            lines = [f"{self.path}:{line}: {text}" for line, text in sorted(set(self.problems))]
            more = [f"... and {len(lines) - _MAX_REPORTED} more"] if len(lines) > _MAX_REPORTED else []
            raise ConfigError("\n".join(lines[:_MAX_REPORTED] + more))

    def _convert(self, node: Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(place) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            limits = f"more than {MAX_DEPTH} levels deep, or expands to more than {MAX_VALUES:,} values"
            raise ConfigError(f"{self.path}:{node.start_mark.line + 1}: It is nested {limits}.")
        if not str(node.tag).startswith("tag:yaml.org"):
            self.complain(place, "A value that starts with ! needs quotes.")
        if isinstance(node, ScalarNode):
            self._not_to_quote |= slips.not_to_quote(node.value)
            if slip := slips.slip_in_text(node):
                self.complain(place, slip)
            return None if str(node.tag).endswith(":null") else self._substitute(node.value, place)
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        return [self._convert(item, (*place, index)) for index, item in enumerate(node.value)]

    def _spend(self, text: str, place: Place) -> str:
        """Stops a small file that expands, through aliases or variables, into much text or many problems."""
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            limit = f"more than {MAX_CHARACTERS:,} characters"
            line = self.lines.get(place, 1)
            raise ConfigError(f"{self.path}:{line}: Its aliases and variables expand to {limit}.")
        if len(self.problems) > _MAX_PROBLEMS:
            self.raise_problems()
        return text

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            key = self._spend(key_node.value if isinstance(key_node, ScalarNode) else "", place)
            if not isinstance(key_node, ScalarNode):
                self.complain(place, "A key must be plain text.", line)
                continue
            self._not_to_quote |= slips.not_to_quote(key_node.value)
            if slip := slips.slip_in_entry(node, key_node, value_node) or slips.slip_in_text(key_node):
                self.complain(place, slip, line)
                continue
            if key in own:
                first = self.lines[(*place, key)]
                self.complain(
                    (*place, key), f"This key is repeated; it is first on line {first}. Keep one.", line
                )
                continue
            self.lines[(*place, key)] = line
            own[key] = self._convert(value_node, (*place, key))
        shared = own.pop("<<", [])
        for defaults in shared if isinstance(shared, list) else [shared]:
            if isinstance(defaults, dict):
                merged = defaults | merged
            else:
                self.complain((*place, "<<"), "Only mappings can be merged.")
        return merged | own

    def _substitute(self, text: str, place: Place) -> str:
        def value_of(match: re.Match[str]) -> str:
            escaped, name = match.groups()
            if escaped:
                return match[0][1:]
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                self.complain(place, "Write a variable as ${NAME}, or $${ for the characters themselves.")
            elif not self.environment.get(name):
                if not self.needs_credentials and _holds_credentials(place):
                    return match[0]
                state = "empty" if name in self.environment else "not set"
                # A literal secret may have been typed between the braces.
                is_shown = _USUAL_VARIABLE.fullmatch(name) or not _holds_credentials(place)
                shown = name if is_shown else "that this names"
                self.complain(place, f"The variable {shown} is {state}. Export it before you run rescue.")
            return self._spend(self.environment.get(name, ""), place)

        result = _VARIABLE.sub(value_of, self._spend(text, place)).strip()
        # JSON, which is also YAML, writes an emoji as two escapes.
        result = result.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if odd := UNPRINTABLE.search(result):
            self.complain(place, f"This holds the unprintable character U+{ord(odd[0]):04X}. Remove it.")
        if variable := _VARIABLE.search(text):
            self._substituted[result] = variable[2]
        return result


def _holds_credentials(place: Place) -> bool:
    return place[:1] in (("store",), ("connectors",)) or any(
        str(key).endswith(slips.CREDENTIAL_KEYS) for key in place[-1:]
    )
