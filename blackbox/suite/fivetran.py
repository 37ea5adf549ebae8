"""A fake Fivetran account with one connection, which can be cut off."""

import base64
import json
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

from suite.loopback import Request, Response

API_KEY, API_SECRET = "blackbox-api-key", "blackbox-api-secret"
CONNECTION = "calm_otter"


class Outage(Enum):
    HTTP_503 = auto()
    HANG_UP = auto()


class FakeFivetran:
    """Apart from `setup_state` the connection is flawless, so a cached copy of it is a tempting green."""

    def __init__(self) -> None:
        self.outage: Outage | None = None
        self.setup_state = "connected"
        self.connection_reads = 0
        self.writes: list[str] = []

    def respond(self, request: Request) -> Response | None:
        if request.method != "GET":
            self.writes.append(f"{request.method} {request.path}")
            return _refusal(405, "MethodNotAllowed", "This account is read-only")
        if self.outage is Outage.HANG_UP:
            return None
        if self.outage is Outage.HTTP_503:
            return Response(503, b"<html><body>Service Unavailable</body></html>", "text/html")
        token = base64.b64encode(f"{API_KEY}:{API_SECRET}".encode()).decode()
        if request.headers.get("Authorization") != f"Basic {token}":
            return _refusal(401, "AuthFailed", "Invalid API key")
        if request.path == f"/v1/connections/{CONNECTION}":
            self.connection_reads += 1
            return _success(self._connection())
        if request.path == "/v1/connections":
            self.connection_reads += 1
            return _success({"items": [self._connection()]})
        if request.path == "/v1/account/info":
            return _success({"account_id": "blackbox"})
        return _refusal(404, "NotFound", "No such resource")

    def _connection(self) -> dict[str, object]:
        return {
            "id": CONNECTION,
            "service": "postgres",
            "service_version": 1,
            "schema": "shop",
            "group_id": "analytics_group",
            "connected_by": "some_user",
            "paused": False,
            "pause_after_trial": False,
            "created_at": _ago(days=90),
            "succeeded_at": _ago(minutes=10),
            "failed_at": None,
            "sync_frequency": 360,
            "schedule_type": "auto",
            "data_delay_sensitivity": "NORMAL",
            "status": {
                "setup_state": self.setup_state,
                "sync_state": "scheduled",
                "update_state": "on_schedule",
                "is_historical_sync": False,
                "tasks": [],
                "warnings": [],
            },
        }


def _ago(**age: float) -> str:
    return f"{datetime.now(UTC) - timedelta(**age):%Y-%m-%dT%H:%M:%S.%fZ}"


def _success(data: object) -> Response:
    return Response(200, json.dumps({"code": "Success", "data": data}).encode())


def _refusal(status: int, code: str, message: str) -> Response:
    return Response(status, json.dumps({"code": code, "message": message}).encode())
