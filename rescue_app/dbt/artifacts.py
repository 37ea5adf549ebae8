"""What dbt's JSON files have in common: their limits, and how their text is made safe to store and show."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from rescue_app.core.escape import can_be_shown
from rescue_app.core.spec import digest
from rescue_app.runtime.bounded_json import Invalid, JsonLimits, Unreadable, validate
from rescue_app.runtime.redaction import Redactor

# A real node takes about 2.5 kB, 90 values and 35 objects and lists, so real files reach `mib` first.
MAX_ENTRIES = 200_000
LIMITS = JsonLimits(mib=256, values=16_000_000, containers=6_000_000, keys=MAX_ENTRIES, items=MAX_ENTRIES)

_LONGEST_NAME, _KEPT_OF_AN_ID = 1000, 200
_SCHEMA = re.compile(r"/dbt/(manifest|run-results|sources|catalog)/")
_one_line = Redactor(()).line


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, values: object) -> object:
        return {k: v for k, v in values.items() if v is not None} if isinstance(values, dict) else values


P = TypeVar("P", bound=Part)


def shown(name: str, limit: int = _LONGEST_NAME) -> str:
    """An ordinary name stays exactly as it is. Any other becomes one short line."""
    return name if name.isprintable() and len(name) <= limit else _one_line(name, limit)


def short_id(unique_id: str) -> str:
    """dbt spells all of a test's arguments into its id, so that of an `accepted_values` can fill a page."""
    return unique_id if can_be_shown(unique_id) else f"{shown(unique_id, _KEPT_OF_AN_ID)}.{digest(unique_id)}"


def utc_unless_zoned(when: datetime) -> datetime:
    return when.replace(tzinfo=when.tzinfo or UTC)


Name = Annotated[str, AfterValidator(shown)]
UniqueId = Annotated[str, AfterValidator(short_id)]


def read(path: Path) -> bytes:
    """Raises OSError and Unreadable."""
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise Unreadable("It is not a file.")
    return LIMITS.read(path)


def parse(model: type[P], content: bytes, what: str) -> P:
    """Raises Unreadable."""
    values = LIMITS.parse(content)
    try:
        return validate(model, values, unknown_keys_ok=True)
    except Invalid as error:
        where, kind = shown(error.where) or "its top level", error.first["type"]
        if kind == "too_long":
            raise Unreadable(f"{where} has more than {error.first['ctx']['max_length']:,} entries.") from None
        problem = f"{where} {'is missing' if kind == 'missing' else 'has an unexpected value'}"
        if where == "metadata.dbt_schema_version" and (other := _SCHEMA.search(str(values["metadata"]))):
            problem = f"it is dbt's {other[1].replace('-', '_')}.json"
        elif _is_before_dbt_1(values):
            raise Unreadable(
                "It is from a dbt older than 1.0, which is too old to read. Upgrade dbt."
            ) from None
        raise Unreadable(f"This is not {what}: {problem}.") from None


def _is_before_dbt_1(values: object) -> bool:
    """Until 0.19, dbt's files named no version, and had their time at the top level."""
    if not isinstance(values, dict):
        return False
    metadata = values.get("metadata")
    if version := isinstance(metadata, dict) and metadata.get("dbt_version"):
        return str(version).startswith("0.")
    return any(
        values.keys() >= keys for keys in ({"nodes", "macros", "generated_at"}, {"results", "generated_at"})
    )


@contextmanager
def failing_as(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise kind(str(error)) from None
    except OSError as error:
        raise kind(f"Cannot read it: {error.strerror}.") from None
