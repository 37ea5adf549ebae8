"""The home page, which is also the search's results."""

from functools import lru_cache

from flask import abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rescue_app.core.search import Index
from rescue_app.web.context import application, typed_parameter
from rescue_app.web.pages import investigations
from rescue_app.web.views.home import STATUSES, Filters, Home

routes = investigations.routes  # templates know both pages' endpoints as `pages.*`

_index_of = lru_cache(maxsize=1)(Index)


@routes.get("/")
def board() -> str:
    home = _home()
    return render_template("home.html", home=home, query=home.filters.q, now=home.overview.now)


@routes.post("/investigate")
def investigate_all() -> ResponseReturnValue:
    home, name = _home(), "dashboards" if "dashboards" in request.args else "pipelines"
    application().investigator.investigate_all(row.target.id for row in home.listings[name].page.rows)
    return redirect(url_for(".board", **home.filters.address()), 303)  # type: ignore[arg-type]


def _home() -> Home:
    app, filters = application(), Filters(*map(typed_parameter, ("q", "status", "owner", "cause")))
    if filters.status and filters.status not in STATUSES:
        abort(400, f"status must be one of: {', '.join(STATUSES)}.")
    found = _index_of(app.settings.graph).find(filters.q) if filters.q else None
    return Home(app.settings.graph, app.board.overview(found.scores if found else ()), filters, found)
