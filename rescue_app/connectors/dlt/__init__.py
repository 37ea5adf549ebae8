"""dlt, from the tables that it keeps in each dataset. `_dlt_loads` records only loads that finished."""

from datetime import UTC, datetime
from typing import ClassVar

from pydantic import Field

from rescue_app.connectors.base import Connector, ConnectorSettings, Toolkit
from rescue_app.connectors.dlt import load_ids
from rescue_app.connectors.dlt.cursors import Cursors
from rescue_app.connectors.dlt.schemas import Schemas
from rescue_app.connectors.dlt.tables import Tables
from rescue_app.connectors.parsing import plausible
from rescue_app.core import format
from rescue_app.core.evidence import WAREHOUSE, Evidence, Mode
from rescue_app.core.facts.jobs import JobFacts, Schedule
from rescue_app.core.facts.loads import Extraction
from rescue_app.core.job_rules import JobRule
from rescue_app.core.spec import ColumnProbe
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SubjectError

KIND = "dlt"
_MOST_SCHEMAS = 20
_SCHEMAS = "SELECT DISTINCT {schema_name} FROM {table} ORDER BY 1"
# Status 0 is a finished load. Later steps may write other numbers, which say nothing about loading.
_NEWEST = (
    "SELECT {load_id}, {inserted_at:iso} AS finished_at FROM {table} "
    "WHERE {schema_name} = {schema:value} AND {status} = 0 ORDER BY {inserted_at} DESC"
)
_LOADS_READ = 20  # loads that overlap can finish out of order


class Dlt(Connector):
    def __init__(self, settings: "DltSettings", tools: Toolkit) -> None:
        self._name, self._reader = settings.warehouse, tools.warehouses[settings.warehouse]
        self._redact, self._clock = tools.redact, tools.clock
        self._tables = Tables(self._name, tools)
        self._stored_schemas, self._cursors = Schemas(self._reader), Cursors(self._reader)

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence:
        asked_at = self._clock()
        dataset, schema = _split(connection_id)
        table = load_ids.loads_table(dataset)
        if not schema:
            # With several schemas, one source's loads could make another look fresh.
            known = self._schemas(table, deadline)
            if len(known) != 1:
                raise self._no_loads(dataset, known)
            schema = known[0]
        rows = self._reader.select(table, _NEWEST, deadline, values={"schema": schema}, limit=_LOADS_READ)
        if not rows:
            raise self._no_loads(dataset, self._schemas(table, deadline), schema)
        starts = [at for row in rows if (at := load_ids.began(row[0]))]
        try:
            finished = max(_time(row[1]) for row in rows)
        except (ValueError, OverflowError):
            finished = None
        if finished is None or len(starts) < len(rows):
            raise SubjectError(f"{table} holds a load_id or inserted_at that dlt would not write.")
        writes = self._stored_schemas.writes(dataset, schema, deadline)
        moves = self._cursors.last_moves(dataset, schema, deadline) if writes.whole else {}
        extractions = {}
        for name, resource in writes.whole.items():
            # The state can travel in another source's load, which may finish before this one's.
            if (move := moves.get(resource or "")) and (later := [at for at in starts if at >= move[1]]):
                extractions[name] = Extraction(move[0], min(later))
        facts = JobFacts(
            id=connection_id,
            schedule=Schedule("manual"),  # something outside dlt starts each run
            succeeded_at=finished,
            began_at=max(starts),
            service=self._redact.name(schema, 80),
            schema=dataset,
            destination=self._name,
            keeps_every_row=tuple(writes.whole),
            replaced=writes.replaced,
            extractions=extractions,
        )
        return Evidence(KIND, Mode.LIVE, asked_at, facts)

    def table_loads(self, connection_id: str, probe: ColumnProbe, deadline: Deadline) -> Evidence:
        asked_at = self._clock()
        facts = self._tables.loads(*_split(connection_id), probe, deadline)
        return Evidence(WAREHOUSE, Mode.LIVE, asked_at, facts)

    def _schemas(self, table: str, deadline: Deadline) -> list[str]:
        return [str(row[0]) for row in self._reader.select(table, _SCHEMAS, deadline, limit=_MOST_SCHEMAS)]

    def _no_loads(self, dataset: str, known: list[str], wanted: str | None = None) -> SubjectError:
        if not known or wanted in known:
            return SubjectError(
                f"dlt has recorded no finished load of {wanted or 'any source'} in {dataset}."
            )
        choices = format.listed([f"{dataset}.{self._redact.name(name, 80)}" for name in known], 8)
        problem = f"no load of {wanted}" if wanted else "loads of several sources"
        return SubjectError(
            f"dlt has recorded {problem} in {dataset}. Set `connection` to one of: {choices}."
        )


class DltSettings(ConnectorSettings):
    warehouse: str = Field(min_length=1)

    connector: ClassVar[type[Connector]] = Dlt
    vendor: ClassVar[str] = "dlt"
    route: ClassVar[str] = "load table"
    load_column: ClassVar[str] = "_dlt_load_id"
    checks: ClassVar[tuple[JobRule, ...]] = ("sync_age",)

    @property
    def reads_from(self) -> dict[str, str]:
        return {"warehouse": self.warehouse}

    @property
    def account(self) -> str:
        return KIND

    @property
    def secrets(self) -> list[str]:
        return []


def _split(connection_id: str) -> tuple[str, str]:
    """The id is `dataset.schema`, or the dataset alone where one dlt schema loads into it."""
    dataset, dot, schema = connection_id.rpartition(".")
    return (dataset, schema) if dot else (connection_id, "")


def _time(text: object) -> datetime:
    when = datetime.fromisoformat(str(text).replace(" UTC", "Z"))
    return plausible(when.replace(tzinfo=when.tzinfo or UTC))  # dlt writes UTC
