"""A past for a pipeline, made by really investigating it."""

from datetime import UTC, datetime, timedelta

MONDAY = datetime(2026, 6, 1, 14, tzinfo=UTC)


def weekday(number):
    """14:00 on the nth weekday from MONDAY."""
    return MONDAY + timedelta(days=number // 5 * 7 + number % 5)


def live_through(project, days=8, start=0, rows=100, **world):
    """Returns the weekday after."""
    for number in range(start, start + days):
        project.investigate_at(weekday(number), rows=rows + rows * (number % 3 - 1) // 20, **world)
    return weekday(start + days)
