"""A recovery belongs to one fault, and ends only once the models downstream have caught up."""

from datetime import timedelta

import pytest

from tests.support import shop_graph
from tests.support.databases import ago
from tests.support.recovery import SIGNED, decide, record, step
from tests.support.shop_graph import loaded
from tests.support.watching import incidents

REVENUE = "dashboard:Revenue"
OTTER, BEE = "job:fivetran/calm_otter", "job:fivetran/busy_bee"
CONNECTIONS = {"orders": "calm_otter", "payments": "busy_bee"}


@pytest.fixture(autouse=True)
def shop(project):
    shop_graph.set_up(project)
    project.settings["connectors"]["fivetran"]["actions"] = ["sync"]


def ask(project, target):
    return project.client.post("/api/investigate", json={"target": target}).json


def break_sync(project, table):
    project.fivetran.set(id=CONNECTIONS[table], succeeded_at=ago(hours=9), failed_at=ago(minutes=5))
    loaded(project, table, 9)


def sync(project, table):
    project.fivetran.set(id=CONNECTIONS[table], succeeded_at=project.clock())
    project.database.table(table, project.clock())


def build(project, at=None):
    project.database.table("revenue", at or project.clock(), column="built_at")


def sent(project, target):
    approved = decide(project, ask(project, target))
    step(project, approved)
    return approved


def fix(project, plan, **body):
    return project.client.post(f"/api/investigations/{plan['id']}/fixes", json=SIGNED | body)


def page(project, recovery):
    return project.client.get(f"/recoveries/{recovery['id']}").text


def brief(project, target):
    return project.client.get(f"/investigations/{ask(project, target)['id']}/brief").text


def test_a_sync_that_mends_one_of_two_connections_is_verified_and_points_to_the_other(project):
    for table in CONNECTIONS:
        break_sync(project, table)
    approved = sent(project, REVENUE)
    (node,) = approved.json["recovery"]["nodes"]
    table, other = ("orders", BEE) if node == OTTER else ("payments", OTTER)
    assert other.partition("/")[2] not in step(project, approved)["note"]
    sync(project, table)
    build(project)
    recovery = step(project, approved, seconds=20)
    assert (recovery["state"], recovery["otherFaults"]) == ("recovered", [other])
    assert recovery["note"].endswith("Revenue still needs review, because of another fault.")
    assert record(project, "sync") == (1, 1)
    assert "come back" not in brief(project, REVENUE)

    link = page(project, recovery).partition('id="other-faults"')[2].split('href="')[1].partition('"')[0]
    assert "Trigger one plain sync" in project.client.get(link, follow_redirects=True).text


@pytest.mark.parametrize("target", [REVENUE, "orders", "dashboard:Orders", OTTER])
def test_it_waits_for_a_model_that_still_shows_the_outage_even_beyond_its_target(project, target):
    project.settings["pipelines"]["marts"]["tables"][0]["max_lag"] = "12h"
    break_sync(project, "orders")
    approved = sent(project, target)
    sync(project, "orders")
    recovery = step(project, approved, seconds=20)
    assert (recovery["state"], recovery["waitsFor"]) == ("verifying", ["table:revenue"])
    assert "revenue still holds the data from before the fix. To finish, run" in recovery["note"]
    assert "Waiting for a rebuild" in page(project, recovery)

    assert step(project, approved, minutes=70)["state"] == "verifying"
    build(project)
    recovery = step(project, approved, minutes=15)
    assert (recovery["state"], recovery["waitsFor"]) == ("recovered", [])


def test_a_long_wait_for_a_rebuild_asks_no_more_often_than_sweeps_do(project):
    project.settings["watch"] = {"every": "1h"}
    project.settings["pipelines"]["marts"]["tables"][0]["max_lag"] = "24h"
    break_sync(project, "orders")
    approved = sent(project, "orders")
    sync(project, "orders")
    step(project, approved, seconds=20)
    project.shift += timedelta(hours=6)
    for table in CONNECTIONS:
        sync(project, table)
    seen = step(project, approved)
    assert seen["waitsFor"] == ["table:revenue"]
    assert step(project, approved, minutes=55)["afterId"] == seen["afterId"]
    assert step(project, approved, minutes=6)["afterId"] != seen["afterId"]


def test_a_rebuild_that_never_comes_is_no_failure(project):
    break_sync(project, "orders")
    build(project, ago(hours=10))
    approved = sent(project, "orders")
    sync(project, "orders")
    assert step(project, approved, seconds=20)["waitsFor"] == ["table:revenue"]
    project.shift += timedelta(hours=26)
    for table in CONNECTIONS:
        sync(project, table)
    recovery = step(project, approved)
    assert recovery["state"] == "unverified"
    assert recovery["note"].startswith("Not rebuilt within 1 day and 2 hours: revenue")


def test_a_new_failure_can_be_synced_while_the_last_recovery_waits_for_a_rebuild(project):
    break_sync(project, "orders")
    approved = sent(project, "orders")
    sync(project, "orders")
    assert step(project, approved, seconds=20)["waitsFor"]
    project.fivetran.set(succeeded_at=ago(minutes=1), failed_at=project.clock())
    assert decide(project, ask(project, "orders")).status_code == 200


@pytest.fixture
def two_faults(project):
    """One pipeline, with a stale table under each of two dashboards."""
    project.settings["dashboards"] = {"Payments": {"reads": ["payments"]}, "Refunds": {"reads": ["refunds"]}}
    del project.settings["pipelines"]["marts"]
    for table in ("payments", "refunds"):
        loaded(project, table, 9)


def test_a_fix_is_neither_shown_for_nor_superseded_by_another_fault_of_its_pipeline(project, two_faults):
    first = fix(project, ask(project, "dashboard:Payments"))
    assert "A repair by hand" in brief(project, "dashboard:Payments")
    assert "A repair by hand" not in brief(project, "dashboard:Refunds")
    other_plan = ask(project, "dashboard:Refunds")
    assert project.client.get(f"/api/investigations/{other_plan['id']}/plan").json["attempts"] == []

    second = fix(project, other_plan, why="Reloaded the refunds")
    loaded(project, "payments", 0)
    assert (step(project, first)["state"], step(project, second)["state"]) == ("recovered", "verifying")


def test_an_incidents_timeline_leaves_out_the_fix_of_another_fault(project, two_faults):
    project.database.table("refunds")
    shop_graph.look(project, "billing")
    fix(project, ask(project, "dashboard:Payments"), why="Reloaded the payments")
    told = {
        each["nodes"][0]: "Reloaded the payments" in project.client.get(f"/incidents/{each['id']}").text
        for each in incidents(project)
    }
    assert told == {"table:payments": True, "table:refunds": False}


def test_a_fix_on_a_plan_with_two_faults_says_which_it_is_for(project, two_faults):
    plan = ask(project, "billing")
    assert (
        '<option value="table:refunds">refunds: ' in project.client.get(f"/investigations/{plan['id']}").text
    )
    assert "table:payments and table:refunds" in fix(project, plan, node="table:orders").json["error"]
    one = fix(project, plan, node="table:refunds")
    loaded(project, "refunds", 0)
    recovery = step(project, one)
    assert (recovery["state"], recovery["otherFaults"]) == ("recovered", ["table:payments"])
    assert step(project, fix(project, plan))["state"] == "verifying"  # for both, since they share a cause
