"""Compares a new read with the table's memory, to decide which loads are judged and against what."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

from rescue_app.core.content import profiles, restamps, rules, stages
from rescue_app.core.content.backfills import Later, lacks_rows, made_up
from rescue_app.core.content.late_values import allowing_late_values
from rescue_app.core.content.row_counts import Counts
from rescue_app.core.content.usual import learnt, merged
from rescue_app.core.facts.contents import (
    Comparison,
    ContentFacts,
    ContentMemory,
    ContentReading,
    Grain,
    KeyBasis,
    Load,
    Profile,
    Rhythm,
    Series,
    Usual,
    UsualRows,
)
from rescue_app.core.spec import ContentRule

HISTORY = {Grain.HOUR: timedelta(days=35), Grain.DAY: timedelta(days=91)}
_NEARLY_CLOSED = 0.9  # of the time from a day's usual first row to its last
_MOST_HELD = 24  # a long fault keeps this many of its first loads, and of its last
_OUT_OF_REACH = "A finding lies in rows that were not read. Once they are fixed, accept it."

Loads = Mapping[datetime, Profile]


@dataclass(frozen=True)
class Progress:
    """What the table's live read says about its newest load."""

    loading: bool = False  # its loader is running
    settled: bool = True  # no more rows are on their way
    complete_through: datetime | None = None  # a later load has brought whatever is dated before this


def set_beside(
    reading: ContentReading, memory: ContentMemory, rule: ContentRule, progress: Progress
) -> ContentMemory:
    """Return the memory with this read as its facts. On a first read, the table's history is learnt here."""
    early = dict(memory.facts.plan.early) if memory.facts else {}
    if is_new(memory):
        memory = _from_history(reading, memory)
        days = profiles.grouped(reading.hours, Grain.DAY, memory.rhythm.day_starts)
        early |= stages.early_values(list(days.values()))
    reading = replace(reading, plan=replace(reading.plan, early=early))
    parts = [*reading.hours, *([reading.rest] if reading.rest and reading.rest.rows else [])]
    everything = replace(profiles.added(parts), first=None, last=None, bounds=None) if parts else None
    comparisons = [
        comparison
        for grain in memory.rhythm.spans
        for comparison in _Loads(reading, memory, grain, progress).comparisons(
            everything if reading.rest else None
        )
    ]
    if reading.rest and everything:
        earlier = [usual for usual, _ in held(memory, Grain.TABLE)]
        usual = earlier[0] if earlier else usual_of(memory.series.get(Grain.TABLE, Series()))
        comparisons.append(Comparison(Grain.TABLE, usual, (Load(everything, finished=not progress.loading),)))
    elif not reading.rest:
        comparisons += [Comparison(Grain.TABLE, usual, (load,)) for usual, load in held(memory, Grain.TABLE)]
    accepted = memory.facts.breaches if memory.facts else {}
    breaches = {
        name: (rows, min(rows, accepted.get(name, (0, 0))[1]))
        for name, rows in (_breaches(reading, rule, everything) if everything else ())
    }
    unread = reading.unread
    starts = (load.start for grain in Grain for _, load in held(memory, grain))
    if any(start < reading.since if start else not reading.rest for start in starts):
        unread = " ".join(filter(None, (unread, _OUT_OF_REACH)))
    facts = ContentFacts(
        reading.plan, reading.rows_sql, tuple(comparisons), breaches, unread, sql=reading.sql
    )
    return replace(memory, facts=facts)


def as_things_stand(memory: ContentMemory, progress: Progress) -> ContentMemory:
    """For a table that has not changed since it was read, although its newest load may have ended since."""
    assert memory.facts is not None

    def again(grain: Grain, load: Load) -> Load:
        return load if load.finished else replace(load, finished=_has_ended(memory, grain, load, progress))

    comparisons = tuple(
        replace(each, loads=tuple(again(each.grain, load) for load in each.loads))
        for each in memory.facts.comparisons
    )
    return replace(memory, facts=replace(memory.facts, comparisons=comparisons))


def is_new(memory: ContentMemory) -> bool:
    """Whether too little is learnt yet.

    Until then every read learns the history again, since it may be backfilled.
    """
    return not any(
        rules.is_learnt(grain, usual_of(memory.series.get(grain, Series()))) or any(held(memory, grain))
        for grain in HISTORY
    )


