"""An investigation as one file, and judging that file again offline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic_core import from_json, to_json

from rescue_app.core.graph import Graph
from rescue_app.core.judgement import judge
from rescue_app.runtime.bounded_json import JsonLimits, validate
from rescue_app.runtime.bounded_json import Unreadable as Unreadable
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.inputs import Inputs, answer_of
from rescue_app.services.investigate.released import upgraded
from rescue_app.store import StoredInvestigation, released

FORMAT, FORMAT_VERSION = "pipeline-rescue-export", 2
# Room for the largest graph that the settings allow.
LIMITS = JsonLimits(mib=512, values=16_000_000, containers=6_000_000, keys=200_000, items=600_000)
_INDENTED_UP_TO = 2**24  # characters. Indenting doubles the size, and nobody edits a larger file by hand


class Export(Inputs):
    format: Literal["pipeline-rescue-export"]
    format_version: int
    spec_version: str
    result: Answer


@dataclass(frozen=True)
class Replay:
    export: Export
    answer: Answer


def export_text(stored: StoredInvestigation) -> str:
    """In the format of the release that stored it."""
    inputs, result = from_json(stored.inputs), from_json(stored.answer)
    version = 1 if released.is_format_1(inputs) else FORMAT_VERSION
    header = {"format": FORMAT, "formatVersion": version, "specVersion": result["specVersion"]}
    indent = 2 if len(stored.inputs) + len(stored.answer) <= _INDENTED_UP_TO else None
    return to_json(header | inputs | {"result": result}, indent=indent, ensure_ascii=True).decode() + "\n"


def replay(path: Path, rules: Graph | None = None) -> Replay:
    """By the export's own rules, or by `rules`. Either way, at the export's own time."""
    export = _read(path)
    if rules and export.scope.id not in rules.targets:
        raise Unreadable(f"It is about {export.scope.id}, which those settings do not have.")
    inputs = export.model_copy(update={"scope": rules.scope(export.scope.id)}) if rules else export
    try:
        return Replay(export, answer_of(inputs, judge(inputs.situation)))
    except Exception as error:  # an edit can break any invariant that loading settings would have checked
        raise Unreadable(f"Its values cannot be judged ({type(error).__name__}: {error}).") from None


def _read(path: Path) -> Export:
    try:
        values = LIMITS.parse(LIMITS.read(path))
    except OSError as error:
        raise Unreadable(f"{error.strerror}.") from None
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise Unreadable("It is not an export. Get one from /api/investigations/<id>/export.")
    if values.get("formatVersion") == 1:
        try:
            inputs, result = upgraded(values, values["result"])
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise Unreadable(f"A part of it is missing or wrong ({type(error).__name__}: {error}).") from None
        values = inputs | {"result": result}
    elif not isinstance(values.get("formatVersion"), int | float):
        raise Unreadable("Its formatVersion must be a number, with no quotes.")
    elif values["formatVersion"] != FORMAT_VERSION:
        raise Unreadable(f"This release reads formatVersion 1 to {FORMAT_VERSION}. Upgrade Pipeline Rescue.")
    # A misspelt key in an edit must not be ignored and then reported as "same".
    return validate(Export, values)
