"""What is not watched, and how to close each gap."""

from flask import Blueprint, render_template, request
from werkzeug.exceptions import ServiceUnavailable

from rescue_app.core.overview.closing import closing
from rescue_app.core.overview.gaps import gap_groups, never_read
from rescue_app.web.context import application
from rescue_app.web.views.paging import paged

routes = Blueprint("coverage", __name__)

_GROUPS_A_PAGE, _GAPS_A_PAGE = 15, 50


@routes.get("/coverage")
def gaps() -> str:
    graph, overview = application().settings.graph, application().board.overview()
    if overview.store_problem and not overview.nodes:
        raise ServiceUnavailable(overview.store_problem)
    groups = gap_groups(graph, overview.nodes)
    if key := request.args.get("gap"):
        group = next((each for each in groups if each.key == key), None)
        if group is None:
            return render_template("coverage_closed.html")
        page = paged(group.gaps, "start", _GAPS_A_PAGE)
        closings = [closing(graph, group.pipeline, each.gap) for each in page.rows]
        return render_template("coverage_gap.html", graph=graph, group=group, page=page, closings=closings)
    to_close = [each for each in groups if each.closing.is_work]
    return render_template(
        "coverage.html",
        graph=graph,
        to_close=paged(to_close, "start", _GROUPS_A_PAGE),
        learning=paged([each for each in groups if each.closing.by_itself], "learning_start", _GROUPS_A_PAGE),
        chosen=paged([each for each in groups if each.closing.by_choice], "chosen_start", _GROUPS_A_PAGE),
        unknowable=paged([e for e in groups if e.closing.unknowable], "unknowable_start", _GROUPS_A_PAGE),
        gap_count=sum(len(each.gaps) for each in to_close),
        exposed=len({one.id for each in to_close for one in each.dashboards}),
        watched=len({graph.nodes[key].id for key in overview.nodes}),
        unread=len(never_read(graph, overview.nodes)),
    )
