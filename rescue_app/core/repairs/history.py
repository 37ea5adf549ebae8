"""Brings each table's history of bad rows up to date with one investigation's evidence."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from rescue_app.core.checks.contents import content_facts, contents_key
from rescue_app.core.checks.nodes import checks_by_node
from rescue_app.core.clock_faults import is_ahead
from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.facts.bad_rows import Origin, RowHistory, Spell
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.faults import is_accepted
from rescue_app.core.repairs.fingerprints import carried_over
from rescue_app.core.repairs.models import StoredModel
from rescue_app.core.repairs.spells import own_spells
from rescue_app.core.repairs.timing import is_stored_model
from rescue_app.core.repairs.witnesses import is_witness
from rescue_app.core.situation import Situation

_KEPT_FOR = timedelta(days=35)  # for a model that is investigated less often than its input
_MOST_ENDED = 12  # of one table's own spells
_AT_ONCE = timedelta(minutes=10)  # longer than an investigation takes
NO_HISTORY = RowHistory()


@dataclass(frozen=True)
class Histories:
    """Both are indexed by the table's key."""

    of: Mapping[str, RowHistory]
    inherited: Mapping[
        str, Sequence[Spell]
    ]  # a stored model's spells for its inputs' faults, unless accepted


def history_key(table: Table) -> str:
    return f"bad_rows:{table.key}"


def recalled(situation: Situation, table: Table) -> RowHistory:
    history = situation.last_known(history_key(table), RowHistory) or NO_HISTORY
    if not any(is_ahead(each.ended_by or each.looked_at, situation.now) for each in history.spells):
        return history
    return replace(history, spells=tuple(_retimed(each, situation.now) for each in history.spells))


def _retimed(spell: Spell, now: datetime) -> Spell:
    """Bring back the times of a clock that was fast. No rebuild could come after a repair in the future."""
    ahead: dict[str, Any] = {
        name: now - CLOCK_SKEW
        for name, value in vars(spell).items()
        if isinstance(value, datetime) and value > now
    }
    return replace(spell, **ahead)


def histories(situation: Situation, passed_at: Mapping[str, datetime] | None = None) -> Histories:
    """Work out every table's history.

    `passed_at`, by key, dates a fault that is new. It is read only after judging, so a first plan
    goes by when the table's size was last noted, which is at a pass too.
    """
    checks, tables = situation.once(checks_by_node), situation.scope.tables
    earlier = {table.key: recalled(situation, table) for table in tables}
    kept = [e.origin for t in tables for e in earlier[t.key].spells if e.origin.table == t.id]
    earlier = _with_one_origin(earlier, kept)
    own: dict[str, tuple[Spell, ...]] = {}
    witnesses: dict[Origin, list[Table]] = {}
    for table in tables:
        before = earlier[table.key]
        passed = _sized_at(situation, table) if passed_at is None else passed_at.get(table.key)
        own[table.key] = _recent(
            own_spells(situation, table, checks[table.key], before, passed), situation.now
        )
        for spell in (each for each in before.spells if each.origin.table != table.id):
            if is_witness(situation, table, spell, own[table.key]):
                witnesses.setdefault(spell.origin, []).append(table)
    found: dict[str, RowHistory] = {}
    inherited: dict[str, Sequence[Spell]] = {}
    passes_on: dict[str, Sequence[Spell]] = {}
    for table in tables:
        before = earlier[table.key]
        history = replace(before, spells=own[table.key], unread_since=_unread_since(situation, table, before))
        # An accepted spell is kept only for an undo.
        mine = [replace(e, repaired_by=e.ended_by) for e in history.spells if not is_accepted(before, e)]
        above = _merged(each for key in table.after for each in passes_on[key])
        if is_stored_model(situation, table):
            history, above = _of_model(situation, table, before, history, above, witnesses)
            inherited[table.key] = above
        found[table.key], passes_on[table.key] = history, [*above, *mine]
    return Histories(found, inherited)


