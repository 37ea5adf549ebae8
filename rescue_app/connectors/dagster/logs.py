"""Finds a failed run's error among its events. Nothing else of them is kept."""

from rescue_app.connectors.dagster.graphql import Client, Query, field
from rescue_app.connectors.dagster.replies import Events
from rescue_app.connectors.known_errors import KnownErrors
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

_EVENTS_A_PAGE, _MOST_PAGES = 1000, 10


class Errors(KnownErrors[str]):
    """Reads each failed run's events once, because Dagster can only send them all, oldest first."""

    def __init__(self, client: Client, redact: Redactor) -> None:
        self._client, self._redact = client, redact
        super().__init__(self._from_log)

    def _from_log(self, run_id: str, deadline: Deadline) -> str | None:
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
