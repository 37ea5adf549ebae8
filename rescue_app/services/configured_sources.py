"""The configured sources, and the requests that can be made of them."""

from functools import partial

from rescue_app import databases
from rescue_app.config import Settings
from rescue_app.connectors.base import Connector
from rescue_app.core.evidence import CONNECTION, PEERS, SELECTION, WAREHOUSE, ConnectionFacts
from rescue_app.core.spec import ConnectionSpec, PipelineSpec, Probe, digest
from rescue_app.redaction import Redactor
from rescue_app.services.fetching import Lane, Request
from rescue_app.services.records import Records, SharedHold
from rescue_app.sources import Clock
from rescue_app.warehouse import Warehouse
from rescue_app.warehouse.dialects.base import CONCURRENCY

_CONNECTOR_CONCURRENCY = 16


class Sources:
    def __init__(self, settings: Settings, records: Records, redact: Redactor, clock: Clock) -> None:
        self._connectors: dict[str, tuple[Connector, Lane]] = {}
        for name, connector in settings.connectors.items():
            account = digest(connector.account)
            lane = Lane(
                connector.kind.title(), connector.kind, account, _CONNECTOR_CONCURRENCY, settings.deadline
            )
            self._connectors[name] = connector.connect(SharedHold(records, account), redact, clock), lane
        self._warehouses: dict[str, tuple[Warehouse, Lane]] = {}
        for name, each in settings.warehouses.items():
            account = digest(databases.identity_of(each.url))
            lane = Lane(f"Warehouse {name}", WAREHOUSE, account, CONCURRENCY, each.deadline)
            self._warehouses[name] = Warehouse(lane.label, each.url, redact, clock), lane

    def judged(self, spec: PipelineSpec) -> list[Request]:
        """What the checks rest on."""
        connection = [self.connection(spec.connection)] if spec.connection else []
        return connection + [self.probe(probe) for table in spec.tables for probe in table.judged_probes]

    def origins(self, spec: PipelineSpec) -> list[Request]:
        return [self.probe(table.source) for table in spec.tables if table.source]

    def connection(self, spec: ConnectionSpec) -> Request:
        connector, lane = self._connectors[spec.connector]
        target = (CONNECTION, spec.id)
        return Request(CONNECTION, lane, target, partial(connector.connection, spec.id), _key(lane, *target))

    def selection(self, spec: ConnectionSpec) -> Request:
        connector, lane = self._connectors[spec.connector]
        return Request(SELECTION, lane, (SELECTION, spec.id), partial(connector.selection, spec.id))

    def peers(self, spec: ConnectionSpec, facts: ConnectionFacts) -> Request:
        connector, lane = self._connectors[spec.connector]
        return Request(PEERS, lane, (PEERS, spec.id), partial(connector.peers, facts))

    def probe(self, probe: Probe) -> Request:
        warehouse, lane = self._warehouses[probe.warehouse]
        return Request(probe.key, lane, probe, partial(warehouse.probe, probe), _key(lane, probe.key))

    def settings_version(self, spec: PipelineSpec) -> str:
        """Changes with the rules, and when they are pointed at another account or database."""
        return digest([spec.version, sorted({request.lane.account for request in self.judged(spec)})])

    def close(self) -> None:
        for _, lane in (*self._connectors.values(), *self._warehouses.values()):
            lane.close()
        for warehouse, _ in self._warehouses.values():
            warehouse.close()


def _key(lane: Lane, *parts: str) -> str:
    return f"{lane.account}:{digest(parts)}"
