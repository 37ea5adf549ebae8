"""A microbatch model's batches. A run covers only some, so a success may leave a failed one missing."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rescue_app.core.facts.dbt import Attempt, Batch


def joined(batches: Iterable[Batch]) -> tuple[Batch, ...]:
    """Sort the batches, and join those that touch."""
    spans: list[Batch] = []
    for start, end in sorted(batches):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return tuple(spans)


def still_missing(attempts: Sequence[Attempt]) -> dict[Attempt, tuple[Batch, ...]]:
    """The batches that failed in each attempt and have not succeeded since. Takes the newest first."""
    missing: dict[Attempt, tuple[Batch, ...]] = {}
    built: tuple[Batch, ...] = ()
    for attempt in attempts:
        if attempt.is_build and not attempt.batches:  # the model is no longer built in batches
            break
        if left := _without(attempt.failed_batches, built):
            missing[attempt] = left
        built = joined((*built, *attempt.batches))
    return missing


def about_missing(attempts: Sequence[Attempt]) -> set[Attempt]:
    """The attempts that `still_missing` needs: those that left a batch missing, or filled a part of one."""
    missing = still_missing(attempts)
    failed = joined(batch for attempt in missing for batch in attempt.failed_batches)
    return {*missing, *(each for each in attempts if _without(failed, each.batches) != failed)}


def holds_until(attempt: Attempt) -> datetime:
    """The time up to which a build took in its inputs' rows. For a backfill, that is long before it ran."""
    return min(attempt.started_at, attempt.batches[-1][1]) if attempt.batches else attempt.started_at


def furthest(attempts: Iterable[Attempt]) -> Attempt | None:
    """The build that brought the model most up to date."""
    return max((each for each in attempts if each.is_build), key=holds_until, default=None)


def _without(spans: Sequence[Batch], others: Sequence[Batch]) -> tuple[Batch, ...]:
    left = list(spans)
    for low, high in others:
        parts = (part for start, end in left for part in ((start, min(end, low)), (max(start, high), end)))
        left = [(start, end) for start, end in parts if start < end]
    return tuple(left)
