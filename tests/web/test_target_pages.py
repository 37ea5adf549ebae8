"""Dashboards, tables and jobs get the pages that pipelines get."""

import html
import re

import pytest

from tests.support.branches import BOTH, SOUND, go_stale, with_branches
from tests.support.hostile import crawl
from tests.support.reading import read, rows, words
from tests.support.recovery import SIGNED, failed_sync, step
from tests.support.servers import answer

DASHBOARD = f"dashboard:{BOTH}"
NODES = [DASHBOARD, "table:revenue", "job:fivetran/calm_otter"]


@pytest.fixture(autouse=True)
def _branches(project):
    with_branches(project)


def investigate(project, target):
    """Returns the permalink."""
    reply = project.client.post("/targets/investigate", query_string={"target": target})
    assert reply.status_code == 303, reply.text
    return reply.location


@pytest.mark.parametrize("target", NODES)
def test_a_node_has_a_history_a_newest_and_a_comparison_and_no_dead_link(project, target):
    asked = {"query_string": {"target": target}}
    assert (
        "Not investigated yet" in project.client.get("/targets/newest", follow_redirects=True, **asked).text
    )
    first = investigate(project, target)
    project.fivetran.set(paused=True)
    second = investigate(project, target)
    assert project.client.get("/targets/newest", **asked).location == second
    history = project.client.get("/targets/history", **asked).text
    assert first in history
    assert second in history
    compared = read(project, "/compare?" + "&".join(f"id={each[-16:]}" for each in (first, second)))
    assert "Verdict Healthy Needs review" in compared
    assert f"/api{second}/export" in crawl(project.client)


@pytest.mark.parametrize("target", NODES)
def test_a_nodes_plan_is_approved_verified_and_briefed(project, target):
    failed_sync(project)
    plan, client = investigate(project, target), project.client
    assert f"{plan}/actions/sync" in client.get(plan).text
    recovery = client.post(f"{plan}/actions/sync", data=SIGNED | {"decision": "approve"}).location
    started = client.get(recovery.replace("/recoveries", "/api/recoveries"))
    assert step(project, started)["state"] == "verifying"
    assert "Verifying" in read(project, recovery)
    digest = re.search(r'name="digest" value="(\w+)"', client.get(f"{plan}/brief").text)[1]
    brief = client.post(f"{plan}/brief", data={"who": "Ana", "digest": digest}).location
    assert "Approved by Ana" in read(project, brief)


def test_a_hand_fix_on_a_dashboard_is_verified(project):
    go_stale(project, "payments")
    recovery = project.client.post(f"{investigate(project, DASHBOARD)}/fixes", data=SIGNED).location
    project.database.table("payments", project.clock())
    step(project, project.client.get(f"/api{recovery}"), minutes=1)
    assert "Waiting for a rebuild" in read(project, recovery)
    project.database.table("revenue", project.clock())
    step(project, project.client.get(f"/api{recovery}"), minutes=1)
    assert "Recovery verified" in read(project, recovery)


@pytest.mark.parametrize(
    ("query", "status", "message"), [("", 400, "Name a pipeline"), ("?target=Sale", 404, "dashboard:Sales")]
)
def test_a_missing_or_unknown_target_is_explained(project, query, status, message):
    reply = project.client.get(f"/targets/history{query}")
    assert reply.status_code == status
    assert message in reply.json["error"]


def test_the_board_says_where_the_trouble_is_and_leaves_the_sound_branch_alone(project):
    go_stale(project, "payments")
    project.investigate("marts")
    shown = rows(project)
    assert shown[f"dashboard:{SOUND}"].startswith("Healthy")
    assert shown[DASHBOARD].startswith("Needs review Something is broken")
    assert "Upstream: payments, in Payments" in shown[DASHBOARD]
    assert "Its own checks passed. Upstream: payments, in Payments" in shown["marts"]
    assert "Upstream:" not in shown["payments"]

    go_stale(project, "revenue")
    project.investigate("marts")
    assert "Its own checks passed" not in rows(project)["marts"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("finance", {DASHBOARD}),
        ("payments", {"payments", "table:payments", DASHBOARD}),
        ("eu/ 100%", {"orders", "payments", "marts", DASHBOARD}),
        ("dashboard", {DASHBOARD, f"dashboard:{SOUND}"}),
        ("zebra dashboard", set()),
    ],
)
def test_search_finds_a_dashboard_by_name_owner_or_what_it_reads(project, query, found):
    assert set(rows(project, q=query)) == found


