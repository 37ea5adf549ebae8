"""The page for planned work."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.target_names import only_target_called
from rescue_app.web.api.maintenance import all_windows, end_window, plan_window
from rescue_app.web.auth.visitors import signature
from rescue_app.web.context import application

routes = Blueprint("maintenance", __name__, url_prefix="/maintenance")

_MOST_SUGGESTED = 500


@routes.get("")
def listing() -> str:
    app = application()
    suggested = list(app.settings.graph.targets)[:_MOST_SUGGESTED]
    return render_template("maintenance.html", windows=all_windows(), suggested=suggested, now=app.clock())


@routes.post("")
def plan() -> ResponseReturnValue:
    form = request.form
    given = {name: form.get(name, "").strip() for name in ("from", "until", "duration", "cron", "timezone")}
    targets = [name for each in form.getlist("targets") for name in _names(each)]
    if not targets:
        abort(422, "Fill in the targets.")
    if not (given["duration"] or given["until"]):
        abort(422, "Fill in for how long, since a window must end.")
    plan_window(given | {"targets": targets}, *signature(asks="what is being done"))
    return redirect(url_for(".listing"), 303)


@routes.post("/<window_id>/end")
def end(window_id: str) -> ResponseReturnValue:
    end_window(window_id)
    return redirect(url_for(".listing"), 303)


def _names(typed: str) -> list[str]:
    """Split the text at commas, unless the whole of it is a target's name."""
    if only_target_called(application().settings.graph, typed):
        return [typed]
    return [name.strip() for name in typed.split(",") if name.strip()]
