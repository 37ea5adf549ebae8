"""Removes the values of a user's rows from another system's error message."""

import re
from collections.abc import Iterator

from rescue_app.runtime.error_words import ERROR_WORDS
from rescue_app.runtime.redaction import HIDDEN, Redactor

REMOVED = "[hidden]"
_LONGEST = 4000

_OBJECT = (
    r"column|relation|table|view|schema|database|dataset|catalog|object|index|constraint|sequence|function"
    r"|role|warehouse|slot|publication|subscription|model|test|seed|snapshot|macro|operation|hook|dag|asset"
    r"|op|step|task|conn_id|var|environment\ variable|resource\ monitor|host\ name|server\ at|column\(s\)"
    r"|invalid\ identifier|has\ no\ attribute|import\ name|authentication\ failed\ for\ user"
)
_NAME = r"[^\W\d][\w$]{0,127}(?:[.:-]\w[\w$]{0,127}){0,7}"
_QUOTED_NAME = rf"""(?:(?:"{_NAME}(?:\ \w+){{0,4}}"|'{_NAME}'|`{_NAME}`)\.?)+"""
_PATH = r"[\w*./:-]{1,200}"
_NUMBER = r"\d{1,12}(?:[.,]\d{1,6}){0,3}"
# Parts that say what or where, and that no row can supply.
_KEPT = re.compile(
    rf"""(?:
        {re.escape(REMOVED)} | {re.escape(HIDDEN)}
      | function\ {_NAME}\([a-z ,]*\)(?=\ does\ not\ exist) | argument\ types\ '\w+\([\w ,]*\)'
      | import\ name\ '{_NAME}'\ from\ '{_NAME}' | (?:model|source|seed|snapshot|bigquery)\.\w+\.\w+(?:\.\w+)?
      | (?:does\ not\ exist!|unrecognized\ name:\ {_NAME};)\ did\ you\ mean\ (?:{_QUOTED_NAME}|{_NAME})
      | (?:{_OBJECT})\ (?:{_QUOTED_NAME}|(?=[\w$-]*[_.:]\w){_NAME})
      | (?:{_OBJECT})\ {_NAME}
        (?=\ (?:does\ not\ exist|(?:was\ )?not\ found|\([\w./-]+\.(?:sql|py|ya?ml|csv)\)))
      | (?:no\ such\ (?:column|table|function):|unrecognized\ name:|constraint\ failed:
          |(?:table|function|schema|catalog)\ with\ name
          |(?:node|source|module|column|macro|profile|target)\ named
          |permission\ denied\ for\ \w+|candidate\ bindings:|column\ reference
          |env\ var\ required\ but\ not\ provided:|(?:positional|keyword)\ argument:?
        )\ (?:{_QUOTED_NAME}|{_NAME})
      | '{_NAME}'\ is\ (?:not\ defined|undefined) | name\ {_NAME}\ not\ found\ inside\ {_NAME}
      | (?:no\ such\ file\ or\ directory:|(?:lock\ on|extend|binlog)\ file|that\ match\ the\ pattern)
        \ (?:"{_PATH}"|'{_PATH}'|{_PATH})
      | https?connectionpool\(host='[\w.-]+',\ port=\d+\)
      | [45]\d\d(?=\ (?:client\ error|server\ error|bad\ request|unauthorized|forbidden|access\ denied
          |not\ found|too\ many\ requests|internal\ server|bad\ gateway|service\ unavailable|gateway\ time))
      | (?-i:(?:Negsignal\.)?SIG(?:KILL|TERM|SEGV|ABRT|INT)|'(?:NoneType|int|float|str|bool|list|dict)')
      | function\ {_NAME}(?=\() | 'variable\ {_NAME}\ does\ not\ exist' | in\ '(?:field\ list|\w+\ clause)'
      | ["'`]dbt\ (?:deps|debug|clean)["'`] | (?:packages|profiles|dbt_project)\.yml
      | key\ \({_NAME}(?:,\ {_NAME})*\)(?==)
      | (?:[\w.-]*/)+[\w.-]+\.(?:sql|py|ya?ml) | (?<=\()[\w./-]+\.(?:sql|py|ya?ml)(?=\))
      | (?<=\()(?:seeds|data)/[\w./-]+\.csv(?=\))
      | (?-i:(?:[a-z_]\w*\.)*[A-Z][A-Za-z]*(?:Error|Exception|Warning|Violation|Timeout))
      | (?-i:(?:[a-z_]\w*\.)+(?:errors|exceptions)\.[A-Z][A-Za-z]+)
      | (?:line|position|port|http|errno|(?:exit|return|status|error)\ code|signal|sqlstate)\ -?\d{{1,5}}
      | (?:precision|scale|process|pid:?|at\ row)\ \d{{1,7}} | bytes\ billed:\ \d+\.\ \d+(?=\ or\ higher)
      | {_NUMBER}\ (?:result|row|column|error|test|package|byte|[kmg]i?b|ms|second|minute|hour|attempt)s?
      | operator\ does\ not\ exist:\ [a-z\ ]{{1,40}}[-+*/<>=!~|]{{1,3}}\ [a-z]+
      | configured\ to\ (?:fail|warn)\ if\ [!<>=]{{1,2}}\ ?\d{{1,9}}
      | at\ \[\d{{1,5}}:\d{{1,5}}\] | \d{{4,6}}\ \(\w{{5}}\)(?=:)
      | (?:varying|varchar|character|numeric|decimal)\(\d{{1,5}}(?:,\ ?\d{{1,3}})?\)
    )(?![\w@/-]|\.\w)
    | for\ url:\ https?://[\w.-]+(?::\d+)?(?![\w.:@-])""",
    re.IGNORECASE | re.VERBOSE,
)
# An opening quote or bracket with no end takes the rest, as the message may have been cut.
_QUOTED = re.compile(
    r"""[bru]?(?:(["'`])(?:\\.|\1\1(?!\W|$)|.)*?(?:\1(?![\w"'`])|$)|[“‘«„].*?(?:[”’»“](?!\w)|$))"""  # noqa: RUF001
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORD = re.compile(r"""(?:[^\s"`()\[\]{}<>=,;:!?.]|[.:,]+(?=[^\s"'`()\[\]{}.:,]))+""")
_PUNCTUATION = re.compile(r"[\s=,;:!?.)\]}]|[-<>+*/|]{1,3}(?= |=|:|$)|</?(?:b|i|p|br|code)>|\(s\)")
# Even an ordinary word is a value here.
_BEFORE_A_VALUE = re.compile(r"(?:=|\b(?:value|values|string|input|got|was|contains)\s?:)\s?$", re.IGNORECASE)
# An unquoted value may have several words, and only the end of the clause ends it.
_UNQUOTED_VALUE = re.compile(
    r"""((?:value|invalid (?:date|time|datetime|timestamp)): )(?!['"`(\[{])[^;]+""", re.IGNORECASE
)
# A loader that pastes a cell into its SQL gets a syntax error at that cell, so only SQL's words are kept.
_AT_A_TOKEN = re.compile(r"""(?:(?<=at or near )|(?<=unexpected ))(["'])([a-z]+|[A-Z]+|[^\w\s"']{1,2})\1""")
_ENDINGS = {"s": [""], "es": [""], "ies": ["y"], "ed": ["", "e"], "ied": ["y"], "ing": ["", "e"], "ly": [""]}
_RUN = re.compile(rf"{re.escape(REMOVED)}(?:[\s,;:.=]*{re.escape(REMOVED)})+")


def error_without_values(message: object, redact: Redactor, limit: int = 300) -> str:
    """One line of an error, with no secret and no cell's value.

    An error may hold a value anywhere, quoted or not. So we keep only the words that errors are made of,
    and names and numbers where the message says what they are, as in `column "amount"` or `line 3`.
    """
    text = _UNQUOTED_VALUE.sub(rf"\1{REMOVED}", redact.line(message, _LONGEST))
    line = _RUN.sub(REMOVED, "".join(_parts(text, depth=0)))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def _parts(text: str, depth: int) -> Iterator[str]:
    at = 0
    while at < len(text):
        is_value = bool(_BEFORE_A_VALUE.search(text, max(at - 12, 0), at))
        if found := _KEPT.match(text, at):
            end, part = found.end(), found[0]
            part = REMOVED if is_value and part != HIDDEN else part
        elif (found := _AT_A_TOKEN.match(text, at)) and (not found[2].isalpha() or _is_known(found[2])):
            end, part = found.end(), found[0]
        elif found := _QUOTED.match(text, at):
            end, part = found.end(), REMOVED
        elif found := _PUNCTUATION.match(text, at):
            end, part = found.end(), found[0]
        elif text[at] in _CLOSERS:
            end = _end_of_brackets(text, at)
            part = REMOVED if is_value else _bracketed(text[at:end], depth)
        else:
            end = found.end() if (found := _WORD.match(text, at)) else at + 1
            part = text[at:end] if not is_value and _is_known(text[at:end]) else REMOVED
        yield part
        at = end


def _end_of_brackets(text: str, start: int) -> int:
    opener, open_now = text[start], 0
    for at in range(start, len(text)):
        open_now += (text[at] == opener) - (text[at] == _CLOSERS[opener])
        if not open_now:
            return at + 1
    return len(text)


def _bracketed(group: str, depth: int) -> str:
    """A row or a list is removed whole, since some of its values may be ordinary words."""
    if _KEPT.fullmatch(group, 1, len(group) - 1):
        return group
    is_aside = depth < 2 and group[0] + group[-1] == "()" and "," not in group
    return group if is_aside and "".join(_parts(group[1:-1], depth + 1)) == group[1:-1] else REMOVED


def _is_known(word: str) -> bool:
    if word.lower() in ERROR_WORDS or word.lower().removesuffix("'s") in ERROR_WORDS:
        return True
    return all(_is_form_of_a_word(each.lower()) for each in re.split(r"[-_/]|(?<=[a-z])(?=[A-Z])", word))


def _is_form_of_a_word(word: str) -> bool:
    stems = (word.removesuffix(old) + new for old in _ENDINGS if word.endswith(old) for new in _ENDINGS[old])
    return word in ERROR_WORDS or any(len(stem) > 2 and stem in ERROR_WORDS for stem in stems)
