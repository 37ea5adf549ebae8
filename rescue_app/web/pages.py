"""The pages."""

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.verdict import Outcome, Standing, standing
from rescue_app.services.answer import Answer
from rescue_app.services.investigate import outcome_of
from rescue_app.web.context import application, find_investigation, find_pipeline
from rescue_app.web.plan_view import PlanView, plan_view
from rescue_app.web.views import InvestigationView

routes = Blueprint("pages", __name__)

_STRIP_CELLS = 40


@routes.app_context_processor
def deadline() -> dict[str, float]:
    return {"deadline_seconds": application().settings.longest_deadline.total_seconds()}


@routes.get("/")
def board() -> str:
    overview = application().board.overview()
    return render_template("board.html", overview=overview, now=overview.now)


@routes.post("/pipelines/<pipeline_id>/investigate")
def investigate(pipeline_id: str) -> ResponseReturnValue:
    app = application()
    answer = app.investigator.investigate(find_pipeline(pipeline_id))
    if answer.saved:
        app.drafter.begin(answer)
        return redirect(url_for(".investigation", investigation_id=answer.id), 303)
    current = standing(outcome_of(answer, answer.spec_version), answer.spec_version, app.clock())
    return _show(answer, current, [], PlanView())


@routes.post("/investigate")
def investigate_all() -> ResponseReturnValue:
    app = application()
    app.investigator.investigate_all(app.settings.pipelines.values())
    return redirect(url_for(".board"), 303)


@routes.get("/pipelines/<pipeline_id>/newest")
def newest(pipeline_id: str) -> ResponseReturnValue:
    spec = find_pipeline(pipeline_id)
    if outcomes := application().records.read(lambda store: store.history(spec.id, 1)):
        return redirect(url_for(".investigation", investigation_id=outcomes[0].id))
    return redirect(url_for("history.investigations", pipeline_id=spec.id))


@routes.get("/investigations/<investigation_id>")
def investigation(investigation_id: str) -> str:
    app, stored = application(), find_investigation(investigation_id)
    answer = Answer.model_validate_json(stored.answer)
    history = app.records.read(lambda store: store.history(answer.pipeline, _STRIP_CELLS))
    return _show(
        answer, app.board.standing_of(stored.outcome), history, plan_view(app, answer, stored.outcome)
    )


def _show(answer: Answer, current: Standing, history: list[Outcome], plan: PlanView) -> str:
    app = application()
    view = InvestigationView(answer, current, app.settings.pipelines.get(answer.pipeline), history, plan)
    return render_template("investigation.html", view=view, answer=answer, now=app.clock())
