"""Reads and compares JSON by JSON's rules rather than Python's."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

from .paths import MISSING, Steps, children, format_path, matches

MAX_SHOWN_CHARACTERS = 120


def parse_json(raw: bytes) -> Any:
    """Raises ValueError for NaN, infinities and repeated keys too, which no comparison can be fair to."""
    try:
        return json.loads(raw, parse_float=_finite, parse_constant=_finite, object_pairs_hook=unique_keys)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is repeated in the object that starts {show(found)}")
        found[key] = value
    return found


def is_number(value: object) -> TypeGuard[float]:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def show(value: object) -> str:
    text = "nothing" if value is MISSING else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_SHOWN_CHARACTERS else f"{text[:MAX_SHOWN_CHARACTERS]}..."


@dataclass(frozen=True)
class Difference:
    path: Steps
    left: object
    right: object

    def describe(self, left_label: str, right_label: str) -> str:
        return f"{format_path(self.path)}: {left_label} {show(self.left)}, {right_label} {show(self.right)}"


def is_ignored(path: Steps, ignore: Sequence[Steps]) -> bool:
    return any(matches(pattern, path) for pattern in ignore)


def differences(
    left: object, right: object, ignore: Sequence[Steps] = (), path: Steps = ()
) -> Iterator[Difference]:
    """Key order does not matter and 1 equals 1.0; list order matters and true is not 1."""
    if is_ignored(path, ignore):
        return
    if isinstance(left, dict | list) and type(left) is type(right):
        lefts, rights = children(left), children(right)
        for step in lefts | rights:
            yield from differences(lefts.get(step, MISSING), rights.get(step, MISSING), ignore, (*path, step))
    elif left != right or isinstance(left, bool) != isinstance(right, bool):
        yield Difference(path, left, right)


def is_wholly_ignored(value: object, ignore: Sequence[Steps], path: Steps = ()) -> bool:
    if is_ignored(path, ignore):
        return True
    inner = children(value)
    return bool(inner) and all(is_wholly_ignored(inner[step], ignore, (*path, step)) for step in inner)
