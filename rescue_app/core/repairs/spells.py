"""Opens and ends the spells of a table's own faults."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from rescue_app.core.checks.builds import in_rows
from rescue_app.core.checks.contents import content_facts
from rescue_app.core.checks.model import Check
from rescue_app.core.facts.bad_rows import Flaw, Origin, RowHistory, Spell
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.faults import BadRows, bad_rows, found_good_at
from rescue_app.core.repairs.fingerprints import carried_over, fingerprint_of
from rescue_app.core.repairs.timing import dated_builds
from rescue_app.core.situation import Situation


def own_spells(
    situation: Situation,
    table: Table,
    checks: Sequence[Check],
    history: RowHistory,
    passed_at: datetime | None,
) -> Iterator[Spell]:
    """Yield the table's own spells as they now stand. `passed_at` is when its checks last passed."""
    failing = {each.rule: each for each in bad_rows(situation, table, checks)}
    for spell in (each for each in history.spells if each.origin.table == table.id):
        found = failing.get(spell.origin.rule)
        if spell.ended_by:
            yield spell
        elif found is None and _has_lapsed(situation, table, checks, spell):
            continue
        elif found is None:
            good_at = found_good_at(situation, table, checks, history, spell)
            yield _ended(situation, table, spell, good_at) if good_at and good_at > spell.until else spell
        elif not _is_another_fault(spell, found, history):
            fingerprint = carried_over(fingerprint_of(situation, table), spell.fingerprint)
            until = max(spell.until, failing.pop(found.rule).seen_at)
            yield replace(spell, until=until, looked_at=situation.now, fingerprint=fingerprint)
    for found in failing.values():
        origin = Origin(
            table.id,
            table.name,
            found.rule,
            found.problem,
            found.flaw,
            situation.now,
            found.good_until,
            found.passes_with_time,
        )
        since = _began(situation, table, found, history.unread_since or passed_at)
        yield Spell(origin, since, found.seen_at, situation.now, fingerprint_of(situation, table))


def _has_lapsed(situation: Situation, table: Table, checks: Sequence[Check], spell: Spell) -> bool:
    """Whether a check of recent rows now passes on the same rows. The next load will then be no repair."""
    check_id, now = spell.origin.rule.partition(" ")[0], fingerprint_of(situation, table)
    passes = spell.origin.passes_with_time and any(each.id == check_id and each.passed for each in checks)
    return bool(passes and now and not now.may_differ_from(spell.fingerprint))


def _is_another_fault(spell: Spell, found: BadRows, history: RowHistory) -> bool:
    """Whether the spell's rows were accepted, and the rule has now found newer ones."""
    accepted_at, began = history.accepted_at, found.good_until
    return bool(accepted_at and began and spell.until <= accepted_at < began)


def _began(situation: Situation, table: Table, found: BadRows, passed_at: datetime | None) -> datetime | None:
    """Return the latest time until which the rows are known to have been good."""
    since = max(filter(None, (found.good_until, passed_at if found.shows_at_once else None)), default=None)
    # A model's rows go wrong with a build.
    builds = dated_builds(situation, table)
    if since and builds and builds[0].started_at <= since:
        return next((each.started_at for each in builds if since < each.started_at <= found.seen_at), since)
    return since


def _ended(situation: Situation, table: Table, spell: Spell, good_at: datetime) -> Spell:
    """End the spell, with the repair placed as closely as the evidence allows."""
    facts, rows, until = situation.table_facts(table), in_rows(situation, table), spell.until
    assert facts is not None
    has_loaded = rows is not None and rows.span.latest > spell.looked_at
    now = fingerprint_of(situation, table)
    if not has_loaded and now and now.differs_from(spell.fingerprint):
        until = min(max(until, spell.looked_at), good_at)  # a record is older than the look that read it
    builds = [each for each in dated_builds(situation, table) or () if until < each.started_at <= good_at]
    load = _first_load_since(situation, table, spell) if spell.origin.flaw is Flaw.LACKING else None
    if builds:
        until, good_at = builds[0].ended_at, builds[-1].ended_at
    elif facts.unchanged_since and until < facts.unchanged_since < good_at:
        good_at = facts.unchanged_since
        until = until if has_loaded else good_at
    elif rows and has_loaded and _is_mended_by_load(situation, table, spell):
        good_at = min(good_at, rows.span.latest)
    until = min(max(until, load or until), good_at)
    return replace(spell, until=until, ended_by=good_at, reloaded=has_loaded, fingerprint=None)


def _is_mended_by_load(situation: Situation, table: Table, spell: Spell) -> bool:
    """Whether the newest load accounts for the whole repair, so that its time is the repair's."""
    facts, now = situation.table_facts(table), fingerprint_of(situation, table)
    if table.after or spell.origin.passes_with_time:
        return not table.after
    if not (facts and now and now.rows and spell.fingerprint):
        return False
    if now.rows == facts.load_rows:  # it rewrote the table
        return True
    if spell.origin.flaw is Flaw.OTHER:  # it only replaced rows
        return now.rows == spell.fingerprint.rows
    return spell.origin.flaw is Flaw.LACKING and _one_load_added_all(situation, table, spell)


def _one_load_added_all(situation: Situation, table: Table, spell: Spell) -> bool:
    """Whether every row that the table has gained since it was last found bad is of its newest load."""
    facts, now = situation.table_facts(table), fingerprint_of(situation, table)
    had = spell.fingerprint.rows if spell.fingerprint else None
    return bool(facts and now and now.rows and had is not None and now.rows - (facts.load_rows or 0) <= had)


def _first_load_since(situation: Situation, table: Table, spell: Spell) -> datetime | None:
    """Return a time before which the table had no more rows than when it was last found bad."""
    newest, window = in_rows(situation, table), table.probe.load_window
    if table.after or not newest:
        return None
    if window and _one_load_added_all(situation, table, spell):
        return newest.span.earliest - window
    contents = content_facts(situation, table)
    if not (contents and contents.plan.clock and contents.plan.clock.column is None):
        return None
    loads = (load.profile for each in contents.comparisons for load in each.loads)
    return min((e.first for e in loads if e.first and e.last and e.last > spell.until), default=None)
