"""A dashboard's page speaks to someone who has never heard of a connector."""

import re
from concurrent.futures import wait
from datetime import timedelta

import pytest

from rescue_app.core import format
from rescue_app.store import StoreError
from tests.support.branches import BOTH, SOUND, go_stale, with_branches
from tests.support.orders import Orders
from tests.support.reading import read, rows
from tests.support.servers import answer
from tests.support.watching import incidents


@pytest.fixture(autouse=True)
def _branches(project):
    with_branches(project)


def shown(project, name=BOTH):
    return read(project, "/nodes", id=f"dashboard:{name}").partition("For engineers")[0]


def test_it_says_yes_only_while_a_live_check_stands(project):
    assert "has not been checked yet" in shown(project)
    reply = project.client.post("/nodes", query_string={"id": f"dashboard:{BOTH}"}, follow_redirects=True)
    assert "<title>Healthy" in reply.text
    assert "Can I use it? Yes" in shown(project)
    project.shift = timedelta(hours=1)
    assert "Can I use it? We cannot tell" in shown(project)


def test_its_data_is_as_old_as_its_oldest_part_that_should_change(project):
    payments = project.clock() - timedelta(hours=3)
    project.database.table("payments", payments)
    project.database.table("countries", project.clock() - timedelta(days=400))
    project.pipeline["tables"].append({"name": "countries", "max_age": "none"})
    project.settings["dashboards"][BOTH]["reads"].append("countries")
    project.client.post("/nodes", query_string={"id": f"dashboard:{BOTH}"})
    assert f"its oldest part had been loaded at {format.moment(payments)}" in shown(project)
    assert re.search("Loaded 3 hours[^.]* ago ?, except for 1 table", shown(project))
    assert "This leaves out countries, which need not get new data. countries has nothing" in shown(project)


def beside_orders(project, max_age):
    project.pipeline["tables"].append({"name": "prices", "max_age": max_age})
    project.settings["dashboards"][SOUND] = {"reads": ["orders", "prices"]}
    seen = project.client.post("/api/investigate", json={"target": f"dashboard:{SOUND}"}).json
    return shown(project, SOUND), read(project, f"/investigations/{seen['id']}/brief")


def test_a_source_whose_limit_is_unknown_counts_beside_one_that_has_a_limit(project):
    project.database.table("prices", project.clock() - timedelta(days=20))
    page, brief = beside_orders(project, "unknown")
    assert "How recent is its data? Loaded 20 days ago" in page
    assert "The oldest part of the data, prices," in brief


def test_a_lookup_table_with_no_time_is_not_passed_over_in_silence(project):
    project.database.table("prices", "free", column="plan", type="text")
    for text in beside_orders(project, "none"):
        assert "This leaves out prices, which need not get new data. We cannot tell how old it is." in text


def built_from(project, source):
    project.pipeline["tables"].append(source)
    project.settings["pipelines"]["marts"]["tables"].append({"name": "plans", "after": [source["name"]]})
    project.settings["dashboards"]["Plans"] = {"reads": ["plans"]}
    project.settings["pipelines"]["marts"]["tables"][-1]["loaded_at"] = "built_at"
    project.database.table("plans", project.clock() - timedelta(minutes=1), column="built_at")
    project.client.post("/nodes", query_string={"id": "dashboard:Plans"})
    return shown(project, "Plans")


def test_a_fresh_build_does_not_hide_the_age_of_a_source_with_no_limit(project):
    project.database.table("prices", project.clock() - timedelta(days=20))
    page = built_from(project, {"name": "prices", "max_age": "none"})
    assert "How recent is its data? Loaded 20 days ago" in page
    assert "minute ago" not in page


def test_the_age_is_not_known_when_a_source_has_no_time(project):
    project.database.table("prices", "free", column="plan", type="text")
    assert "How recent is its data? Not known" in built_from(project, {"name": "prices", "max_age": "none"})


def test_an_old_export_that_is_loaded_again_is_as_old_as_its_records(project):
    loaded, sold = project.clock() - timedelta(minutes=37), project.clock() - timedelta(days=3)
    project.database.run(
        "CREATE TABLE prices (_fivetran_synced timestamptz, sold_at timestamptz)",
        f"INSERT INTO prices VALUES ('{loaded.isoformat()}', '{sold.isoformat()}')",
    )
    event = {"column": "sold_at", "max_age": "24h"}
    page = built_from(project, {"name": "prices", "max_age": "6h", "event": event})
    assert "How recent is its data? Data from 3 days ago" in page
    assert "37 minutes" not in page


