"""Fivetran's JSON, reduced to the fields we allow.

Nothing else gets past this module, in particular not `config`.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field, JsonValue, ValidationError

from rescue_app.connectors import parsing
from rescue_app.connectors.fivetran import states
from rescue_app.connectors.parsing import Model, Time, about_another, parse
from rescue_app.core import format
from rescue_app.core.actions import Action, Delivery, Receipt
from rescue_app.core.facts.jobs import Alert, JobFacts, Schedule, SelectionFacts, codes_of
from rescue_app.core.facts.runs import Run, RunOutcome
from rescue_app.core.schedules import is_cron
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

VENDOR = "Fivetran"
_DAYS = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")
_MINUTES_A_DAY = 1440
UNKNOWN_SCHEDULE = Schedule("unknown")
_OUTCOMES: dict[str, RunOutcome] = {
    "COMPLETED": "succeeded",
    "FAILURE": "failed",
    "CANCELED": "cancelled",
    "PAUSED": "cancelled",
    "RESCHEDULED": "postponed",
}


@dataclass(frozen=True)
class Page:
    connections: dict[str, JobFacts]
    unreadable: list[str]
    cursor: str | None


class _Alert(Model):
    code: str | None = None
    message: str | None = None


class _Status(Model):
    setup_state: str
    sync_state: str
    update_state: str
    is_historical_sync: bool
    schema_status: str | None = None
    rescheduled_for: Time | None = None
    tasks: list[_Alert] | None = None
    warnings: list[_Alert] | None = None


class _Connection(Model):
    id: str
    paused: bool
    status: _Status
    succeeded_at: Time | None = None
    failed_at: Time | None = None
    service: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    group_id: str | None = None
    # A schedule we cannot read spoils one check, not the whole reply.
    sync_frequency: JsonValue = None
    schedule_type: JsonValue = None
    daily_sync_time: JsonValue = None
    schedule: JsonValue = None


class _Page(Model):
    # One odd connection must not blind us to the rest.
    items: list[Annotated[_Connection | JsonValue, Field(union_mode="left_to_right")]]
    next_cursor: str | None = None


class _Sync(Model):
    start: Time | None = None  # null until the sync has started
    end: Time | None = None
    status: str | None = None
    reason: str | None = None


class _Syncs(Model):
    items: list[_Sync]
    next_cursor: str | None = None


class _Table(Model):
    enabled: bool
    name_in_destination: str | None = None


class _Schema(_Table):
    tables: dict[str, _Table] = {}


class _Schemas(Model):
    schemas: dict[str, _Schema]


class _SetupTest(Model):
    title: str
    status: str
    message: str | None = None


class _Changed(Model):
    setup_tests: list[_SetupTest] | None = None


class _Acknowledged(Model):
    code: Literal["Success"]
    data: _Changed | None = None


Data = TypeVar("Data", bound=Model)


class _Success(Model, Generic[Data]):
    code: Literal["Success"]
    data: Data


class _Failure(Model):
    message: str


def connection(body: bytes, connection_id: str, redact: Redactor) -> JobFacts:
    data = _parse(_Success[_Connection], body)
    if data.id != connection_id:
        raise about_another(VENDOR, data.id, connection_id, redact)
    return _facts(data, data.id, redact)


def page(body: bytes, redact: Redactor) -> Page:
    data = _parse(_Success[_Page], body)
    items = (item for item in data.items if isinstance(item, _Connection))
    return Page(
        {item.id: _facts(item, redact.name(item.id, 100), redact) for item in items},
        [redact.name(str(item.get("id")), 100) for item in data.items if isinstance(item, dict)],
        data.next_cursor,
    )


def history(body: bytes, redact: Redactor) -> tuple[list[Run], str | None]:
    data = _parse(_Success[_Syncs], body)
    runs = [
        Run(
            _OUTCOMES.get(sync.status or "", "unknown" if sync.end else "running"),
            sync.start,
            sync.end,
            reason=error_without_values(sync.reason, redact) if sync.reason else None,
        )
        for sync in data.items
        if sync.start
    ]
    return runs, data.next_cursor


def selection(body: bytes, redact: Redactor) -> SelectionFacts:
    enabled = {}
    for schema_name, schema in _parse(_Success[_Schemas], body, depth=2).schemas.items():
        for table_name, table in schema.tables.items():
            name = f"{schema.name_in_destination or schema_name}.{table.name_in_destination or table_name}"
            enabled[redact.name(name, 300).lower()] = schema.enabled and table.enabled
    return SelectionFacts(enabled)


def receipt(body: bytes, action: Action, redact: Redactor) -> Receipt:
    try:
        data = _Acknowledged.model_validate_json(body).data
    except ValidationError:
        return Receipt(Delivery.UNKNOWN, "Fivetran's reply is not a well-formed success.")
    tests = data.setup_tests if data and action is Action.TEST else None
    if not tests:
        return Receipt(Delivery.ACCEPTED, "Fivetran accepted the request.")
    # The call is a 200 whether or not the tests pass.
    if failed := [test for test in tests if test.status not in ("PASSED", "SKIPPED", "WARNING")]:
        named = "; ".join(f"{test.title} ({test.message or test.status})" for test in failed[:3])
        return Receipt(Delivery.UNSUCCESSFUL, f"Setup tests failed: {redact.line(named)}.")
    return Receipt(Delivery.ACCEPTED, "No setup test failed.")


def error_message(body: bytes) -> str:
    try:
        return _Failure.model_validate_json(body).message
    except ValidationError:
        return ""


def _parse(envelope: type[_Success[Data]], body: bytes, depth: int = 3) -> Data:
    return parse(envelope, body, VENDOR, depth=depth).data


def _facts(data: _Connection, connection_id: str, redact: Redactor) -> JobFacts:
    word = partial(parsing.word, redact=redact)

    def optional(text: str | None) -> str | None:
        return None if text is None else word(text)

    status = data.status
    listed = {"tasks": status.tasks, "warnings": status.warnings}
    alerts = {
        name: tuple(
            Alert(word(each.code or "(no code)"), error_without_values(each.message or "", redact))
            for each in items
        )
        for name, items in listed.items()
        if items is not None
    }
    paused = data.paused or status.sync_state == "paused"
    lasting = {
        "setup_state": word(status.setup_state),
        "update_state": word(status.update_state),
        "paused": "yes" if paused else "no",
    }
    review = {} if status.schema_status is None else {"schema_status": word(status.schema_status)}
    activity, until = states.ACTIVITIES.get(status.sync_state, "unknown"), status.rescheduled_for
    return JobFacts(
        id=connection_id,
        reported=lasting | review | {"sync_state": word(status.sync_state)},
        details={"sync_state": f"for {format.moment(until)}"} if until and activity == "postponed" else {},
        alerts=alerts,
        steady=lasting
        | {"schema_status": review.get("schema_status") or "ready"}
        | {name: codes_of(alerts.get(name)) for name in listed},
        activity=activity,
        paused=paused,
        in_trouble=status.setup_state == "broken" or status.update_state == "delayed",
        postponed_until=until,
        historical=status.is_historical_sync,
        schedule=_schedule(data),
        succeeded_at=data.succeeded_at,
        failed_at=data.failed_at,
        reports_failures="failed_at" in data.model_fields_set,
        service=optional(data.service),
        schema=optional(data.schema_name),
        destination=optional(data.group_id),
    )


def _schedule(data: _Connection) -> Schedule:
    if data.schedule_type == "manual":
        return Schedule("manual")
    if data.schedule_type != "auto":
        return UNKNOWN_SCHEDULE
    if data.schedule is None:
        daily = data.sync_frequency == _MINUTES_A_DAY and data.daily_sync_time
        return _time_of_day(data.daily_sync_time, ()) if daily else _interval(data.sync_frequency, ())

    # `schedule` overrides sync_frequency.
    if not isinstance(data.schedule, dict):
        return UNKNOWN_SCHEDULE
    names = data.schedule.get("days_of_week") or []
    if not isinstance(names, list) or any(name not in _DAYS for name in names):
        return UNKNOWN_SCHEDULE
    weekdays = tuple(number for number, name in enumerate(_DAYS) if name in names)
    match data.schedule:
        case {"schedule_type": "MANUAL"}:
            return Schedule("manual")
        case {"schedule_type": "INTERVAL", "interval": minutes}:
            return _interval(minutes, weekdays if len(weekdays) < len(_DAYS) else ())
        case {"schedule_type": "TIME_OF_DAY", "time_of_day": clock}:
            return _time_of_day(clock, weekdays)
        case {"schedule_type": "CRON", "cron": str(cron)} if len(cron) < 200 and is_cron(cron):
            return _cron(cron.split())
    return UNKNOWN_SCHEDULE


def _interval(minutes: JsonValue, weekdays: tuple[int, ...]) -> Schedule:
    if type(minutes) is not int or not 0 < minutes <= _MINUTES_A_DAY:
        return UNKNOWN_SCHEDULE
    return Schedule("interval", timedelta(minutes=minutes), weekdays)


def _time_of_day(clock: JsonValue, weekdays: tuple[int, ...]) -> Schedule:
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", str(clock))
    if not found:
        return UNKNOWN_SCHEDULE
    days = ",".join(_DAYS[day][:3] for day in weekdays) or "*"
    return _cron([str(int(found[2])), str(int(found[1])), "*", "*", days])


def _cron(fields: list[str]) -> Schedule:
    # Fivetran calls these times UTC, and also says that the destination's offset governs them. With one run
    # a day, allowing for both costs little. With more runs, it could mistake a silent day for a quiet night.
    once_a_day = fields[0].isdecimal() and fields[1].isdecimal()
    return Schedule("cron", cron=" ".join(fields), any_offset=once_a_day)
