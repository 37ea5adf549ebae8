"""Airflow 3, over its REST API. A connection is a DAG."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import ClassVar, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from rescue_app.connectors.airflow import reruns, states
from rescue_app.connectors.airflow.client import NEEDS_AIRFLOW_3, Client, dag_path
from rescue_app.connectors.airflow.facts import facts_of
from rescue_app.connectors.airflow.logs import Errors
from rescue_app.connectors.airflow.reading import Reader
from rescue_app.connectors.airflow.replies import VENDOR, Dag, Health
from rescue_app.connectors.airflow.schedules import read_schedule
from rescue_app.connectors.base import Connector, ConnectorSettings, Discovered, HeaderToken, Toolkit
from rescue_app.connectors.parsing import about_another
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.core.evidence import CLOCK_SKEW, Evidence, Mode
from rescue_app.core.facts.jobs import AccountFacts, JobFacts
from rescue_app.core.job_rules import JobRule
from rescue_app.core.wording import Wording
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError
from rescue_app.runtime.urls import ApiUrl

KIND = "airflow"
_DATABASE_DOWN = "Airflow says that it cannot reach its own database, so no run can start or be read."
_CALLS_TO_LIST_ALL = 10  # the whole list gets the deadline of this many calls


class Airflow(Connector):
    def __init__(self, settings: "AirflowSettings", tools: Toolkit) -> None:
        self._client = Client(settings.base_url, settings.login, tools)
        self._settings, self._redact, self._clock = settings, tools.redact, tools.clock
        self._errors = Errors(self._client, tools.redact)

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence:
        asked_at, health = self._client.health(deadline)
        try:
            dag = self._client.read(Dag, dag_path(connection_id), deadline)
        except SourceError:
            if health.metadatabase.status == "unhealthy":
                raise SourceError(_DATABASE_DOWN) from None
            raise
        if dag.dag_id != connection_id:
            raise about_another(VENDOR, dag.dag_id, connection_id, self._redact)
        return Evidence(
            KIND, Mode.LIVE, asked_at, self._facts([dag], health, asked_at, deadline)[connection_id]
        )

    def several(self, connection_ids: Sequence[str], deadline: Deadline) -> Evidence:
        asked_at, health = self._client.health(deadline)
        wanted, dags = set(connection_ids), []
        for dag in self._dags(deadline):
            if dag.dag_id in wanted:
                wanted.remove(dag.dag_id)
                dags.append(dag)
            if not wanted:
                break
        return Evidence(
            KIND, Mode.LIVE, asked_at, AccountFacts(self._facts(dags, health, asked_at, deadline))
        )

    def discover(self, per_call: timedelta) -> Iterator[Discovered]:
        self._client.health(Deadline.after(per_call))
        for dag in self._dags(Deadline.after(per_call * _CALLS_TO_LIST_ALL)):
            name, left_out = self._redact.name(dag.dag_id, 250), None
            if dag.is_stale and not dag.has_import_errors:
                left_out = "its file is gone"
            elif dag.is_paused:
                left_out = "it is paused"
            elif dag.timetable_summary == "@once":
                left_out = "it runs only once"
            yield Discovered(name, name, read_schedule(dag, self._redact), left_out)

    def sync(self, connection_id: str, deadline: Deadline) -> Receipt:
        now, reader = self._clock(), Reader(self._client, self._redact, deadline)
        try:
            dag = self._client.read(Dag, dag_path(connection_id), deadline)
            [reading] = reader.read([dag], now + CLOCK_SKEW, audit_log=self._settings.audit_log)
        except SourceError as error:
            return Receipt(Delivery.REFUSED, str(error))
        return reruns.start(self._client, reading, self._redact, now, deadline)

    def _dags(self, deadline: Deadline) -> Iterator[Dag]:
        # By default the list hides stale DAGs, and one with an import error is stale.
        return self._client.every(Dag, "/dags", deadline, exclude_stale="false", order_by="dag_id")

    def _facts(
        self, dags: list[Dag], health: Health, now: datetime, deadline: Deadline
    ) -> dict[str, JobFacts]:
        url, audit_log = self._settings.base_url, self._settings.audit_log
        reader = Reader(self._client, self._redact, deadline)
        readings = reader.read(dags, now + CLOCK_SKEW, audit_log=audit_log)
        reader.explain(readings, self._errors)
        return {
            each.dag.dag_id: facts_of(each, health, url, self._redact, now, audit_log=audit_log)
            for each in readings
        }


class AirflowSettings(ConnectorSettings):
    base_url: ApiUrl
    token: HeaderToken | None = None
    username: str | None = Field(None, min_length=1)
    password: SecretStr | None = Field(None, min_length=1)
    audit_log: bool = True

    connector: ClassVar[type[Connector]] = Airflow
    vendor: ClassVar[str] = VENDOR
    wording: ClassVar[Wording] = states.WORDING
    checks: ClassVar[tuple[JobRule, ...]] = states.CHECKS
    all_clear: ClassVar[str] = "The scheduler is up, the DAG is on schedule, and its newest run succeeded."
    credentials: ClassVar[tuple[str, ...]] = ("token", "username", "password")
    to_export: ClassVar[str] = (
        "AIRFLOW_BASE_URL, with AIRFLOW_TOKEN or with AIRFLOW_USERNAME and AIRFLOW_PASSWORD"
    )

    @field_validator("base_url")
    @classmethod
    def _of_the_pages(cls, url: str) -> str:
        if url.endswith("/api/v1"):
            raise ValueError(f"/api/v1 belongs to Airflow 2, which is not supported: {NEEDS_AIRFLOW_3}")
        return url.removesuffix("/api/v2")

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if (bool(self.username), bool(self.password)) != (not self.token, not self.token):
            raise ValueError("Give either token, or username and password.")
        return self

    @property
    def login(self) -> str | dict[str, str]:
        if self.username and self.password:
            return {"username": self.username, "password": self.password.get_secret_value()}
        return self.secrets[0]

    @property
    def account(self) -> str:
        return f"{self.base_url} {self.username or ''}"

    @property
    def secrets(self) -> list[str]:
        return [each.get_secret_value() for each in (self.token, self.password) if each]
