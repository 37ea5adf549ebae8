"""Keeps the simulator and the demo's two databases in step with the clock and the chosen faults."""

import math
import random
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from rescue_app.demo.fivetran import Account, FivetranSimulator, Json
from rescue_app.demo.scenarios import SCENARIOS, Fault, Scenario
from rescue_app.sources import Clock

SECRET = "demo-secret"
_HOUR = timedelta(hours=1)
_OUTAGE = timedelta(hours=9)
_NO_SYNCS = (Fault.CONNECTION_BROKEN, Fault.PAUSED)
_NO_NEW_ROWS = (*_NO_SYNCS, Fault.SOURCE_STOPPED, Fault.NOT_LANDING, Fault.DESELECTED)


def api_key(account: str) -> str:
    return f"demo-key-{account}"


class World:
    def __init__(self, folder: Path, clock: Clock) -> None:
        self.faults = {scenario.id: scenario.usual_fault for scenario in SCENARIOS}
        self.fivetran = FivetranSimulator({api_key(each.account): Account(SECRET) for each in SCENARIOS})
        self._folder, self._clock = folder, clock
        self._lock = threading.Lock()

    def set_fault(self, pipeline: str, fault: Fault) -> None:
        self.faults[pipeline] = fault
        self.refresh()

    def refresh(self) -> None:
        # Hourly syncs that finish at six minutes past.
        synced = (self._clock() - timedelta(minutes=6)).replace(minute=6, second=0, microsecond=0)
        with self._lock, self._open("warehouse.db") as warehouse, self._open("source.db") as source:
            for scenario in SCENARIOS:
                fault = self.faults[scenario.id]
                account = self.fivetran.accounts[api_key(scenario.account)]
                account.connections[scenario.connection] = _connection(scenario, fault, synced)
                account.schemas[scenario.connection] = _schema(scenario, fault)
                account.down = any(
                    self.faults[each.id] is Fault.API_DOWN
                    for each in SCENARIOS
                    if each.account == scenario.account
                )
                _load(warehouse, source, scenario, fault, synced)
            warehouse.commit()
            source.commit()

    def _open(self, name: str) -> closing[sqlite3.Connection]:
        database = sqlite3.connect(self._folder / name)
        database.execute("PRAGMA synchronous = OFF")
        database.execute("BEGIN")  # so that a probe never meets a table half replaced
        return closing(database)


def _connection(scenario: Scenario, fault: Fault, synced: datetime) -> Json:
    broken, failed = fault is Fault.CONNECTION_BROKEN, fault in (Fault.CONNECTION_BROKEN, Fault.SYNC_FAILED)
    succeeded = synced - (_OUTAGE if fault in _NO_SYNCS else _HOUR if failed else timedelta(0))
    reconnect = {"code": "reconnect", "message": "The source rejected the saved credentials"}
    return {
        "id": scenario.connection,
        "group_id": "demo_warehouse",
        "service": scenario.service,
        "service_version": 1,
        "schema": "main",
        "connected_by": "demo_user",
        "paused": fault is Fault.PAUSED,
        "pause_after_trial": False,
        "created_at": "2025-01-06T09:00:00.000000Z",
        "succeeded_at": f"{succeeded:%Y-%m-%dT%H:%M:%S.%fZ}",
        "failed_at": f"{succeeded + _HOUR:%Y-%m-%dT%H:%M:%S.%fZ}" if failed else None,
        "sync_frequency": 60,
        "schedule_type": "auto",
        "data_delay_sensitivity": "NORMAL",
        "status": {
            "setup_state": "broken" if broken else "connected",
            "sync_state": "paused" if fault is Fault.PAUSED else "scheduled",
            "update_state": "delayed" if broken else "on_schedule",
            "is_historical_sync": False,
            "tasks": [reconnect] if broken else [],
            "warnings": [],
        },
    }


def _schema(scenario: Scenario, fault: Fault) -> Json:
    table = {"name_in_destination": scenario.table, "enabled": fault is not Fault.DESELECTED}
    schema = {"name_in_destination": "main", "enabled": True, "tables": {scenario.table: table}}
    return {"schema_change_handling": "ALLOW_ALL", "schemas": {"public": schema}}


def _load(
    warehouse: sqlite3.Connection,
    source: sqlite3.Connection,
    scenario: Scenario,
    fault: Fault,
    synced: datetime,
) -> None:
    loaded = synced - (
        _OUTAGE if fault in _NO_NEW_ROWS else _HOUR if fault is Fault.SYNC_FAILED else timedelta(0)
    )
    happened = loaded - (timedelta(days=3) if fault is Fault.OLD_DATA else timedelta(minutes=15))
    written = happened if fault in (Fault.SOURCE_STOPPED, Fault.OLD_DATA) else synced - timedelta(minutes=15)
    built = synced - _OUTAGE if fault is Fault.MODEL_LATE else synced

    dice = random.Random(f"{scenario.id} {loaded}")
    size = math.ceil(
        scenario.rows_per_load * dice.uniform(0.85, 1.15) * (0.04 if fault is Fault.PARTIAL_LOAD else 1)
    )
    amount = "amount_cents" if fault is Fault.COLUMN_RENAMED else "amount"
    rows = [(dice.randint(5, 500), happened.isoformat(), loaded.isoformat()) for _ in range(size)]
    _replace(warehouse, scenario.table, f"{amount} INTEGER, happened_at TEXT, _fivetran_synced TEXT", rows)
    _replace(warehouse, scenario.model, "total INTEGER, built_at TEXT", [(size, built.isoformat())])
    _replace(source, f"app_{scenario.table}", "amount INTEGER, updated_at TEXT", [(1, written.isoformat())])


def _replace(
    database: sqlite3.Connection, table: str, columns: str, rows: Sequence[Sequence[object]]
) -> None:
    database.execute(f"DROP TABLE IF EXISTS {table}")
    database.execute(f"CREATE TABLE {table} ({columns})")
    database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
