"""Writes the dbt command that rebuilds some tables and everything downstream of them."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import UTC

from rescue_app.core.facts.dbt import TableRecord
from rescue_app.core.nodes import Table
from rescue_app.core.scope import MOST_SELECTED
from rescue_app.core.situation import Situation

FULL_REFRESH = "--full-refresh"


def rebuild_command(situation: Situation, tables: Sequence[Table], *, in_full: bool = False) -> str | None:
    """Return a shell command that rebuilds the tables, or None if dbt does not build them."""
    record = next(filter(None, map(situation.record_of, tables)), None)
    selectors = (table.dbt.selector for table in tables if table.dbt)
    options = [FULL_REFRESH] if in_full else _missing_window(record)
    return build_command(selectors, record.target if record else "", options)


def build_command(selectors: Iterable[str], target: str, options: Sequence[str]) -> str | None:
    if not (selected := list(dict.fromkeys(f"{each}+" for each in selectors))):
        return None
    words = ["dbt", "build", *(["--select", *selected] if len(selected) <= MOST_SELECTED else [])]
    return shlex.join([*words, *options, *(["--target", target] if target else [])])


def _missing_window(record: TableRecord | None) -> list[str]:
    """An ordinary run of a microbatch model builds only its newest batches."""
    if not (spans := record.failure.missing_batches if record and record.failure else ()):
        return []
    start, end = (f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" for at in (spans[0][0], spans[-1][1]))
    return ["--event-time-start", start, "--event-time-end", end]
