"""Reads a criteria file, and refuses one under which a verdict would mean nothing."""

import hashlib
import json
import operator
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from false_green import MAX_SECONDS, Invalid

from .paths import ANY_DEPTH, MISSING, Steps, has_wildcard, parse_path
from .values import is_number, show, unique_keys

METRIC_NAMES = ("p95_ms", "error_rate", "mismatches", "rerun_diffs")
OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Row:
    id: str
    metric: str
    op: str
    threshold: float
    source: str


@dataclass(frozen=True)
class Case:
    id: str
    method: str
    path: str
    body: object
    expect: dict[Steps, object]


@dataclass(frozen=True)
class Criteria:
    raw: bytes
    sha256: str
    rows: list[Row]
    cases: list[Case]
    requests: int
    time_limit_ms: float
    ignore: list[Steps]


class _Section:
    """One JSON object of the file. Its errors say where it is."""

    def __init__(self, place: str, value: object, keys: Collection[str]) -> None:
        self.place = place
        if not isinstance(value, dict):
            raise self.error(f"must be an object with {', '.join(keys)}, not {show(value)}")
        if unknown := [key for key in value if key not in keys]:
            raise self.error(f"unknown key {unknown[0]!r}; the keys are {', '.join(keys)}")
        self.values = value

    def error(self, cause: str) -> Invalid:
        return Invalid(f"{self.place}: {cause}")

    def get(self, key: str, wanted: str, accepts: Callable[[Any], object], default: object = MISSING) -> Any:
        value = self.values.get(key, default)
        if value is MISSING:
            raise self.error(f"{key} is missing; it must be {wanted}")
        if not accepts(value):
            raise self.error(f"{key} must be {wanted}, not {show(value)}")
        return value

    def text(self, key: str) -> Any:
        return self.get(key, "non-empty text", lambda value: isinstance(value, str) and value.strip())

    def choice(self, key: str, choices: Collection[str]) -> Any:
        return self.get(key, f"one of {', '.join(choices)}", lambda value: value in tuple(choices))

    def path(self, key: str, text: str) -> Steps:
        try:
            return parse_path(text)
        except ValueError as error:
            raise self.error(f"{key}: {error}") from None

    def table(self, key: str, columns: Collection[str]) -> Iterator["_Section"]:
        items = self.get(key, "a list of at least one row", lambda value: isinstance(value, list) and value)
        seen: dict[str, int] = {}
        for number, item in enumerate(items, 1):
            label = f" ({show(item['id'])})" if isinstance(item, dict) and "id" in item else ""
            row = _Section(f"{self.place}: {key} row {number}{label}", item, columns)
            if (first := seen.setdefault(row.text("id"), number)) != number:
                raise row.error(f"row {first} has the same id")
            yield row


def _read_row(section: _Section) -> Row:
    row = Row(
        id=section.text("id"),
        metric=section.choice("metric", METRIC_NAMES),
        op=section.choice("op", OPERATORS),
        threshold=section.get("threshold", "a number, 0 or more", lambda n: is_number(n) and n >= 0),
        source=section.text("source"),
    )
    if row.metric == "error_rate" and row.threshold > 1:
        raise section.error("error_rate is a fraction from 0 to 1; write 5% as 0.05")
    return row


def _read_case(section: _Section, needs_expectations: bool) -> Case:
    expect = section.get("expect", "an object of paths and values", lambda value: isinstance(value, dict), {})
    if needs_expectations and not expect:
        raise section.error("expect is empty, so mismatches would accept any answer")
    expected: dict[Steps, object] = {}
    for text, value in expect.items():
        path = section.path("expect", text)
        if has_wildcard(path):
            raise section.error(f"expect: {text!r} must name one field; wildcards belong in ignore")
        if path in expected:
            raise section.error(f"expect: {text!r} names a field that is already listed")
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise section.error(f"expect: {text!r} holds NaN or Infinity, which no answer equals") from None
        expected[path] = value
    return Case(
        id=section.text("id"),
        method=section.choice("method", ("GET", "POST")),
        path=section.get("path", "a URL-encoded path that starts with /", _is_url_path),
        body=section.values.get("body"),
        expect=expected,
    )


def _is_url_path(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"/[!-~]*", value))


def _read_ignore(conditions: _Section) -> Iterator[Steps]:
    for text in conditions.get("ignore", "a list of paths", _is_text_list, []):
        pattern = conditions.path("ignore", text)
        if set(pattern) <= {"*", ANY_DEPTH} and pattern.count("*") <= 1:
            raise conditions.error(f"ignore: {text!r} would hide every field")
        yield pattern


def _is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def load_criteria(file: Path) -> Criteria:
    try:
        raw = file.read_bytes()
        # NaN gets through here, so that the row which holds it can be named.
        document = json.loads(raw, object_pairs_hook=unique_keys)
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise Invalid(f"{file}: save it as UTF-8: {error}") from None
    except json.JSONDecodeError as error:
        found = show(error.doc[error.pos :].splitlines()[0]) if error.doc[error.pos :] else "end of file"
        place = f"line {error.lineno}, column {error.colno}"
        hint = "JSON allows no comments or trailing commas"
        raise Invalid(f"{file}: not valid JSON at {place} ({found}): {error.msg}; {hint}") from None
    except ValueError as error:
        raise Invalid(f"{file}: {error}") from None

    top = _Section(str(file), document, ("criteria", "conditions"))
    rows = [_read_row(row) for row in top.table("criteria", ("id", "metric", "op", "threshold", "source"))]
    metrics = {row.metric for row in rows}
    conditions = _Section(
        f"{file}: conditions",
        top.values.get("conditions", MISSING),
        ("requests", "time_limit_ms", "ignore", "cases"),
    )
    cases = [
        _read_case(case, "mismatches" in metrics)
        for case in conditions.table("cases", ("id", "method", "path", "body", "expect"))
    ]
    requests = int(conditions.get("requests", "a whole number", lambda n: is_number(n) and n == int(n)))
    rounds, why = (2, "two rounds, for rerun_diffs,") if "rerun_diffs" in metrics else (1, "one round")
    if requests < (needed := rounds * len(cases)):
        raise conditions.error(f"requests is {requests}, but it takes {needed} to make {why} of the cases")
    longest = MAX_SECONDS * 1000
    time_limit_ms = conditions.get(
        "time_limit_ms", f"a number from 1 to {longest}", lambda n: is_number(n) and 1 <= n <= longest
    )
    digest = hashlib.sha256(raw).hexdigest()
    return Criteria(raw, digest, rows, cases, requests, time_limit_ms, list(_read_ignore(conditions)))
