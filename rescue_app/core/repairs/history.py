"""Brings each table's history of bad rows up to date with one investigation's evidence."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rescue_app.core.checks.contents import content_facts, contents_key
from rescue_app.core.checks.nodes import checks_by_node
from rescue_app.core.facts.bad_rows import Origin, RowHistory, Spell
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.fingerprints import carried_over, fingerprint_of
from rescue_app.core.repairs.models import StoredModel
from rescue_app.core.repairs.spells import own_spells
from rescue_app.core.repairs.timing import is_stored_model
from rescue_app.core.situation import Situation

_KEPT_FOR = timedelta(days=35)  # for a model that is investigated less often than its input
_MOST_ENDED = 12  # of one table's own spells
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
    return situation.last_known(history_key(table), RowHistory) or NO_HISTORY


def histories(situation: Situation, passed_at: Mapping[str, datetime] | None = None) -> Histories:
    """Work out every table's history.

    `passed_at`, by key, dates a fault that is new. It is read only after judging, so a first plan
    goes by when the table's size was last noted, which is at a pass too.
    """
    checks, showed = situation.once(checks_by_node), _repairs_that_showed(situation)
    found: dict[str, RowHistory] = {}
    inherited: dict[str, Sequence[Spell]] = {}
    passes_on: dict[str, Sequence[Spell]] = {}
    for table in situation.scope.tables:
        before = recalled(situation, table)
        passed = _sized_at(situation, table) if passed_at is None else passed_at.get(table.key)
        own = own_spells(situation, table, checks[table.key], before, passed)
        history = replace(before, spells=_recent(own, situation.now))
        history = replace(history, unread_since=_unread_since(situation, table, before))
        mine = [replace(each, repaired_by=each.ended_by) for each in history.spells]
        above = _merged(each for key in table.after for each in passes_on[key])
        if is_stored_model(situation, table):
            history, above = _of_model(situation, table, before, history, above, showed)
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
    showed: set[Origin],
) -> tuple[RowHistory, list[Spell]]:
    """Return the model's history, and the spells that it has inherited."""
    spells = [each for each in before.spells if each.origin.table != table.id]
    if situation.table_facts(table) is not None:
        model, known = StoredModel(situation, table, before, history.spells), {each.origin for each in above}
        forgotten = [_as_of_input(each) for each in spells if each.origin not in known and _awaits(each)]
        followed = (model.follow(each, repair_showed=each.origin in showed) for each in (*above, *forgotten))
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


def _repairs_that_showed(situation: Situation) -> set[Origin]:
    """Return the faults for which some model that held the bad rows now has other rows."""
    return {
        spell.origin
        for table in situation.scope.tables
        for spell in recalled(situation, table).spells
        if spell.origin.table != table.id and spell.ended_by is None
        if (now := fingerprint_of(situation, table)) and now.same_rows_as(spell.fingerprint) is False
    }
