"""The pages for incidents."""

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from rescue_app.core.incidents.post_mortem import post_mortem
from rescue_app.core.incidents.reach import reach
from rescue_app.core.nodes import DASHBOARD
from rescue_app.web.api.incidents import RESOLVED_LISTED, ResponseRequest, respond_to
from rescue_app.web.auth.visitors import signature
from rescue_app.web.context import application, find_incident, page_to_return_to
from rescue_app.web.views.paging import paged

routes = Blueprint("incidents", __name__, url_prefix="/incidents")

_DASHBOARDS_A_PAGE = 100


@routes.get("")
def listing() -> str:
    app = application()
    incidents = app.incident_stories.newest(RESOLVED_LISTED)
    return render_template(
        "incidents.html", incidents=incidents, subjects=app.incidents.subjects(), now=app.clock()
    )


@routes.post("")
def report() -> ResponseReturnValue:
    if not (subject := request.form.get("subject")):
        abort(422, "Choose which pipeline or dashboard looks wrong.")
    opened = application().incidents.report(subject, *signature(asks="what looks wrong"))
    return redirect(page_to_return_to() or url_for(".incident", incident_id=opened.id), 303)


@routes.get("/<incident_id>")
def incident(incident_id: str) -> ResponseReturnValue:
    app, found = application(), find_incident(incident_id)
    if found.id != incident_id:
        return redirect(url_for(".incident", incident_id=found.id))
    overview, story = app.board.overview(), app.incident_stories.of(found)
    graph, affected = app.settings.graph, story.incident.affected
    names = {
        *found.pipelines,
        *affected,
        *(node.pipeline for name in affected for node in graph.members(name)),
    }
    return render_template(
        "incident.html",
        **vars(story),
        rows=[row for row in overview.pipelines if row.target.id in names],
        dashboards=[row for row in overview.dashboards if row.target.id in names],
        nodes=[graph.targets[name] for name in found.nodes if name in graph.targets],
        titles=graph.targets,
        downstream=[name for name in affected if not name.startswith(DASHBOARD)],
        now=overview.now,
    )


@routes.get("/<incident_id>/dashboards")
def dashboards(incident_id: str) -> str:
    """Lead the owner of several dashboards from one notice to the page of each."""
    reached = reach(application().settings.graph, find_incident(incident_id).at_fault).dashboards
    ordered = sorted(reached, key=lambda each: ((each.owner or "").casefold(), each.name.casefold()))
    return render_template("incident_dashboards.html", page=paged(ordered, "start", _DASHBOARDS_A_PAGE))


@routes.post("/<incident_id>")
def respond(incident_id: str) -> ResponseReturnValue:
    try:
        asked = ResponseRequest.model_validate(request.form.to_dict())
    except ValidationError as error:
        first = error.errors()[0]
        abort(422, f"{str(first['loc'][0])[:80]}: {first['msg']}.")
    respond_to(incident_id, asked, may_be_retry=False)  # a form that is sent twice never gets here
    return redirect(url_for(".incident", incident_id=incident_id), 303)


@routes.get("/<incident_id>/markdown")
def markdown(incident_id: str) -> Response:
    app, found = application(), find_incident(incident_id)
    response = Response(
        post_mortem(found, app.incident_stories.of(found).timeline, app.clock()), mimetype="text/markdown"
    )
    response.headers.set("Content-Disposition", "attachment", filename=f"incident-{found.id}.md")
    return response
