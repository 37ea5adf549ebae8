"""Home says what is broken, and whom it hurts."""

import re
from datetime import timedelta

import pytest

from rescue_app.core import format
from tests.services.test_since import HOUR, NOON
from tests.support.branches import BOTH, SOUND, go_stale, with_branches
from tests.support.reading import cards, read, rows, words
from tests.support.servers import answer
from tests.support.watching import incidents, many_pipelines

DASHBOARD = f"dashboard:{BOTH}"


def causes(project, **query):
    return [words(each) for each in cards(project, **query)]


def test_a_fault_and_its_symptom_are_one_root_cause_with_its_dashboards(project):
    go_stale(with_branches(project), "payments", "revenue")
    project.investigate("marts")
    (cause,) = causes(project)
    assert "At payments ·" in cause
    assert f"1 dashboard affected {BOTH} finance" in cause
    assert "1 root cause affects 1 of 2 dashboards" in read(project, "/")


def test_a_symptom_becomes_the_root_once_its_input_is_mended(project):
    go_stale(with_branches(project), "payments", "revenue")
    project.investigate("marts")
    project.database.table("payments", project.clock())
    project.investigate("payments")
    (cause,) = causes(project)
    assert "At revenue" in cause


def test_the_cause_that_reaches_most_dashboards_comes_first_and_filters_the_lists(project):
    go_stale(with_branches(project), "payments", "orders")
    project.fivetran.set(paused=True, succeeded_at=project.clock() - timedelta(days=2))
    project.investigate("marts")
    first, second = cards(project)
    assert re.search("paused.* 2 dashboards affected", words(first))
    key = re.search(r'data-key="(\w+)"', second)[1]
    assert set(rows(project, cause=key)) == {"payments", "marts", DASHBOARD}


def test_an_unreadable_warehouse_is_one_cause_however_many_tables_it_has(project):
    with_branches(project).database.path.unlink()
    project.investigate("marts")
    (cause,) = causes(project)
    assert cause.startswith("Cannot tell")
    assert "2 dashboards may be affected" in cause
    assert "1 root cause may affect 2 of 2 dashboards" in read(project, "/")


def test_the_headline_keeps_dashboards_that_are_in_doubt_apart_from_those_that_are_hit(project):
    go_stale(with_branches(project), "payments", "revenue")
    project.fivetran.fault = answer(401)
    project.investigate("marts")
    assert "2 root causes affect 1 of 2 dashboards, and may affect 1 more" in read(project, "/")


def test_home_and_the_dashboard_do_not_call_the_last_good_data_the_start_of_the_fault(project):
    project.investigate_at(NOON, loaded=9 * HOUR)
    last_load = format.moment(NOON - 9 * HOUR)
    assert f"in doubt since {last_load}" in causes(project)[0]
    assert f"in doubt since at least {last_load}" in read(project, "/nodes?id=dashboard:Executive revenue")


def test_an_incident_links_to_the_node_at_fault(project):
    for minutes in (0, 5):
        project.investigate_at(NOON + timedelta(minutes=minutes), loaded=9 * HOUR)
    page = project.client.get(f"/incidents/{incidents(project)[0]['id']}").text
    assert '<span id="where">At <a href="/nodes?id=table:orders">orders</a>' in page
    assert "In doubt since" in page


def test_many_unrelated_causes_are_paged(project):
    many_pipelines(project, 12)
    project.settings["connectors"] = {f"f{n}": project.settings["connectors"]["fivetran"] for n in range(12)}
    for n, pipeline in enumerate(project.settings["pipelines"].values()):
        pipeline["connector"] = f"f{n}"
        project.fivetran.set(id=pipeline["connection"], paused=True)
    project.client.post("/investigate")
    assert (len(cards(project)), len(cards(project, causes_start=10))) == (10, 2)


def test_a_cause_says_who_has_taken_its_incident(project):
    project.fivetran.set(paused=True)
    for _ in range(2):
        project.investigate()
    assert "Nobody is on it" in causes(project)[0]
    project.client.post(
        f"/incidents/{incidents(project)[0]['id']}", data={"response": "acknowledge", "who": "Bo"}
    )
    assert "Bo is on it" in causes(project)[0]


def test_no_root_cause_is_not_all_clear_until_everything_is_checked(project):
    assert "We cannot confirm that everything is Healthy" in read(project, "/")
    project.investigate()
    assert "Everything is Healthy" in read(project, "/")
    project.shift = timedelta(hours=1)
    page = read(project, "/")
    assert "Everything is Healthy" not in page
    assert "No current check covers Fivetran calm_otter, orders" in page


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"status": "healthy"}, {"orders", f"dashboard:{SOUND}"}),
        ({"status": "broken"}, {"payments", "marts", DASHBOARD}),
        ({"status": "cannot_tell"}, set()),
        ({"owner": "Finance"}, {DASHBOARD}),
        ({"owner": "finance", "status": "healthy"}, set()),
        ({"q": "paymnets", "status": "review"}, {"payments", "table:payments", DASHBOARD}),
    ],
)
def test_filters(project, query, found):
    go_stale(with_branches(project), "payments")
    project.investigate("marts")
    assert set(rows(project, **query)) == found


def test_a_pipelines_row_names_its_dashboards(project):
    assert "Feeds Executive revenue" in rows(project)["orders"]


def test_a_healthy_permalink_outlives_a_newer_healthy_but_not_its_own_verdict(project):
    link = f"/investigations/{project.investigate()['id']}"
    project.shift = timedelta(minutes=20)
    project.investigate()
    assert "<title>Healthy" in project.client.get(link).text
    project.shift = timedelta(minutes=31)
    assert "<title>Needs review" in project.client.get(link).text
    assert "<title>Healthy" in project.client.get(link, headers={"Rescue-Follow": "1"}).text


def stale_sources(project, **hours):
    project.without_connector()
    project.pipeline["tables"] = [project.table | {"name": name} for name in hours]
    project.settings["dashboards"] = {name: {"reads": [name]} for name in hours}
    for name, age in hours.items():
        project.database.table(name, project.clock() - age * HOUR)


def test_sources_that_cannot_have_stopped_together_are_separate_causes(project):
    stale_sources(project, orders=20, refunds=22, stock=200)
    for _ in range(2):  # before and after an incident opens
        project.investigate()
        places = sorted(re.search("At (.*?) ·", each)[1] for each in causes(project))
        assert places == ["orders, refunds", "stock"]


def test_checking_one_dashboard_does_not_split_a_root_cause(project):
    stale_sources(project, orders=20, refunds=22)
    project.investigate()
    project.client.post("/nodes", query_string={"id": "dashboard:orders"})
    assert [each["nodes"] for each in incidents(project)] != []
    assert len(causes(project)) == 1
