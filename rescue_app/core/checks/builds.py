"""Works out when a model was last built, and which loads of its inputs it should contain."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import wraps
from itertools import pairwise

from rescue_app.core import times
from rescue_app.core.baselines.measures import load_gap
from rescue_app.core.baselines.model import Confidence
from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.facts.dbt import Build
from rescue_app.core.facts.tables import ColumnState, Dating, SeenInput, TimeValue
from rescue_app.core.nodes import Table
from rescue_app.core.schedules import load_deadline
from rescue_app.core.situation import Situation
from rescue_app.core.spec import Due

TIME_TO_RUN = timedelta(hours=2)
DEFAULT_LAG = times.DAY + TIME_TO_RUN
_SHORTEST_LEARNT_LAG = timedelta(hours=3)
_ROUNDING = timedelta(milliseconds=1)  # a model may have converted the time that it carries


@dataclass(frozen=True)
class Write:
    """The newest time at which a table is known to have been written."""

    table: Table
    value: TimeValue
    column: str | None  # None if the time comes from the catalogue or from dbt
    no_later_than: datetime | None = None  # set if `value` is only a lower bound
    recorded: bool = False  # the time comes from dbt's run results
    may_be_copy: bool = (
        False  # it is when the table was created, perhaps as a clone or a restore of older rows
    )

    @property
    def span(self) -> times.Interval:
        span = times.readings(self.value, self.table.probe.timezone)
        return times.Interval(span.earliest, max(span.latest, self.no_later_than or span.latest))

    @property
    def origin(self) -> str | None:
        """The column's name in the upstream table that its times come from."""
        return dict(self.table.lag.renamed if self.table.lag else ()).get(self.column or "", self.column)

    @property
    def is_filtered(self) -> bool:
        return bool(self.table.lag and self.column in self.table.lag.filtered)

    @property
    def shown(self) -> str:
        return times.shown(self.value, self.table.probe.timezone)

    def holds(self, load: "Write") -> bool:
        """Whether this build is recent enough to contain that load."""
        zone, own = self.table.probe.timezone, self.value
        # Two columns that lack a zone are taken to share one, and two dates are compared as dates.
        alike = load.table.probe.timezone == zone and load.value.whole_day == own.whole_day
        if alike and not own.value.tzinfo and not load.value.value.tzinfo:
            return load.value.value <= own.value + _ROUNDING
        return load.span.latest <= self.span.earliest + _ROUNDING


_Dating = Callable[[Situation, Table], Write | None]


def _once_for_each_table(date: _Dating) -> _Dating:
    """Cache the result on the situation, because every model below a table asks for it."""

    def known(_: Situation) -> dict[str, Write | None]:
        return {}

    @wraps(date)
    def remembered(situation: Situation, table: Table) -> Write | None:
        found, key = situation.once(known), table.key
        if key not in found:
            found[key] = date(situation, table)
        return found[key]

    return remembered


@_once_for_each_table
def last_write(situation: Situation, table: Table) -> Write | None:
    """Return the best evidence of when the table was written.

    An incremental model's rows outrank the catalogue and dbt, because a build can succeed and still miss a
    load.
    """
    rows, is_incremental = in_rows(situation, table), table.dbt and table.dbt.materialized == "incremental"
    if rows and is_incremental and not rows.is_filtered and _is_carried(rows):
        return rows
    return last_build(situation, table) or rows or in_catalogue(situation, table)


@_once_for_each_table
def last_build(situation: Situation, table: Table) -> Write | None:
    """Return dbt's last recorded build, unless a live read contradicts it. None if dbt recorded no build."""
    if (recorded := in_records(situation, table)) is None:
        return None
    rows, catalogue = in_rows(situation, table), in_catalogue(situation, table)
    # A time column copied from an input stops moving when a filter passes no rows. A build time never does.
    if rows and table.probe.column and not _is_carried(rows):
        return rows
    build = _builds(situation, table)[0]
    if catalogue and build.changed and catalogue.span.latest + CLOCK_SKEW < build.started_at:
        return catalogue  # that build did not write this table, or the table was restored since
    later = written_after(situation, table, build.ended_at)
    if later and later.may_be_copy and rows and _is_carried(rows) and not rows.is_filtered:
        return rows
    return later or recorded


