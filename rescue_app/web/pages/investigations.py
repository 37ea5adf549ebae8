"""An investigation's page."""

from dataclasses import replace
from datetime import timedelta

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.standing import Lapse, Standing, standing
from rescue_app.services.decoded import Decoded
from rescue_app.services.excerpts import tell_of_same_fault
from rescue_app.services.investigate.outcomes import outcome_of
from rescue_app.store import StoreError
from rescue_app.web.context import application, find_decoded, requested_target, row_evidence_url, target_url
from rescue_app.web.views.investigation import InvestigationView, Today, view_of
from rescue_app.web.views.plan import plan_view

routes = Blueprint("pages", __name__)

FOLLOW_HEADER = "Rescue-Follow"  # an open page asks for the newest result, if that says the same
_ACCEPTED_SHOWN = timedelta(days=7)
_STRIP_CELLS = 40


@routes.get("/frame")
def frame() -> str:
    """Render only the header and banners, for open pages that do not fetch their content again."""
    lapse = None
    if "id" in request.args:  # an investigation that has no permalink asks whether it still stands
        target = requested_target(None).id
        try:
            lapse = application().board.standing_of_newest(target, request.args["id"]).lapse
        except StoreError:
            lapse = Lapse.STORE_UNREADABLE
    return render_template("frame.html", lapse=lapse)


@routes.post("/targets/investigate")
@routes.post("/pipelines/<pipeline_id>/investigate")
def investigate(pipeline_id: str | None = None) -> ResponseReturnValue:
    app = application()
    answer = app.investigator.investigate(requested_target(pipeline_id).id)
    if answer.saved:
        app.drafter.begin(answer)
        return redirect(url_for(".investigation", investigation_id=answer.id), 303)
    current = standing(outcome_of(answer, answer.spec_version), answer.spec_version, app.clock())
    return _show(InvestigationView(answer, app.settings.graph), Today(current))


@routes.get("/targets/newest")
@routes.get("/pipelines/<pipeline_id>/newest")
def newest(pipeline_id: str | None = None) -> ResponseReturnValue:
    app, spec = application(), requested_target(pipeline_id)
    if not spec.is_pipeline and (url := row_evidence_url(app.board.close_up(spec.id)[0])):
        return redirect(url)
    if outcomes := app.store.read(app.store.investigations.history, spec.id, 1):
        return redirect(url_for(".investigation", investigation_id=outcomes[0].id))
    return redirect(target_url("history.investigations", spec.id))


@routes.get("/investigations/<investigation_id>/about")
def about(investigation_id: str) -> ResponseReturnValue:
    """Lead to what the investigation found about one dashboard, table or job."""
    app, whole, node = application(), find_decoded(investigation_id), request.args.get("node", "")
    if app.excerpts.is_all_about(whole, node) and not _as_it_stands(whole, follows=False)[1].lapse:
        return redirect(url_for(".investigation", investigation_id=investigation_id))
    shown = app.excerpts.about(whole, node)
    if shown.answer.saved:
        is_other = shown is whole and node != whole.outcome.target
        asked = node if is_other else None
        return redirect(url_for(".investigation", investigation_id=shown.outcome.id, instead_of=asked))
    current = standing(shown.outcome, shown.outcome.settings_version, app.clock())
    if current.review_kind is None:
        current = Standing(shown.outcome, Lapse.STORE_UNWRITABLE)
    return _show(view_of(shown, app.settings.graph), Today(current))


@routes.get("/investigations/<investigation_id>")
def investigation(investigation_id: str) -> str:
    app = application()
    stored, current = _as_it_stands(find_decoded(investigation_id), follows=FOLLOW_HEADER in request.headers)
    answer = stored.answer
    today = Today(
        current,
        app.store.read(app.store.investigations.history, answer.target, _STRIP_CELLS),
        plan_view(app, answer, stored.outcome),
        accepted=app.acceptances.of_nodes(
            (check.node for check in answer.checks), app.clock() - _ACCEPTED_SHOWN
        ),
        changes=app.changes.around(answer),
        instead_of=app.settings.graph.targets.get(request.args.get("instead_of", "")),
        news=app.board.news_since(stored.outcome) if current.lapse is Lapse.SUPERSEDED else None,
    )
    return _show(view_of(stored, app.settings.graph), today)


def _as_it_stands(stored: Decoded, *, follows: bool) -> tuple[Decoded, Standing]:
    """Return what to show, and its standing. A result stays current while newer ones say the same."""
    board, outcome = application().board, stored.outcome
    if not outcome.review_kind:
        if follows and (healthy := board.healthy_successor(outcome)) and healthy.outcome:
            stored = find_decoded(healthy.outcome.id)
        return stored, board.standing_on_page(stored.outcome)
    current = board.standing_of(outcome)
    if not (follows or current.lapse is Lapse.SUPERSEDED) or (newer := _same_fault_since(stored)) is None:
        return stored, current
    latest = board.standing_of(newer.outcome)
    if latest.lapse:
        return stored, current
    if follows:
        return newer, latest
    ends = min(outcome.valid_until, newer.outcome.valid_until)
    kept = standing(replace(outcome, valid_until=ends), newer.outcome.settings_version, application().clock())
    return stored, current if kept.lapse else kept


def _same_fault_since(stored: Decoded) -> Decoded | None:
    """Return the newest result for the same target, if it is another and tells of the same fault."""
    app, target = application(), stored.outcome.target
    if target not in app.settings.graph.targets:
        return None
    row = app.board.close_up(target)[0]
    told = row.investigation_id if row.standing.review_kind else None
    for name in dict.fromkeys(filter(None, (row.found_by, told))):
        if name in (stored.outcome.id, stored.outcome.excerpt_of) or not (found := app.decoded.get(name)):
            continue
        if stored.outcome.excerpt_of:
            found = app.excerpts.about(found, target)
        is_newer = found.outcome.target == target and found.outcome.id != stored.outcome.id
        if is_newer and found.answer.saved and tell_of_same_fault(stored.answer, found.answer):
            return found
    return None


def _show(view: InvestigationView, today: Today) -> str:
    now = application().clock()
    return render_template("investigation.html", view=view, today=today, answer=view.answer, now=now)