def without_history(memory: ContentMemory) -> ContentMemory:
    """Forget the history when the time column changes, but keep what is known about the whole table."""
    facts, series = memory.facts, {key: each for key, each in memory.series.items() if key not in HISTORY}
    if facts:
        facts = replace(
            facts, comparisons=tuple(each for each in facts.comparisons if each.grain is Grain.TABLE)
        )
    return replace(memory, facts=facts, series=series, rhythm=Rhythm())


def usual_of(series: Series) -> Usual:
    return merged(series.older, series.recent)


def held(memory: ContentMemory, grain: Grain) -> Iterator[tuple[Usual, Load]]:
    """The loads that failed when last read, each with what was usual when it was first judged."""
    facts = memory.facts
    for comparison in facts.comparisons if facts else ():
        for load in comparison.loads if comparison.grain is grain else ():
            if facts and any(rules.faults_in(facts.plan, comparison, load)):
                yield comparison.usual, load


def _from_history(reading: ContentReading, memory: ContentMemory) -> ContentMemory:
    """Learn from every load but the newest. A rule that one of them breaks was never an invariant."""
    memory = without_history(memory)
    if not reading.hours:
        return memory
    series = dict(memory.series)
    rhythm = profiles.rhythm_of(reading.hours, whole_days=reading.whole_days)
    for grain in rhythm.spans:
        *earlier, (newest, profile) = profiles.grouped(reading.hours, grain, rhythm.day_starts).items()
        oldest = max(newest - HISTORY[grain], reading.since)
        earlier = [(start, each) for start, each in earlier if start >= oldest]
        usual = learnt(each for _, each in earlier)
        counts = tuple((start, each.rows) for start, each in earlier)
        expected = Counts(counts, grain, rhythm.day_starts).usual_at(newest)
        series[grain] = Series(
            recent=merged(allowing_late_values(usual, profile, reading.times, expected), memory.accepted),
            recent_since=newest,
            through=earlier[-1][0] if earlier else None,
            counts=counts,
        )
    return replace(memory, series=series, rhythm=rhythm)


def _breaches(reading: ContentReading, rule: ContentRule, profile: Profile) -> Iterator[tuple[str, int]]:
    for key in reading.plan.keys:
        if key.basis is KeyBasis.DECLARED:
            yield f"{rules.Break.REPEATED}:{key.name}", profile.repeats[key.name]
    declared = {name.lower() for name in rule.not_null}
    for name, column in profile.columns.items():
        if name.lower() in declared:
            yield f"{rules.Break.NULLS}:{name}", column.nulls


def _has_ended(memory: ContentMemory, grain: Grain, load: Load, progress: Progress) -> bool:
    """Whether the newest load has ended, which is when it reaches as far into its hour or day as loads
    usually do.
    """
    if load.start is None or load.profile.last is None or progress.loading:
        return not progress.loading
    if progress.complete_through and load.start + grain.span <= progress.complete_through:
        return progress.settled
    opens, closes = memory.rhythm.spans[grain]
    if memory.rhythm.whole_days:
        return False
    if profiles.is_burst(memory.rhythm, grain):
        usual = load.usual_rows
        return progress.settled or bool(usual and load.profile.rows * 2 >= usual.expected)
    reached = (load.profile.last - load.start).total_seconds()
    return progress.settled and reached - opens >= (closes - opens) * _NEARLY_CLOSED


