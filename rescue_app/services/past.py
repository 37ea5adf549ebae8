"""One page of a target's investigations, from any point of the history that is kept."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from rescue_app.core.graph import Graph
from rescue_app.core.overview.history import as_seen_by, past_status, pipelines_watching
from rescue_app.core.repeats import runs_of
from rescue_app.core.standing import Outcome
from rescue_app.services.investigate.versions import Versions
from rescue_app.store import Store

Place = tuple[datetime, str]  # of an investigation in the store's order

RUNS_A_PAGE = 40
_BATCH, _MOST_READ = 250, 3000  # ten days of sweeps, five minutes apart
_STAMP = "%Y%m%dT%H%M%S%f"


@dataclass(frozen=True)
class Past:
    runs: list[list[Outcome]]  # newest first
    older: Outcome | None  # the one before the last of them

    status = staticmethod(past_status)

    @property
    def outcomes(self) -> list[Outcome]:
        return [each for run in self.runs for each in run]

    @property
    def suggested(self) -> set[str]:
        """The two that are most worth comparing."""
        return {self.runs[0][0].id, self.runs[1][0].id if self.runs[1:] else self.runs[0][-1].id}


def place_of(outcome: Outcome) -> str:
    return f"{outcome.at.astimezone(UTC):{_STAMP}}-{outcome.id}"


def parse_place(text: str) -> Place:
    """Raises ValueError."""
    stamp, _, name = text.partition("-")
    if not (name.isascii() and name.isalnum()):
        raise ValueError(text)
    return datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC), name


def read_past(
    store: Store, graph: Graph, versions: Versions, target: str, before: Place | None, folded: bool
) -> Past:
    """Raises StoreError."""
    found: list[Outcome] = []
    read = partial(store.investigations.history_before, target)
    if target not in graph.pipelines:
        read = partial(_of_node, store, graph, versions, target)
    while True:
        batch = read(before, max(len(found), _BATCH))
        found += batch
        runs = list(runs_of(found[:_MOST_READ])) if folded else [[each] for each in found]
        if not batch or len(runs) > RUNS_A_PAGE or len(found) > _MOST_READ:
            shown = sum(map(len, runs[:RUNS_A_PAGE]))
            return Past(runs[:RUNS_A_PAGE], next(iter(found[shown:]), None))
        before = batch[-1].at, batch[-1].id


def _of_node(
    store: Store, graph: Graph, versions: Versions, node: str, before: Place | None, limit: int
) -> list[Outcome]:
    """Return the node's own investigations, and what those of its pipelines found of it. Newest first."""
    history, pipelines = store.investigations.history_before, pipelines_watching(graph, node)
    found = [each for name in pipelines for each in history(name, before, limit + 1)]
    entries = [*as_seen_by(graph, node, found, versions.of_target), *history(node, before, limit)]
    return sorted(entries, key=lambda each: (each.at, each.id), reverse=True)[:limit]
