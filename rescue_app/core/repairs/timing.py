"""Lists a stored model's builds, where their times are exact enough to set against a repair."""

from datetime import timedelta

from rescue_app.core.checks.builds import (
    in_rows,
    last_load,
    last_write,
    may_be_carried,
    stored_inputs,
    written_after,
)
from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.facts.dbt import Build
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation


def is_stored_model(situation: Situation, table: Table) -> bool:
    """Whether the table keeps rows that were built from others. A view does not."""
    facts = situation.table_facts(table)
    is_view = facts.is_view if facts else table.dbt and table.dbt.is_view
    return bool(table.after) and not is_view


def dated_builds(situation: Situation, table: Table) -> list[Build] | None:
    """Return the builds on record, oldest first, or else the one that a column of build times shows."""
    record = situation.record_of(table)
    if not is_stored_model(situation, table):
        return None
    if table.dbt and table.dbt.materialized == "materialized_view":
        return None  # the warehouse, or a job other than dbt, may refresh it
    if record and record.builds:
        later = written_after(situation, table, record.builds[0].ended_at + CLOCK_SKEW)
        unrecorded = [Build(later.span.earliest, later.span.earliest)] if later else []
        return [*reversed(record.builds), *unrecorded]
    build = last_write(situation, table)
    if build is None or build.column is None or build.span.latest - build.span.earliest > timedelta(0):
        return None
    inputs = stored_inputs(situation, table)
    loads = [load for each in inputs if (load := last_load(situation, each, build))]
    is_copy = any(rows.value == build.value for each in inputs if (rows := in_rows(situation, each)))
    at = build.span.earliest
    return None if is_copy or may_be_carried(build, loads) else [Build(at, at)]