def written_after(
    situation: Situation, table: Table, when: datetime, *, or_copied: bool = True
) -> Write | None:
    """Return live evidence of a write after `when`. Unless `or_copied`, the table's creation is none.

    Views are ignored because their rows belong to their inputs, and a filtered cursor column because it may
    hold any time.
    """
    facts, cursor = situation.table_facts(table), table.dbt.cursor if table.dbt else None
    rows = in_rows(situation, table)
    rows = None if rows and rows.is_filtered and rows.column == cursor else rows
    writes = filter(None, (rows, in_catalogue(situation, table))) if facts and not facts.is_view else ()
    later = (each for each in writes if each.span.earliest > when and (or_copied or not each.may_be_copy))
    return max(later, key=lambda each: each.span.earliest, default=None)


def in_records(situation: Situation, table: Table) -> Write | None:
    """Date the table by the start of its last recorded build, since a build holds only what was loaded before
    it began.

    A table that cannot be read live gets no date.
    """
    builds = _builds(situation, table)
    return Write(table, TimeValue(builds[0].started_at), None, recorded=True) if builds else None


def _builds(situation: Situation, table: Table) -> tuple[Build, ...]:
    facts, record = situation.table_facts(table), situation.record_of(table)
    if not (record and facts) or facts.is_view:
        return ()
    if facts.dating is Dating.CLONING and (
        cloned_at := facts.built_at
    ):  # which replaced what was built before
        return tuple(each for each in record.builds if each.ended_at + CLOCK_SKEW >= cloned_at)
    return record.builds


def seen_in_records(situation: Situation, build: Write, load: Write, seen: SeenInput) -> SeenInput:
    """Use an input's recorded builds to find the first of its loads that the model lacks."""
    builds = _builds(situation, load.table) if load.recorded else ()
    if not (
        lacked := [each.ended_at for each in builds if each.changed and each.ended_at > build.span.latest]
    ):
        return seen
    first = min(lacked + [at for at in [seen.lacked] if at and at > build.span.latest])
    knows_all = builds[-1].ended_at <= build.span.earliest
    return SeenInput(first if knows_all else seen.caught_up_at, first)


@_once_for_each_table
def in_rows(situation: Situation, table: Table) -> Write | None:
    facts = situation.table_facts(table)
    if facts is None or facts.newest is None or facts.seen_early:
        return None
    return Write(table, facts.newest, (facts.column or table.probe.column).strip('"').lower())


def in_catalogue(situation: Situation, table: Table) -> Write | None:
    facts = situation.table_facts(table)
    if facts is None or facts.built_at is None or not table.after or facts.dating is Dating.CLONING:
        return None
    latest, may_be_copy = facts.unchanged_since or situation.now, facts.dating is Dating.CREATION
    return Write(table, TimeValue(facts.built_at), None, latest, may_be_copy=may_be_copy)


def last_load(situation: Situation, table: Table, build: Write | None) -> Write | None:
    """Return the newest write of an input that `build` should contain.

    If `build` is dated by a column copied from the input, the input is dated by its rows too.
    """
    rows, catalogue = in_rows(situation, table), in_catalogue(situation, table)
    write = last_build(situation, table)
    if write and write.recorded and not (rows and _is_carried(build)):
        builds = _builds(situation, table)
        oldest = builds[-1] if table.after else None  # a seed that has not changed is no load
        loaded = next((each for each in builds if each.changed), oldest)
        return replace(write, value=TimeValue(loaded.ended_at)) if loaded else None
    if catalogue and not (rows and (_is_carried(build) or catalogue.span.earliest <= rows.span.latest)):
        return replace(catalogue, no_later_than=None)  # a later time may be only a change of metadata
    return rows


def stored_inputs(situation: Situation, model: Table) -> list[Table]:
    """Return a model's inputs, looking past views and past models whose times are not comparable."""
    sources, build = situation.once(_timed_sources), last_write(situation, model)
    queue, seen, found = list(model.after), set[str](), []
    for key in queue:
        for table in sources[key]:
            if table.id not in seen:
                seen.add(table.id)
                write = in_rows(situation, table) or last_write(situation, table)
                # A copied load time is always older than the build time of the model in between, so skip that
                # model.
                if table.after and write and build and _is_carried(build) and write.origin != build.origin:
                    queue += table.after
                else:
                    found.append(table)
    return found