def test_a_full_sync_of_old_rows_is_dated_by_the_business_time_that_was_learnt(project):
    orders = Orders(project)
    project.frozen += timedelta(days=4)
    project.database.run(f"UPDATE orders SET _fivetran_synced = '{project.clock():%Y-%m-%d %H:%M:%S}'")
    orders.wait(timedelta(days=4, hours=1))
    project.investigate()
    assert "How recent is its data? Data from 4 days" in shown(project, SOUND)
    for hours in (2, 3):  # a sweep does not read unchanged contents again
        orders.wait(timedelta(days=4, hours=hours))
        wait(project.app.watcher.turn())
        assert "How recent is its data? Data from 4 days" in shown(project, SOUND)


def test_it_says_what_is_wrong_and_who_is_on_it_without_jargon(project):
    project.fivetran.set(setup_state="broken")
    for _ in range(2):
        project.investigate("marts")
    project.client.post(
        f"/incidents/{incidents(project)[0]['id']}", data={"response": "acknowledge", "who": "Bo"}
    )
    page = shown(project).partition("Can I use it?")[2]
    assert page.startswith(" Not for now")
    assert "This concerns Sales orders" in page
    assert "Bo is on it" in page
    assert not re.search("(?i)connector|fivetran|calm_otter|setup_state|sync", page)


def test_late_data_is_called_late_before_its_cause_is_known(project):
    go_stale(project, "payments")
    project.investigate("marts")
    assert "Some of the data is late. We do not know the cause yet. This concerns Payments" in shown(project)


def test_being_unable_to_see_is_not_called_broken(project):
    project.fivetran.fault = answer(503)
    project.investigate("marts")
    assert "Nothing is known to be wrong" in shown(project)
    assert "What is wrong" not in shown(project)


def test_a_report_shows_on_that_dashboard_and_on_home_but_not_on_another(project):
    form = {"subject": f"dashboard:{BOTH}", "who": "Ana", "why": "March is missing"}
    assert project.client.post("/incidents", data=form).status_code == 303
    project.client.post("/incidents", data=form | {"who": "Bo", "why": "North is doubled"})
    for page in (shown(project), read(project, "/")):
        assert "Bo: North is doubled Ana: March is missing" in page
    assert "March" not in shown(project, SOUND)


def test_a_reported_dashboard_is_not_called_usable_until_the_report_is_resolved(project):
    project.client.post("/investigate")
    form = {"subject": f"dashboard:{BOTH}", "who": "Ana", "why": "March is missing"}
    reply = project.client.post("/incidents", data=form, query_string={"back": form["subject"]})
    assert reply.location.startswith("/nodes?id=dashboard:")
    assert "Can I use it? Not for now" in shown(project)
    assert "Can I use it? Yes" in shown(project, SOUND)
    assert not re.search("Every(thing| dashboard) is Healthy", read(project, "/"))
    assert rows(project, status="review")[form["subject"]].startswith("Reported")
    listed = project.client.get("/api/dashboards").json["dashboards"]
    assert [(each["status"], len(each["reports"])) for each in listed] == [("Healthy", 1), ("Healthy", 0)]
    name = listed[0]["reports"][0]["incidentId"]
    project.client.post(f"/incidents/{name}", data={"response": "resolve", "who": "Bo", "why": "A filter"})
    assert "Can I use it? Yes" in shown(project)


def test_an_owners_notice_links_to_the_dashboards_own_page(project, inbox):
    project.settings["public_url"] = "https://rescue.invalid"
    project.settings["notify"] = [{"url": inbox.apprise_url, "dashboards": True}]
    project.client.post("/incidents", data={"subject": f"dashboard:{BOTH}", "who": "Ana", "why": "Too low"})
    project.app.notices.flush()
    link = inbox.notices[0]["message"].splitlines()[-1]
    assert "Can I use it?" in read(project, link.removeprefix("https://rescue.invalid"))


def test_a_notice_about_several_dashboards_leads_to_each(project, inbox):
    project.settings["public_url"] = "https://rescue.invalid"
    project.settings["notify"] = [{"url": inbox.apprise_url, "dashboards": True}]
    project.fivetran.set(setup_state="broken")
    for _ in range(2):
        project.investigate("marts")
    project.app.notices.flush()
    link = inbox.notices[0]["message"].splitlines()[-1]
    page = project.client.get(link.removeprefix("https://rescue.invalid")).text
    pages = [read(project, each) for each in re.findall(r'href="(/nodes\?id=dashboard[^"]+)"', page)]
    assert ["Can I use it? Not for now" in each for each in pages] == [True, True]


def test_it_opens_while_the_store_cannot_be_read(project):
    project.restart()
    project.app.store.investigations.latest_outcomes = _unreadable
    assert "Our own records cannot be read" in shown(project)


def _unreadable(_):
    raise StoreError("disk I/O error")
