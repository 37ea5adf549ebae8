"""The pages."""

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.verdict import Standing, standing
from rescue_app.services.answer import Answer
from rescue_app.services.investigate import outcome_of
from rescue_app.web.context import application, find_investigation, find_pipeline
from rescue_app.web.views import InvestigationView

routes = Blueprint("pages", __name__)

_STRIP_CELLS = 40


@routes.app_context_processor
def deadline() -> dict[str, float]:
    settings = application().settings
    longest = max([settings.deadline, *(warehouse.deadline for warehouse in settings.warehouses.values())])
    return {"deadline_seconds": longest.total_seconds()}


@routes.get("/")
def board() -> str:
    overview = application().board.overview()
    return render_template("board.html", overview=overview, now=overview.now)


@routes.post("/pipelines/<pipeline_id>/investigate")
def investigate(pipeline_id: str) -> ResponseReturnValue:
    app = application()
    answer = app.investigator.investigate(find_pipeline(pipeline_id))
    if answer.saved:
        return redirect(url_for(".investigation", investigation_id=answer.id), 303)
    return _show(answer, standing(outcome_of(answer, answer.spec_version), answer.spec_version, app.clock()))


@routes.post("/investigate")
def investigate_all() -> ResponseReturnValue:
    app = application()
    app.investigator.investigate_all(app.settings.pipelines.values())
    return redirect(url_for(".board"), 303)


@routes.get("/investigations/<investigation_id>")
def investigation(investigation_id: str) -> str:
    stored = find_investigation(investigation_id)
    return _show(Answer.model_validate_json(stored.answer), application().board.standing_of(stored.outcome))


def _show(answer: Answer, current: Standing) -> str:
    app = application()
    history = (
        app.records.read(lambda store: store.history(answer.pipeline, _STRIP_CELLS)) if answer.saved else []
    )
    view = InvestigationView(answer, current, app.settings.pipelines.get(answer.pipeline), history)
    return render_template("investigation.html", view=view, answer=answer, now=app.clock())
