"""What the pages of a table and of a job have in common."""

from typing import Any

from flask import abort, request

from rescue_app.core.facts.tables import ColumnState
from rescue_app.core.nodes import Table
from rescue_app.core.scope import Target
from rescue_app.services.trails.reports import Touching
from rescue_app.web.context import application
from rescue_app.web.views.nodes.details import checks_of
from rescue_app.web.views.nodes.history import History
from rescue_app.web.views.nodes.table_charts import TableCharts

RANGES, _USUAL_RANGE = ("7", "30", "91"), "30"


def about(target: Target) -> dict[str, Any]:
    app = application()
    graph, now, looks = app.settings.graph, app.clock(), app.reports.looks(target.id)
    return {
        "target": target,
        "days": _days(),
        "now": now,
        "standing": app.board.current(target.id),
        "pipelines": [graph.targets[node.pipeline] for node in graph.members(target.id) if node.pipeline],
        "look": looks[0] if looks else None,
        "looks": looks,
        "checks": checks_of(looks),
        "incidents": app.reports.incidents(target.id, now),
    }


def has_no_rows(table: Table) -> bool:
    """Whether it was empty or gone when last read. Its charts would then show rows that it has lost."""
    facts = next((look.table for look in application().reports.looks(table.id) if look.table), None)
    return facts is not None and facts.state in (ColumnState.EMPTY, ColumnState.NO_TABLE)


def charts_of(table: Table, incidents: list[Touching]) -> TableCharts | None:
    trail, memory = application().reports.contents(table)
    if trail is None or not trail.days or has_no_rows(table):
        return None
    return TableCharts(
        History(trail, memory), incidents, application().clock(), _days(), request.args.get("column")
    )


def _days() -> int:
    days = request.args.get("days", _USUAL_RANGE)
    if days not in RANGES:
        abort(400, f"days must be one of {', '.join(RANGES)}.")
    return int(days)
