"""From a sample of a table to the keys and segments that are worth reading."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from rescue_app.core.content import columns
from rescue_app.core.facts.contents import Clock, ColumnKind, Key, KeyBasis, Layout, Plan
from rescue_app.core.spec import ContentRule

MOST_VALUES = 50  # a column with more is no segment, and none of its values are kept
_MOST_SEGMENTS, _MOST_KEYS = 16, 3
_ROWS_FOR_EACH_VALUE = 5
_NEARLY_UNIQUE = 0.98


@dataclass(frozen=True)
class Sampled:
    filled: int
    values: int
    commonest: int  # rows that have its commonest value


@dataclass(frozen=True)
class Survey:
    table: str
    layout: Layout
    rows: int
    sampled: Mapping[str, Sampled]
    primary_key: tuple[str, ...] = ()
    key_is_enforced: bool = True
    stamp: str | None = None  # the column that freshness is read from
    refused: tuple[str, ...] = ()  # as in a Plan. The layout has neither these nor the protected columns
    protected: tuple[str, ...] = ()


def make_plan(
    survey: Survey, rule: ContentRule, clock: Clock | None, earlier: Plan | None, now: datetime
) -> Plan:
    """Choose the keys and segments to read.

    An earlier key is kept, or it would stop being the key just when it has duplicates.
    """
    kinds, unread = dict(survey.layout), (*survey.refused, *survey.protected)
    spelt = {name.lower(): name for name in (*unread, *kinds)}
    declared = [*(name for key in rule.keys for name in key), *rule.not_null, *rule.by]
    keys = [tuple(spelt.get(name.lower(), "") for name in key) for key in rule.keys]
    keys += [survey.primary_key] if survey.primary_key and not survey.key_is_enforced else []
    by = [spelt[name.lower()] for name in rule.by if name.lower() in spelt]
    present = [Key(key, KeyBasis.DECLARED) for key in dict.fromkeys(keys) if all(key)]
    groupable = {name for name, kind in survey.layout if columns.can_be_grouped(kind)}
    known = [key for key in present if groupable.issuperset(key.columns)][:_MOST_KEYS]
    kept = [
        key
        for key in (earlier.keys if earlier else ())
        if key.basis is not KeyBasis.DECLARED and groupable.issuperset(key.columns)
    ]
    segments = [*by, *(earlier.segments if earlier else ()), *_segments(survey)]
    segments = [
        name for name in dict.fromkeys(segments) if name in kinds and columns.is_judged(name, rule.ignore)
    ]
    most = max(_MOST_SEGMENTS, len(by))
    commonest = {
        name: round(each.commonest / each.filled, 3) for name, each in survey.sampled.items() if each.filled
    }
    return Plan(
        clock=clock,
        keys=tuple(known or kept or _learnt_key(survey, rule)),
        segments=tuple(segments[:most]),
        commonest={
            name: min(share, earlier.commonest.get(name, 1) if earlier else 1)
            for name, share in commonest.items()
        },
        surveyed_at=now,
        surveyed_rows=survey.rows,
        missing=tuple(dict.fromkeys(name for name in declared if name.lower() not in spelt)),
        refused=survey.refused,
        protected=survey.protected,
        uncounted=tuple(segments[most:]),
        unchecked_keys=tuple(key.name for key in present if key not in known),
    )


def _learnt_key(survey: Survey, rule: ContentRule) -> Iterator[Key]:
    names = [name for name, _ in survey.layout]
    unique = [
        name
        for name, each in survey.sampled.items()
        if each.values >= survey.rows * _NEARLY_UNIQUE and columns.is_id(name)
    ]
    own = [name for name in unique if columns.is_own_id(name, survey.table)]
    has_versions = any(map(columns.starts_version, names))
    enforced = survey.primary_key if survey.key_is_enforced else ()
    if (found := own or unique) and not has_versions and not enforced:
        # While a table of snapshots has only its first, each id is there once.
        dates = (name for name, kind in survey.layout if columns.dates_a_snapshot(name, kind))
        single = [name for name in dates if name in survey.sampled and survey.sampled[name].values == 1]
        yield Key((found[0], *single[:1]), KeyBasis.OWN_ID if own else KeyBasis.GUESSED)
        return
    times = {name for name, kind in survey.layout if columns.holds_times(name, kind)}
    own_times = {name for name in times - {survey.stamp} if not columns.is_load_mark(name)}
    # The database keeps its key unique, but a row that is loaded again may get a new one.
    if len(enforced) > 1 or (enforced and not own_times):
        return
    left_out = {*enforced, survey.stamp if own_times else None}
    row = tuple(
        name
        for name, kind in survey.layout
        if name not in left_out
        and (columns.is_judged(name, rule.ignore) or columns.starts_version(name))
        and not columns.is_load_mark(name)
        and columns.can_be_grouped(kind)
    )
    if row:
        yield Key(row, KeyBasis.GUESSED, whole_row=True)


def _segments(survey: Survey) -> list[str]:
    kinds = dict(survey.layout)
    found = [
        name
        for name, each in survey.sampled.items()
        if 1 < each.values <= min(MOST_VALUES, each.filled / _ROWS_FOR_EACH_VALUE)
        and columns.kind_of(kinds[name]) is not ColumnKind.OPAQUE
        and not columns.holds_times(name, kinds[name])
        and not kinds[name].lower().startswith(("bool", "real", "float", "double"))
    ]

    def is_quantity(name: str) -> bool:
        return columns.kind_of(kinds[name]) is ColumnKind.NUMBER and not columns.names_a_group(name)

    return [name for name in found if not is_quantity(name)]
