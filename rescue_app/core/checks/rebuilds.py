"""Checks that a model no longer holds what it took from an input's bad rows before they were repaired."""

from collections.abc import Iterator

from rescue_app.core import format
from rescue_app.core.checks.model import Check, ChecksByNode, Detail, Finding, Status, Subject
from rescue_app.core.checks.nodes import checks_by_node
from rescue_app.core.facts.bad_rows import Flaw, Spell
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.history import histories
from rescue_app.core.repairs.incremental import is_incremental, is_snapshot, plain_run_is_enough
from rescue_app.core.situation import Situation

REBUILT, AWAITING_REBUILD = "rebuilt", "awaiting_rebuild"
_EXPECTED = "rebuilt since its inputs were repaired"


def with_rebuilds(situation: Situation) -> ChecksByNode:
    """Return every node's checks, with this one added last, since it rests on the inputs' checks."""
    checks = dict(situation.once(checks_by_node))
    for table in situation.scope.tables:
        if spells := awaited(situation, table):
            checks[table.key] += (_check(situation, table, spells),)
    return checks


def awaited(situation: Situation, model: Table) -> list[Spell]:
    """Return the repaired faults whose rows the model still holds, the certain ones first."""
    spells = situation.once(histories).inherited.get(model.key, ())
    found = (each for each in spells if each.repaired_by and not each.ended_by)
    return sorted(found, key=lambda each: each.in_doubt) if situation.table_facts(model) else []


def unrepaired_inputs(situation: Situation, model: Table) -> list[str]:
    """Return the ids of the tables that still have the bad rows which the model has taken."""
    spells = situation.once(histories).inherited.get(model.key, ())
    return [each.origin.table for each in spells if not (each.repaired_by or each.ended_by)]


def needs_full_refresh(situation: Situation, model: Table) -> bool:
    """Whether only a full refresh would rid the model of its inputs' bad rows, repaired yet or not."""
    spells = situation.once(histories).inherited.get(model.key, ())
    return is_incremental(model) and any(
        not each.ended_by and not plain_run_is_enough(situation, model, each) for each in spells
    )


def rebuild_gaps(situation: Situation, model: Table) -> Iterator[tuple[str, str]]:
    spells = situation.once(histories).inherited.get(model.key, ())
    held = (e for e in spells if e.ended_by and e.since != e.ended_by and e.origin.flaw is not Flaw.LACKING)
    if is_snapshot(model) and (spell := next(held, None)):
        why = (
            f"It ran while {spell.origin.name} had {spell.origin.problem}, and keeps those as past versions. "
            "They are still current if it goes by `updated_at` and the repair did not change that."
        )
        yield "rebuild", why
    elif spell := next((each for each in spells if each.presumed), None):
        why = (
            f"It was built, and {spell.origin.name} was repaired, between the same two investigations. "
            "How its rows changed, or those of a model built with it, suggests that the repair came first."
        )
        yield "rebuild", why


def _check(situation: Situation, model: Table, spells: list[Spell]) -> Check:
    lead = spells[0]
    origin, repaired_by = lead.origin, lead.repaired_by
    assert repaired_by is not None
    had = f"{origin.name} had {origin.problem}"
    repaired = f"That was repaired by {format.moment(repaired_by)}"
    if lead.in_doubt:
        status, observed = Status.UNKNOWN, "may predate the repair"
        reason = (
            f"{model.name} may have been built while {had}. {repaired}, "
            "and nothing shows that the model's last build came after the repair. "
            "One more rebuild settles it."
        )
    else:
        status, observed = Status.FAIL, "not rebuilt"
        reason = f"{model.name} was built while {had}. {repaired}, but the model "
        if needs_full_refresh(situation, model):
            reason += "is incremental, and has had no full refresh since."
        else:
            reason += "has not been rebuilt from the repaired rows."
    began = min((each.since for each in spells if each.since), default=None)
    # A finding with details can be accepted on its page, for a person who knows better than we can.
    details = (Detail(reason),) if lead.in_doubt or needs_full_refresh(situation, model) else ()
    found = Finding(status, _EXPECTED, observed, reason, AWAITING_REBUILD, began, details=details)
    subject = Subject(REBUILT, "Rebuild", model, model.probe.key, model.freshness.severity)
    return situation.check(subject, ColumnFacts, lambda _: found, _EXPECTED)
