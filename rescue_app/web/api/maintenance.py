"""The JSON routes for planned work."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal

from flask import Blueprint, Response, abort
from pydantic import Field, ValidationError

from rescue_app.config.maintenance import MaintenanceSection
from rescue_app.core.incidents.maintenance import Window
from rescue_app.services.investigate.answer import PublicModel
from rescue_app.web.api.json_io import documented, read_body, reply
from rescue_app.web.auth.visitors import Signed, signature
from rescue_app.web.context import application

routes = Blueprint("maintenance_api", __name__, url_prefix="/api/maintenance")


class WindowRequest(Signed):
    targets: list[str] = Field(description="Pipelines or nodes")
    starts: str | None = Field(None, alias="from", description="An ISO 8601 time. By default, now")
    until: str | None = Field(None, description="An ISO 8601 time")
    duration: str | None = Field(None, description="Such as 2h, in place of `until`")
    cron: str | None = Field(None, description="The schedule of a recurring window. It needs `duration`")
    timezone: str | None = Field(
        None, description="The zone of `cron` and of times with no offset. By default, UTC"
    )


class WindowView(PublicModel):
    id: str
    state: Literal["active", "upcoming", "ended", "cancelled"]
    targets: tuple[str, ...]
    why: str
    who: str | None = Field(description="Null if it is in the settings file")
    starts: datetime | None = Field(
        alias="from", description="For a recurring window, its current or next start"
    )
    until: datetime | None
    cron: str | None
    timezone: str
    when: str


class WindowList(PublicModel):
    windows: list[WindowView]


class WindowReply(PublicModel):
    window: WindowView


@routes.get("")
@documented(WindowList)
def listing() -> Response:
    """Active windows, then upcoming ones, then those that ended or were cancelled in the last week."""
    return reply(WindowList(windows=all_windows()))


@routes.post("")
@documented(WindowReply, WindowRequest)
def plan() -> Response:
    """Plan a window, in which notices of faults at its targets are held."""
    asked = read_body(WindowRequest)
    given = asked.model_dump(by_alias=True, exclude={"who", "why"})
    return reply(WindowReply(window=_views([plan_window(given, *signature(asked))])[0]))


@routes.post("/<window_id>/end")
@documented(WindowReply, Signed)
def end(window_id: str) -> Response:
    """End or cancel a window. A recurring window ends permanently."""
    return reply(WindowReply(window=_views([end_window(window_id, read_body(Signed))])[0]))


def plan_window(given: Mapping[str, object], who: str, why: str) -> Window:
    try:
        # The reason may be longer here than in the settings, so it is passed separately.
        asked = MaintenanceSection.model_validate({k: v for k, v in given.items() if v} | {"why": "given"})
    except ValidationError as error:
        first = error.errors()[0]
        place = f"{first['loc'][0]}: " if first["loc"] else ""
        abort(422, f"{place}{first['msg'].removeprefix('Value error, ').rstrip('.')}.")
    return application().maintenance.plan(asked, who, why)


def end_window(window_id: str, given: Signed | None = None) -> Window:
    is_id = window_id.isascii() and window_id.isalnum()
    ended = is_id and application().maintenance.end(window_id, *signature(given, needs_reason=False))
    return ended or abort(404, "No window has that id.")


def all_windows() -> list[WindowView]:
    app = application()
    order = ("active", "upcoming", "ended", "cancelled").index
    views = _views(app.store.read(app.maintenance.windows))
    return sorted(views, key=lambda each: (order(each.state), each.starts or app.clock()))


def _views(windows: Iterable[Window]) -> list[WindowView]:
    now, views = application().clock(), []
    for each in windows:
        span = each.span(now)
        planned_end = each.starts_at and each.starts_at + each.duration
        starts, until = span or (each.starts_at, each.ended_at or planned_end)
        over = "cancelled" if each.is_cancelled else "ended"
        state = over if span is None else "active" if span[0] <= now else "upcoming"
        same = {
            name: getattr(each, name) for name in ("id", "targets", "why", "who", "cron", "timezone", "when")
        }
        views.append(WindowView.model_validate(same | {"state": state, "from": starts, "until": until}))
    return views