def last_repairs(situation: Situation) -> dict[str, datetime]:
    """Name the latest repair at or above each table, by when its bad rows were last seen."""
    found: dict[str, datetime] = {}
    for table in situation.scope.tables:
        own = (
            each for each in situation.once(histories).of[table.key].spells if each.origin.table == table.id
        )
        times = [
            *(each.looked_at for each in own if each.ended_by),
            *filter(None, map(found.get, table.after)),
        ]
        if times:
            found[table.key] = max(times)
    return found


def _of_model(
    situation: Situation,
    table: Table,
    before: RowHistory,
    history: RowHistory,
    above: Sequence[Spell],
    witnesses: Mapping[Origin, Sequence[Table]],
) -> tuple[RowHistory, list[Spell]]:
    """Return the model's history, and the spells that it has inherited."""
    spells = [each for each in before.spells if each.origin.table != table.id]
    if situation.table_facts(table) is not None:
        model, known = StoredModel(situation, table, before, history.spells), {each.origin for each in above}
        forgotten = [_as_of_input(each) for each in spells if each.origin not in known and _awaits(each)]
        followed = (model.follow(each, witnesses.get(each.origin, ())) for each in (*above, *forgotten))
        spells = list(filter(None, followed))
        is_watched = any(each.ended_by is None for each in above)
        if is_watched or model.builds is None:
            history = replace(
                history,
                fingerprint=carried_over(model.fingerprint, before.fingerprint),
                changed_at=model.changed_at,
                watched_at=situation.now if is_watched else before.watched_at,
            )
        else:
            history = replace(history, fingerprint=None, changed_at=None)
    accepted_at = before.accepted_at
    standing = [
        e
        for e in spells
        if not (accepted_at and e.repaired_by and accepted_at >= e.repaired_by and not e.ended_by)
    ]
    return replace(history, spells=(*history.spells, *spells)), standing


def _with_one_origin(found: Mapping[str, RowHistory], own: Iterable[Origin]) -> dict[str, RowHistory]:
    """Give each fault the origin that its table kept. Investigations that find it at once each make one."""
    kept: dict[tuple[str, str], list[Origin]] = {}
    for origin in own:
        kept.setdefault((origin.table, origin.rule), []).append(origin)

    def joined(spell: Spell) -> Spell:
        made = spell.origin
        alike = kept.get((made.table, made.rule), [])
        twins = (each for each in alike if abs(each.found_at - made.found_at) < _AT_ONCE)
        return spell if made in alike else replace(spell, origin=next(twins, made))

    return {
        key: replace(e, spells=tuple(map(joined, e.spells))) if e.spells else e for key, e in found.items()
    }


def _sized_at(situation: Situation, table: Table) -> datetime | None:
    facts = situation.table_facts(table)
    return facts.known_size.at if facts and facts.known_size else None


def _awaits(spell: Spell) -> bool:
    return spell.ended_by is None and spell.inputs_good_by is not None


def _as_of_input(spell: Spell) -> Spell:
    """Stand in for an input's spell that is no longer kept, while the model still has its rows."""
    ended = spell.inputs_good_by or spell.looked_at
    return replace(spell, until=ended, ended_by=ended)


def _merged(spells: Iterable[Spell]) -> list[Spell]:
    """Join the spells of a fault that reaches a model by several routes."""
    found: dict[Origin, Spell] = {}
    for spell in spells:
        other = found.get(spell.origin, spell)
        last = max(spell, other, key=lambda each: (each.ended_by is None, each.until))
        since = min(spell.since, other.since) if spell.since and other.since else None
        found[spell.origin] = replace(last, since=since)
    return list(found.values())


def _recent(spells: Iterable[Spell], now: datetime) -> tuple[Spell, ...]:
    kept = [each for each in spells if now - (each.ended_by or each.looked_at) < _KEPT_FOR]
    dropped = [each for each in kept if each.ended_by][:-_MOST_ENDED]
    return tuple(each for each in kept if each not in dropped)


def _unread_since(situation: Situation, table: Table, before: RowHistory) -> datetime | None:
    if (facts := content_facts(situation, table)) is None:
        return before.unread_since
    return situation.evidence[contents_key(table)].observed_at if facts.outdated else None
