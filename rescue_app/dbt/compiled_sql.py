"""Facts from a node's compiled SQL, found by pattern: parsing thousands of models would take minutes."""

import re
from datetime import datetime, timedelta

from rescue_app.core.dbt_runs.places import plain

_PART = r'(?:"[^"\n]{1,255}"|`[^`\n]{1,255}`|\[[^\]\n]{1,255}\]|[\w$]{1,255})'
_RELATION = re.compile(rf"\b(?:from|join)\s+({_PART}(?:\.{_PART}){{1,2}})", re.IGNORECASE)
_COMMENT = re.compile(r"--[^\n]*|/\*.{0,2000}?\*/", re.DOTALL)
_CAST = r"(?:::\w{1,30})?"
_COLUMN = rf"(?:\w{{1,255}}\.)?[\"`]?(\w{{1,255}})[\"`]?{_CAST}"
# As in `(select coalesce(max(ordered_at), '1900-01-01') from this)`, in a filter or a CTE. A subquery with a
# condition of its own may already guard against future values, and does not match.
_BEFORE_FROM = r"(?:(?!\b(?:from|select|case|if|iff)\b).){0,200}"
_OWN_NEWEST = re.compile(
    rf"\( ?select {_BEFORE_FROM}?\bmax ?\( ?(?:(?:cast|date) ?\( ?)?{_COLUMN}(?: as \w{{1,30}})? ?\)"
    rf"{_BEFORE_FROM} from ({_PART}(?:\.{_PART}){{0,2}})(?: (?:as )?\w{{1,255}})? ?\)",
    re.IGNORECASE,
)
_GUARD, _NEAR = re.compile(r"\bleast ?\(", re.IGNORECASE), 60
# A macro may look the newest value up first, and write it into the filter.
_AFTER_A_DATE = re.compile(
    rf"\b(?:where|and) \(?{_COLUMN} ?>=? ?(?:\w{{1,30}} ?\(? ?)?'(\d{{4}}-\d\d-\d\d)", re.IGNORECASE
)
# How `--empty` and `--sample` rewrite each `ref` and `source`.
_CUT_INPUT = re.compile(
    r"\(select \* from \S{1,800} where (?:false limit 0\)"
    r"|.{1,300} >= \S{0,30}'\d{4}-\d\d-\d\d[T ][\d:.]{8,18}\+00:00'.{0,30} and .{1,300} < )"
)
_MOST_RELATIONS = 20


def relations_in(sql: str) -> tuple[str, ...]:
    return tuple(sorted({plain(name) for name in _RELATION.findall(sql)}))[:_MOST_RELATIONS]


def reads_cut_inputs(sql: str) -> bool:
    return _CUT_INPUT.search(sql) is not None


def cursor_in(sql: str, own_relation: str, ran_at: datetime) -> str | None:
    """The column in which a future value would stop an incremental model. A full refresh has none."""
    text = " ".join(_COMMENT.sub(" ", sql).split())
    for found in _OWN_NEWEST.finditer(text) if own_relation and own_relation in sql else ():
        is_guarded = _GUARD.search(text, max(found.start() - _NEAR, 0), found.end())
        if plain(found[2]) == plain(own_relation) and not is_guarded:
            return found[1]
    tomorrow = f"{ran_at + timedelta(days=1):%Y-%m-%d}"
    # Models that keep history mark their current rows with a date centuries ahead.
    return next((column for column, day in _AFTER_A_DATE.findall(text) if tomorrow < day < "2999"), None)
