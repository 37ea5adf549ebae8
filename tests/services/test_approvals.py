import sys
from datetime import timedelta

import pytest

from rescue_app.services.investigate.investigator import Investigator
from tests.support.databases import ago
from tests.support.recovery import SIGNED, decide, failed_sync, record, step, trail
from tests.support.servers import answer

PATH = "/v1/connections/calm_otter"


def offered(plan):
    return [each["action"] for each in plan["recoveryPlan"]["steps"] if each["action"]]


def test_an_approval_whose_process_died_does_not_wait_out_another_warehouses_deadline(project, monkeypatch):
    project.settings["warehouses"]["slow"] = {"url": project.database.url, "deadline": "10m"}
    approved = decide(project, failed_sync(project))
    with monkeypatch.context() as patch:
        patch.setattr(Investigator, "investigate_alone", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            step(project, approved)
    assert (step(project, approved, minutes=2)["state"], len(project.fivetran.writes)) == ("verifying", 1)


def test_the_plan_is_complete_without_a_model(project):
    project.pipeline.update(runbook="https://wiki.invalid/orders", owner="data-platform")
    plan = failed_sync(project)["recoveryPlan"]
    assert [(each["action"], each["risk"]) for each in plan["steps"]] == [(None, "low"), ("sync", "low")]
    assert [link["title"] for link in plan["links"]] == [
        "Runbook",
        "Connection in Fivetran",
        "Fivetran's status",
    ]
    assert plan["stakeholderMessage"].endswith(
        "Figures in Executive revenue may be out of date or wrong. "
        "The last attempt to update the data failed. Questions go to data-platform."
    )


def test_cached_evidence_is_last_known_and_offers_no_action(project):
    failed_sync(project)
    project.fivetran.fault, project.shift = answer(401), timedelta(hours=2)
    plan = project.investigate()
    assert offered(plan) == []
    assert "last known state only, fetched 2 hours ago" in plan["recoveryPlan"]["evidence"][0]
    assert decide(project, plan).status_code == 409


@pytest.mark.parametrize(
    ("state", "actions"),
    [
        ({"sync_state": "syncing"}, []),
        ({"sync_state": "rescheduled", "rescheduled_for": ago(hours=-5)}, []),
        ({"schema_status": "blocked_on_customer"}, []),
        ({"sync_state": "something new"}, []),
        ({"paused": True}, ["resume"]),
        ({"setup_state": "broken"}, ["test"]),
    ],
)
def test_a_sync_is_not_offered_where_it_would_fail_or_do_harm(project, state, actions):
    assert offered(failed_sync(project, **state)) == actions


@pytest.mark.parametrize(
    ("action", "state", "sent"),
    [
        ("sync", {}, ("POST", f"{PATH}/sync", {"force": False})),
        ("test", {"setup_state": "broken"}, ("POST", f"{PATH}/test", {"trust_certificates": False, "trust_fingerprints": False})),
        ("resume", {"paused": True}, ("PATCH", PATH, {"paused": False, "run_setup_tests": False})),
    ],
)  # fmt: skip
def test_each_action_is_one_exact_request_even_after_a_double_click(project, action, state, sent):
    plan = failed_sync(project, **state)
    assert project.fivetran.writes == []
    first, second = decide(project, plan, action), decide(project, plan, action)
    assert first.json["recovery"]["id"] == second.json["recovery"]["id"]
    for _ in range(3):
        recovery = step(project, first, seconds=20)
    assert project.fivetran.writes == [sent]
    assert (recovery["state"], recovery["who"], recovery["why"]) == ("verifying", *SIGNED.values())


def test_actions_are_off_until_the_connector_allows_them(project):
    project.settings["connectors"]["fivetran"]["actions"] = ["test"]
    plan = failed_sync(project)
    assert "add `actions: [sync]`" in decide(project, plan).json["error"]
    assert "This action is off" in project.client.get(f"/investigations/{plan['id']}").text


@pytest.mark.parametrize(
    ("body", "status"),
    [({"action": "resync"}, 400), ({"force": True}, 400), ({"why": " "}, 422), ({"who": ""}, 422)],
)
def test_a_decision_needs_a_known_action_a_name_and_a_reason(project, body, status):
    asked = SIGNED | {"action": "sync", "decision": "approve"} | body
    reply = project.client.post(f"/api/investigations/{failed_sync(project)['id']}/decisions", json=asked)
    assert (reply.status_code, trail(project)) == (status, [])


def test_a_rejection_is_recorded_and_final_for_that_plan(project):
    plan = failed_sync(project)
    assert step(project, decide(project, plan, decision="reject"))["state"] == "rejected"
    assert "already rejected" in decide(project, plan).json["error"]
    assert (project.fivetran.writes, trail(project), record(project, "sync")) == ([], ["Rejected"], (0, 0))


def reject(project, plan):
    body = {"action": "sync", "decision": "reject", "who": "Ana", "why": "The source is mid-migration"}
    assert project.client.post(f"/api/investigations/{plan['id']}/decisions", json=body).status_code == 200


def remembers(project, plan):
    page = project.client.get(f"/investigations/{plan['id']}").text
    (step,) = [
        each.partition("</li>")[0] for each in page.split("<li>") if "<strong>Trigger one plain sync" in each
    ]
    signs = {
        "mid-migration" in step,
        "Approve anyway" in step,
        "Low risk" not in step,
        "Ana rejected a step" in page,
    }
    attempts = project.client.get(f"/api/investigations/{plan['id']}/plan").json["attempts"]
    (agreed,) = signs | {any(each["state"] == "rejected" for each in attempts)}
    return agreed


def test_a_rejection_stays_beside_the_action_for_the_life_of_the_incident(project, store):
    def healthy(times):
        project.fivetran.set()
        assert {project.investigate().verdict for _ in range(times)} == {"Healthy"}

    project.settings["pipelines"]["twin"] = project.pipeline
    project.settings["incidents"] = {"steady_after": 1}
    reject(project, failed_sync(project))
    assert all(remembers(project, failed_sync(project)) for _ in range(3))
    healthy(times=1)  # too briefly to resolve the incident
    assert remembers(project, failed_sync(project))
    healthy(times=2)
    project.shift += timedelta(seconds=1)
    assert not remembers(project, failed_sync(project))
    reject(project, project.investigate())
    assert remembers(project, project.investigate("twin"))


def test_only_someone_who_could_see_a_rejection_can_overrule_it(project):
    plan, other_tab = failed_sync(project), project.investigate()
    reject(project, plan)
    assert "Ana rejected this" in decide(project, other_tab).json["error"]
    assert step(project, decide(project, project.investigate()))["state"] == "verifying"
    assert "mid-migration" in project.client.get(f"/investigations/{project.investigate()['id']}").text


def test_a_rejection_stops_an_approval_that_has_not_been_sent(project):
    approved = decide(project, failed_sync(project))
    reject(project, project.investigate())
    assert (step(project, approved)["state"], project.fivetran.writes) == ("void", [])


def test_a_rejection_on_the_same_plan_stops_it_too(project, store):
    plan = failed_sync(project)
    approved = decide(project, plan)
    for path in (f"/investigations/{plan['id']}", f"/recoveries/{approved.json['recovery']['id']}"):
        assert "Rejecting it stops it" in project.client.get(path).text
    reject(project, plan)
    stopped = step(project, approved)
    assert (stopped["state"], stopped["who"], project.fivetran.writes) == ("rejected", "Ana", [])
    assert trail(project) == ["Approved", "Rejected"]
    assert "Ana has already rejected" in decide(project, plan).json["error"]
    assert remembers(project, project.investigate())


def test_a_rejection_during_the_last_investigation_before_sending_is_in_time(project, monkeypatch):
    plan, investigate = failed_sync(project), Investigator.investigate_alone
    approved = decide(project, plan)

    def rejected_meanwhile(*arguments):
        reject(project, plan)
        return investigate(*arguments)

    monkeypatch.setattr(Investigator, "investigate_alone", rejected_meanwhile)
    assert (step(project, approved)["state"], project.fivetran.writes) == ("rejected", [])


def test_a_rejection_after_the_request_has_left_is_told_so(project):
    plan = failed_sync(project)
    step(project, decide(project, plan))
    assert "too late" in decide(project, plan, decision="reject").json["error"]


def test_two_plans_cannot_both_sync_one_connection(project):
    project.settings["pipelines"]["twin"] = project.pipeline
    decide(project, failed_sync(project))
    assert "under way" in decide(project, project.investigate("twin")).json["error"]


def sync_cut_short(project, by):
    """Sends a sync that the vendor does not show yet, and ends its recovery. Returns a second tab's plan."""
    project.settings["pipelines"]["twin"] = dict(project.pipeline)
    first = failed_sync(project)
    second_tab, approved = project.investigate("twin"), decide(project, first)
    step(project, approved)
    if by == "hand fix":
        project.client.post(f"/api/investigations/{first['id']}/fixes", json=SIGNED)
    else:
        project.pipeline["max_sync_age"] = "3d"
        project.restart()
    assert step(project, approved)["state"] in ("superseded", "unverified")
    return second_tab


@pytest.mark.parametrize("by", ["hand fix", "settings"])
def test_a_sync_is_not_sent_again_when_its_recovery_is_cut_short(project, store, by):
    second_tab = sync_cut_short(project, by)
    assert "This plan is older" in decide(project, second_tab).json["error"]
    assert "may still be under way" in decide(project, project.investigate()).json["error"]
    project.shift += timedelta(minutes=11)
    assert len(project.fivetran.writes) == 1
    assert step(project, decide(project, project.investigate()))["state"] == "verifying"


def test_a_sync_that_has_run_and_failed_can_be_approved_again_at_once(project):
    sync_cut_short(project, "hand fix")
    step(project, decide(project, failed_sync(project, failed_at=ago())))
    assert len(project.fivetran.writes) == 2


def test_an_approval_that_raced_the_end_of_another_is_void(project, monkeypatch):
    second_tab = sync_cut_short(project, "hand fix")
    monkeypatch.setattr("rescue_app.services.recovery.approvals.why_a_repeat", lambda *_: None)
    assert (step(project, decide(project, second_tab))["state"], len(project.fivetran.writes)) == ("void", 1)


def test_an_old_plan_cannot_be_approved(project):
    plan = failed_sync(project)
    project.shift = timedelta(minutes=31)
    assert "out of date" in decide(project, plan).json["error"]


def restarted(project, **connector):
    project.settings["connectors"]["fivetran"].update(connector)
    project.restart()


CHANGES = {
    "it expired": (lambda p: setattr(p, "shift", timedelta(minutes=6)), "expired", "not carried out in time"),
    "it mended itself": (lambda p: p.fivetran.set(), "void", "already Healthy"),
    "a sync began": (lambda p: p.fivetran.connections["calm_otter"]["status"].update(sync_state="syncing"), "void", "A sync is now running."),
    "it was paused": (lambda p: p.fivetran.connections["calm_otter"].update(paused=True), "void", "made. The connection is paused."),
    "it failed again": (lambda p: p.fivetran.connections["calm_otter"].update(failed_at=ago().isoformat()), "void", "Another sync has failed."),
    "the table was emptied": (lambda p: p.database.table("orders"), "void", "Freshness of orders now fails."),
    "the API went down": (lambda p: setattr(p.fivetran, "fault", answer(401)), "void", "no live evidence"),
    "the action was turned off": (lambda p: restarted(p, actions=[]), "void", "This action is off"),
    "another account": (lambda p: restarted(p, api_key="other"), "void", "settings changed"),
}  # fmt: skip


@pytest.mark.parametrize(("change", "state", "note"), CHANGES.values(), ids=CHANGES)
def test_an_approval_does_not_outlive_its_situation(project, change, state, note):
    approved = decide(project, failed_sync(project))
    change(project)
    recovery = step(project, approved)
    assert (recovery["state"], project.fivetran.writes) == (state, [])
    assert note in recovery["note"]
    assert project.client.get(f"/recoveries/{recovery['id']}").status_code == 200
