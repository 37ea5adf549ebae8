"""When a table's contents are read, and how much of them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from enum import IntEnum, auto

from rescue_app.core import format, times
from rescue_app.core.checks.load_progress import has_settled, is_loading
from rescue_app.core.content import learning, loads, rules
from rescue_app.core.facts.contents import Clock, ContentMemory, ContentProbe, Grain, LastRead, Plan, Series
from rescue_app.core.facts.tables import MAX_COUNTED_ROWS, ColumnFacts, ColumnState
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import digest, version_of

MOST_ROWS, MOST_ROWS_TO_LEARN, FEWEST_BUDGETED_ROWS = 2_000_000, 20_000_000, 30_000
DAILY_BYTES = 2 * 2**30
_TIME_SHARE = 0.01  # of the watcher's time that one table's contents may take
_CHEAP_SECONDS = 1
_RETRY, _LOOK_FOR_FIX = timedelta(hours=1), timedelta(minutes=15)
_GROWTH = 4  # a table that has grown so many times over is surveyed again
_SAMPLE_IS_FULL = 10_000
_SMALL_CELLS, _SMALL_SECONDS = 300_000, 0.5
_UNREAD = (ColumnState.NO_TABLE, ColumnState.EMPTY, ColumnState.FILTERED_OUT, ColumnState.AMBIGUOUS)


def is_readable(table: Table, facts: ColumnFacts) -> bool:
    return not table.probe.exists_only and facts.state not in _UNREAD


def mark_of(facts: ColumnFacts) -> str:
    """Return a digest that changes with any write that the table's live read can show."""
    size = facts.size.rows if facts.size and not facts.size.at_least else None
    rows = size if size is not None and size < MAX_COUNTED_ROWS else None  # larger ones are counted hourly
    written = facts.writes, facts.built_at, facts.unchanged_since
    return digest([facts.newest, facts.future, facts.load_rows, rows, facts.columns, written])


def rule_version(table: Table, facts: ColumnFacts) -> str:
    return version_of([table.content, table.probe.column, table.probe.timezone, facts.columns])


def is_current(table: Table, facts: ColumnFacts, memory: ContentMemory) -> bool:
    read = memory.facts_read
    return bool(read and read.mark == mark_of(facts) and memory.rule == rule_version(table, facts))


def is_failing(memory: ContentMemory) -> bool:
    return bool(memory.facts and (learning.has_breach(memory.facts) or rules.faults(memory.facts)))


def is_due(
    table: Table, facts: ColumnFacts, memory: ContentMemory, now: datetime, *, by_watcher: bool
) -> bool:
    last, failed = memory.facts_read, memory.failed_read
    if by_watcher and failed and abs(now - failed.at) < _RETRY and not failed.may_retry:
        return False
    if last is None or not timedelta(0) <= now - last.at < times.DAY:
        return True
    shows_every_write = bool(facts.writes or facts.unchanged_since)
    if not by_watcher:  # a person may just have changed a row, and some catalogues show that late
        is_costly = last.bytes_billed or (
            last.seconds >= _CHEAP_SECONDS and (shows_every_write or facts.built_at)
        )
        return not is_costly or not is_current(table, facts, memory) or is_failing(memory)
    if now - last.at < rest_after(last):
        return False
    may_be_fixed = not shows_every_write and now - last.at >= _LOOK_FOR_FIX and is_failing(memory)
    return may_be_fixed or not is_current(table, facts, memory)


class Turn(IntEnum):
    """Which tables are read first, since time may run out before the last."""

    CHANGED_OR_FAILING = auto()
    UNCHANGED = auto()
    NEVER_READ = auto()  # it has the longest read, and may have no history to be judged by


def turn_of(table: Table, facts: ColumnFacts, memory: ContentMemory) -> Turn:
    if memory.facts is None:
        return Turn.NEVER_READ
    is_as_before = is_current(table, facts, memory) and not is_failing(memory)
    return Turn.UNCHANGED if is_as_before else Turn.CHANGED_OR_FAILING


def is_small(facts: ColumnFacts, memory: ContentMemory, probe: ContentProbe) -> bool:
    """Whether the table is small and quick enough to share its round trips with other tables."""
    last = memory.facts_read
    is_quick = last.seconds < _SMALL_SECONDS if last else not facts.is_view
    is_few = probe.rows is not None and probe.rows * len(facts.columns) <= _SMALL_CELLS
    return is_few and is_quick and not memory.failed_read


