"""Notices that must not be late, lost or stuck."""

from datetime import timedelta

import pytest

from rescue_app.services.check.routing import untold
from tests.support.forms import BROWSER, form_in
from tests.support.recovery import SIGNED
from tests.support.servers import answer
from tests.support.shop_graph import loaded, look
from tests.support.watching import Inbox, incidents, sweep


def respond(project, response, **more):
    path = f"/api/incidents/{incidents(project)[0]['id']}/responses"
    return project.client.post(path, json=SIGNED | {"response": response} | more)


def reload(project):
    project.restart()
    project.app.notices.flush()


def test_a_fault_that_a_person_finds_is_checked_again_long_before_the_next_sweep(project, inbox):
    project.settings["watch"] = True
    project.shift = timedelta(minutes=15 - project.clock().minute % 15)  # a sweep has just come due
    sweep(project)
    project.fivetran.set(paused=True)
    project.investigate()
    project.app.store.writer.start(lambda: None).result()
    sweep(project, minutes=1)
    assert inbox.kinds == ["Opened"]


def test_an_incident_that_no_channel_takes_says_so_until_one_does(project, store, inbox):
    project.settings["notify"][0]["min_severity"], project.table["severity"] = "CRITICAL", "WARNING"
    loaded(project, "orders", 9)
    look(project, "orders")
    (incident,) = incidents(project)
    pages = ("/", "/incidents", f"/incidents/{incident['id']}")
    assert incident["nobodyTold"]
    assert all("Nobody was told" in project.client.get(page).text for page in pages)
    in_settings, now = untold(project.app)
    assert in_settings == "Nobody is told of INFO or WARNING incidents in orders: no channel takes them."
    assert incident["id"] in now

    del project.settings["notify"][0]["min_severity"]
    reload(project)
    look(project, "orders")
    assert (incidents(project)[0]["nobodyTold"], inbox.kinds, [*untold(project.app)]) == (
        False,
        ["Opened"],
        [],
    )
    assert not any("Nobody was told" in project.client.get(page).text for page in pages)


@pytest.mark.parametrize("has_chat", [False, True])
def test_a_report_goes_to_the_pager_only_if_no_other_channel_takes_it(project, inbox, has_chat):
    with Inbox() as pager:
        del project.settings["notify"][has_chat:]
        project.settings["notify"].append({"url": pager.apprise_url, "min_severity": "CRITICAL"})
        project.client.post("/api/incidents", json=SIGNED | {"target": "dashboard:Executive revenue"})
        project.app.notices.flush()
    assert (inbox.kinds, pager.kinds) == ((["Opened"], []) if has_chat else ([], ["Opened"]))


@pytest.mark.parametrize("fault", ["paused", "unreadable"])
def test_the_incident_of_a_renamed_pipeline_goes_on_and_ends_with_its_fault(project, store, inbox, fault):
    project.fivetran.set(paused=fault == "paused")
    if fault == "unreadable":
        project.database.path.unlink()
    look(project, "orders")
    project.settings["pipelines"] = {"sales": project.pipeline}
    project.restart()
    project.investigate("sales")
    project.app.notices.flush()
    assert [each["pipelines"] for each in incidents(project)] == [["sales"]]
    assert respond(project, "resolve").status_code == 409
    project.fivetran.set()
    loaded(project, "orders", 0)
    look(project, "sales")
    assert ([each["state"] for each in incidents(project)], inbox.kinds) == (
        ["resolved"],
        ["Opened", "Resolved"],
    )


def test_the_incident_of_a_removed_pipeline_can_be_resolved_by_hand_and_opens_again_if_it_returns(
    project, inbox
):
    project.fivetran.set(paused=True)
    look(project, "orders")
    project.settings["pipelines"] = {"other": {"connector": "fivetran", "connection": "busy_bee"}}
    project.shift += timedelta(hours=5)
    reload(project)
    path = f"/incidents/{incidents(project)[0]['id']}"
    page = project.client.get(path).text
    assert 'value="resolve"' in page
    project.client.post(path, data=form_in(page) | SIGNED | {"response": "resolve"}, headers=BROWSER)
    project.app.notices.flush()
    assert inbox.kinds == ["Opened", "Resolved"]

    project.settings["pipelines"] = {"orders": project.pipeline}
    reload(project)
    look(project, "orders")
    assert [each["state"] for each in incidents(project)] == ["open", "resolved"]


@pytest.mark.parametrize("was_released", [False, True], ids=["told now", "told by the released version"])
@pytest.mark.parametrize("is_down", [False, True], ids=["delivered", "waiting"])
def test_an_unnamed_channel_stays_itself_when_the_one_before_it_is_removed(
    project, inbox, was_released, is_down
):
    with Inbox() as second:
        both = [*project.settings["notify"], {"url": second.apprise_url}]
        project.settings["notify"] = both
        second.respond = answer(500 if is_down else 200)
        project.fivetran.set(paused=True)
        look(project, "orders")
        if was_released:
            old = dict(zip(project.app.settings.channels, ("json", "json 2"), strict=True))
            project.app.store.incidents.rename_channels(old)
            reload(project)
        second.respond, project.shift = answer(200), timedelta(minutes=11)
        second.requests[:] = [] if is_down else second.requests
        project.settings["notify"] = both[1:]
        project.restart()
        look(project, "orders")
        assert project.app.own_health().undeliverable == ()
        project.fivetran.set()
        look(project, "orders")
    assert (inbox.kinds, second.kinds) == (["Opened"], ["Opened", "Resolved"])
    assert "planted" not in project.client.get(f"/api/incidents/{incidents(project)[0]['id']}").text


def test_a_second_responder_takes_over(project):
    project.fivetran.set(paused=True)
    look(project, "orders")
    respond(project, "acknowledge", who="Ada")
    assert "Take over" in project.client.get(f"/incidents/{incidents(project)[0]['id']}").text
    reply = respond(project, "acknowledge", who="Bo", why="").json
    assert (reply["incident"]["acknowledgedBy"], reply["timeline"][-1]["what"]) == (
        "Bo",
        "Took over from Ada",
    )
