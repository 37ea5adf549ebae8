"""Decides how far to count a table's rows, and which size to remember for it."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core.facts.tables import MAX_COUNTED_ROWS, ColumnFacts, KnownSize, Size

SHRINK_FACTOR = 4
_SMALL, _SWING = 50, 2 / 3  # a table of fewer rows may be a queue, if it has fallen to this share before
# A large table is counted in these steps, and the last one to finish in time stands.
_STEPS = (1_000_000, 4_000_000, 16_000_000)
_RECOUNT_AFTER = timedelta(hours=1)


def fewest_rows(known: KnownSize) -> int:
    """A table with fewer rows than this has shrunk."""
    return math.ceil(known.size.rows / SHRINK_FACTOR)


def further_counts(facts: ColumnFacts, now: datetime) -> tuple[int, ...]:
    """Between hourly recounts, a large table is counted only far enough to show that it has not shrunk."""
    known = facts.known_size
    if facts.size != Size(MAX_COUNTED_ROWS, at_least=True):
        return ()
    if known is None or _is_old(known, now):
        return _STEPS
    too_slow_to_count = known.size == facts.size
    return () if too_slow_to_count else (max(_STEPS[0], fewest_rows(known)),)


def to_remember(facts: ColumnFacts, now: datetime, *, loading: bool) -> Size | None:
    """Return the size to remember for a table whose checks passed, or None to keep the stored one."""
    size, known = facts.size, facts.known_size
    if size is None or known is None:
        return size
    # A count that stopped early, or a table being refilled, does not show that it is smaller.
    if size.rows < known.size.rows and (size.at_least or loading):
        size = known.size
    return size if size != known.size or known.fell_short_at or _is_old(known, now) else None


def swings(known: KnownSize | None, size: Size) -> bool:
    """Whether a table that goes from the known size to this one is small, with rows that come and go."""
    if known is None or max(known.size.rows, size.rows) >= _SMALL:
        return False
    return known.swings or 0 < size.rows <= known.size.rows * _SWING


def newer(known: KnownSize | None, chosen: KnownSize | None) -> KnownSize | None:
    """Return the newer size. One that a person accepted stands until the table passes with another."""
    if chosen is None or (known and chosen.at < known.at):
        return known
    is_taken_back = known is not None and chosen.size.rows > known.size.rows
    return replace(chosen, swings=swings(known, chosen.size) and not is_taken_back)


def with_shortfall(known: KnownSize | None, failed_at: datetime | None) -> KnownSize | None:
    return replace(known, fell_short_at=failed_at) if known and failed_at and failed_at > known.at else known


def _is_old(known: KnownSize, now: datetime) -> bool:
    return abs(now - known.at) >= _RECOUNT_AFTER