def rest_after(read: LastRead) -> timedelta:
    """How long a sweep leaves a table alone, however often it changes, to keep to the budget."""
    seconds = read.seconds / _TIME_SHARE if read.seconds >= _CHEAP_SECONDS else 0
    return min(
        max(timedelta(seconds=seconds), times.DAY * ((read.bytes_billed or 0) / DAILY_BYTES)), times.DAY
    )


def why_outdated(memory: ContentMemory) -> str:
    if memory.failed_read and memory.failed_read.failure:
        return memory.failed_read.failure
    read = memory.facts_read
    if read and (rest := rest_after(read)):
        return f"To keep to its budget, a sweep reads it at most every {format.duration(rest)}."
    return "There was no time left to read them. `rescue baselines learn` allows more time."


def probe_for(
    table: Table, facts: ColumnFacts, memory: ContentMemory, now: datetime, *, learning_now: bool
) -> ContentProbe:
    assert table.content is not None
    plan, size, own = memory.facts.plan if memory.facts else None, facts.size, table.probe
    if size and size.at_least and facts.known_size and facts.known_size.size.rows > size.rows:
        size = facts.known_size.size
    rows = size.rows if size and not size.at_least else None
    zone = dict(own.candidates).get((facts.column or "").strip('"').lower(), own.timezone)
    has_time = facts.newest is not None
    since = _since(memory)
    survey = learning_now or _needs_survey(table, facts, memory, rows or 0, now)
    return ContentProbe(
        table=replace(own, column=(facts.column or own.column) if has_time else "", timezone=zone),
        rule=table.content,
        plan=plan,
        survey=survey,
        rows=rows,
        most_rows=MOST_ROWS_TO_LEARN if learning_now else memory.most_rows or MOST_ROWS,
        newest=times.nominal(facts.newest, own.timezone) if facts.newest else None,
        since=since,
        event=Clock(table.event.probe.column, table.event.probe.timezone) if table.event else None,
        repeated=frozenset(_repeated_keys(memory)),
        refused=plan.refused if plan and not survey else (),
    )


def _repeated_keys(memory: ContentMemory) -> Iterator[str]:
    for comparison in memory.facts.comparisons if memory.facts else ():
        for load in comparison.loads if comparison.grain is Grain.TABLE else ():
            yield from (name for name, repeats in load.profile.repeats.items() if repeats)


def _needs_survey(table: Table, facts: ColumnFacts, memory: ContentMemory, rows: int, now: datetime) -> bool:
    if memory.facts is None or memory.rule != rule_version(table, facts):
        return True
    plan = memory.facts.plan
    has_grown = plan.surveyed_rows < _SAMPLE_IS_FULL and rows >= plan.surveyed_rows * _GROWTH
    is_old = plan.surveyed_at is None or abs(now - plan.surveyed_at) >= times.DAY
    return has_grown or (is_old and (loads.is_new(memory) or bool(plan.refused)))


def _since(memory: ContentMemory) -> datetime | None:
    """The start of the earliest load that is to be judged, and of the one before it."""
    if loads.is_new(memory):
        return None
    starts = [load.start for grain in loads.HISTORY for _, load in loads.held(memory, grain)]
    days = memory.series.get(Grain.DAY, Series())
    first_hour = next(iter(memory.series.get(Grain.HOUR, Series()).counts), (None, 0))[0]
    to_judge = days.through or first_hour
    if days.through and any(start > days.through for start in _days_read(memory)):
        to_judge = days.through + times.DAY  # a day that has been judged is judged again only while newest
    earliest = min(filter(None, (*starts, to_judge)), default=None)
    return earliest and earliest - times.DAY


def _days_read(memory: ContentMemory) -> Iterator[datetime]:
    for comparison in memory.facts.comparisons if memory.facts else ():
        yield from (load.start for load in comparison.loads if load.start and comparison.grain is Grain.DAY)


def progress_of(
    situation: Situation, table: Table, plan: Plan, changed_at: datetime | None
) -> loads.Progress:
    facts, loading = situation.table_facts(table), is_loading(situation, table)
    if facts is None or facts.newest is None:
        return loads.Progress(loading, not loading)
    is_model = bool(table.lag or table.after)  # its newest day may be partial, however late it was built
    loaded = times.nominal(facts.newest, table.probe.timezone)
    # A date says nothing of when its rows came, but we know when we first saw them.
    through = loaded if plan.clock and plan.clock.column else changed_at if facts.newest.whole_day else None
    return loads.Progress(loading, has_settled(situation, table), None if is_model else through)