def test_thousands_of_dashboards_are_paged_apart_from_the_pipelines(project):
    project.settings["dashboards"] |= {f"Copy {n}": {"reads": ["orders"]} for n in range(2998)}
    go_stale(project, "payments")
    project.investigate("marts")
    first, last = list(rows(project)), list(rows(project, dashboards_start=2950))
    assert (first[0], len(first), len(last)) == (DASHBOARD, 53, 53)
    assert len(project.client.get("/").data) < 100_000
    assert set(first) & set(last) == {"orders", "payments", "marts"}


def test_an_investigation_counts_all_its_dashboards_and_draws_only_so_many(project):
    project.settings["dashboards"] |= {f"Copy {n}": {"reads": ["payments"]} for n in range(499)}
    go_stale(project, "payments")
    permalink = investigate(project, "payments")
    page = read(project, permalink)
    assert "500 dashboards affected" in page
    assert page.count("Copy ") < 40
    assert "Copy 99 " in read(project, f"{permalink}/list/dashboards?start=400")


def test_the_dashboards_shown_are_investigated_together(project):
    project.client.post("/investigate", query_string={"dashboards": 1, "q": "finance"})
    shown = rows(project)
    assert "Investigated" in shown[DASHBOARD]
    assert "Investigated" not in shown[f"dashboard:{SOUND}"] + shown["orders"]


def test_a_dashboard_that_reads_nothing_says_what_to_add(project):
    project.settings["dashboards"]["Bare"] = {}
    assert "Add reads:" in rows(project)["dashboard:Bare"]
    page = project.client.get(investigate(project, "dashboard:Bare")).text
    assert 'class="lapsed"' not in page
    assert "Nothing was checked, with 1 gap" in words(page)


def test_a_symptom_is_told_from_the_first_broken_step(project):
    go_stale(project, "payments", "revenue")
    page = read(project, investigate(project, DASHBOARD))
    assert "First broken step payments" in page
    assert "First broken step revenue" not in page
    assert re.search("Symptom revenue [^.]*. Caused by payments", page)
    assert "Where: payments, in Payments" in page
    assert f"1 dashboard affected {BOTH} finance" in page


def test_a_node_that_two_pipelines_list_is_one_step(project):
    project.settings["pipelines"]["again"] = project.pipeline
    page = project.client.get(investigate(project, "table:orders")).text
    steps = re.findall(r'<li class="step[^>]*data-key="([^"]+)"', page)
    assert len(steps) == len(set(steps)) == 5  # source, job, table and two dashboards


def test_coverage_counts_only_what_was_read_live(project):
    project.fivetran.fault = answer(503)
    page = read(project, investigate(project, DASHBOARD))
    assert "3 of 4 jobs and tables checked on live evidence" in page
    assert "Not checked Fivetran · calm_otter: live evidence." in page


def test_only_a_pipelines_own_baselines_can_be_accepted(project):
    def accept_buttons(target):
        page = project.client.get(investigate(project, target)).text
        assert 'To accept a new normal, <a href="/pipelines/payments/newest"' in page
        return page.count("/accept/configuration")

    assert (accept_buttons("marts"), accept_buttons(DASHBOARD)) == (1, 0)


def test_a_healthy_page_names_the_node_that_turned_and_links_to_the_finding(project):
    green, sound = investigate(project, DASHBOARD), investigate(project, f"dashboard:{SOUND}")
    go_stale(project, "payments")
    found = project.investigate("payments")["id"]
    page = project.client.get(green).text
    assert "<title>Needs review" in page
    assert "Newer evidence about payments has replaced it" in page
    link = html.unescape(re.search('href="([^"]+)">see what was found', page)[1])
    assert project.client.get(link).location == f"/investigations/{found}"
    assert "<title>Healthy" in project.client.get(sound).text


def test_a_page_with_no_permalink_can_ask_whether_it_still_stands(project):
    asked = {"target": DASHBOARD, "id": investigate(project, DASHBOARD)[-16:]}
    assert "lapse-reason" not in project.client.get("/frame", query_string=asked).text
    go_stale(project, "payments")
    project.investigate("payments")
    assert "lapse-reason" in project.client.get("/frame", query_string=asked).text


def test_the_page_of_a_dashboard_that_left_the_settings_still_opens(project):
    go_stale(project, "payments")
    old = investigate(project, DASHBOARD)
    del project.settings["dashboards"][BOTH], project.settings["pipelines"]["marts"]
    project.restart()
    assert "The settings have changed" in read(project, old)
