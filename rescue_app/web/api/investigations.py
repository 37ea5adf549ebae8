"""Investigating, and the status of every target."""

from datetime import datetime
from typing import Literal

from flask import Blueprint, Response, abort
from pydantic import BaseModel, ConfigDict

from rescue_app.core.scope import Target
from rescue_app.core.standing import Lapse
from rescue_app.core.verdict import ReviewKind, Verdict
from rescue_app.services.application import Application
from rescue_app.services.board import Row
from rescue_app.services.investigate.answer import Answer, PublicModel
from rescue_app.services.replay.export import Export, export_text
from rescue_app.web.api.json_io import documented, read_body, reply
from rescue_app.web.context import application, find_investigation, find_pipeline, find_target, pipeline_ids

routes = Blueprint("api", __name__)


class InvestigateRequest(BaseModel):
    # A misspelt key must not quietly investigate the default pipeline.
    model_config = ConfigDict(extra="forbid")

    target: str | None = None
    pipeline: str | None = None
    compare: bool = True


class OpenReport(PublicModel):
    incident_id: str
    summary: str
    opened_at: datetime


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
    reports: list[OpenReport]


class DashboardStatus(PipelineStatus):
    name: str
    url: str | None


class DashboardList(PublicModel):
    dashboards: list[DashboardStatus]
    store_problem: str | None


class Liveness(PublicModel):
    ok: Literal[True] = True


class PipelineList(PublicModel):
    pipelines: list[PipelineStatus]
    store_problem: str | None


@routes.post("/api/investigate")
@documented(Answer, InvestigateRequest)
def investigate() -> Response:
    """Investigate a pipeline, dashboard, table or job. A source that is down is a 200 with Needs review."""
    asked = read_body(InvestigateRequest)
    answer = application().investigator.investigate(_target_of(asked).id, compare=asked.compare)
    application().drafter.begin(answer)
    return reply(answer)


def _target_of(asked: InvestigateRequest) -> Target:
    if asked.target is not None and asked.pipeline not in (None, asked.target):
        abort(422, "Send either target or pipeline, and not both.")
    if asked.target is not None:
        return find_target(asked.target)
    pipeline_id = application().settings.default_pipeline if asked.pipeline is None else asked.pipeline
    if pipeline_id is None:
        abort(400, f'There is no default pipeline. Send {{"target": ID}} with one of: {pipeline_ids()}.')
    return find_pipeline(pipeline_id)


@routes.get("/api/investigations/<investigation_id>")
@documented(Answer)
def stored_investigation(investigation_id: str) -> Response:
    """The stored answer, unchanged. Its verdict may have expired."""
    return reply(find_investigation(investigation_id).answer)


@routes.get("/api/investigations/<investigation_id>/export")
@documented(Export)
def export(investigation_id: str) -> Response:
    """One file for `rescue replay`."""
    response = reply(export_text(find_investigation(investigation_id)))
    response.headers.set("Content-Disposition", "attachment", filename=f"rescue-{investigation_id}.json")
    return response


@routes.get("/api/pipelines")
@documented(PipelineList)
def pipelines() -> Response:
    """Every pipeline's status as of now. Makes no outside call."""
    return reply(pipeline_list(application()))


@routes.get("/api/dashboards")
@documented(DashboardList)
def dashboards() -> Response:
    """Every dashboard's status as of now. Makes no outside call."""
    return reply(dashboard_list(application()))


def pipeline_list(app: Application) -> PipelineList:
    overview = app.board.overview()
    return PipelineList(
        pipelines=[_status(row) for row in overview.pipelines], store_problem=overview.store_problem
    )


def dashboard_list(app: Application) -> DashboardList:
    overview = app.board.overview()
    urls = {each.id: each.url for each in app.settings.graph.dashboards}
    found = [
        DashboardStatus(**dict(_status(row)), name=row.target.title, url=urls[row.target.id])
        for row in overview.dashboards
    ]
    return DashboardList(dashboards=found, store_problem=overview.store_problem)


def _status(row: Row) -> PipelineStatus:
    outcome, lapse = row.standing.outcome, row.standing.lapse
    return PipelineStatus(
        id=row.target.id,
        title=row.target.title,
        owner=row.target.owner,
        status=row.standing.status,
        review_kind=row.standing.review_kind,
        lapse=lapse,
        likely_issue=outcome.likely_issue if outcome and not lapse else None,
        investigation_id=row.investigation_id,
        evaluated_at=outcome.evaluated_at if outcome else None,
        valid_until=outcome.valid_until if outcome else None,
        reports=[
            OpenReport(incident_id=each.id, summary=each.summary, opened_at=each.opened_at)
            for each in row.reports
        ],
    )


@routes.get("/healthz")
@documented(Liveness)
def liveness() -> Response:
    """The process is up. This says nothing about any pipeline."""
    return reply(Liveness())
