"""Explains a late table that the warehouse refreshes by itself."""

import re

from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation

_PLAIN_NAME = re.compile(r"[\w$.]+")


def about_refreshes(situation: Situation, table: Table) -> tuple[str, str | None]:
    """For a late dynamic table, return a sentence about it and the SQL that refreshes it."""
    facts = situation.table_facts(table)
    if not (facts and facts.refreshes):
        return "", None
    state = "has suspended its refreshes" if facts.refreshes.is_suspended else "refreshes it"
    note = f" It is a dynamic table, and Snowflake {state}. Its refresh history shows any error."
    name = table.name if _PLAIN_NAME.fullmatch(table.name) else "NAME"
    return note, f"ALTER DYNAMIC TABLE {name} {'RESUME' if facts.refreshes.is_suspended else 'REFRESH'}"
