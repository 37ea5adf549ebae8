"""Compares the load ids in a table's rows with the finished loads in `_dlt_loads`."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from rescue_app.connectors.base import TableReader, Toolkit
from rescue_app.connectors.dlt.load_ids import FINISHED, began, loads_table
from rescue_app.connectors.dlt.optional import rows_if_any
from rescue_app.core.evidence import Obstacle
from rescue_app.core.facts.loads import LoadFacts, UnfinishedLoad
from rescue_app.core.spec import ColumnProbe
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import NameNotFound, OutOfTime, SourceError

_MOST_LOADS = 100
_RECENT, _TRY_WHOLE_AGAIN = timedelta(days=7), timedelta(hours=1)
_MOST_FAILED_FIRST_LOADS, _FIRST_LOADS_SPAN = 3, timedelta(days=1)
_BY_LOAD = (
    "SELECT {_dlt_load_id} AS stamp, count(*) AS held FROM {table} "
    "WHERE {_dlt_load_id} >= {since:value} AND {within} GROUP BY {_dlt_load_id}"
)
# One pass over one column, in one snapshot. Unfinished loads come first, so the limit cuts off finished ones.
_JOINED = (
    "SELECT stamp, held, done, min(stamp) OVER (), max(CASE WHEN done = 1 THEN stamp END) OVER (),\n"
    "  (SELECT min({loads.load_id}) FROM {loads.table} WHERE {loads.status} = 0),\n"
    "  (SELECT max({loads.load_id}) FROM {loads.table} WHERE {loads.status} = 0),\n"
    "  count(*) OVER (), min(held * done) OVER ()\n"
    f"FROM (SELECT stamp, held, CASE WHEN stamp IN ({FINISHED}) THEN 1 ELSE 0 END AS done\n"
    f"      FROM ({_BY_LOAD}) AS by_load) AS marked\n"
    "ORDER BY done, stamp DESC"
)
_RECORDED = "SELECT {load_id} FROM {table} WHERE {status} = 0 AND {load_id} >= {since:value} ORDER BY 1"
_MOST_RECORDED = 100_000
_OF_SOURCE = (
    "SELECT count(CASE WHEN {load_id} <= {newest:value} THEN 1 END), "
    "min(CASE WHEN {load_id} > {newest:value} THEN {load_id} END) "
    "FROM {table} WHERE {status} = 0 AND {load_id} >= {oldest:value} "
    "AND {load_id} <= {through:value} AND {schema:value} IN ({schema_name}, '')"
)
# A table with fewer loads, or with fewer rows in one, may well get none in the next. So may one that we have
# not seen through every night and day of the week.
_FEWEST_STEADY_LOADS, _FEWEST_STEADY_ROWS, _STEADY_FOR = 5, 10, timedelta(days=7)
_STAGED = (
    f"SELECT max({{_dlt_load_id}}) FROM {{table}} WHERE {{_dlt_load_id}} IN ({FINISHED}) "
    "AND {_dlt_load_id} <= {through:value}"
)


class _Steady(NamedTuple):
    """The loads in a table, of which none was small."""

    oldest: str
    newest: str
    loads: int


class _Read(NamedTuple):
    facts: LoadFacts
    through: str | None = None  # the newest load that was finished when the table was read
    steady: _Steady | None = None


class Tables:
    def __init__(self, warehouse: str, tools: Toolkit) -> None:
        self._home, self._readers, self._clock = warehouse, tools.warehouses, tools.clock
        self._slow_at: dict[ColumnProbe, datetime] = {}
        self._oldest_unfinished: dict[ColumnProbe, datetime | None] = {}

    def loads(self, dataset: str, schema: str, probe: ColumnProbe, deadline: Deadline) -> LoadFacts:
        """`schema` is empty where only one source loads into the dataset."""
        reader = self._readers[probe.warehouse]
        try:
            facts, through, steady = self._as_far_back_as_time_allows(dataset, probe, deadline)
        except NameNotFound:
            return LoadFacts(stamped=False)
        self._oldest_unfinished[probe] = facts.unfinished[0].began if facts.unfinished else None
        if through and facts.newest and facts.recorded_through and facts.newest < facts.recorded_through:
            staged = _staged(reader, dataset, probe.table, through, deadline)
            return replace(
                facts, staged=staged, missed=_missed(reader, dataset, schema, steady, through, deadline)
            )
        return facts

    def _as_far_back_as_time_allows(self, dataset: str, probe: ColumnProbe, deadline: Deadline) -> _Read:
        now, slow_at = self._clock(), self._slow_at.get(probe)
        if slow_at is None or abs(now - slow_at) > _TRY_WHOLE_AGAIN:
            try:
                return self._read(dataset, probe, None, deadline.within(deadline.remaining / 3))
            except SourceError as error:
                if not isinstance(error, OutOfTime) and error.obstacle is not Obstacle.TOO_SLOW:
                    raise
                self._slow_at[probe] = now
        # An index can serve this shorter range. It still includes the unfinished loads that we already found.
        since = min(now - _RECENT, self._oldest_unfinished.get(probe) or now)
        return self._read(dataset, probe, since, deadline)

    def _read(self, dataset: str, probe: ColumnProbe, since: datetime | None, deadline: Deadline) -> _Read:
        values = {"since": str(int(since.timestamp())) if since else "0"}
        if probe.warehouse != self._home:
            return _Read(replace(self._read_apart(dataset, probe, values, deadline), since=since))
        rows = self._readers[self._home].select(
            probe.table,
            _JOINED,
            deadline,
            values=values,
            beside={"loads": loads_table(dataset)},
            within=probe,
            limit=_MOST_LOADS,
        )
        if not rows:
            return _Read(LoadFacts(since=since))
        oldest, newest_finished, first_recorded, through, loads, fewest_rows = rows[0][3:]
        unfinished = _unfinished([row for row in rows if not row[2]])
        facts = _facts(
            _unless_pruned(unfinished, began(oldest), began(first_recorded)), began(newest_finished)
        )
        first, last = began(oldest), began(newest_finished)
        is_long = first and last and last - first >= _STEADY_FOR
        is_steady = is_long and loads >= _FEWEST_STEADY_LOADS and fewest_rows >= _FEWEST_STEADY_ROWS
        steady = _Steady(str(oldest), str(newest_finished), int(loads)) if is_steady else None
        return _Read(replace(facts, recorded_through=began(through), since=since), through, steady)

    def _read_apart(
        self, dataset: str, probe: ColumnProbe, values: dict[str, str], deadline: Deadline
    ) -> LoadFacts:
        """Read a table in another warehouse than `_dlt_loads`.

        They cannot be joined, so only its newest loads are looked up.
        """
        rows = self._readers[probe.warehouse].select(
            probe.table,
            f"{_BY_LOAD} ORDER BY 1 DESC",
            deadline,
            values=values,
            within=probe,
            limit=_MOST_LOADS,
        )
        if not rows:
            return LoadFacts()
        recorded = self._readers[self._home].select(
            loads_table(dataset),
            _RECORDED,
            deadline,
            values={"since": str(rows[-1][0])},
            limit=_MOST_RECORDED,
        )
        done = {row[0] for row in recorded}
        unfinished = _unfinished([row for row in rows if row[0] not in done])
        first_recorded = began(recorded[0][0]) if recorded else None
        newest_finished = next((began(row[0]) for row in rows if row[0] in done), None)
        return _facts(_unless_pruned(unfinished, began(rows[-1][0]), first_recorded), newest_finished)


def _unfinished(newest_first: list[tuple[Any, ...]]) -> list[UnfinishedLoad]:
    """A row whose load id is not one of dlt's was put there by something else."""
    return [
        UnfinishedLoad(str(row[0]), at, int(row[1]))
        for row in reversed(newest_first)
        if (at := began(row[0]))
    ]


