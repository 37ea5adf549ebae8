"""The kinds of value that settings hold, as people type them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from rescue_app.connectors.base import one_or_many
from rescue_app.core.schedules import is_cron
from rescue_app.core.spec import CheckMode, Operator, Risk, Severity
from rescue_app.runtime.durations import Duration as Duration
from rescue_app.runtime.durations import Span as Span
from rescue_app.warehouse.names import split_name

VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}  # in JSON Schema
_OPERATOR_ALIASES = {"=": "==", "<>": "!="}
_LONGEST_DEADLINE = timedelta(minutes=10)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


@cache
def _zones() -> dict[str, str]:
    # "localtime" would make the answer depend on the host.
    return {name.casefold(): name for name in available_timezones() - {"localtime", "Factory"}}


def _zone(name: str) -> str:
    if name == "UTC":
        return name
    if name.casefold() not in _zones():
        close = get_close_matches(name, _zones().values(), n=1)
        raise ValueError(
            f"'{name}' is not a time zone. Use an IANA name, such as {(close or ['Europe/Berlin'])[0]}."
        )
    return _zones()[name.casefold()]


def _cron(expression: str) -> str:
    if not is_cron(expression):
        raise ValueError(
            f"'{expression}' is not a cron schedule. Give five fields, such as \"0 16 * * 1-5\"."
        )
    return " ".join(expression.split())


def _table_name(name: str) -> str:
    split_name(name)
    return name


def _identifier(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(
            f"'{name}' cannot be an id. Use up to 100 letters, digits, dots, dashes and underscores."
        )
    return name


def _deadline(span: timedelta) -> timedelta:
    if span > _LONGEST_DEADLINE:
        raise ValueError("The deadline can be at most 10m.")
    return span


def _upper(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


def fits(kind: Any, value: str | None) -> bool:
    """Whether a value from outside could have been typed as one of these kinds."""
    try:
        return value is None or bool(_adapter(kind).validate_python(value).strip())
    except ValidationError:
        return False


@cache
def _adapter(kind: Any) -> TypeAdapter[str]:
    return TypeAdapter(kind)


@dataclass(frozen=True)
class OrWord:
    """Lets one word stand in place of a value, and keeps that value's own error messages."""

    word: str

    def __call__(self, value: object, read: ValidatorFunctionWrapHandler) -> object:
        return self.word if str(value).lower() == self.word else read(value)


def switchable(value: object) -> object:
    """A section, or true for its defaults, or false for none."""
    if value is None:
        raise ValueError("This has no value.")
    word = str(value).lower()
    return None if word in ("false", "off", "no") else {} if word in ("true", "on", "yes") else value


def _described_as(spellings: Iterable[str]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"enum": list(dict.fromkeys(spellings))}, VARIABLE]})


def in_any_case(names: type[StrEnum]) -> WithJsonSchema:
    """For editors: the usual ways to type a name whose case does not matter."""
    return _described_as(spell(name) for spell in (str, str.swapcase, str.title) for name in names)


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", text):
        raise ValueError("Write a full address that starts with https://, with no space or credentials.")
    return text


if TYPE_CHECKING:
    MaxLag = timedelta | Literal["none"]
    MaxAge = timedelta | Literal["none", "unknown"]
    AllowEmpty = bool | Literal["until_filled"]
else:
    MaxLag = Annotated[Duration, WrapValidator(OrWord("none"))]
    MaxAge = Annotated[MaxLag, WrapValidator(OrWord("unknown"))]
    AllowEmpty = Annotated[bool, WrapValidator(OrWord("until_filled"))]
DeadlineSpan = Annotated[Duration, AfterValidator(_deadline)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=300, pattern=r"^[^\p{Cc}]*$")]
Texts = Annotated[tuple[Text, ...], BeforeValidator(one_or_many)]
Id = Annotated[str, AfterValidator(_identifier)]
WebAddress = Annotated[str, StringConstraints(max_length=2000), AfterValidator(_web_address)]
Zone = Annotated[str, AfterValidator(_zone)]
Cron = Annotated[Text, AfterValidator(_cron)]
TableName = Annotated[Text, AfterValidator(_table_name)]
ModeName = Annotated[CheckMode, BeforeValidator(_upper), in_any_case(CheckMode)]
SeverityName = Annotated[Severity, BeforeValidator(_upper), in_any_case(Severity)]
RiskName = Annotated[Risk, BeforeValidator(lambda risk: str(risk).lower()), in_any_case(Risk)]
OperatorName = Annotated[
    Operator,
    BeforeValidator(lambda op: _OPERATOR_ALIASES.get(str(op), op)),
    _described_as([*get_args(Operator), *_OPERATOR_ALIASES]),
]
