"""Paths into a JSON value, such as `items[0].name`, and patterns over them, such as `**.*At`."""

import json
import re
from fnmatch import fnmatchcase

Steps = tuple[str | int, ...]

ANY_ITEM = "[*]"
ANY_DEPTH = "**"
MISSING = object()  # An absent field is not the same as null.

_KEY = r"[^.\[\]\s]+"
_STEP = re.compile(rf'\.(?P<key>{_KEY})|\[(?P<index>[0-9]+)\]|\[\*?\]|\[(?P<quoted>"(?:[^"\\]|\\.)*")\]')


def parse_path(text: str) -> Steps:
    rest = text if text.startswith("[") else f".{text}"
    steps: list[str | int] = []
    while rest:
        step = _STEP.match(rest)
        if not step:
            raise ValueError(f'{text!r} is not a path such as items[0].name or tags["a.b"]')
        if step["index"]:
            steps.append(int(step["index"]))
        elif step["quoted"]:
            steps.append(json.loads(step["quoted"]))
        else:
            steps.append(step["key"] or ANY_ITEM)
        rest = rest[step.end() :]
    return tuple(steps)


def format_path(path: Steps) -> str:
    text = "".join(
        f".{step}" if isinstance(step, str) and re.fullmatch(r"[\w-]+", step) else f"[{json.dumps(step)}]"
        for step in path
    )
    return text.removeprefix(".") or "the whole value"


def has_wildcard(path: Steps) -> bool:
    return any(isinstance(step, str) and "*" in step for step in path)


def children(value: object) -> dict[str | int, object]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def look_up(value: object, path: Steps) -> object:
    for step in path:
        value = children(value).get(step, MISSING)
    return value


def matches(pattern: Steps, path: Steps) -> bool:
    if not pattern:
        return not path
    if pattern[0] == ANY_DEPTH:
        return any(matches(pattern[1:], path[skipped:]) for skipped in range(len(path) + 1))
    return bool(path) and _step_matches(pattern[0], path[0]) and matches(pattern[1:], path[1:])


def _step_matches(wanted: str | int, step: str | int) -> bool:
    if wanted == ANY_ITEM:
        return isinstance(step, int)
    if isinstance(wanted, str) and isinstance(step, str):
        return wanted == step or fnmatchcase(step, wanted)
    return wanted in (step, "*")
