"""The JSON API."""

from datetime import datetime

from flask import Blueprint, Response, abort, jsonify, request
from pydantic import BaseModel, ConfigDict, ValidationError
from werkzeug.exceptions import BadRequest

from rescue_app.core.verdict import Lapse, ReviewKind, Verdict
from rescue_app.services.answer import PublicModel
from rescue_app.services.board import Row
from rescue_app.services.replay import export_text
from rescue_app.web.context import application, find_investigation, find_pipeline, pipeline_ids

routes = Blueprint("api", __name__)


class InvestigateRequest(BaseModel):
    # A misspelt key must not quietly investigate the default pipeline.
    model_config = ConfigDict(extra="forbid", strict=True)

    pipeline: str | None = None
    compare: bool = True


class PipelineStatus(PublicModel):
    id: str
    title: str
    owner: str | None
    status: Verdict
    review_kind: ReviewKind | None
    lapse: Lapse | None
    likely_issue: str | None
    investigation_id: str | None
    evaluated_at: datetime | None
    valid_until: datetime | None


class PipelineList(PublicModel):
    pipelines: list[PipelineStatus]
    store_problem: str | None


def json_text(text: str) -> Response:
    return Response(text, mimetype="application/json")


@routes.post("/api/investigate")
def investigate() -> Response:
    asked = _read_request()
    pipeline_id = asked.pipeline
    if pipeline_id is None:
        pipeline_id = application().settings.default_pipeline
    if pipeline_id is None:
        abort(400, f'There is no default pipeline. Send {{"pipeline": ID}} with one of: {pipeline_ids()}.')
    answer = application().investigator.investigate(find_pipeline(pipeline_id), compare=asked.compare)
    return json_text(answer.model_dump_json())


def _read_request() -> InvestigateRequest:
    if request.args:
        abort(400, 'This route takes no query string. Send {"pipeline": ID} as the body.')
    try:
        return InvestigateRequest.model_validate_json(request.get_data().strip() or b"{}")
    except ValidationError as error:
        first = error.errors()[0]
    key = "".join(map(str, first["loc"]))[:80]
    causes = {
        "json_invalid": f"The body is not valid JSON ({first.get('ctx', {}).get('error')}).",
        "extra_forbidden": f"The key {key!r} is not known.",
        "string_type": "pipeline must be a string.",
        "bool_type": "compare must be true or false.",
    }
    raise BadRequest(causes.get(first["type"], "The body must be a JSON object.") + ' Send {"pipeline": ID}.')


@routes.get("/api/investigations/<investigation_id>")
def stored_investigation(investigation_id: str) -> Response:
    return json_text(find_investigation(investigation_id).answer)


@routes.get("/api/investigations/<investigation_id>/export")
def export(investigation_id: str) -> Response:
    response = json_text(export_text(find_investigation(investigation_id)))
    response.headers.set("Content-Disposition", "attachment", filename=f"rescue-{investigation_id}.json")
    return response


@routes.get("/api/pipelines")
def pipelines() -> Response:
    overview = application().board.overview()
    listing = PipelineList(
        pipelines=[_status(row) for row in overview.rows], store_problem=overview.store_problem
    )
    return json_text(listing.model_dump_json())


def _status(row: Row) -> PipelineStatus:
    outcome, lapse = row.standing.outcome, row.standing.lapse
    return PipelineStatus(
        id=row.spec.id,
        title=row.spec.title,
        owner=row.spec.owner,
        status=row.standing.status,
        review_kind=row.standing.review_kind,
        lapse=lapse,
        likely_issue=outcome.likely_issue if outcome and not lapse else None,
        investigation_id=outcome.id if outcome and row.saved else None,
        evaluated_at=outcome.evaluated_at if outcome else None,
        valid_until=outcome.valid_until if outcome else None,
    )


@routes.get("/healthz")
def liveness() -> Response:
    """The process is up. This says nothing about any pipeline."""
    return jsonify(ok=True)
