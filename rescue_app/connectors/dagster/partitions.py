"""Reads the date in a partition's key."""

import re
from contextlib import suppress
from datetime import UTC, datetime

# Dagster's own formats, and others that also begin with the year.
_DATE = re.compile(
    r"((?:19|20)\d\d)[-/_.]?(\d\d)(?:[-/_.]?(\d\d)"
    r"(?:[-/_T ]?(\d\d)(?:[-:]?(\d\d))?(?::\d\d)?(?:[-+]\d\d:?\d\d|Z)?)?)?"
)


def split(key: str | None) -> tuple[datetime | None, str]:
    """Return the key's date, read as UTC, and its other dimensions. `2027-01-02|north` has both."""
    dimensions = key.split("|") if key else []
    for each in dimensions:
        if found := _DATE.fullmatch(each):
            year, month, day, hour, minute = (int(number or 0) for number in found.groups())
            with suppress(ValueError):
                date = datetime(year, month, day or 1, hour, minute, tzinfo=UTC)
                return date, "|".join(other for other in dimensions if other != each)
    return None, key or ""
