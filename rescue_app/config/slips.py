"""Names typing slips in the settings file without quoting it, since a secret may be beside the slip."""

import re

from ruamel.yaml import MappingNode, Node, ScalarNode
from ruamel.yaml.error import MarkedYAMLError

from rescue_app.runtime.redaction import HIDDEN

CREDENTIAL_KEYS = ("url", "key", "secret", "token", "password", "passphrase", "credentials")

_RUN_IN = re.compile(rf"(?:^|[\s,])((?:[a-z]+_)*(?:{'|'.join(CREDENTIAL_KEYS)})):(?![:\s]|$)")
_AFTER_A_CREDENTIAL_KEY = re.compile(
    r"(secret|token|password|passphrase|credentials|_key)[\s=:]+\S.*", re.IGNORECASE | re.DOTALL
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_LONGEST_SIGN = 4  # with its quotes, as in '\t'
_UNCLOSED = {
    "while parsing a flow mapping": "The { on line %d is not closed, or a comma is missing inside it",
    "while parsing a flow sequence": "The [ on line %d is not closed, or a comma is missing inside it",
    "while scanning a quoted scalar": "The quote on line %d is not closed",
}
_ADVICE = 'Indent with spaces, and quote values that hold : # * or, inside { }, a "${VARIABLE}".'


def syntax_error(error: MarkedYAMLError) -> tuple[int, str]:
    """Return the line and the message. The parser's own text is not used whole, as it quotes the file."""
    if (unclosed := _UNCLOSED.get(error.context or "")) and error.context_mark:
        mark = error.context_mark
        problem = unclosed % (mark.line + 1)
    else:
        mark = error.problem_mark or error.context_mark
        problem = _QUOTED.sub(_sign_or_nothing, error.problem or "unexpected text")
    return mark.line + 1 if mark else 1, f"This is not valid YAML: {problem}. {_ADVICE}"


def _sign_or_nothing(quoted: re.Match[str]) -> str:
    is_a_sign = len(quoted[0]) <= _LONGEST_SIGN or re.fullmatch(r"'<[a-z ]+>'", quoted[0])
    return quoted[0] if is_a_sign else "(not shown)"


def slip_in_entry(mapping: MappingNode, key: ScalarNode, value: Node) -> str | None:
    """Describe an entry inside { } that has no value. YAML takes all of `{token:abc}` for a key."""
    if mapping.flow_style and isinstance(value, ScalarNode) and not value.value and not value.style:
        return (
            f"The entry at column {key.start_mark.column + 1} has no value. Write `key: value`, with a space "
            "after the colon, and quote a value that holds a comma."
        )
    return None


def not_to_quote(text: str) -> dict[str, str]:
    """Map the part of a key or value that may be a misplaced credential to what a message may show of it."""
    found = _AFTER_A_CREDENTIAL_KEY.search(text)
    return {found[0]: f"{found[1]} {HIDDEN}"} if found else {}


def slip_in_text(text: ScalarNode) -> str | None:
    """Describe a credential that a missing space has made part of the text before it."""
    if not text.style and (found := _RUN_IN.search(text.value)):
        return f"Put a space after `{found[1]}:`. If this is all one value, put it in quotes."
    return None
