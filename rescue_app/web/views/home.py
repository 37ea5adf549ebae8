"""The home page: root causes, then the lists of targets that match the search and filters."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property

from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import REPORTED, Incident
from rescue_app.core.nodes import Dashboard, Node
from rescue_app.core.overview.root_causes import RootCause, out_of_date, root_causes
from rescue_app.core.search import Found
from rescue_app.core.standing import Standing
from rescue_app.core.verdict import ReviewKind
from rescue_app.services.board import Overview, Row
from rescue_app.web.views.paging import Paged, paged

ROWS_A_PAGE, _CAUSES_A_PAGE = 50, 10
STATUSES = {
    "review": (ReviewKind.BROKEN, ReviewKind.CANNOT_TELL),
    "broken": (ReviewKind.BROKEN,),
    "cannot_tell": (ReviewKind.CANNOT_TELL,),
    "healthy": (None,),
}


@dataclass(frozen=True)
class Filters:
    """Each field is a query parameter, and is empty if it is not set."""

    q: str = ""
    status: str = ""
    owner: str = ""
    cause: str = ""  # a root cause's key

    def address(self, **changes: str) -> dict[str, str]:
        return {name: value for name, value in (asdict(self) | changes).items() if value}


@dataclass(frozen=True)
class Listing:
    name: str
    everything: Sequence[Row]
    page: Paged[Row]
    best_score: float

    @property
    def troubled(self) -> int:
        return sum(row.standing.review_kind is not None for row in self.everything)

    @property
    def only_reported(self) -> int:
        """How many passed their checks, although someone says that they look wrong."""
        return sum(bool(row.reports) and not row.standing.review_kind for row in self.everything)


@dataclass(frozen=True)
class Home:
    graph: Graph
    overview: Overview
    filters: Filters
    found: Found | None

    @cached_property
    def causes(self) -> list[RootCause]:
        return root_causes(self.graph, self.overview.nodes, self.overview.unresolved)

    @cached_property
    def chosen_cause(self) -> RootCause | None:
        return next((each for each in self.causes if each.key == self.filters.cause), None)

    @cached_property
    def causes_shown(self) -> Paged[RootCause]:
        """Filtering by owner shows the causes that they own, and those that affect their dashboards."""
        shown = [
            each
            for each in ([self.chosen_cause] if self.chosen_cause else self.causes)
            if self._is_owned(*each.owners, *(one.owner for one in each.dashboards))
            and self._has_status(each.standing)
        ]
        return paged(shown, "causes_start", _CAUSES_A_PAGE)

    @cached_property
    def dashboards_hit(self) -> set[str]:
        """The dashboards downstream of a cause that is known to be broken now."""
        broken = (each for each in self.causes if each.standing.review_kind is ReviewKind.BROKEN)
        return {one.id for each in broken for one in each.dashboards}

    @cached_property
    def dashboards_in_doubt(self) -> set[str]:
        """The dashboards that are downstream only of causes not known to be broken."""
        return {one.id for each in self.causes for one in each.dashboards} - self.dashboards_hit

    @property
    def reports(self) -> list[Incident]:
        return [
            each
            for each in self.overview.unresolved
            if each.cause == REPORTED and self._is_owned(*each.owners)
        ]

    @cached_property
    def out_of_date(self) -> list[Node]:
        return out_of_date(self.graph, self.overview.nodes)

    @property
    def unchecked(self) -> list[Dashboard]:
        return [each for each in self.graph.dashboards if not each.is_checked]

    @cached_property
    def green_until(self) -> datetime | None:
        """The earliest time at which a Healthy status expires, on any page of the lists."""
        standings = (row.standing for row in (*self.overview.pipelines, *self.overview.dashboards))
        green = (each.outcome for each in standings if each.review_kind is None)
        return min((outcome.valid_until for outcome in green if outcome), default=None)

    @property
    def owners(self) -> list[str]:
        named = {each.owner.casefold(): each.owner for each in self.graph.targets.values() if each.owner}
        return [named[key] for key in sorted(named)]

    @cached_property
    def listings(self) -> dict[str, Listing]:
        """The lists by name. After a search, the list with the best match comes first."""
        overview = self.overview
        listings = (
            self._listing("dashboards", overview.dashboards, "dashboards_start"),
            self._listing("pipelines", overview.pipelines, "start"),
            self._listing("nodes", overview.others, "nodes_start"),
        )
        return {each.name: each for each in sorted(listings, key=lambda each: -each.best_score)}

    def dashboards_of(self, target: str) -> tuple[Dashboard, ...]:
        return self.graph.dashboards_fed(node.key for node in self.graph.members(target))

    def cause_of(self, row: Row) -> RootCause | None:
        """Return the root cause at the node that keeps this row from Healthy, unless it is a symptom."""
        held = row.held_by.id if row.held_by else None
        return next((each for each in self.causes if any(node.id == held for node in each.nodes)), None)

    def _listing(self, name: str, everything: Sequence[Row], parameter: str) -> Listing:
        rows = [row for row in everything if self._is_listed(row) and self._is_owned(row.target.owner)]
        if cause := self.chosen_cause:
            below = self.graph.downstream(*(node.id for node in cause.nodes))
            names = {name for node in below for name in (node.id, node.pipeline)}
            rows = [row for row in rows if row.target.id in names]
        best = 0.0
        if self.found:
            scores = self.found.scores
            rows = sorted(
                (row for row in rows if row.target.id in scores), key=lambda row: -scores[row.target.id]
            )
            best = scores[rows[0].target.id] if rows else 0
        return Listing(name, everything, paged(rows, parameter, ROWS_A_PAGE), best)

    def _is_listed(self, row: Row) -> bool:
        if row.reports and self.filters.status in ("review", "healthy"):
            return self.filters.status == "review"
        return self._has_status(row.standing)

    def _has_status(self, standing: Standing) -> bool:
        return not self.filters.status or standing.review_kind in STATUSES[self.filters.status]

    def _is_owned(self, *owners: str | None) -> bool:
        wanted = self.filters.owner.casefold()
        return not wanted or any(each and each.casefold() == wanted for each in owners)
