import re

from jsonschema import Draft202012Validator

from tests.support.recovery import SIGNED, decide, failed_sync, step
from tests.support.watching import incidents


def test_every_json_route_is_described_and_its_real_answer_fits(project):
    plan = [failed_sync(project) for _ in range(2)][-1]
    recovery = step(project, decide(project, plan))
    ids = {
        "investigation_id": plan["id"],
        "recovery_id": recovery["id"],
        "incident_id": incidents(project)[0]["id"],
    }
    bodies = {
        "decisions": SIGNED | {"action": "sync", "decision": "approve"},
        "fixes": SIGNED,
        "incidents": SIGNED | {"subject": "pipeline orders"},
        "responses": SIGNED | {"response": "snooze"},
    }
    description = project.client.get("/openapi.json").json
    routes = {
        rule.rule for rule in project.client.application.url_map.iter_rules() if rule.rule.startswith("/api/")
    }
    assert {re.sub(r"<(\w+)>", r"{\1}", route) for route in routes} | {"/healthz"} == set(
        description["paths"]
    )

    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            reply = project.client.open(
                path.format(**ids), method=method, json=bodies.get(path.split("/")[-1], {})
            )
            assert reply.status_code == 200, reply.text
            schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            Draft202012Validator(schema | {"components": description["components"]}).validate(reply.json)
