"""A quick fake of Dagster+, which wants a token. test_real_dagster.py holds our queries to the real schema."""

import json
import re

from tests.support.databases import ago
from tests.support.servers import LoopbackServer

TOKEN = "user:planted-token"


def seconds(minutes_ago):
    return ago(minutes=minutes_ago).timestamp()


class FakeDagster(LoopbackServer):
    def __init__(self):
        super().__init__()
        beat = {"required": True, "healthy": True, "lastHeartbeatTime": seconds(0.5)}
        self.daemons = {
            name: beat | {"daemonType": name}
            for name in ("SCHEDULER", "SENSOR", "QUEUED_RUN_COORDINATOR", "FRESHNESS_DAEMON")
        }
        self.locations, self.runs, self.steps, self.ticks = {}, {}, {}, {}
        self.assets, self.attempts, self.executions = [], {}, {}
        self.events = []  # of any run, in pages
        self.freshness = {}  # by asset. None: this version lacks the field
        self.ops, self.partition_keys, self.requested = ["extract", "load"], [], []
        self.fault, self.launch = None, "LaunchRunSuccess"
        self.repository = self.job("nightly")
        self.run(10)

    @property
    def settings(self):
        return {"kind": "dagster", "base_url": f"{self.url}/prod", "token": TOKEN}

    @property
    def launches(self):
        return [each for each in self.requests if b"launchRun" in each.body]

    def attach(self, project):
        project.settings["connectors"] = {"dagster": self.settings}
        project.pipeline |= {"connector": "dagster", "connection": "nightly"}
        project.table["loaded_at"] = "_fivetran_synced"
        return self

    def job(self, name, cron="0 * * * *", location="shop"):
        empty = {"name": "__repository__", "jobs": [], "schedules": [], "sensors": [], "partitionSets": []}
        code = self.locations.setdefault(
            location, {"__typename": "RepositoryLocation", "repositories": [empty]}
        )
        repository = code["repositories"][0]
        repository["jobs"].append({"name": name})
        if cron:
            schedule = {"name": f"{name}_schedule", "pipelineName": name, "cronSchedule": cron}
            repository["schedules"].append(
                schedule | {"executionTimezone": "UTC", "state": {"status": "RUNNING"}}
            )
        return repository

    def run(self, minutes_ago, status="SUCCESS", steps=None, job="nightly", location="shop", **changes):
        finished = status in ("SUCCESS", "FAILURE", "CANCELED")
        run = {
            "runId": f"{location}-{job}-{minutes_ago}",
            "jobName": job,
            "status": status,
            "creationTime": seconds(minutes_ago),
            "startTime": None if status == "QUEUED" else seconds(minutes_ago),
            "endTime": seconds(minutes_ago - 0.5) if finished else None,
            "parentRunId": None,
            "tags": [],
            "runConfig": {},
            "pipelineSnapshotId": "snapshot",
            "assetSelection": None,
            "solidSelection": None,
            "repositoryOrigin": {"repositoryLocationName": location},
        } | changes
        self.runs.setdefault(job, []).append(run)
        self.steps[run["runId"]] = [{"stepKey": key, "status": state} for key, state in (steps or {}).items()]
        return run

    def asset(self, name, built_by, attempt=None, **checks):
        """Each check is its executions, newest first. A first None: it has none for the newest materialization."""
        built = (
            [{"runId": built_by["runId"], "timestamp": str(int(built_by["creationTime"] * 1000) + 9)}]
            if built_by
            else []
        )
        listed = [
            {"name": check, "jobNames": ["nightly"], "latest": runs[0]} for check, runs in checks.items()
        ]
        self.executions |= {check: list(filter(None, runs)) for check, runs in checks.items()}
        self.attempts[name] = attempt or built_by
        node = {"assetKey": {"path": [name]}, "isMaterializable": True, "assetMaterializations": built}
        self.assets.append(node | {"assetChecksOrError": {"__typename": "AssetChecks", "checks": listed}})

    def respond(self, http):
        if self.fault:
            return self.fault(http)
        if http.headers.get("Dagster-Cloud-Api-Token") != TOKEN:
            return http.reply(401, b"Unauthorized")
        if http.path != "/prod/graphql":
            return http.reply(404, b"Not found")
        text = json.loads(http.seen.body)["query"]
        if "launchRun" in text:
            run = self.run(0, "QUEUED") if self.launch == "LaunchRunSuccess" else None
            name = re.search(r"launchRun\w*", text)[0]
            return http.reply(200, {"data": {name: {"__typename": self.launch, "run": run}}})
        if "scheduleDryRun" in text:
            return http.reply(
                200, {"data": {"scheduleDryRun": {"evaluationResult": {"runRequests": self.requested}}}}
            )
        if "freshnessStatusInfo" in text and self.freshness is None:
            unknown = "Cannot query field 'freshnessStatusInfo' on type 'AssetNode'."
            return http.reply(400, {"data": None, "errors": [{"message": unknown}]})
        asked = re.findall(r"^(\w+): (\w+)(\(.*?\))?", text, re.MULTILINE)
        return http.reply(200, {"data": {alias: self._answer(name, given) for alias, name, given in asked}})

    def _answer(self, name, arguments):
        given = dict(re.findall(r'(\w+): "([^"]*)"', arguments))
        match name:
            case "instance":
                return {"daemonHealth": {"allDaemonStatuses": list(self.daemons.values())}}
            case "workspaceOrError":
                entries = [{"name": location, "code": code} for location, code in self.locations.items()]
                return {"__typename": "Workspace", "locationEntries": entries}
            case "runsOrError":
                return {"__typename": "Runs", "results": self._runs(arguments, given["pipelineName"])}
            case "runOrError":
                return {"__typename": "Run", "stepStats": self.steps[given["runId"]]}
            case "logsForRun":
                page = int(given.get("afterCursor", 0))
                more = {"cursor": str(page + 1), "hasMore": page + 1 < len(self.events)}
                return {"__typename": "EventConnection", "events": (self.events or [[]])[page]} | more
            case "scheduleOrError" | "sensorOrError":
                noun = name.removesuffix("OrError")
                return {
                    "__typename": noun.title(),
                    "state": {"ticks": self.ticks.get(given[f"{noun}Name"], [])},
                }
            case "assetNodes":
                return [each | self._policy(each["assetKey"]["path"][0]) for each in self.assets]
            case "pipelineSnapshotOrError":
                return {
                    "__typename": "PipelineSnapshot",
                    "solidHandles": [{"handleID": op} for op in self.ops],
                }
            case "partitionSetOrError":
                newest = {
                    "__typename": "Partitions",
                    "results": [{"name": key} for key in self.partition_keys],
                }
                return {"__typename": "PartitionSet", "newest": newest}
            case "assetsLatestInfo":
                return [{"assetKey": {"path": [key]}, "latestRun": run} for key, run in self.attempts.items()]
        return self.executions[given["checkName"]]

    def _policy(self, asset):
        status = (self.freshness or {}).get(asset)
        return {"freshnessStatusInfo": status and {"freshnessStatus": status}}

    def _runs(self, arguments, job):
        runs = sorted(self.runs.get(job, []), key=lambda run: run["creationTime"], reverse=True)
        runs = [run for run in runs if "statuses" not in arguments or run["status"] == "SUCCESS"]
        for key, value in re.findall(r'key: "([^"]*)", value: "([^"]*)"', arguments):
            here = {"repositoryLocationName": value}
            runs = [
                run
                for run in runs
                if run["repositoryOrigin"] == here or {"key": key, "value": value} in run["tags"]
            ]
        return runs[: int(re.search(r"limit: (\d+)", arguments)[1])]
