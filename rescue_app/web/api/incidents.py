"""The JSON routes for incidents."""

from datetime import timedelta
from typing import Literal

from flask import Blueprint, Response, abort
from pydantic import Field, field_validator

from rescue_app.core.incidents.model import Event, Incident
from rescue_app.services.application import Application
from rescue_app.services.incidents.story import Earlier, ShownIncident
from rescue_app.services.investigate.answer import PublicModel
from rescue_app.web.api.json_io import documented, read_body, reply
from rescue_app.web.auth.visitors import Signed, signature
from rescue_app.web.context import application, find_incident

routes = Blueprint("incidents_api", __name__, url_prefix="/api/incidents")

RESOLVED_LISTED = 100


class ReportRequest(Signed):
    target: str = Field("", description='Such as "dashboard:NAME", "table:NAME" or a pipeline')
    subject: str = Field("", description='In place of `target`: "dashboard NAME" or "pipeline ID"')


class ResponseRequest(Signed):
    response: Literal["acknowledge", "snooze", "note", "resolve"]
    minutes: int = Field(60, ge=1, le=30 * 24 * 60, description="How long a snooze lasts")

    @field_validator("minutes", mode="before")
    @classmethod
    def _whole(cls, value: object) -> object:
        """JSON Schema counts 60.0 as an integer."""
        return int(value) if isinstance(value, float) and value.is_integer() else value


class IncidentList(PublicModel):
    incidents: list[ShownIncident]


class IncidentReply(PublicModel):
    incident: ShownIncident
    timeline: list[Event]
    related: list[ShownIncident]
    earlier: list[Earlier]


@routes.get("")
@documented(IncidentList)
def listing() -> Response:
    """Every unresolved incident, then the last 100 that were resolved."""
    return reply(incident_list(application()))


def incident_list(app: Application) -> IncidentList:
    return IncidentList(incidents=app.incident_stories.newest(RESOLVED_LISTED))


@routes.post("")
@documented(IncidentReply, ReportRequest)
def report() -> Response:
    """Open an incident by hand."""
    asked = read_body(ReportRequest)
    if bool(asked.target) == bool(asked.subject):
        abort(422, 'Give either target, such as "dashboard:NAME", or subject.')
    return _with_timeline(application().incidents.report(asked.target or asked.subject, *signature(asked)))


@routes.get("/<incident_id>")
@documented(IncidentReply)
def incident(incident_id: str) -> Response:
    """One incident and its timeline."""
    return _with_timeline(find_incident(incident_id))


@routes.post("/<incident_id>/responses")
@documented(IncidentReply, ResponseRequest)
def respond(incident_id: str) -> Response:
    """Acknowledge or take over, snooze or add a note; or resolve one that is `resolvable`."""
    return _with_timeline(respond_to(incident_id, read_body(ResponseRequest), may_be_retry=True))


def respond_to(incident_id: str, asked: ResponseRequest, *, may_be_retry: bool) -> Incident:
    who, why = signature(asked, needs_reason=asked.response in ("note", "resolve"), asks="the note")
    return application().incidents.respond(
        find_incident(incident_id),
        asked.response,
        who,
        why,
        timedelta(minutes=asked.minutes),
        may_be_retry=may_be_retry,
    )


def _with_timeline(found: Incident) -> Response:
    return reply(IncidentReply(**vars(application().incident_stories.of(found))))
