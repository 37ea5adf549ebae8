"""A quick fake of Airflow 3's API, with the real server's habits. test_real_airflow.py runs the real one."""

import json
import re
from datetime import datetime, timedelta
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.databases import ago
from tests.support.servers import LoopbackServer

PASSWORD = "planted/password+3"
_PAGE = 100


class FakeAirflow(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.health = {part: {"status": "healthy"} for part in ("metadatabase", "scheduler", "dag_processor")}
        self.health["triggerer"] = {"status": None, "latest_triggerer_heartbeat": None}
        self.dags, self.runs, self.tasks, self.events, self.import_errors = {}, [], [], [], []
        self.logs, self.trigger_rules = {}, {}  # by task
        self.tokens, self.issued = set(), 0
        self.fault = None  # answers every request while set
        self.faults = {}  # by the end of a path
        self.dag("nightly")
        self.run(10)

    @property
    def settings(self):
        return {"kind": "airflow", "base_url": self.url, "username": "rescue", "password": PASSWORD}

    def attach(self, project):
        project.settings["connectors"] = {"airflow": self.settings}
        project.pipeline |= {"connector": "airflow", "connection": "nightly"}
        project.table["loaded_at"] = "_fivetran_synced"
        return self

    def dag(self, name="nightly", due_in=50, **changes):
        self.dags[name] = {
            "dag_id": name,
            "is_paused": False,
            "is_stale": False,
            "has_import_errors": False,
            "timetable_summary": "1:00:00",
            "timetable_periodic": True,
            "next_dagrun_run_after": None if due_in is None else ago(minutes=-due_in).isoformat(),
            "relative_fileloc": f"{name}.py",
            "bundle_name": "dags-folder",
        } | changes

    def run(self, minutes_ago, state="success", tasks=None, dag="nightly", took=1, **changes):
        start = ago(minutes=minutes_ago)
        run = {
            "dag_id": dag,
            "dag_run_id": f"scheduled__{minutes_ago}+00:00",
            "state": state,
            "run_type": "scheduled",
            "run_after": start.isoformat(),
            "start_date": None if state == "queued" else start.isoformat(),
            "end_date": (start + timedelta(minutes=took)).isoformat()
            if state in ("success", "failed")
            else None,
            "logical_date": None if changes.get("run_type") == "backfill" else start.isoformat(),
            "conf": {"key": "planted conf value"},
        } | changes
        self.runs.append(run)
        for task, outcome in ({"load": state} if tasks is None else tasks).items():
            of_run = {key: run[key] for key in ("dag_id", "dag_run_id", "start_date")}
            told = outcome if isinstance(outcome, dict) else {"state": outcome}
            self.tasks.append(of_run | {"task_id": task, "try_number": 1, "duration": 30.0} | told)
        return run

    def log(self, event, run, body, task=None, minutes_ago=1):
        where = {"dag_id": run["dag_id"], "run_id": run["dag_run_id"], "task_id": task}
        self.events.append(
            where | {"event": event, "when": ago(minutes=minutes_ago).isoformat(), "extra": json.dumps(body)}
        )

    def seen(self, ending):
        return [each for each in self.requests if urlsplit(each.path).path.endswith(ending)]

    def respond(self, http):
        address = urlsplit(http.path)
        path, query = unquote(address.path).removeprefix("/api/v2"), parse_qs(address.query)
        body = json.loads(http.seen.body or "{}")
        token = http.headers.get("Authorization", "").removeprefix("Bearer ")
        if fault := self.fault or next(
            (each for end, each in self.faults.items() if path.endswith(end)), None
        ):
            fault(http)
        elif path == "/monitor/health":
            http.reply(200, self.health)
        elif path == "/auth/token" and body["password"] == PASSWORD:
            self.issued += 1
            self.tokens.add(token := f"planted-token-{self.issued}")
            http.reply(201, {"access_token": token})
        elif token not in self.tokens:
            http.reply(
                *(403, {"detail": "Invalid JWT token"}) if token else (401, {"detail": "Invalid credentials"})
            )
        elif listed := self._list(path, query, body):
            name, items = listed
            offset = int(body.get("page_offset") or query.get("offset", [0])[0])
            limit = min(int(body.get("page_limit") or query.get("limit", [50])[0]), _PAGE)
            http.reply(200, {name: items[offset : offset + limit], "total_entries": len(items)})
        elif found := re.search(r"/taskInstances/(\w+)/logs/1$", path):
            http.reply(200, {"content": self.logs.get(found[1], []), "continuation_token": None})
        elif found := re.search(r"/tasks/(\w+)$", path):
            http.reply(200, {"trigger_rule": self.trigger_rules.get(found[1], "all_success")})
        elif path.endswith("/clearTaskInstances"):
            [run] = _where(self.runs, dag_run_id=[body["dag_run_id"]])
            run |= {"state": "queued", "queued_at": ago().isoformat(), "start_date": None, "end_date": None}
            cleared = _where(self.tasks, dag_run_id=[body["dag_run_id"]], task_id=body["task_ids"])
            http.reply(200, {"task_instances": cleared, "total_entries": len(cleared)})
        elif path.endswith("/dagRuns") and "logical_date" in body:
            changes = {"dag_run_id": body["dag_run_id"], "run_type": "manual"}
            http.reply(200, self.run(0, "queued", dag=path.split("/")[2], **changes))
        elif found := self.dags.get(path.removeprefix("/dags/")):
            http.reply(200, found)
        else:
            http.reply(404, {"detail": "Not found"})

    def _list(self, path, query, body):
        if path == "/dags":
            shown = query.get("exclude_stale") == ["false"]
            return "dags", [each for each in self.dags.values() if shown or not each["is_stale"]]
        if path == "/dags/~/dagRuns/list":
            until = datetime.fromisoformat(body["run_after_lte"])
            runs = _where(self.runs, dag_id=body["dag_ids"], state=body.get("states"))
            runs = [each for each in runs if datetime.fromisoformat(each["run_after"]) <= until]
            if since := body.get("end_date_gte"):
                runs = [
                    run
                    for run in runs
                    if datetime.fromisoformat(run["end_date"]) >= datetime.fromisoformat(since)
                ]
            order = body["order_by"]
            return "dag_runs", sorted(runs, key=lambda run: run[order.lstrip("-")], reverse=order[0] == "-")
        if path == "/dags/~/dagRuns/~/taskInstances/list":
            of_runs = _where(self.tasks, dag_id=body["dag_ids"], dag_run_id=body["dag_run_ids"])
            tasks = _where(of_runs, state=body["state"], task_id=body.get("task_ids"))
            return "task_instances", [
                each for each in tasks if each["duration"] <= body.get("duration_lte", 1e9)
            ]
        if path == "/eventLogs":
            return "event_logs", _where(self.events, event=query["included_events"])
        return ("import_errors", self.import_errors) if path == "/importErrors" else None


def _where(items, **allowed):
    return [
        each
        for each in items
        if all(values is None or each[key] in values for key, values in allowed.items())
    ]
