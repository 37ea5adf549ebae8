"""The runs of every dbt project: evidence for investigations, and news for the board and the watcher."""

from collections.abc import Callable, Iterable
from copy import copy
from datetime import datetime
from typing import Self

from rescue_app.config import Settings
from rescue_app.core.dbt_runs.tables import nodes_of
from rescue_app.core.evidence import DBT, Evidence, Mode, records_key
from rescue_app.core.nodes import Node, Table
from rescue_app.core.scope import Scope
from rescue_app.dbt.manifest import Manifest
from rescue_app.runtime.clock import Clock
from rescue_app.runtime.redaction import Redactor
from rescue_app.services.dbt.run_book import RunBook
from rescue_app.store import Store
from rescue_app.store.patience import Patience

# No dbt command is quicker than this, so none overwrites results that have not been read.
POLL_SECONDS = 0.5
_BOARD_SECONDS = 2.0


class DbtRuns:
    def __init__(self, settings: Settings, store: Store, redact: Redactor, clock: Clock) -> None:
        self._graph, self._store, self._clock = settings.graph, store, clock
        self._redact, self.books = redact, dict[str, RunBook]()
        self.books = self._books_for(settings)
        self.use(settings)
        self._announced: dict[str, dict[str, frozenset[str]]] = {}

    def under(self, settings: Settings) -> Self:
        """Return a copy for other settings. A project with the same folder keeps what has been read."""
        runs = copy(self)
        runs.books = self._books_for(settings)
        runs.use(settings)
        return runs

    def _books_for(self, settings: Settings) -> dict[str, RunBook]:
        return {
            name: self.books[name]
            if name in self.books and self.books[name].folder == project.folder
            else RunBook(name, project.folder, settings.graph, self._store, self._redact, self._clock)
            for name, project in settings.dbt_projects.items()
        }

    def use(self, settings: Settings) -> None:
        self._graph, self.manifests = settings.graph, _manifests(settings)
        for name, book in self.books.items():
            book.use(settings.graph, self.manifests[name])

    def evidence(self, scope: Scope, patience: Patience) -> dict[str, Evidence]:
        wanted: dict[str, list[str]] = {}
        for node in filter(None, (table.dbt for table in scope.tables)):
            wanted.setdefault(node.project, []).append(node.unique_id)
        found = {}
        for project, unique_ids in wanted.items():
            book, asked_at = self.books[project], self._clock()
            found[records_key(project)] = Evidence(
                DBT, Mode.RECORD, asked_at, book.records(unique_ids, self._graph, patience)
            )
        return found

    def bad_news(self, nodes: Iterable[Node]) -> dict[str, frozenset[str]]:
        """Return the reports of failure that still stand for these tables, by key."""
        tables = {node.key: node.dbt for node in nodes if isinstance(node, Table) and node.dbt}
        books = {name: self.books[name] for name in {each.project for each in tables.values()}}
        for book in books.values():
            book.refresh(_BOARD_SECONDS)
        news = {name: book.bad_news() for name, book in books.items()}
        return {key: runs for key, each in tables.items() if (runs := news[each.project].get(each.unique_id))}

    def poll(self, nudge: Callable[[Iterable[str]], None]) -> None:
        """Ask for an investigation wherever a failure has appeared or cleared."""
        for book in self.books.values():  # all of them first, as a nudge fails while the store is down
            book.refresh()
        for project, book in self.books.items():
            news, before = book.bad_news(), self._announced.get(project, {})
            if changed := {name for name, _ in news.items() ^ before.items()}:
                nodes = nodes_of(self._graph, project)
                nudge({project, *(nodes[name][0].pipeline for name in changed if name in nodes)})
            self._announced[project] = news

    def prune(self, before: datetime) -> None:
        for book in self.books.values():
            book.prune(before)
        self._store.dbt_runs.drop_projects_other_than(self.books, before)

    def close(self) -> None:
        for book in self.books.values():
            book.close()


def _manifests(settings: Settings) -> dict[str, Manifest | None]:
    return {name: project.manifest for name, project in settings.dbt_projects.items()}
