"""Translates a job's Dagster schedules into ours."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from rescue_app.connectors.dagster import replies
from rescue_app.core.facts.jobs import Schedule
from rescue_app.core.schedules import is_cron, is_zone, next_run
from rescue_app.core.spec import Due

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def read_schedule(schedules: list[replies.Schedule]) -> Schedule:
    crons = _crons(schedules)
    if not crons:
        return Schedule("unknown" if schedules else "manual")
    if len(crons) == 1:
        return Schedule("cron", cron=crons[0].cron, timezone=crons[0].timezone)
    return Schedule(
        "calendar", shown_as=" and ".join(f"cron {each.cron} ({each.timezone})" for each in crons[:5])
    )


def due_after(schedules: list[replies.Schedule], when: datetime) -> datetime | None:
    return min((next_run(each, when) for each in _crons(schedules)), default=None)


def last_tick(schedules: list[replies.Schedule], now: datetime) -> tuple[datetime, str] | None:
    """Return when a schedule was last due, with its name."""
    ticks = (
        (next(CronSim(due.cron, now.astimezone(ZoneInfo(due.timezone)), reverse=True)), schedule.name)
        for schedule in schedules
        for due in _crons([schedule])
    )
    return max(ticks, default=None)


def _crons(schedules: list[replies.Schedule]) -> list[Due]:
    """Return the cron expressions, or an empty list unless every one is understood."""
    found = []
    for schedule in schedules:
        text, zone = schedule.cron_schedule, schedule.execution_timezone or "UTC"
        # Several come as one string, in Python's notation for a list.
        for cron in re.findall(r"'([^']*)'", text) or [text]:
            found.append(Due(_NAMED.get(cron, cron), zone, timedelta(0)))
    return found if all(is_cron(each.cron) and is_zone(each.timezone) for each in found) else []
