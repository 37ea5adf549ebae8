"""Real Airflow and Dagster servers on loopback, each from an environment of its own."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import requests

from tests.support.environments import programs_of
from tests.support.programs import RESCUE, free_port

ROOT = Path(__file__).parents[2]
_PATIENCE_SECONDS = 300


class Orchestrator(ExitStack):
    def __init__(self, kind, home):
        super().__init__()
        self.home, self.port, self._parts = home, free_port(), {}
        self.url, self._programs = f"http://127.0.0.1:{self.port}", programs_of(kind)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(kind.upper())}
        path = os.pathsep.join(map(str, (self._programs, os.environ["PATH"], Path(RESCUE).parent)))
        self.env = inherited | {"PATH": path, "DO_NOT_TRACK": "1", "SCARF_ANALYTICS": "false"}
        self.callback(lambda: [self.kill(name) for name in list(self._parts)])

    def start(self, name, program, *arguments):
        with (self.home / f"{name}.log").open("a") as log:
            command = [self._programs / program, *map(str, arguments)]
            self._parts[name] = subprocess.Popen(
                command, env=self.env, cwd=self.home, stdout=log, stderr=log, start_new_session=True
            )
        return self._parts[name]

    def kill(self, name):
        process = self._parts.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def until(self, condition):
        """Asks seldom, since the server needs the processor."""
        ends = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < ends and not any(each.poll() for each in self._parts.values()):
            with suppress(requests.ConnectionError):
                if found := condition():
                    return found
            time.sleep(1)
        raise AssertionError(
            "\n".join(f"{log.name}: {log.read_text()[-1500:]}" for log in self.home.glob("*.log"))
        )


class Airflow(Orchestrator):
    PASSWORDS = {name: f"planted-{name}-password" for name in ("admin", "user", "viewer")}  # noqa: RUF012

    def __init__(self, home):
        super().__init__("airflow", home)
        self.dags, self._token = shutil.copytree(ROOT / "tests/orchestrators/dags", home / "dags"), None
        (home / "passwords.json").write_text(json.dumps(self.PASSWORDS))
        settings = {
            "API__HOST": "127.0.0.1",
            "API__PORT": self.port,
            "API__BASE_URL": self.url,
            "API__MAXIMUM_PAGE_LIMIT": 5,  # so that every list has pages
            "API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "CORE__LOAD_EXAMPLES": False,
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
            "CORE__PARALLELISM": 2,
            "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "CORE__DAGBAG_IMPORT_TIMEOUT": 120,
            "CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{name}" for name in self.PASSWORDS),
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / "passwords.json",
            "DAG_PROCESSOR__PARSING_PROCESSES": 1,
            "DAG_PROCESSOR__REFRESH_INTERVAL": 5,
            "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 600,  # a file that changes is still read at once
            "DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": 150,
        }
        self.env |= {
            "AIRFLOW_HOME": str(home),
            **{f"AIRFLOW__{name}": str(value) for name, value in settings.items()},
        }

    def begin(self):
        self.start("migrate", "airflow", "db", "migrate").wait(_PATIENCE_SECONDS)
        self.start("api", "airflow", "api-server")
        self.start("processor", "airflow", "dag-processor")
        self._token = self.until(lambda: self.token("admin"))
        self.start(
            "scheduler", "airflow", "scheduler", "--skip-serve-logs"
        )  # which listens on every interface
        self.until(lambda: self.health("scheduler") == self.health("dag_processor") == "healthy")

    def settings(self, role="viewer"):
        return {"kind": "airflow", "base_url": self.url, "username": role, "password": self.PASSWORDS[role]}

    def token(self, role):
        login = {"username": role, "password": self.PASSWORDS[role]}
        return requests.post(f"{self.url}/auth/token", json=login, timeout=60).json()["access_token"]

    def call(self, method, path, body=None, missing_ok=False):
        headers = {"Authorization": f"Bearer {self._token}"}
        reply = requests.request(method, f"{self.url}/api/v2{path}", json=body, headers=headers, timeout=60)
        assert reply.ok or (missing_ok and reply.status_code == 404), reply.text
        return reply.json() if reply.ok else {}

    def health(self, part):
        return self.call("GET", "/monitor/health")[part]["status"]

    def dag(self, name):
        return self.call("GET", f"/dags/{name}", missing_ok=True)

    def runs(self, dag):
        return self.call("GET", f"/dags/{dag}/dagRuns?order_by=-run_after", missing_ok=True).get(
            "dag_runs", []
        )

    def newest_run(self, dag, *states):
        """Its path, once it is in one of these states."""
        run = self.until(lambda: next((run for run in self.runs(dag)[:1] if run["state"] in states), None))
        return f"/dags/{dag}/dagRuns/{quote(run['dag_run_id'])}"

    def trigger(self, dag, logical_date):
        """Returns the run's path and state, once it has finished."""
        self.until(lambda: self.dag(dag))
        made = self.call("POST", f"/dags/{dag}/dagRuns", {"logical_date": logical_date})
        run = f"/dags/{dag}/dagRuns/{quote(made['dag_run_id'])}"
        return run, self.outcome(run)

    def outcome(self, run):
        return self.until(
            lambda: (state := self.call("GET", run)["state"]) in ("success", "failed") and state
        )

    def tasks(self, run):
        return {
            each["task_id"]: each["state"]
            for each in self.call("GET", f"{run}/taskInstances")["task_instances"]
        }


