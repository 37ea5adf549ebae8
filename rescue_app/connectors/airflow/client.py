"""Authenticated and paginated requests to Airflow 3."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from rescue_app.connectors.airflow.replies import VENDOR, Health, M, Page, Version, error_message
from rescue_app.connectors.base import Toolkit
from rescue_app.connectors.parsing import parse
from rescue_app.connectors.rest import Api, Forbidden, Rejected, RestClient
from rescue_app.connectors.tokens import Tokens
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError, SubjectError

NEEDS_AIRFLOW_3 = "Pipeline Rescue reads Airflow 3 only, through /api/v2."
_V2 = "/api/v2"
MOST_ROWS, _MOST_PAGES = 500, 200
_TOKEN_LIFE = timedelta(hours=1)  # a day by default, and the reply does not say
_API = Api(
    VENDOR,
    {
        401: "Check the token, or the username and password. A token expires after a day by default.",
        403: "Check the token. Reading needs the Viewer role, and starting a run needs User.",
        404: "Check the DAG's id, and that base_url is the address of Airflow's web UI.",
        409: "That run exists already.",
        500: "Look in the log of Airflow's API server.",
    },
    error_message,
)
_CHECK_LOGIN = "Check username and password. If this Airflow has no password login, give a token."
_LOGIN = Api("Airflow's login", dict.fromkeys((400, 401, 403, 404, 405, 422), _CHECK_LOGIN), error_message)


def dag_path(dag_id: str) -> str:
    return f"/dags/{quote(dag_id, safe='')}"


class Client:
    def __init__(self, base_url: str, login: str | Mapping[str, str], tools: Toolkit) -> None:
        """`login` is a token, or a username and password."""
        self._rest, self._redact = RestClient(_API, base_url, tools), tools.redact
        self._fixed = f"Bearer {login}" if isinstance(login, str) else None
        self._tokens = None
        if not isinstance(login, str):
            self._tokens = Tokens(_LOGIN, f"{base_url}/auth/token", login, tools, _TOKEN_LIFE)

    def health(self, deadline: Deadline) -> tuple[datetime, Health]:
        """Read the server's health.

        This comes before logging in, which Airflow 2 would refuse with a misleading error.
        """
        try:
            asked_at, body = self._rest.read(f"{_V2}/monitor/health", self._fixed, deadline)
        except (SubjectError, Rejected) as error:
            raise SourceError(self._older_version(deadline) or str(error)) from None
        return asked_at, parse(Health, body, VENDOR)

    def read(
        self,
        model: type[M],
        path: str,
        deadline: Deadline,
        *,
        query: Mapping[str, Any] | None = None,
        post: object = None,
        may_be_forbidden: bool = False,
    ) -> M:
        def send(header: str | None) -> bytes:
            return self._rest.read(_V2 + path, header, deadline, query=query, post=post)[1]

        # A token that Airflow cannot verify, as after a change of its key, gets a 403.
        renew_on = (Rejected,) if may_be_forbidden else (Rejected, Forbidden)
        body = self._tokens.signed(send, deadline, renew_on) if self._tokens else send(self._fixed)
        return parse(model, body, VENDOR)

    def page(
        self, model: type[M], path: str, deadline: Deadline, offset: int, limit: int, **filters: Any
    ) -> Page[M]:
        """Read one page. A path that ends in /list takes its filters in a POST body, but still only reads."""
        of: type[Page[M]] = Page[model]  # type: ignore[valid-type]
        if path.endswith("/list"):
            return self.read(of, path, deadline, post=filters | {"page_offset": offset, "page_limit": limit})
        query = filters | {"offset": offset, "limit": limit}
        return self.read(of, path, deadline, query=query, may_be_forbidden=path == "/eventLogs")

    def every(self, model: type[M], path: str, deadline: Deadline, **filters: Any) -> Iterator[M]:
        """Airflow silently cuts a page to its own maximum, so only the total says when to stop."""
        seen = 0
        for _ in range(_MOST_PAGES):
            page = self.page(model, path, deadline, seen, MOST_ROWS, **filters)
            yield from page.items
            seen += len(page.items)
            if seen >= page.total_entries:
                return
            if not page.items:
                break
        raise SourceError(f"Airflow's list {path} did not end, so something may be missing.")

    def post(self, path: str, body: object, deadline: Deadline) -> bytes | Receipt:
        try:
            header = self._tokens.fresh(deadline) if self._tokens else self._fixed
        except SourceError as error:
            return Receipt(Delivery.REFUSED, str(error))
        return self._rest.change("POST", _V2 + path, header, body, deadline)

    def _older_version(self, deadline: Deadline) -> str | None:
        with suppress(SourceError):
            found = parse(Version, self._rest.read("/api/v1/version", self._fixed, deadline)[1], VENDOR)
            version = self._redact.line(found.version, 30)
            return f"This is Airflow {version}. Airflow 2 is not supported: {NEEDS_AIRFLOW_3}"
        with suppress(SourceError):
            parse(Health, self._rest.read("/health", self._fixed, deadline)[1], VENDOR)
            return f"This looks like Airflow 2, which is not supported: {NEEDS_AIRFLOW_3}"
        return None
