"""Finds a failed run's error among its events. Nothing else of them is kept."""

from rescue_app.connectors.dagster.graphql import Client, Query, field
from rescue_app.connectors.dagster.replies import Events
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.errors import SourceError
from rescue_app.runtime.redaction import Redactor

_REMEMBERED = 2000
_EVENTS_A_PAGE, _MOST_PAGES = 1000, 10


class Errors:
    """Reads each failed run's events once, because Dagster can only send them all, oldest first."""

    def __init__(self, client: Client, redact: Redactor) -> None:
        self._client, self._redact = client, redact
        self._known: dict[str, str | None] = {}

    def of(self, run_id: str, deadline: Deadline) -> str | None:
        try:
            return self._known[run_id]
        except KeyError:
            if not deadline.remaining:
                return None
        try:
            error = self._read(run_id, deadline)
        except SourceError:  # the run has failed all the same
            return None
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        self._known[run_id] = error
        return error

    def _read(self, run_id: str, deadline: Deadline) -> str | None:
        pages: list[Events] = []
        for _ in range(_MOST_PAGES):
            query, after = Query(), pages.pop().cursor if pages else None
            asked = field("logsForRun", Events.FIELDS, runId=run_id, afterCursor=after, limit=_EVENTS_A_PAGE)
            query.ask(asked, Events, pages.append)
            self._client.run(query, deadline)
            if error := next((each.error for each in pages[0].events if each.error), None):
                return error_without_values(error.raised, self._redact)
            if not pages[0].has_more:
                break
        return None
