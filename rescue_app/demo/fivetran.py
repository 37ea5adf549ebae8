"""A simulated Fivetran that speaks the real API's HTTP, on loopback."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from flask import Flask, abort, g, jsonify, make_response, request
from flask.typing import ResponseReturnValue

from rescue_app.demo.loopback import UNAVAILABLE, Json, Simulator

T = TypeVar("T")


@dataclass
class Account:
    secret: str
    connections: dict[str, Json] = field(default_factory=dict)
    schemas: dict[str, Json] = field(default_factory=dict)
    syncs: dict[str, list[Json]] = field(default_factory=dict)
    down: bool = False


class FivetranSimulator(Simulator):
    def __init__(self, accounts: dict[str, Account], start_sync: Callable[[str], None]) -> None:
        """`accounts` is keyed by API key. Change them at any time."""
        self.accounts, self._start_sync = accounts, start_sync
        app = Flask(__name__)
        app.before_request(self._admit)
        app.get("/v1/connections")(self._list)
        app.get("/v1/connections/<connection_id>")(self._details)
        app.get("/v1/connections/<connection_id>/schemas")(self._schemas)
        app.get("/v1/connections/<connection_id>/sync-history")(self._history)
        app.post("/v1/connections/<connection_id>/sync")(self._sync)
        app.post("/v1/connections/<connection_id>/test")(self._test)
        app.patch("/v1/connections/<connection_id>")(self._change)
        self.serve(app)

    def _admit(self) -> ResponseReturnValue | None:
        login = request.authorization
        account = self.accounts.get(login.username or "") if login else None
        if login is None or account is None or login.password != account.secret:
            return {"code": "AuthFailed", "message": "Invalid authorization credentials"}, 401
        if account.down:
            return UNAVAILABLE
        g.account = account
        return None

    def _list(self) -> ResponseReturnValue:
        start, limit = request.args.get("cursor", 0, int), request.args.get("limit", 100, int)
        items = list(g.account.connections.values())
        more = {"next_cursor": str(start + limit)} if start + limit < len(items) else {}
        return _success({"items": items[start : start + limit], **more})

    def _details(self, connection_id: str) -> ResponseReturnValue:
        return _success(_connection(connection_id))

    def _schemas(self, connection_id: str) -> ResponseReturnValue:
        return _success(_find(g.account.schemas, connection_id, "NotFound_SchemaConfig"))

    def _history(self, connection_id: str) -> ResponseReturnValue:
        start, end = (datetime.fromisoformat(request.args[bound]) for bound in ("start_time", "end_time"))
        syncs = _find(g.account.syncs, connection_id, "NotFound_Connection")
        return _success({"items": [s for s in syncs if start <= datetime.fromisoformat(s["start"]) <= end]})

    def _sync(self, connection_id: str) -> ResponseReturnValue:
        if _connection(connection_id)["status"]["sync_state"] == "scheduled":
            self._start_sync(connection_id)
        return jsonify(code="Success", message="The sync has been triggered")

    def _test(self, connection_id: str) -> ResponseReturnValue:
        connection = _connection(connection_id)
        works = connection["status"]["setup_state"] == "connected"
        result = {"status": "PASSED"} if works else {"status": "FAILED", "message": "Invalid password"}
        return _success(connection | {"setup_tests": [{"title": "Signing in to the source", **result}]})

    def _change(self, connection_id: str) -> ResponseReturnValue:
        if _connection(connection_id)["paused"] and request.get_json().get("paused") is False:
            self._start_sync(connection_id)
        return _success(_connection(connection_id))


def _connection(connection_id: str) -> Json:
    account: Account = g.account
    return _find(account.connections, connection_id, "NotFound_Connection")


def _success(data: Json) -> ResponseReturnValue:
    return jsonify(code="Success", data=data)


def _find(items: dict[str, T], connection_id: str, code: str) -> T:
    if connection_id not in items:
        abort(make_response({"code": code, "message": f"Nothing found for id '{connection_id}'"}, 404))
    return items[connection_id]
