"""A simulated Airflow 3 that speaks as much of /api/v2 as the connector reads, on loopback."""

from collections.abc import Callable
from datetime import datetime

from flask import Flask, request
from flask.typing import ResponseReturnValue

from rescue_app.demo.dags import Airflow
from rescue_app.demo.loopback import Json, Simulator

_LARGEST_PAGE = 100


class AirflowSimulator(Simulator):
    prefix = ""

    def __init__(self, token: str, state: Callable[[], Airflow]) -> None:
        self._token, self._state = token, state
        app = Flask(__name__)
        app.before_request(self._admit)
        app.get("/api/v2/monitor/health")(self._health)
        app.get("/api/v2/dags")(self._dags)
        app.get("/api/v2/dags/<dag_id>")(self._dag)
        app.post("/api/v2/dags/~/dagRuns/list")(self._runs)
        app.post("/api/v2/dags/~/dagRuns/~/taskInstances/list")(self._tasks)
        app.get("/api/v2/dags/<path:task>/logs/<int:attempt>")(self._task_log)
        app.get("/api/v2/eventLogs")(self._log)
        self.serve(app)

    def _admit(self) -> ResponseReturnValue | None:
        if not request.path.startswith("/api/"):
            return "The demo's Airflow is simulated, and has no pages.", 404
        is_known = request.authorization and request.authorization.token == self._token
        return None if is_known else ({"detail": "Not authenticated"}, 401)

    def _health(self) -> Json:
        return self._state().health()

    def _dags(self) -> Json:
        return _page("dags", self._state().dags(), request.args.get("offset", 0, int), _LARGEST_PAGE)

    def _dag(self, dag_id: str) -> ResponseReturnValue:
        found = (each for each in self._state().dags() if each["dag_id"] == dag_id)
        return next(found, None) or ({"detail": f"Dag with id {dag_id} was not found"}, 404)

    def _runs(self) -> Json:
        asked = request.get_json()
        until = datetime.fromisoformat(asked["run_after_lte"])
        runs = [each for each in self._state().runs() if datetime.fromisoformat(each["run_after"]) <= until]
        return _listed("dag_runs", runs, dag_id=asked["dag_ids"], state=asked.get("states"))

    def _tasks(self) -> Json:
        asked = request.get_json()
        wanted = {"dag_id": asked["dag_ids"], "dag_run_id": asked["dag_run_ids"], "state": asked.get("state")}
        return _listed("task_instances", self._state().tasks(), **wanted)

    def _task_log(self, **_: object) -> Json:
        error = {
            "exc_type": "OperationalError",
            "exc_value": "could not connect to server: Connection refused",
        }
        return {"content": [{"event": "Task failed with exception", "error_detail": [error]}]}

    def _log(self) -> Json:
        return _page("event_logs", [], 0, _LARGEST_PAGE)


def _listed(name: str, items: list[Json], **wanted: list[str] | None) -> Json:
    asked = request.get_json()
    kept = [each for each in items if all(each[key] in among for key, among in wanted.items() if among)]
    return _page(name, kept, asked["page_offset"], asked["page_limit"])


def _page(name: str, items: list[Json], offset: int, limit: int) -> Json:
    return {name: items[offset : offset + min(limit, _LARGEST_PAGE)], "total_entries": len(items)}