class Dagster(Orchestrator):
    def __init__(self, home):
        super().__init__("dagster", home)
        self.code = shutil.copytree(ROOT / "tests/orchestrators/definitions", home / "code")
        location = {"python_file": {"relative_path": "code/shop.py", "location_name": "shop"}}
        (home / "workspace.yaml").write_text(json.dumps({"load_from": [location]}))
        instance = {"telemetry": {"enabled": False}, "run_queue": {"dequeue_interval_seconds": 1}}
        (home / "dagster.yaml").write_text(json.dumps(instance))
        self.env |= {"DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1"}
        self.env["FRESHNESS_DAEMON_INTERVAL_SECONDS"] = "5"

    @property
    def settings(self):
        return {"kind": "dagster", "base_url": self.url}

    def begin(self):
        self.start(
            "webserver", "dagster-webserver", "-h", "127.0.0.1", "-p", self.port, "-w", "workspace.yaml"
        )
        self.until(lambda: requests.get(f"{self.url}/server_info", timeout=60).ok)

    def start_daemon(self):
        self.start("daemon", "dagster-daemon", "run", "-w", "workspace.yaml")
        asked = "{ instance { daemonHealth { allDaemonStatuses { required healthy } } } }"
        self.until(
            lambda: all(
                each["healthy"]
                for each in self.ask(asked)["daemonHealth"]["allDaemonStatuses"]
                if each["required"]
            )
        )

    def ask(self, query, **variables):
        reply = requests.post(
            f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=120
        ).json()
        assert "errors" not in reply, reply
        return next(iter(reply["data"].values()))

    def launch(self, job, partition=None, steps=None, **selection):
        selector = {
            "repositoryLocationName": "shop",
            "repositoryName": "__repository__",
            "jobName": job,
        } | selection
        asked = "mutation ($run: ExecutionParams!) { launchRun(executionParams: $run) { __typename ... on LaunchRunSuccess { run { runId } } } }"
        tags = [{"key": "dagster/partition", "value": partition}] if partition else []
        run = {"selector": selector, "stepKeys": steps, "executionMetadata": {"tags": tags}}
        return self.ask(asked, run=run)["run"]["runId"]

    def runs(self, job):
        asked = "query ($job: String) { runsOrError(filter: {pipelineName: $job}) { ... on Runs { results { runId status stepKeysToExecute runConfig } } } }"
        return self.ask(asked, job=job)["results"]

    def outcome(self, job):
        return self.until(
            lambda: (status := self.runs(job)[0]["status"]) in ("SUCCESS", "FAILURE") and status
        )

    def run(self, job, *switches, **selection):
        """With these faults of shop.py switched on."""
        for name in switches:
            (self.code / name).touch()
        self.launch(job, **selection)
        outcome = self.outcome(job)
        for name in switches:
            (self.code / name).unlink()
        return outcome

    def reload(self):
        self.ask('mutation { reloadRepositoryLocation(repositoryLocationName: "shop") { __typename } }')