class _Loads:
    """One read at one grain."""

    def __init__(
        self, reading: ContentReading, memory: ContentMemory, grain: Grain, progress: Progress
    ) -> None:
        self._memory, self._grain, self._progress = memory, grain, progress
        self._series = memory.series.get(grain, Series())
        self._read: Loads = profiles.grouped(reading.hours, grain, memory.rhythm.day_starts)
        self._starts, self._since, self._passed = list(self._read), reading.since, dict(self._series.counts)
        self._plan, self._until, self._hours = reading.plan, reading.until, reading.hours
        self._counts = Counts(self._series.counts, grain, memory.rhythm.day_starts)
        self._by_load_time = bool(reading.plan.clock and reading.plan.clock.column is None)
        earlier = (each for each in (memory.facts.comparisons if memory.facts else ()) if each.grain is grain)
        self._before = {load.start: load for each in earlier for load in each.loads}

    def comparisons(self, whole: Profile | None) -> Iterator[Comparison]:
        """Pair each load with what is usual.

        A failed load keeps what was usual at the time, so that waiting cannot clear it.
        """
        failed = list(held(self._memory, self._grain))
        if len(failed) > 2 * _MOST_HELD:
            failed = failed[:_MOST_HELD] + failed[-_MOST_HELD:]
        kept = {load.start: usual for usual, load in failed}
        through, usual = self._series.through, usual_of(self._series)
        moved, judged = self._stamped_again(failed, whole)
        lingering = {load.start for _, load in judged}
        in_place = ((then, load) for then, load in failed if load.start not in moved)
        judged += [(then, kept_load) for then, load in in_place if (kept_load := self._if_unread(then, load))]
        judged += [
            (kept.get(start, usual), self._load(index, kept.get(start, usual), is_held=start in kept))
            for index, start in enumerate(self._starts)
            if (start >= self._since or start not in kept)
            and start not in lingering
            and (start in kept or through is None or start > through or start == self._starts[-1])
        ]
        judged.sort(key=lambda each: each[1].start or self._since)
        for against, group in groupby(judged, key=lambda each: each[0]):
            yield Comparison(self._grain, against, tuple(load for _, load in group))

    def _stamped_again(
        self, failed: list[tuple[Usual, Load]], whole: Profile | None
    ) -> tuple[set[datetime | None], list[tuple[Usual, Load]]]:
        """Return the starts of the failed loads that a full sync has restamped, and those that it did not
        fix.
        """
        earlier = self._memory.facts.comparisons if self._memory.facts else ()
        before = next((each.loads[0].profile for each in earlier if each.grain is Grain.TABLE), None)
        if not (self._by_load_time and before and whole):
            return set(), []
        moved = [each for each in failed if restamps.was_stamped_again(each[1], self._hours, before, whole)]
        unfixed = restamps.unfixed(self._plan, self._grain, moved, before, whole)
        return {load.start for _, load in moved}, list(unfixed)

    def _if_unread(self, usual: Usual, load: Load) -> Load | None:
        """Return a failed load that was not read again, if it still fails.

        Deleting a load fixes wrong rows, but not missing ones.
        """
        start, first = load.start, load.profile.first
        if start is None or first is None or (start in self._read and start >= self._since):
            return None
        # While the loader runs, the rows may only have moved: a full sync gives them a new load time.
        if start < self._since or first > self._until or self._progress.loading:
            return load
        load = self._with_later_loads(
            replace(load, profile=replace(load.profile, columns={}, repeats={})), usual
        )
        return load if any(rules.faults_in(self._plan, Comparison(self._grain, usual, ()), load)) else None

    def _load(self, index: int, usual: Usual, *, is_held: bool) -> Load:
        start = self._starts[index]
        profile, before = self._read[start], self._before.get(start)
        is_same = before is not None and before.profile.last == profile.last
        rows = before.usual_rows if before and is_held and is_same else self._usual_rows(index)
        load = Load(
            profile, start, usual_rows=rows, is_enough=profile.rows >= self._passed.get(start, math.inf)
        )
        if start < self._starts[-1]:
            return self._with_later_loads(load, usual)
        if before and before.finished and is_same:
            return load
        return replace(load, finished=_has_ended(self._memory, self._grain, load, self._progress))

    def _with_later_loads(self, load: Load, usual: Usual) -> Load:
        """Credit a load with its backfills.

        Late rows carry a later load time, so the load that lacked them never grows.
        """
        if not (self._by_load_time and load.start and lacks_rows(load, usual)):
            return load
        after = range(bisect_right(self._starts, load.start), len(self._starts))
        later = [
            Later(self._read[self._starts[each]], self._usual_rows(each), self._waited(each))
            for each in after
        ]
        return made_up(load, usual, later)

    def _usual_rows(self, index: int) -> UsualRows | None:
        """A load that comes early, as after a run by hand, has had less time to gather rows."""
        start, drop = self._starts[index], self._memory.accepted_drop
        usual = self._counts.usual_at(start, drop[1] if drop and start < drop[0] else None)
        return usual and replace(usual, expected=round(usual.expected * min(self._waited(index), 1), 1))

    def _waited(self, index: int) -> float:
        """The time since the load before, as a share of the usual time."""
        if not (index and self._by_load_time and profiles.is_burst(self._memory.rhythm, self._grain)):
            return 1
        earlier, own = (self._read[start].last for start in self._starts[index - 1 : index + 1])
        return (own - earlier) / self._counts.usual_gap if own and earlier else 1
