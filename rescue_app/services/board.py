"""Works out the current status of every target. It calls no source."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial

from rescue_app.core.first_faults import FirstFault, faults_behind
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import Incident
from rescue_app.core.nodes import DASHBOARD, JOB, TABLE, Dashboard, Node
from rescue_app.core.overview.reports import open_reports
from rescue_app.core.scope import Target
from rescue_app.core.standing import (
    Lapse,
    Outcome,
    Standing,
    lapsed_by_repairs,
    standing,
    told_by,
    with_upstream,
    worst,
)
from rescue_app.core.verdict import ReviewKind
from rescue_app.runtime.clock import Clock
from rescue_app.services.dbt.runs import DbtRuns
from rescue_app.services.investigate.results import Doubt, Results
from rescue_app.services.investigate.versions import Versions
from rescue_app.store import Store, StoreError


@dataclass(frozen=True)
class Row:
    target: Target
    standing: Standing
    saved: bool = True
    recent: Sequence[ReviewKind | None] = ()  # newest first; None stands for Healthy
    held_by: Node | None = None  # the most upstream node that keeps it from Healthy, where that is known
    own_nodes_pass: bool = False
    found_by: str | None = None  # the investigation that last read `held_by`
    reports: Sequence[Incident] = ()  # they change no verdict. Only an overview's rows have them

    @property
    def subject(self) -> str:
        """The target that its evidence should be about. A pipeline's may be about the node that holds it."""
        outcome = self.standing.outcome
        is_by_node = self.target.is_pipeline and outcome and outcome.target != self.target.id
        return self.held_by.id if self.held_by and is_by_node else self.target.id

    @property
    def is_held_upstream(self) -> bool:
        return self.held_by is not None and self.held_by.pipeline != self.target.id

    @property
    def investigation_id(self) -> str | None:
        """The stored investigation that explains this status.

        Another target's is given only for a problem.
        """
        outcome = self.standing.outcome
        shows_why = outcome and self.saved and (outcome.target == self.target.id or outcome.review_kind)
        return outcome.id if outcome and shows_why else None


@dataclass(frozen=True)
class Overview:
    """The status of every target. Each list has the targets with problems first."""

    pipelines: list[Row]
    dashboards: list[Row]
    now: datetime
    store_problem: str | None = None
    others: Sequence[Row] = ()  # the tables and jobs that were asked for
    nodes: Mapping[str, Standing] = field(default_factory=dict)  # by key, each job and table by itself
    unresolved: Sequence[Incident] = ()


