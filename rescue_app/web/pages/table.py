"""A table's page."""

from flask import render_template

from rescue_app.core import times
from rescue_app.core.checks.size import SHRUNK
from rescue_app.core.facts.runs import Run
from rescue_app.core.nodes import Table
from rescue_app.core.scope import Target
from rescue_app.services.trails.reports import LastLook
from rescue_app.web.context import application, find_decoded
from rescue_app.web.pages.node_parts import RANGES, about, charts_of, has_no_rows
from rescue_app.web.views.investigation import view_of
from rescue_app.web.views.nodes.details import columns_of, tests_of
from rescue_app.web.views.nodes.run_charts import durations

_FEWEST_BUILDS, _ACCEPTED_SHOWN = 3, 10


def page(target: Target) -> str:
    listings = [each for each in application().settings.graph.members(target.id) if isinstance(each, Table)]
    table, shown = next((each for each in listings if each.content), listings[0]), about(target)
    charts = charts_of(table, shown["incidents"])
    facts = next((look.table for look in shown["looks"] if look.table), None)
    record = next((look.record for look in shown["looks"] if look.record), None)
    dbt = next((each.dbt for each in listings if each.dbt), None)
    builds = [Run("succeeded", each.started_at, each.ended_at) for each in record.builds] if record else []
    timed_by = facts.column or table.probe.column if facts else None
    return render_template(
        "nodes/table.html",
        **shown,
        table=table,
        facts=facts,
        newest=times.nominal(facts.newest, table.probe.timezone) if facts and facts.newest else None,
        charts=charts,
        has_no_rows=has_no_rows(table),
        has_shrunk=any(check.code == SHRUNK for check in shown["checks"]),
        acceptable_in=next(
            (look.investigation_id for look in shown["looks"] if _can_accept(look, target)), None
        ),
        accepted=application().acceptances.of_nodes([target.id])[:_ACCEPTED_SHOWN],
        ranges=RANGES,
        columns=columns_of(facts.columns if facts else (), timed_by, charts.history if charts else None),
        dbt=dbt,
        record=record,
        tests=list(tests_of(dbt.tests, record)) if dbt else [],
        builds=durations("build", builds, shown["incidents"], shown["now"])
        if len(builds) >= _FEWEST_BUILDS
        else None,
    )


def _can_accept(look: LastLook, table: Target) -> bool:
    """Whether that investigation's page offers to accept a change to this table."""
    if not any(check.details for check in look.checks):
        return False
    return view_of(find_decoded(look.investigation_id), application().settings.graph).can_accept(table.id)
