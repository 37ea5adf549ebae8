"""A dashboard's page, for the people who read the dashboard."""

from flask import render_template

from rescue_app.core.overview.recency import feeds, noted_age
from rescue_app.core.overview.reports import open_reports
from rescue_app.core.overview.root_causes import root_causes
from rescue_app.core.scope import Target
from rescue_app.core.standing import Lapse, Standing
from rescue_app.services.board import Row
from rescue_app.store import StoreError
from rescue_app.web.context import application
from rescue_app.web.views.paging import paged

_RESOLVED_SEARCHED, _EARLIER_SHOWN, _ROWS_A_PAGE = 100, 5, 12


def page(target: Target) -> str:
    app, graph = application(), application().settings.graph
    upstream = graph.upstream(target.id)
    try:
        row, own = app.board.close_up(target.id)
        incidents = app.store.read(app.store.incidents.newest, _RESOLVED_SEARCHED)
    except StoreError:
        row, incidents = Row(target, Standing(None, Lapse.STORE_UNREADABLE)), []
        own = {node.key: row.standing for node in upstream if node.pipeline}
    names = {name for node in upstream for name in (node.id, node.pipeline)}
    its = [each for each in incidents if not names.isdisjoint(each.at_fault)]
    unresolved = [each for each in its if not each.resolved_at]
    sources, dashboard = feeds(upstream, own), upstream[-1]
    return render_template(
        "dashboard.html",
        graph=graph,
        dashboard=dashboard,
        row=row,
        causes=root_causes(graph, own, unresolved),
        feeds=paged(sources, "start", _ROWS_A_PAGE),
        data=noted_age(upstream, own),
        reads=paged(list({graph.nodes[key].id: None for key in dashboard.inputs}), "reads_start", 30),
        reports=open_reports(graph, unresolved).get(target.id, []),
        earlier=[each for each in its if each.resolved_at][:_EARLIER_SHOWN],
        now=app.clock(),
    )
