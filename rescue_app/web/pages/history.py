"""A target's past: its investigations, two of them side by side, and a pipeline's baselines."""

from datetime import UTC, date, datetime, time

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.baselines.choices import CHOOSABLE
from rescue_app.core.baselines.model import Kind
from rescue_app.core.scope import Target
from rescue_app.services.baselines import descriptions
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.past import Place, parse_place, read_past
from rescue_app.web.auth.visitors import signature, visitor_name
from rescue_app.web.context import (
    application,
    find_acceptance,
    find_decoded,
    find_investigation,
    find_pipeline,
    page_to_return_to,
    requested_target,
    target_url,
)
from rescue_app.web.pages.compare import compare_page

routes = Blueprint("history", __name__)

_CHOOSABLE = f"<any({', '.join(CHOOSABLE)}):kind>"


@routes.get("/targets/history")
@routes.get("/pipelines/<pipeline_id>")
def investigations(pipeline_id: str | None = None) -> str:
    return page(requested_target(pipeline_id))


def page(spec: Target) -> str:
    app, folded = application(), "unfolded" not in request.args
    past = app.store.read(
        read_past, app.store, app.settings.graph, app.versions, spec.id, _requested_place(), folded
    )
    return render_template(
        "history.html", spec=spec, past=past, folded=folded, kept=app.settings.retention, now=app.clock()
    )


def _requested_place() -> Place | None:
    try:
        if day := request.args.get("day"):
            return datetime.combine(date.fromisoformat(day), time.max, UTC), ""
        return parse_place(request.args["before"]) if "before" in request.args else None
    except ValueError:
        abort(400, "day must be a date such as 2027-01-31, and before must come from a link of this page.")


@routes.get("/compare")
def compare() -> str:
    ids = request.args.getlist("id")
    if len(ids) != 2:
        abort(422, f"Choose exactly two investigations to compare, not {len(ids)}.")
    excerpts, node = application().excerpts, request.args.get("node", "")
    answers = (excerpts.about(find_decoded(each), node).answer for each in ids)
    before, after = sorted(answers, key=lambda answer: answer.started_at)
    return compare_page(before, after)


@routes.get("/pipelines/<pipeline_id>/baselines")
def baselines(pipeline_id: str) -> str:
    app, spec = application(), find_pipeline(pipeline_id)
    versions, now = app.baselines.versions(spec.id), app.clock()
    rows = [(each, descriptions.state_of(each, versions, now, configured=True)) for each in versions]
    accepted = app.acceptances.of_nodes(node.id for node in app.settings.graph.members(spec.id))
    return render_template(
        "baselines.html", spec=spec, rows=rows, choosable=CHOOSABLE, accepted=accepted, now=now
    )


@routes.get(f"/pipelines/<pipeline_id>/baselines/<any({', '.join(Kind)}):kind>/<int:version>")
def baseline(pipeline_id: str, kind: str, version: int) -> str:
    spec = find_pipeline(pipeline_id)
    found = application().baselines.find(spec.id, Kind(kind), version)
    return render_template("baseline.html", spec=spec, baseline=found, contents=descriptions.contents(found))


@routes.post(f"/investigations/<investigation_id>/accept/{_CHOOSABLE}")
def accept(investigation_id: str, kind: str) -> ResponseReturnValue:
    accepted = application().baselines.accept(
        find_investigation(investigation_id), Kind(kind), visitor_name()
    )
    return _to_baselines(accepted.resource)


@routes.post(f"/pipelines/<pipeline_id>/baselines/{_CHOOSABLE}/<int:version>/restore")
def restore(pipeline_id: str, kind: str, version: int) -> ResponseReturnValue:
    application().baselines.restore(find_pipeline(pipeline_id).id, Kind(kind), version, visitor_name())
    return _to_baselines(pipeline_id)


@routes.post(f"/pipelines/<pipeline_id>/baselines/{_CHOOSABLE}/release")
def release(pipeline_id: str, kind: str) -> ResponseReturnValue:
    application().baselines.release(find_pipeline(pipeline_id).id, Kind(kind), visitor_name())
    return _to_baselines(pipeline_id)


@routes.post("/investigations/<investigation_id>/acceptances")
def accept_change(investigation_id: str) -> ResponseReturnValue:
    seen, node = find_investigation(investigation_id), request.args.get("node", "")
    return _to_investigation(
        application().acceptances.accept(seen, node, *signature(asks="why it is expected"))
    )


@routes.post("/acceptances/<acceptance_id>/undo")
def undo_change(acceptance_id: str) -> ResponseReturnValue:
    return _to_investigation(
        application().acceptances.undo(find_acceptance(acceptance_id).id, visitor_name())
    )


def _to_investigation(answer: Answer) -> ResponseReturnValue:
    return redirect(page_to_return_to() or target_url("pages.newest", answer.target), 303)


def _to_baselines(pipeline_id: str) -> ResponseReturnValue:
    return redirect(url_for(".baselines", pipeline_id=pipeline_id), 303)