class Board:
    def __init__(
        self,
        graph: Graph,
        versions: Versions,
        store: Store,
        results: Results,
        dbt_runs: DbtRuns,
        clock: Clock,
    ) -> None:
        self._graph, self._versions, self._dbt_runs = graph, versions, dbt_runs
        self._store, self._results, self._clock = store, results, clock

    def overview(self, also: Iterable[str] = ()) -> Overview:
        """Return the status of every pipeline and dashboard, and of the targets in `also`."""
        targets = dict.fromkeys(
            [*self._graph.pipelines, *(each.id for each in self._graph.dashboards), *also]
        )
        try:
            recent, doubt = (
                self._store.read(self._store.investigations.recent_verdicts),
                self._results.doubt(),
            )
            latest, unsaved = self._results.newest()
            own = self._by_themselves(self._graph.nodes.values(), latest, doubt)
            found = self._rows(targets, self._graph.nodes.values(), own, latest, unsaved)
            unresolved = self._store.read(self._store.incidents.newest, 0)
            problem = doubt.problem if doubt and not doubt.until else None
        except StoreError as error:
            found = [
                Row(self._graph.targets[name], Standing(None, Lapse.STORE_UNREADABLE)) for name in targets
            ]
            recent, own, unresolved = {}, {}, []
            problem = f"The store cannot be read: {error}."
        reports = open_reports(self._graph, unresolved)
        rows = [
            replace(row, recent=recent.get(row.target.id, ()), reports=reports.get(row.target.id, ()))
            for row in found
        ]
        rows.sort(key=lambda row: (row.standing.urgency, not row.reports, row.target.title.casefold()))
        return Overview(
            [row for row in rows if row.target.is_pipeline],
            [row for row in rows if row.target.id.startswith(DASHBOARD)],
            self._clock(),
            problem,
            [row for row in rows if row.target.id.startswith((JOB, TABLE))],
            own,
            unresolved,
        )

    def close_up(self, target: str) -> tuple[Row, dict[str, Standing]]:
        """Return the target's row, and the status of each job and table upstream. Raises StoreError."""
        nodes, doubt = self._graph.upstream(target), self._results.doubt()
        latest, unsaved = self._results.newest([target, *(node.key for node in nodes)])
        own = self._by_themselves(nodes, latest, doubt)
        return self._rows([target], nodes, own, latest, unsaved)[0], own

    def current(self, target: str) -> Standing:
        """Return the target's current status. Raises StoreError."""
        return self._current(target, self._results.doubt())[0].standing

    def standings(self, targets: Collection[str]) -> dict[str, Standing]:
        """Return the current status of several targets. Raises StoreError."""
        nodes, doubt = self._graph.upstream(*targets), self._results.doubt()
        latest, unsaved = self._results.newest([*targets, *(node.key for node in nodes)])
        own = self._by_themselves(nodes, latest, doubt)
        return {row.target.id: row.standing for row in self._rows(targets, nodes, own, latest, unsaved)}

    def standing_of(self, outcome: Outcome) -> Standing:
        """Return whether a stored investigation is still valid for its target, and if not, why."""
        row, last = self._current(outcome.target, None if outcome.review_kind else self._results.doubt())
        own, current = self._own(outcome.target, outcome), row.standing
        if last and last.id != outcome.id:
            return Standing(outcome, Lapse.SUPERSEDED)
        # An investigation that found a dashboard unchecked is valid while it stays unchecked.
        lapse = None if current.lapse is Lapse.NOT_CHECKED else current.lapse
        if own.lapse or (outcome.review_kind and not current.outcome):
            return own
        has_other_faults = (
            outcome.review_kind and current.outcome and current.outcome.target != outcome.target
        )
        if lapse or current.review_kind != outcome.review_kind or has_other_faults:
            return Standing(outcome, lapse or Lapse.SUPERSEDED)
        if current.outcome and not outcome.review_kind:  # a later read of a node may expire sooner
            ends = min(outcome.valid_until, current.outcome.valid_until)
            return Standing(replace(outcome, valid_until=ends), None)
        return own

    def healthy_successor(self, outcome: Outcome) -> Standing | None:
        """The newer investigation that has replaced a Healthy one, while that is Healthy too."""
        last = None if outcome.review_kind else self._results.newest([outcome.target])[0].get(outcome.target)
        newer = self.standing_of(last) if last and last.id != outcome.id else None
        return newer if newer and newer.review_kind is None else None

    def standing_on_page(self, outcome: Outcome) -> Standing:
        """Like `standing_of`, except that a Healthy result stays valid when a newer Healthy replaces it."""
        current = self.standing_of(outcome)
        newer = self.healthy_successor(outcome) if current.lapse is Lapse.SUPERSEDED else None
        if newer is None or newer.outcome is None or self._own(outcome.target, outcome).lapse:
            return current
        ends = min(outcome.valid_until, newer.outcome.valid_until)
        return Standing(replace(outcome, valid_until=ends), None)

    def standing_of_newest(self, target: str, investigation_id: str) -> Standing:
        """Like `standing_of`, for an investigation that may not have been saved yet."""
        last = self._results.newest([target])[0].get(target)
        if last and last.id == investigation_id:
            return self.standing_of(last)
        return Standing(None, Lapse.SUPERSEDED)

    def news_since(self, outcome: Outcome) -> Row | None:
        """Return the target's row if another target's investigation has since found a problem upstream."""
        row, last = self._current(outcome.target, None)
        is_newest = last is not None and last.id == outcome.id
        differs = row.standing.outcome is not None and row.standing.outcome.id != outcome.id
        return row if is_newest and row.held_by and differs else None

    def still_describes(self, outcome: Outcome) -> bool:
        """Whether the result is still valid, and any newer result has come to the same conclusion."""
        latest = self._current(outcome.target, None)[0].standing.outcome or outcome
        agrees = (latest.review_kind, latest.likely_issue) == (outcome.review_kind, outcome.likely_issue)
        return agrees and not self._own(outcome.target, outcome).lapse

    def _current(self, target: str, doubt: Doubt | None) -> tuple[Row, Outcome | None]:
        """Return the target's row, and the outcome of its own last investigation."""
        nodes = self._graph.upstream(target) if target in self._graph.targets else []
        latest, unsaved = self._results.newest([target, *(node.key for node in nodes)])
        if not nodes:
            return Row(Target(id=target, title=target), Standing(None, Lapse.RULES_CHANGED)), latest.get(
                target
            )
        own = self._by_themselves(nodes, latest, doubt)
        return self._rows([target], nodes, own, latest, unsaved)[0], latest.get(target)

    def _by_themselves(
        self, nodes: Collection[Node], latest: Mapping[str, Outcome], doubt: Doubt | None
    ) -> dict[str, Standing]:
        now, keys = self._clock(), (node.key for node in nodes if not isinstance(node, Dashboard))
        own = {
            key: _vouched(standing(latest.get(key), self._versions.of_node(key), now), doubt) for key in keys
        }
        for key, news in self._dbt_runs.bad_news(nodes).items():
            outcome = own[key].outcome if own[key].review_kind is None else None
            if outcome and not news.issubset(outcome.dbt_news or ()):
                own[key] = Standing(outcome, Lapse.DBT_FAILED)
        return own | lapsed_by_repairs(nodes, own)

    def _rows(
        self,
        targets: Iterable[str],
        nodes: Collection[Node],
        own: Mapping[str, Standing],
        latest: Mapping[str, Outcome],
        unsaved: Collection[str],
    ) -> list[Row]:
        joined, rows = with_upstream(nodes, own), []
        behind = cache(lambda: faults_behind(nodes, lambda key: own[key].own_fault))

        def faults_of(members: Iterable[str]) -> frozenset[FirstFault]:
            return frozenset[FirstFault]().union(*{behind()[key] for key in members})

        for name in targets:
            members = [node.key for node in self._graph.members(name)]
            deciding = worst(joined[key] for key in members)
            told = told_by(deciding, self._own(name, latest.get(name)), partial(faults_of, members))
            holding = deciding.outcome if deciding.review_kind else None
            row = Row(
                self._graph.targets[name],
                told,
                saved=not (told.outcome and told.outcome.id in unsaved),
                held_by=self._graph.nodes[holding.target] if holding else None,
                own_nodes_pass=all(key in own and own[key].review_kind is None for key in members),
                found_by=holding.id if holding and holding.id not in unsaved else None,
            )
            rows.append(row)
        return rows

    def _own(self, target: str, outcome: Outcome | None) -> Standing:
        return standing(outcome, self._versions.of_target(target) if outcome else "", self._clock())


def _vouched(current: Standing, doubt: Doubt | None) -> Standing:
    outcome = current.outcome
    if doubt and outcome and current.review_kind is None and not (doubt.until and outcome.at >= doubt.until):
        return Standing(outcome, Lapse.STORE_UNWRITABLE)
    return current
