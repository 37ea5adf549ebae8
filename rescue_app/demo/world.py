"""Keeps the simulator and the demo's two databases in step with the clock and the chosen faults."""

import threading
from datetime import datetime, timedelta
from pathlib import Path

from rescue_app.demo import warehouse
from rescue_app.demo.fivetran import Account, FivetranSimulator, Json
from rescue_app.demo.scenarios import AFTER_A_SYNC, NO_SYNCS, OUTAGE, SCENARIOS, Fault, Scenario
from rescue_app.sources import Clock

SECRET = "demo-secret"
_HOUR = timedelta(hours=1)
_SYNC_SECONDS = 3


def api_key(account: str) -> str:
    return f"demo-key-{account}"


class World:
    def __init__(self, folder: Path, clock: Clock) -> None:
        self.faults = {scenario.id: scenario.usual_fault for scenario in SCENARIOS}
        accounts = {api_key(each.account): Account(SECRET) for each in SCENARIOS}
        self.fivetran = FivetranSimulator(accounts, self._start_sync)
        self._folder, self._clock = folder, clock
        self._syncing: set[str] = set()
        self._extra_syncs: dict[str, datetime] = {}
        self._lock = threading.Lock()

    def set_fault(self, pipeline: str, fault: Fault) -> None:
        self.faults[pipeline] = fault
        self._extra_syncs.pop(pipeline, None)
        self.refresh()

    def _start_sync(self, connection_id: str) -> None:
        pipeline = next(each.id for each in SCENARIOS if each.connection == connection_id)
        self._syncing.add(pipeline)
        self.refresh()
        timer = threading.Timer(_SYNC_SECONDS, self._finish_sync, [pipeline])
        timer.daemon = True
        timer.start()

    def _finish_sync(self, pipeline: str) -> None:
        self.faults[pipeline] = AFTER_A_SYNC.get(self.faults[pipeline], self.faults[pipeline])
        self._extra_syncs[pipeline] = self._clock()
        self._syncing.discard(pipeline)
        self.refresh()

    def refresh(self) -> None:
        # Hourly syncs that finish at six minutes past.
        hourly = (self._clock() - timedelta(minutes=6)).replace(minute=6, second=0, microsecond=0)
        synced = {each.id: max(hourly, self._extra_syncs.get(each.id, hourly)) for each in SCENARIOS}
        with self._lock:
            faults = dict(self.faults)
            with (
                warehouse.open_database(self._folder / "warehouse.db") as loaded,
                warehouse.open_database(self._folder / "source.db") as source,
            ):
                for scenario in SCENARIOS:
                    warehouse.load(loaded, source, scenario, faults[scenario.id], synced[scenario.id])
                loaded.commit()
                source.commit()
            down = {each.account for each in SCENARIOS if faults[each.id] is Fault.API_DOWN}
            for scenario in SCENARIOS:
                account, fault = self.fivetran.accounts[api_key(scenario.account)], faults[scenario.id]
                syncing = scenario.id in self._syncing
                account.connections[scenario.connection] = _connection(
                    scenario, fault, synced[scenario.id], syncing
                )
                account.schemas[scenario.connection] = _schema(scenario, fault)
                account.down = scenario.account in down


def _connection(scenario: Scenario, fault: Fault, synced: datetime, syncing: bool) -> Json:
    paused = fault is Fault.PAUSED and not syncing
    broken, failed = fault is Fault.CONNECTION_BROKEN, fault in (Fault.CONNECTION_BROKEN, Fault.SYNC_FAILED)
    succeeded = synced - (OUTAGE if fault in NO_SYNCS else _HOUR if failed else timedelta(0))
    reconnect = {"code": "reconnect", "message": "The source rejected the saved credentials"}
    return {
        "id": scenario.connection,
        "group_id": "demo_warehouse",
        "service": scenario.service,
        "service_version": 1,
        "schema": "main",
        "connected_by": "demo_user",
        "paused": paused,
        "pause_after_trial": False,
        "created_at": "2025-01-06T09:00:00.000000Z",
        "succeeded_at": f"{succeeded:%Y-%m-%dT%H:%M:%S.%fZ}",
        "failed_at": f"{succeeded + _HOUR:%Y-%m-%dT%H:%M:%S.%fZ}" if failed else None,
        "sync_frequency": 60,
        "schedule_type": "auto",
        "data_delay_sensitivity": "NORMAL",
        "status": {
            "setup_state": "broken" if broken else "connected",
            "sync_state": "syncing" if syncing else "paused" if paused else "scheduled",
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