def _unless_pruned(
    loads: list[UnfinishedLoad], oldest: datetime | None, first_recorded: datetime | None
) -> list[UnfinishedLoad]:
    """A long run of loads before the first recorded one means that old records were deleted."""
    if oldest is None or first_recorded is None or first_recorded - oldest <= _FIRST_LOADS_SPAN:
        return loads
    later = [load for load in loads if load.began > first_recorded]
    return later if len(loads) - len(later) > _MOST_FAILED_FIRST_LOADS else loads


def _facts(unfinished: list[UnfinishedLoad], newest_finished: datetime | None) -> LoadFacts:
    newest = max(filter(None, (newest_finished, *(load.began for load in unfinished))), default=None)
    return LoadFacts(unfinished=tuple(unfinished), newest=newest, newest_finished=newest_finished)


def _missed(
    reader: TableReader, dataset: str, schema: str, steady: _Steady | None, through: str, deadline: Deadline
) -> datetime | None:
    """Return the first load of its source to leave out a table that all those before it wrote to."""
    if not steady:
        return None
    values = {"oldest": steady.oldest, "newest": steady.newest, "through": through, "schema": schema}
    [(before, missed)] = reader.select(loads_table(dataset), _OF_SOURCE, deadline, values=values, limit=1)
    return began(missed) if before == steady.loads else None


def _staged(
    reader: TableReader, dataset: str, table: str, through: str, deadline: Deadline
) -> datetime | None:
    """A merge first writes its rows to a copy of the table, where they stay until the next load."""
    copy, beside = f"{dataset}_staging.{table.rpartition('.')[2]}", {"loads": loads_table(dataset)}
    rows = rows_if_any(reader, copy, _STAGED, deadline, values={"through": through}, beside=beside)
    return began(rows[0][0]) if rows else None
