"""Dagster, open source or Dagster+, over its GraphQL API. A connection is a job."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import ClassVar, Self

from pydantic import field_validator, model_validator

from rescue_app.connectors.base import Connector, ConnectorSettings, Discovered, HeaderToken, Toolkit
from rescue_app.connectors.dagster import schedules, states, workspace
from rescue_app.connectors.dagster.facts import Deployment
from rescue_app.connectors.dagster.graphql import Client, Query, field
from rescue_app.connectors.dagster.logs import Errors
from rescue_app.connectors.dagster.reading import Reading
from rescue_app.connectors.dagster.replies import VENDOR, Instance, Loaded, Workspace
from rescue_app.connectors.dagster.reruns import Launcher
from rescue_app.connectors.rest import BadRequest
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.core.evidence import Evidence, Mode
from rescue_app.core.facts.jobs import AccountFacts, Schedule
from rescue_app.core.job_rules import JobRule
from rescue_app.core.wording import Wording
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError, SubjectError
from rescue_app.runtime.urls import fit_for_credentials, plain_url

KIND = "dagster"
_JOBS_A_QUERY = 25
_SECONDS_FOR_LOGS = 10


class Dagster(Connector):
    def __init__(self, settings: "DagsterSettings", tools: Toolkit) -> None:
        self._client = Client(settings.base_url, next(iter(settings.secrets), None), tools)
        self._settings, self._redact, self._clock = settings, tools.redact, tools.clock
        self._errors = Errors(self._client, tools.redact)

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence:
        deployment = self._deployment(deadline)
        reading = self._reading(deployment, connection_id)
        self._fill([reading], deadline)
        self._explain([reading], deadline)
        return Evidence(KIND, Mode.LIVE, deployment.asked_at, deployment.facts_of(reading))

    def several(self, connection_ids: Sequence[str], deadline: Deadline) -> Evidence:
        deployment, readings, found = self._deployment(deadline), [], {}
        for name in connection_ids:
            with suppress(SubjectError):
                readings.append(self._reading(deployment, name))
        for start in range(0, len(readings), _JOBS_A_QUERY):
            self._fill(readings[start : start + _JOBS_A_QUERY], deadline)
        self._explain(readings, deadline)
        for reading in readings:
            with suppress(SubjectError):
                found[reading.id] = deployment.facts_of(reading)
        return Evidence(KIND, Mode.LIVE, deployment.asked_at, AccountFacts(found))

    def discover(self, per_call: timedelta) -> Iterator[Discovered]:
        locations = self._deployment(Deadline.after(per_call)).locations
        # Dagster's internal jobs start with `__`. One that it generates for a schedule's `target` is really
        # the user's.
        jobs = [
            job
            for job in workspace.definitions(locations)
            if not job.name.startswith("__") or (job.starters and not job.name.startswith("__ASSET_JOB"))
        ]
        uses = Counter(job.name for job in jobs)
        for job in jobs:
            name = self._redact.name(job.name if uses[job.name] == 1 else f"{job.location}.{job.name}", 250)
            left_out = "its schedules and sensors are stopped" if job.starters and not job.running else None
            yield Discovered(
                name,
                name.replace("__anonymous_asset_job_", ""),
                schedules.read_schedule(job.schedules),
                left_out,
            )
        for location in (each for each in locations if not isinstance(each.code, Loaded)):
            name = self._redact.name(location.name, 100)
            yield Discovered(f"{name}.JOB", name, Schedule("unknown"), "this code location does not load")

    def sync(self, connection_id: str, deadline: Deadline) -> Receipt:
        try:
            reading = self._reading(self._deployment(deadline), connection_id)
            self._fill([reading], deadline)
        except SourceError as error:
            return Receipt(Delivery.REFUSED, str(error))
        return Launcher(self._client, self._redact, self._clock(), deadline).start(reading)

    def _deployment(self, deadline: Deadline) -> Deployment:
        query, instances, workspaces = Query(), list[Instance](), list[Workspace]()
        query.ask(field("instance", Instance.FIELDS), Instance, instances.append)
        query.ask(field("workspaceOrError", Workspace.FIELDS), Workspace, workspaces.append)
        asked_at = self._client.run(query, deadline)
        assert asked_at is not None
        daemons, locations = instances[0].daemon_health.all_daemon_statuses, workspaces[0].location_entries
        url, hosted = self._settings.base_url, self._settings.token is not None
        return Deployment(url, hosted, daemons, locations, asked_at, self._redact)

    def _reading(self, deployment: Deployment, connection_id: str) -> Reading:
        job = workspace.find(deployment.locations, connection_id, self._redact)
        others = {each.name for each in deployment.locations} - {job.location} if job else set()
        return Reading(id=connection_id, definition=job, other_locations=frozenset(others))

    def _fill(self, readings: Sequence[Reading], deadline: Deadline) -> None:
        def send(ask: Callable[[Reading, Query], None]) -> None:
            query = Query()
            for reading in readings:
                ask(reading, query)
            self._client.run(query, deadline)

        for ask in Reading.ask_first, Reading.ask_coverage, Reading.ask_next:
            send(ask)
        # This goes alone, because a Dagster that lacks the field refuses the whole request.
        with suppress(BadRequest):
            send(Reading.ask_freshness)

    def _explain(self, readings: Sequence[Reading], deadline: Deadline) -> None:
        """Add the error of each job's failed run, as far as the time allows."""
        deadline = deadline.within(min(deadline.remaining / 3, _SECONDS_FOR_LOGS))
        for each in readings:
            failed = (row for row in (each.finished, *each.other_failures) if row and row.status == "FAILURE")
            if row := next(failed, None):
                each.errors[row.run_id] = self._errors.of(row.run_id, deadline)


class DagsterSettings(ConnectorSettings):
    base_url: str  # with no token to leak, it may be plain http
    token: HeaderToken | None = None  # for Dagster+

    connector: ClassVar[type[Connector]] = Dagster
    vendor: ClassVar[str] = VENDOR
    wording: ClassVar[Wording] = states.WORDING
    checks: ClassVar[tuple[JobRule, ...]] = states.CHECKS
    all_clear: ClassVar[str] = "Its code loads, the job is on schedule, and its newest run succeeded."
    credentials: ClassVar[tuple[str, ...]] = ("base_url", "token")
    to_export: ClassVar[str] = "DAGSTER_BASE_URL, with DAGSTER_TOKEN for Dagster+"

    @field_validator("base_url")
    @classmethod
    def _of_the_pages(cls, url: str) -> str:
        return plain_url(url).removesuffix("/graphql")

    @model_validator(mode="after")
    def _keeps_its_token(self) -> Self:
        if self.token:
            fit_for_credentials(self.base_url)
        return self

    @property
    def account(self) -> str:
        return self.base_url

    @property
    def secrets(self) -> list[str]:
        return [self.token.get_secret_value()] if self.token else []
