"""Orders a repair and a build that fell between the same two investigations, by what the build changed."""

from collections.abc import Sequence
from datetime import datetime

from rescue_app.core.checks.builds import in_rows, last_load, last_write, stored_inputs
from rescue_app.core.facts.bad_rows import Spell
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.fingerprints import fingerprint_of
from rescue_app.core.repairs.incremental import mended_at
from rescue_app.core.repairs.timing import dated_builds, is_stored_model
from rescue_app.core.situation import Situation


def is_witness(situation: Situation, model: Table, spell: Spell, own: Sequence[Spell]) -> bool:
    """Whether a model that held the bad rows shows that it has since been built from the repaired ones.

    It does if its own checks have stopped finding the fault, or its totals changed with no new load.
    """
    builds = dated_builds(situation, model)
    if spell.ended_by:  # an earlier investigation, perhaps of fewer models, has cleared its last build
        return bool(builds and builds[-1].ended_at == spell.ended_by)
    now = fingerprint_of(situation, model)
    if now is None or (builds and builds[-1].ended_at < spell.looked_at):
        return False
    if mended_at(spell, [each for each in own if each.looked_at >= spell.looked_at]):
        return True
    has_changed = now.same_rows_as(spell.fingerprint) is False
    return has_changed and spell.held_load is not None and spell.held_load == held_load(situation, model)


def was_built_with(situation: Situation, model: Table, witnesses: Sequence[Table]) -> bool:
    """Whether the model is a witness, or was last built after one or by the same run of dbt."""

    def run_of(table: Table) -> str | None:
        record = situation.record_of(table)
        return (record and record.built_by) or None

    builds, run = dated_builds(situation, model), run_of(model)
    return any(
        each.id == model.id
        or (run and run == run_of(each))
        or (builds and (its := dated_builds(situation, each)) and its[-1].ended_at <= builds[-1].started_at)
        for each in witnesses
    )


def held_load(situation: Situation, model: Table) -> datetime | None:
    """Return the time of the newest load upstream. None if that is unknown, or the model lacks a load."""
    return situation.once(_held_loads)[model.key]


def _held_loads(situation: Situation) -> dict[str, datetime | None]:
    newest: dict[str, datetime | None] = {}
    behind: set[str] = set()
    for table in situation.scope.tables:
        if table.after:
            newest[table.key] = max(filter(None, map(newest.get, table.after)), default=None)
        else:
            load = in_rows(situation, table)
            newest[table.key] = load.span.latest if load else None
        if behind.intersection(table.after) or _lacks_a_load(situation, table):
            behind.add(table.key)
    return newest | dict.fromkeys(behind)


def _lacks_a_load(situation: Situation, table: Table) -> bool:
    if not is_stored_model(situation, table):
        return False
    build = last_write(situation, table)
    loads = (last_load(situation, each, build) for each in stored_inputs(situation, table))
    return build is None or not all(build.holds(load) for load in loads if load)
