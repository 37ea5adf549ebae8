"""An incremental model keeps its old rows, so most of its builds do not remove bad ones."""

from collections.abc import Sequence
from datetime import datetime

from rescue_app.core.checks.builds import in_rows, stored_inputs
from rescue_app.core.checks.dbt import TESTS
from rescue_app.core.facts.bad_rows import Flaw, Origin, Spell
from rescue_app.core.facts.dbt import Build
from rescue_app.core.facts.tables import Size
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation


def is_incremental(table: Table) -> bool:
    return table.dbt is not None and table.dbt.materialized == "incremental"


def is_snapshot(table: Table) -> bool:
    return table.dbt is not None and table.dbt.materialized == "snapshot"


def replaces_all(situation: Situation, model: Table, build: Build) -> bool:
    """Whether the build was a full refresh, or wrote as many rows as the model now has."""
    size = _size(situation, model)
    in_full = build.in_full and not (model.dbt and model.dbt.never_refreshed)
    return in_full or bool(size and build.rows and build.rows >= size.rows)


def plain_run_is_enough(situation: Situation, model: Table, spell: Spell) -> bool:
    """Whether the model's ordinary run takes in the repair.

    It does if the repair only adds rows in a new load, and the model picks its new rows by their load time.
    """
    origin, record = spell.origin, situation.record_of(model)
    if origin.passes_with_time:
        return True
    if origin.flaw is not Flaw.LACKING or (spell.repaired_by and not spell.reloaded):
        return False
    inputs = stored_inputs(situation, model)
    load = in_rows(situation, inputs[0]) if len(inputs) == 1 else None
    cursor = ((record and record.cursor) or (model.dbt and model.dbt.cursor) or "").lower()
    return load is not None and load.column == cursor


def mended_at(spell: Spell, own: Sequence[Spell]) -> datetime | None:
    """Return when the model's own checks stopped finding the fault that it inherited, as after a merge."""
    same = (e for e in _alike(spell, own) if e.looked_at >= min(spell.origin.found_at, spell.looked_at))
    return max((each.ended_by for each in same if each.ended_by), default=None)


def is_level(situation: Situation, model: Table, origin: Origin) -> bool:
    """Whether the model has a row for each of the repaired table's, so it has neither lost nor gained any."""
    size = _size(situation, model)
    repaired = (each for each in situation.scope.tables if each.id == origin.table)
    return bool(origin.flaw is not Flaw.OTHER and size and any(_size(situation, e) == size for e in repaired))


def still_shows(above: Spell, own: Sequence[Spell], now: datetime) -> bool:
    """Whether the model's own checks find the fault that its input had."""
    return any(each.ended_by is None and each.looked_at == now for each in _alike(above, own))


def _alike(above: Spell, own: Sequence[Spell]) -> list[Spell]:
    """Return the spells that the same check found. Two dbt tests need not look for the same thing."""
    check = above.origin.rule.partition(" ")[0]
    return [each for each in own if each.origin.rule.partition(" ")[0] == check != TESTS]


def _size(situation: Situation, table: Table) -> Size | None:
    facts = situation.table_facts(table)
    return facts.size if facts and facts.size and not facts.size.at_least else None
