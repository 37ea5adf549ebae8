"""Builds one record for each of a dbt project's tables from the project's ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile, zip_longest

from rescue_app.core.dbt_runs import batches
from rescue_app.core.dbt_runs.crashes import Crashes
from rescue_app.core.dbt_runs.history import History, Ledger, newest_first
from rescue_app.core.dbt_runs.places import Places
from rescue_app.core.facts.dbt import Attempt, Build, Failure, Result, TableRecord
from rescue_app.core.graph import Graph
from rescue_app.core.nodes import DbtNode, Node, Table

_NAMED = 5
_REFRESHED_BY_WAREHOUSE = ("dynamic_table",)  # dbt only defines these


def nodes_of(graph: Graph, project: str) -> dict[str, tuple[Table, DbtNode]]:
    """Return the project's tables by unique id, in topological order."""
    return {
        node.dbt.unique_id: (node, node.dbt)
        for node in graph.nodes.values()
        if isinstance(node, Table) and node.dbt and node.dbt.project == project
    }


class TableRecords:
    def __init__(self, graph: Graph, project: str, ledger: Ledger) -> None:
        self._graph, self._project, self._nodes = graph, project, nodes_of(graph, project)
        self._crashes = Crashes(ledger.runs.values())
        places = Places(node for _, node in self._nodes.values())
        histories: dict[str, list[History]] = {}
        for history in ledger.histories.values():
            histories.setdefault(history.node, []).append(history)
        self.in_use: set[str] = set()  # the keys of the histories that are about the project as it is now
        self._attempts: dict[str, list[Attempt]] = {}
        placed = (
            each for each in ledger.histories.values() if each.node in self._nodes and each.place.relation
        )
        targets = {one.target for each in placed if places.is_ours(each.place) for one in each.attempts}
        for _, node in self._nodes.values():
            for name, tested in [(node.unique_id, None), *((test.unique_id, node) for test in node.tests)]:
                ours = [each for each in histories.get(name, ()) if places.is_ours(each.place, tested)]
                self.in_use.update(each.key for each in ours)
                self._attempts[name] = newest_first(_counted(ours, targets))
        self._ends_of_runs: dict[str, datetime] = {}
        for attempt in (each for attempts in self._attempts.values() for each in attempts):
            known = self._ends_of_runs.get(attempt.run, attempt.ended_at)
            self._ends_of_runs[attempt.run] = max(known, attempt.ended_at)
        builds = (run for run in ledger.runs.values() if run.command.which in ("build", "run"))
        ends = (run.ended_at for run in builds if run.ended_at and not run.selected_nothing)
        self._last_build_at = max(ends, default=None)
        self._on_dashboards = {key for dashboard in graph.dashboards for key in dashboard.inputs}
        self._skipped_for: dict[str, str] = {}
        self.by_node = {name: self._record(*each) for name, each in self._nodes.items()}
        # The board asks about these for every page, and in a large project they are few.
        self.troubled = {
            name: record
            for name, record in self.by_node.items()
            if record.failure or record.tests_not_passed or record.crash
        }

    def is_settled_by(self, unique_id: str, run: str | None) -> bool:
        """Whether that run has the latest result for the table and for every test that could fail it."""
        node = self._nodes[unique_id][1]
        names = [test.unique_id for test in node.tests if test.severity == "error"]
        names += [] if node.is_source else [unique_id]
        return all([each.run for each in _ran(self._attempts[name])[:1]] == [run] for name in names)

    def _record(self, table: Table, node: DbtNode) -> TableRecord:
        own = self._attempts[node.unique_id]
        tests = {test: ran for test in node.tests if (ran := _ran(self._attempts[test.unique_id]))}
        failure = self._failure(table, node.unique_id, node.selector)
        not_passed = [
            self._failure(table, t.unique_id, t.name, only_warns=t.severity == "warn") for t in tests
        ]
        of_tests = [ran[0] for ran in tests.values()]
        builds = tuple(_builds(node, own))
        record = TableRecord(
            builds=builds,
            built_by=next((each.run for each in own if each.is_build), ""),
            in_batches=any(each.batches for each in own),
            left_alone=not builds and any(each.result is Result.OK for each in own),
            failure=failure,
            skipped_at=own[0].ended_at if own and own[0].result is Result.SKIPPED else None,
            skipped_for=self._skipped_for.get(node.unique_id),
            crash=self._crashes.of(node, own, of_tests),
            tests_passed=not_passed.count(None),
            tested_at=max((each.started_at for each in of_tests if not each.result.is_bad), default=None),
            tests_not_run=sum(t not in tests and t.unique_id.startswith("test.") for t in node.tests),
            tests_not_passed=tuple(filter(None, not_passed)),
            cursor=next((each.cursor for each in own if each.result is Result.OK), None),
            target=next((each.target for each in (*own, *of_tests)), ""),
            new_since=None if own else self._new_since(table, node),
        )
        runs = {each.attempt.run for each in (failure, *not_passed) if each and each.decides}
        skipped = list(self._skipped_in(runs, table)) if runs else []
        for each in skipped:
            self._skipped_for.setdefault(each.unique_id, table.key)
        names = tuple(each.selector for each in skipped[:_NAMED])
        return replace(record, held_back=len(skipped), first_held_back=names)

    def _new_since(self, table: Table, node: DbtNode) -> datetime | None:
        """dbt writes a model into the manifest before it builds it, perhaps hours before."""
        parsed, built = node.parsed_at, self._last_build_at
        is_new = parsed and built and parsed > built and not node.is_source
        return parsed if is_new and table.key not in self._on_dashboards else None

    def _failure(
        self, table: Table, unique_id: str, name: str, *, only_warns: bool = False
    ) -> Failure | None:
        ran = _ran(self._attempts[unique_id])
        in_a_row = list(takewhile(lambda each: each.result is not Result.OK, ran))
        missing = batches.still_missing(ran)
        if not (in_a_row := in_a_row or list(missing)):
            return None
        last = in_a_row[0]
        good = [each for each in ran if each.result is Result.OK and each.ended_at <= last.ended_at]
        decides = last.result.is_bad and not only_warns
        changed = self._changed(table, good[0].ended_at, last.ended_at) if good and decides else ()
        alike = list(takewhile(lambda each: each.result.is_bad == last.result.is_bad, in_a_row))
        since = min(each.ended_at for each in (*alike, *missing))
        spans = batches.joined(span for each in missing.values() for span in each)
        failure = Failure(unique_id, name, last, since, decides, tuple(changed), spans)
        # A test that only warned did not fail.
        if passed := next((each for each in ran if not each.result.is_bad and each.ended_at < since), None):
            ended = self._ends_of_runs[passed.run]
            return replace(failure, passed_at=passed.started_at, passed_run_ended_at=ended)
        return failure

    def _changed(self, table: Table, good_at: datetime, bad_at: datetime) -> Iterator[str]:
        """Yield the files of the models that changed between the two times, starting with the table's own."""
        for node in self._ours(self._graph.upstream(table.id)[::-1]):
            ran = _ran(self._attempts[node.unique_id])
            before, after = (
                next((a.checksum for a in ran if a.ended_at <= at), "") for at in (good_at, bad_at)
            )
            if before and after and before != after:
                yield node.path or node.selector

    def _skipped_in(self, runs: set[str], table: Table) -> Iterator[DbtNode]:
        for node in self._ours(self._graph.downstream(table.id)):
            skips = takewhile(lambda each: each.result is Result.SKIPPED, self._attempts[node.unique_id])
            if any(each.run in runs for each in skips):
                yield node

    def _ours(self, nodes: Sequence[Node]) -> list[DbtNode]:
        found = (node.dbt for node in nodes if isinstance(node, Table))
        return list(
            {node.unique_id: node for node in found if node and node.project == self._project}.values()
        )


def _counted(histories: Sequence[History], targets: set[str]) -> Iterator[Attempt]:
    """A success that does not show where it ran, such as a seed's, counts only on one of our targets."""
    failed_on = {one.target for each in histories for one in each.attempts if one.result.is_bad}
    for history in histories:
        is_placed = history.place.relation or history.place.reads or not targets
        yield from (
            each
            for each in history.attempts
            if is_placed or each.result.is_bad or each.target in targets | failed_on
        )


def _ran(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [each for each in attempts if each.result is not Result.SKIPPED]


def _builds(node: DbtNode, attempts: Sequence[Attempt]) -> Iterator[Build]:
    good = [each for each in attempts if each.is_build and node.materialized not in _REFRESHED_BY_WAREHOUSE]
    for place, (build, before) in enumerate(zip_longest(good, good[1:])):
        if node.resource_type == "seed":  # loading the same file again brings nothing new
            changed = bool(
                before and before.checksum and build.checksum and before.checksum != build.checksum
            )
        else:
            changed = build.rows != 0 or node.materialized not in ("incremental", "snapshot")
        holds_until = max(map(batches.holds_until, good[place:])) if build.batches else build.started_at
        yield Build(holds_until, build.ended_at, build.rows, changed or build.in_full, build.in_full)
