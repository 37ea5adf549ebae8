"""Lists the runs of many DAGs in a few shared calls."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from rescue_app.connectors.airflow.client import MOST_ROWS, Client
from rescue_app.connectors.airflow.replies import Dag, DagRun
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError

_RUNS = "/dags/~/dagRuns/list"
_FEWEST_RUNS, _MOST_PAGES = 25, 50
_ON_TIME = timedelta(hours=1)


@dataclass(frozen=True)
class RunLists:
    client: Client
    deadline: Deadline

    def newest(
        self, dags: Mapping[str, Dag], until: datetime, count: int, **filters: Any
    ) -> dict[str, list[DagRun]]:
        """Return at least `count` of each DAG's newest runs, if it has so many.

        A busy DAG can fill the shared page, so each is dropped from the query once it has enough.
        """
        found: dict[str, dict[str, DagRun]] = {name: {} for name in dags}
        wanted, offset = set(dags), 0
        for _ in range(_MOST_PAGES):
            if not wanted:
                return {name: list(runs.values()) for name, runs in found.items()}
            limit = min(max(len(wanted) * count, _FEWEST_RUNS, offset), MOST_ROWS)
            # Any other order puts a backfill or a cleared run first, or a run with no logical date last.
            asked = filters | {
                "dag_ids": sorted(wanted),
                "order_by": "-run_after",
                "run_after_lte": until.isoformat(),
            }
            page = self.client.page(DagRun, _RUNS, self.deadline, offset, limit, **asked)
            if any(run.dag_id not in wanted or run.run_after > until for run in page.items) or any(
                newer.run_after < older.run_after for newer, older in pairwise(page.items)
            ):
                raise SourceError("Airflow did not list the runs that we asked for, newest first.")
            for run in page.items:
                found[run.dag_id].setdefault(run.dag_run_id, run)
            offset += len(page.items)
            if offset >= page.total_entries:
                wanted = set()
            elif answered := {name for name in wanted if _is_enough(dags[name], found[name].values(), count)}:
                wanted, until, offset = wanted - answered, page.items[-1].run_after, 0
        raise SourceError("Airflow's list of runs did not end, so the newest may be missing.")

    def failed_since(self, since: Mapping[str, datetime], until: datetime) -> Iterator[DagRun]:
        """Yield the runs that failed after each DAG's time in `since`, however old their dates are."""
        if not since:
            return
        names = sorted(since, key=since.__getitem__)
        asked = {"dag_ids": names, "states": ["failed"], "order_by": "-end_date"}
        times = {"end_date_gte": since[names[0]].isoformat(), "run_after_lte": until.isoformat()}
        page = self.client.page(DagRun, _RUNS, self.deadline, 0, MOST_ROWS, **asked, **times)
        if page.total_entries <= len(page.items) or len(names) == 1:
            yield from (
                run for run in page.items if (run.end_date or run.began) >= since.get(run.dag_id, until)
            )
            return
        # A DAG that seldom runs lets in the old failures of the others.
        for half in names[: len(names) // 2], names[len(names) // 2 :]:
            yield from self.failed_since({name: since[name] for name in half}, until)


def _is_enough(dag: Dag, runs: Collection[DagRun], count: int) -> bool:
    """Whether to stop paging.

    A DAG's scheduled runs may have years of backfills behind them, or many runs for old dates ahead of them.
    """
    own = [run for run in runs if run.run_type != "backfill"]
    on_time = any(run.run_type == "scheduled" or run.run_after - run.period < _ON_TIME for run in own)
    if dag.next_dagrun_run_after and not on_time and len(own) < MOST_ROWS:
        return False
    return len(own) >= count or (len(runs) >= _FEWEST_RUNS and any(run.state == "success" for run in own))
