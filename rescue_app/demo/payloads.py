"""What each simulated vendor says about a scenario."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from rescue_app.demo.loopback import Json
from rescue_app.demo.scenarios import NO_NEW_ROWS, NO_SYNCS, OUTAGE, Fault, Scenario

_HOUR, _SYNC_TAKES = timedelta(hours=1), timedelta(minutes=4)
_PAST_SYNCS = 16
_REASONS = {
    Fault.CONNECTION_BROKEN: "The source rejected the saved credentials",
    Fault.SYNC_FAILED: "The source closed the connection during the extract",
}


@dataclass(frozen=True)
class State:
    scenario: Scenario
    fault: Fault
    synced: datetime  # when the newest sync would have ended, had nothing gone wrong
    syncing_since: datetime | None

    @property
    def succeeded_at(self) -> datetime:
        return self.synced - (OUTAGE if self.fault in NO_SYNCS else _HOUR if self.failed else timedelta(0))

    @property
    def failed(self) -> bool:
        return self.fault in _REASONS

    @property
    def paused(self) -> bool:
        return self.fault is Fault.PAUSED and not self.syncing_since

    @property
    def ends(self) -> list[datetime]:
        """Of the finished syncs, oldest first."""
        return [self.succeeded_at - hours * _HOUR for hours in range(_PAST_SYNCS, -1 - self.failed, -1)]


def fivetran_connection(state: State) -> Json:
    broken = state.fault is Fault.CONNECTION_BROKEN
    reconnect = {"code": "reconnect", "message": _REASONS[Fault.CONNECTION_BROKEN]}
    return {
        "id": state.scenario.connection,
        "group_id": "demo_warehouse",
        "service": state.scenario.service,
        "service_version": 1,
        "schema": "main",
        "connected_by": "demo_user",
        "paused": state.paused,
        "pause_after_trial": False,
        "created_at": "2025-01-06T09:00:00.000000Z",
        "succeeded_at": _iso(state.succeeded_at),
        "failed_at": _iso(state.ends[-1]) if state.failed else None,
        "sync_frequency": 60,
        "schedule_type": "auto",
        "data_delay_sensitivity": "NORMAL",
        "status": {
            "setup_state": "broken" if broken else "connected",
            "sync_state": "syncing" if state.syncing_since else "paused" if state.paused else "scheduled",
            "update_state": "delayed" if broken else "on_schedule",
            "is_historical_sync": False,
            "tasks": [reconnect] if broken else [],
            "warnings": [],
        },
    }


def fivetran_schema(state: State) -> Json:
    name = state.scenario.table
    table = {
        "name_in_destination": name,
        "enabled": state.fault is not Fault.DESELECTED,
        "enabled_patch_settings": {"allowed": True},
        "columns": {},
        "supports_columns_config": True,
        "supports_history_mode": False,
    }
    schema = {"name_in_destination": "main", "enabled": True, "tables": {name: table}}
    return {"schema_change_handling": "ALLOW_ALL", "schemas": {"public": schema}}


def fivetran_history(state: State) -> list[Json]:
    syncs: list[Json] = [
        {
            "sync_id": f"{end:%Y%m%d%H%M%S}",
            "start": _iso(end - _SYNC_TAKES),
            "end": _iso(end),
            "status": "COMPLETED",
        }
        for end in state.ends
    ]
    if state.failed:
        syncs[-1] |= {"status": "FAILURE", "reason": _REASONS[state.fault]}
    if state.syncing_since:
        syncs.append({"sync_id": "running", "start": _iso(state.syncing_since), "end": None})
    return syncs


def airbyte_connection(state: State) -> Json:
    streams = [{"name": "agents"}]
    if state.fault is not Fault.DESELECTED:
        streams.append({"name": state.scenario.table})
    return {
        "connectionId": state.scenario.connection,
        "name": state.scenario.title,
        "sourceId": "0b7d3c52-6a1e-4f08-9d24-5c81e7a3f690",
        "destinationId": "c41f8e07-92b5-4d6a-8e13-7a0d5b2c9f48",
        "workspaceId": "5e92a6d1-3c74-48bf-a05e-d18b4f7c2036",
        "status": "inactive" if state.paused else "active",
        "schedule": {"scheduleType": "basic", "basicTiming": "Every 1 HOURS"},
        "namespaceDefinition": "destination",
        "configurations": {"streams": streams},
        "createdAt": 1_736_154_000,
        "tags": [],
    }


def airbyte_jobs(state: State) -> list[Json]:
    def job(start: datetime, status: str) -> Json:
        ids = {"jobId": int(start.timestamp()), "connectionId": state.scenario.connection}
        return ids | {"jobType": "sync", "status": status, "startTime": _iso(start)}

    jobs = []
    for end in state.ends:
        failed = end > state.succeeded_at
        rows = state.scenario.rows_per_load + end.hour
        if failed or (state.fault in NO_NEW_ROWS and end > state.synced - OUTAGE):
            rows = 0
        elif state.fault is Fault.PARTIAL_LOAD and end == state.succeeded_at:
            rows //= 25
        finished = {"lastUpdatedAt": _iso(end), "duration": "PT4M", "rowsSynced": rows}
        jobs.append(job(end - _SYNC_TAKES, "failed" if failed else "succeeded") | finished)
    return [*jobs, job(state.syncing_since, "running")] if state.syncing_since else jobs


def _iso(when: datetime) -> str:
    return f"{when:%Y-%m-%dT%H:%M:%S.%fZ}"
