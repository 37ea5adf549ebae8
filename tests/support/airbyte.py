"""Airbyte payloads, and a fake that serves them with the real server's habits."""

import json
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

from tests.support.databases import ago
from tests.support.servers import LoopbackServer

CLIENT_ID, CLIENT_SECRET = "planted-client", "planted/secret+2"
CONNECTION_ID = "3d6f0a52-8c1b-4e97-b5a3-90e2c7d41f68"


def connection(**changes):
    return {
        "connectionId": CONNECTION_ID,
        "name": "Shop to warehouse",
        "destinationId": "a8e41c70-5f23-4b9d-8c06-3d7b2e9f5a14",
        "status": "active",
        "schedule": {"scheduleType": "basic", "basicTiming": "Every 1 HOURS"},
        "configurations": {"streams": [{"name": "orders"}]},
    } | changes


def job(minutes_ago, status="succeeded", kind="sync", rows=1000, **changes):
    start = ago(minutes=minutes_ago)
    made = {"jobId": 10**6 - minutes_ago, "connectionId": CONNECTION_ID, "jobType": kind, "status": status}
    made["startTime"] = f"{start:%Y-%m-%dT%H:%MZ}"  # Java leaves out zero seconds
    if status in ("succeeded", "failed", "cancelled"):
        made |= {"lastUpdatedAt": (start + timedelta(minutes=1)).isoformat(), "rowsSynced": rows}
    return made | changes


class FakeAirbyte(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.connections = {CONNECTION_ID: connection()}
        self.jobs = [job(10)]
        self.tokens, self.issued = set(), 0
        self.fault = None  # answers every request while set
        self.faults = {}  # by method and path, such as "GET /jobs"
        self.sorts = self.signs_in = True

    @property
    def settings(self):
        login = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        return {"kind": "airbyte", "base_url": f"{self.url}/v1", **login}

    def attach(self, project):
        project.settings["connectors"] = {"airbyte": self.settings}
        project.pipeline |= {"connector": "airbyte", "connection": CONNECTION_ID}
        project.database.table("orders", ago(minutes=10), column="_airbyte_extracted_at")
        return self

    def set(self, **changes):
        self.connections[CONNECTION_ID] = connection(**changes)

    def seen(self, method, path):
        return [
            each
            for each in self.requests
            if (each.method, urlsplit(each.path).path) == (method, f"/v1{path}")
        ]

    def respond(self, http):
        address = urlsplit(http.path)
        path, query = address.path.removeprefix("/v1"), dict(parse_qsl(address.query))
        if fault := self.fault or self.faults.get(f"{http.command} {path}"):
            fault(http)
        elif path.endswith("/applications/token"):
            self.issue(http)
        elif (
            self.signs_in and http.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens
        ):
            http.reply(401, {"type": "about:blank", "title": "unauthorized"})
        elif http.command == "POST":
            self.jobs.append(job(0, "running"))
            http.reply(200, self.jobs[-1])
        elif path == "/jobs":
            newest_first = self.sorts and query.get("orderBy") == "createdAt|DESC"
            self.page(http, sorted(self.jobs, key=lambda each: each["jobId"], reverse=newest_first), query)
        elif path == "/connections":
            self.page(http, list(self.connections.values()), query)
        elif found := self.connections.get(path.removeprefix("/connections/").lower()):
            http.reply(200, found)
        else:
            http.reply(404, {"type": "about:blank", "title": "resource-not-found"})

    def issue(self, http):
        body = json.loads(http.seen.body)
        if (body["client_id"], body["client_secret"]) != (CLIENT_ID, CLIENT_SECRET):
            return http.reply(401, {"type": "about:blank", "title": "unauthorized"})
        self.issued += 1
        self.tokens.add(token := f"planted-token-{self.issued}")
        return http.reply(200, {"access_token": token, "token_type": "Bearer", "expires_in": 900})

    def page(self, http, items, query):
        offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 20)), 100)
        data = items[offset : offset + limit]
        http.reply(200, {"data": data, "next": f"{self.url}/v1/not-to-be-followed" if data else ""})