def _timed_sources(situation: Situation) -> dict[str, list[Table]]:
    """Map each table to itself, or to the nearest dated tables upstream if it is a view or has no time."""
    found: dict[str, list[Table]] = {}
    for table in situation.scope.tables:
        facts = situation.table_facts(table)
        if table.unchecked:
            found[table.key] = []
        elif table.after and facts and (facts.is_view or not last_write(situation, table)):
            found[table.key] = list({each.id: each for key in table.after for each in found[key]}.values())
        else:
            found[table.key] = [table]
    return found


def _is_carried(write: Write | None) -> bool:
    return bool(write and write.table.lag and write.column in write.table.lag.carried)


def may_be_carried(build: Write, loads: Iterable[Write]) -> bool:
    """Whether the build's time may have been copied from an input.

    That is so if the column is known to be copied, or if an input has the same time in a column of the same
    name.
    """
    copies = (load.column == build.column and load.value == build.value for load in loads if load.column)
    return _is_carried(build) or any(copies)


def lag_limit(situation: Situation, model: Table, build: Write | None) -> timedelta:
    if model.lag and model.lag.limit:
        return model.lag.limit
    if build and isinstance(model.freshness.limit, Due):
        built = build.span.latest if build.column else build.span.earliest
        return load_deadline(model.freshness.limit, built) - built
    if (facts := situation.table_facts(model)) and facts.refreshes and facts.refreshes.target_lag:
        return facts.refreshes.target_lag + TIME_TO_RUN
    gap = load_gap(situation, model)
    if gap is None or gap.band is None:
        return _from_builds_seen(_builds(situation, model))
    # Allow twice the usual gap, so that one late build raises no alarm. A limit below the default needs weeks
    # of history, to rule out quiet days.
    least = _SHORTEST_LEARNT_LAG if gap.band.confidence is Confidence.HIGH else DEFAULT_LAG
    return max(2 * timedelta(seconds=gap.band.high), least)


def first_build_due(situation: Situation, model: Table) -> datetime | None:
    """Return the time until which a new model may be missing.

    None if it exists, has existed, or is overdue.
    """
    facts, record = situation.table_facts(model), situation.record_of(model)
    if not (facts and facts.state is ColumnState.NO_TABLE and record and record.new_since):
        return None
    if facts.known_size or facts.history_unread or record.in_doubt:
        return None
    due = record.new_since + lag_limit(situation, model, None)
    return due if record.new_since - CLOCK_SKEW <= situation.now < due else None


def _from_builds_seen(builds: Sequence[Build]) -> timedelta:
    """Derive a lag limit from the gaps between recorded builds.

    It is never below the default, because a few builds cannot rule out a quiet night. The longest gap is
    ignored, because it may have been an outage.
    """
    waits = sorted(later.started_at - earlier.started_at for later, earlier in pairwise(builds))
    return max(DEFAULT_LAG, *(wait + TIME_TO_RUN for wait in waits[-2:-1])) if len(waits) > 1 else DEFAULT_LAG


def dated_apart_from_rows(situation: Situation, table: Table) -> Write | None:
    build = last_build(situation, table)
    return build if build and not build.column else in_catalogue(situation, table)


def seen_inputs(situation: Situation, model: Table, earlier: dict[str, SeenInput]) -> dict[str, SeenInput]:
    """Remember the first load of each input that the model missed.

    This is needed because an input that every load rewrites shows only its last load.
    """
    build, seen = last_write(situation, model), {}
    for table in stored_inputs(situation, model):
        before, load = earlier.get(table.id, SeenInput()), last_load(situation, table, build)
        if build is None or load is None:
            seen[table.id] = before
            continue
        if before.built_at and build.span.latest + _ROUNDING < before.built_at:
            # An older build was restored, so it is no longer caught up.
            before = SeenInput(lacked=before.lacked)
        if build.holds(load):
            read_at = situation.evidence[table.probe.key].observed_at
            seen[table.id] = SeenInput(caught_up_at=read_at, built_at=build.span.earliest)
        elif load.span.earliest > build.span.latest and not _still_lacks(build, before.lacked):
            seen[table.id] = replace(before, lacked=load.span.latest)
        else:
            seen[table.id] = before
    return seen


def _still_lacks(build: Write, load: datetime | None) -> bool:
    return load is not None and load > build.span.latest
