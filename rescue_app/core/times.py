"""The instants that a stored time can stand for."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from rescue_app.core import format
from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.facts.tables import TimeValue

# Civil time runs from UTC-12 to UTC+14.
FURTHEST_EAST = timedelta(hours=14)
FURTHEST_WEST = timedelta(hours=12)
DAY = timedelta(days=1)
_IN_WORDS = re.compile(r"(\d{1,6}) +(second|minute|hour|day)s?")


@dataclass(frozen=True)
class Interval:
    earliest: datetime
    latest: datetime


def lacks_zone(time: TimeValue, zone: str | None) -> bool:
    return time.value.tzinfo is None and zone is None


def readings(time: TimeValue, zone: str | None) -> Interval:
    """Return every instant that `time` may mean. A date covers 24 hours, and an unknown zone adds 26 more."""
    if time.value.tzinfo:
        return Interval(time.value.astimezone(UTC), time.value.astimezone(UTC))
    first = time.value
    last = first + DAY - timedelta(microseconds=1) if time.whole_day else first
    if zone is None:
        return Interval(first.replace(tzinfo=UTC) - FURTHEST_EAST, last.replace(tzinfo=UTC) + FURTHEST_WEST)
    # A wall-clock time in a repeated or skipped hour has two readings.
    local = ZoneInfo(zone)
    instants = [
        end.replace(tzinfo=local, fold=fold).astimezone(UTC) for end in (first, last) for fold in (0, 1)
    ]
    return Interval(min(instants), max(instants))


def nominal(time: TimeValue, zone: str | None) -> datetime:
    """One instant for ordering and drawing: the earliest reading, taking an unknown zone as UTC."""
    return readings(time, zone or "UTC").earliest


def is_future(time: TimeValue, zone: str | None, now: datetime) -> bool:
    """Whether the time is too far ahead to count as a load. A time with no zone is read as UTC."""
    return nominal(time, zone) > now + CLOCK_SKEW


def may_be_real(time: TimeValue, zone: str | None, now: datetime) -> bool:
    """Whether at least one of the instants that the time may mean is not in the future."""
    return readings(time, zone).earliest <= now + CLOCK_SKEW


def shown(time: TimeValue, zone: str | None) -> str:
    if time.value.tzinfo:
        text = format.moment(time.value)
    else:
        clock = "" if time.whole_day else f" {time.value:%H:%M}"
        text = f"{time.value:%Y-%m-%d}{clock} {zone or '(zone not declared)'}"
    return text if time.read_as in ("timestamp", "date") else f"{text}, read as {time.read_as}"


def span_in_words(text: str) -> timedelta | None:
    """Read a span such as `5 minutes`, as Snowflake writes a target lag. None for any other text."""
    found = _IN_WORDS.fullmatch(text.strip().lower())
    return timedelta(**{f"{found[2]}s": int(found[1])}) if found else None
