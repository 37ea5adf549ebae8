"""Keeps the simulators and the demo's two databases in step with the clock and the chosen faults."""

import threading
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from rescue_app.demo import dags, dbt, dbt_project, payloads, warehouse
from rescue_app.demo.airbyte import AirbyteSimulator
from rescue_app.demo.airflow import AirflowSimulator
from rescue_app.demo.company import BY_ID, SCENARIOS
from rescue_app.demo.dags import DagFault
from rescue_app.demo.dbt_project import DbtFault
from rescue_app.demo.fivetran import Account, FivetranSimulator
from rescue_app.demo.scenarios import AFTER_A_SYNC, NIGHTLY, Fault, Scenario, Trouble
from rescue_app.runtime.clock import Clock

SECRET = "demo-secret"
_SYNC_SECONDS = 3
_WEEK = timedelta(weeks=1)

AnyFault = Fault | DbtFault | DagFault


def api_key(account: str) -> str:
    return f"demo-key-{account}"


class World:
    def __init__(self, folder: Path, clock: Clock) -> None:
        self._folder, self._clock, self._opened = folder, clock, clock()
        self._troubles = {each.id: Trouble(Fault.NONE, self._opened) for each in SCENARIOS}
        self._dbt_fault, self._dag_fault, self._dag_since = DbtFault.NONE, DagFault.NONE, self._opened
        accounts = {api_key(each.account): Account(SECRET) for each in SCENARIOS if each.kind == "fivetran"}
        self.fivetran = FivetranSimulator(accounts, self._start_sync)
        self.airbyte = AirbyteSimulator(api_key("airbyte"), SECRET, self._start_sync)
        self.airflow = AirflowSimulator(
            SECRET, lambda: dags.Airflow(self._dag_fault, self._dag_since, clock())
        )
        self._tables = {each.id: warehouse.Tables(each) for each in SCENARIOS}
        self._syncing: dict[str, datetime] = {}
        self._extra_syncs: dict[str, list[datetime]] = {}
        self._written: dict[str, payloads.State] = {}
        self._built_on: dict[str, object] = {}
        self._lock = threading.RLock()

    @property
    def faults(self) -> dict[str, AnyFault]:
        own = {name: each.fault for name, each in self._troubles.items()}
        return {**own, dbt_project.PIPELINE: self._dbt_fault, dags.PIPELINE: self._dag_fault}

    def set_fault(self, pipeline: str, fault: AnyFault) -> None:
        """Set a pipeline's fault. It shows at the next `refresh`, as if it had already lasted long enough."""
        with self._lock:
            if isinstance(fault, DbtFault):
                self._dbt_fault = fault
            elif isinstance(fault, DagFault):
                last_night = BY_ID["stores"].last_due(self._clock())
                self._dag_fault, self._dag_since = fault, last_night - NIGHTLY - timedelta(hours=1)
            else:
                self._troubles[pipeline] = BY_ID[pipeline].trouble(fault, self._clock())
                self._extra_syncs.pop(pipeline, None)

    def refresh(self, only: Collection[str] = ()) -> None:
        """With `only`, just those pipelines' loaders run, and nothing is built from their models."""
        with self._lock:
            states = {each.id: self._state(each) for each in SCENARIOS}
            with (
                warehouse.open_database(self._folder / "warehouse.db") as loaded,
                warehouse.open_database(self._folder / "source.db") as source,
            ):
                for name in (each for each in states if each in only or not only):
                    state, tables = states[name], self._tables[name]
                    if self._written.get(name) != state:
                        tables.load(loaded, warehouse.loads_of(self._due(state), state.trouble), state.fault)
                        tables.build_model(loaded, state.built_at)
                        tables.write_source(source, state.synced, state.fault)
                        self._written[name] = state
                if not only and self._is_news("marts", states, self._dag_fault):
                    warehouse.build_marts(loaded, self._marts_built(max(e.synced for e in states.values())))
                loaded.commit()
                source.commit()
            # dbt runs after each load of a source, and after each edit.
            if not only and self._is_news(
                "dbt", [states[each] for each in dbt_project.LOADERS], self._dbt_fault
            ):
                dbt.build(self._folder, self._dbt_fault, self._clock())
            down = {each.scenario.account for each in states.values() if each.fault is Fault.API_DOWN}
            for state in states.values():
                self._publish(state, down=state.scenario.account in down)

    def rebuild(self, pipeline: str) -> None:
        """Build a pipeline's model and everything below it now, as the last step of a repair."""
        with self._lock:
            with warehouse.open_database(self._folder / "warehouse.db") as loaded:
                self._tables[pipeline].build_model(loaded, self._clock())
                warehouse.build_marts(loaded, self._marts_built(self._clock()))
                loaded.commit()
            if pipeline in dbt_project.LOADERS:
                dbt.build(self._folder, self._dbt_fault, self._clock())

    def _marts_built(self, due: datetime) -> datetime:
        return self._dag_since if self._dag_fault is DagFault.SCHEDULER_DOWN else due

    def _is_news(self, builder: str, *inputs: object) -> bool:
        before, self._built_on[builder] = self._built_on.get(builder), inputs
        return before != inputs

    def _state(self, scenario: Scenario) -> payloads.State:
        trouble, extra = self._troubles[scenario.id], self._extra_syncs.get(scenario.id, [])
        if scenario.every == NIGHTLY and self._dag_fault is not DagFault.NONE and not extra:
            trouble = Trouble(Fault.NOT_TRIGGERED, scenario.last_due(self._dag_since) + NIGHTLY)
        synced = max([scenario.last_due(self._clock()), *extra])
        return payloads.State(scenario, trouble, synced, self._syncing.get(scenario.id))

    def _due(self, state: payloads.State) -> list[datetime]:
        scenario = state.scenario
        first = scenario.last_due(self._opened - _WEEK * scenario.weeks)
        due = [first + scenario.every * n for n in range((state.synced - first) // scenario.every + 1)]
        return [*due, *self._extra_syncs.get(scenario.id, [])]

    def _start_sync(self, connection_id: str) -> None:
        pipeline = next(each.id for each in SCENARIOS if each.connection == connection_id)
        self._syncing[pipeline] = self._clock()
        self.refresh()
        timer = threading.Timer(_SYNC_SECONDS, self._finish_sync, [pipeline])
        timer.daemon = True
        timer.start()

    def _finish_sync(self, pipeline: str) -> None:
        with self._lock:
            trouble = self._troubles[pipeline]
            self._troubles[pipeline] = replace(trouble, fault=AFTER_A_SYNC.get(trouble.fault, trouble.fault))
            self._extra_syncs.setdefault(pipeline, []).append(self._clock())
            self._syncing.pop(pipeline, None)
            self.refresh()

    def _publish(self, state: payloads.State, *, down: bool) -> None:
        name = state.scenario.connection
        if state.scenario.kind == "airbyte":
            self.airbyte.connections[name] = payloads.airbyte_connection(state)
            self.airbyte.jobs[name] = payloads.airbyte_jobs(state)
            self.airbyte.down = down
        else:
            account = self.fivetran.accounts[api_key(state.scenario.account)]
            account.connections[name] = payloads.fivetran_connection(state)
            account.schemas[name] = payloads.fivetran_schema(state)
            account.syncs[name] = payloads.fivetran_history(state)
            account.down = down
