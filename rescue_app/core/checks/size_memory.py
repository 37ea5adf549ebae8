"""Decides how far to count a table's rows, and which size to remember for it."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core.facts.tables import MAX_COUNTED_ROWS, ColumnFacts, KnownSize, Size

SHRINK_FACTOR = 4
_SMALL = 50  # a table of fewer rows may be a queue, or the month to date
_NEARLY_SMALL = 200  # its moves are followed up to here
# Each move adds its share of the table to the churn, and counts for half as much a half-life later.
_VARYING, _LEAST_MOVE, _HALF_LIFE = 1 / 3, 1 / 8, timedelta(days=28)
_STEADY_AFTER = timedelta(days=3)
# A large table is counted in these steps, and the last one to finish in time stands.
_STEPS = (1_000_000, 4_000_000, 16_000_000)
_RECOUNT_AFTER = timedelta(hours=1)


def fewest_rows(known: KnownSize) -> int:
    """A table with fewer rows than this has shrunk. A small one that has held its size must keep half."""
    is_steady = known.held_since and known.at - known.held_since >= _STEADY_AFTER
    return math.ceil(known.size.rows / (2 if is_steady and known.size.rows < _SMALL else SHRINK_FACTOR))


def varies(known: KnownSize) -> bool:
    """Whether the table is small, and has lately changed its size three times or by a third in all."""
    return known.size.rows < _SMALL and _churn(known, known.at) >= _VARYING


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


def moved_to(known: KnownSize | None, size: Size, at: datetime) -> KnownSize:
    """What is known of a table once it has passed, or been accepted, with this size."""
    if size.rows >= _NEARLY_SMALL:
        return KnownSize(size, at)
    if known is None or not known.size.rows:
        return KnownSize(size, at, held_since=at)
    if size.rows == known.size.rows:
        return KnownSize(size, at, held_since=known.held_since or known.at, churn=known.churn)
    move = max(1 - min(size.rows, known.size.rows) / max(size.rows, known.size.rows), _LEAST_MOVE)
    return KnownSize(size, at, held_since=at, churn=round(min(_churn(known, at) + move, 1), 3))


def _churn(known: KnownSize, at: datetime) -> float:
    return known.churn * math.pow(0.5, abs(at - (known.held_since or at)) / _HALF_LIFE)


def newer(known: KnownSize | None, chosen: KnownSize | None) -> KnownSize | None:
    """Return the newer size. One that a person accepted stands until the table passes with another."""
    if chosen is None or (known and chosen.at < known.at):
        return known
    is_taken_back = known is not None and chosen.size.rows > known.size.rows
    return moved_to(None if is_taken_back else known, chosen.size, chosen.at)


def with_shortfall(known: KnownSize | None, failed_at: datetime | None) -> KnownSize | None:
    return replace(known, fell_short_at=failed_at) if known and failed_at and failed_at > known.at else known


def _is_old(known: KnownSize, now: datetime) -> bool:
    return abs(now - known.at) >= _RECOUNT_AFTER
