"""Driving recoveries through the API, one step of the worker at a time."""

from datetime import timedelta

from tests.support.databases import ago

SIGNED = {"who": "on-call", "why": "The failure was a passing network fault"}


def failed_sync(project, **changes):
    """Returns the plan of a pipeline whose last sync failed, with every action allowed."""
    project.settings["connectors"]["fivetran"].setdefault("actions", ["sync", "test", "resume"])
    project.fivetran.set(**{"succeeded_at": ago(minutes=70), "failed_at": ago(minutes=5)} | changes)
    return project.investigate()


def decide(project, plan, action="sync", decision="approve"):
    body = SIGNED | {"action": action, "decision": decision}
    return project.client.post(f"/api/investigations/{plan['id']}/decisions", json=body)


def step(project, reply, **later):
    """Let time pass and the worker take one turn. Returns the recovery."""
    project.shift += timedelta(**later)
    project.app.recoverer.turn(lambda work: work())
    return project.client.get(f"/api/recoveries/{reply.json['recovery']['id']}").json["recovery"]


def trail(project):
    return [
        entry["what"].partition(":")[0]
        for entry in reversed(project.client.get("/api/audit").json["entries"])
    ]


def record(project, kind):
    found = next(
        each for each in project.client.get("/api/audit").json["trackRecord"] if each["kind"] == kind
    )
    return found["restored"], found["tried"]
