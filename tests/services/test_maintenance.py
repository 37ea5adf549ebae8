"""Planned work, from the settings, the page and the API."""

from datetime import timedelta

import pytest

from rescue_app.config import ConfigError, load_settings
from tests.support import shop_graph
from tests.support.databases import ago
from tests.support.forms import BROWSER, form_in
from tests.support.recovery import SIGNED
from tests.support.shop_graph import loaded, look
from tests.support.watching import incidents, sweep


@pytest.fixture(autouse=True)
def shop(project):
    shop_graph.set_up(project)


def plan(project, **more):
    body = SIGNED | {"targets": ["billing"], "duration": "10m", "why": "Database upgrade"} | more
    return project.client.post("/api/maintenance", json=body)


def wait(project, **span):
    project.shift += timedelta(**span)
    project.app.notices.flush()


def audited(project):
    return [
        (each["who"], each["what"]) for each in reversed(project.client.get("/api/audit").json["entries"])
    ]


def test_a_window_that_is_asked_for_twice_is_one_so_that_ending_it_ends_it(project):
    for more in {}, {"duration": None, "until": ago(hours=-1).isoformat()}:
        first = plan(project, **more).json
        project.shift += timedelta(seconds=30)
        assert plan(project, **more).json == first
    plan(project, duration="20m")
    assert len(project.client.get("/api/maintenance").json["windows"]) == 3


def test_a_window_holds_its_targets_faults_alone_makes_nothing_green_and_ends(project, store, inbox):
    span = {"from": ago(minutes=1).isoformat(), "until": ago(minutes=-10).isoformat()}
    project.settings["maintenance"] = [{"targets": ["billing"], "why": "Database upgrade", **span}]
    loaded(project, "payments")
    loaded(project, "revenue")
    project.fivetran.set(paused=True)
    look(project, "marts")
    assert [each["title"].split("(")[1] for each in inbox.notices] == ["connection fivetran/calm_otter)"]
    held = next(each for each in incidents(project) if each["heldUntil"])
    assert (held["nodes"], held["state"], project.status("billing")["status"]) == (
        ["table:payments"],
        "open",
        "Needs review",
    )
    assert "Database upgrade" in project.client.get(f"/incidents/{held['id']}").text
    assert "rescue_notices_undelivered 0.0" in project.client.get("/metrics").text

    project.restart()
    assert project.client
    wait(project, minutes=5)
    assert len(inbox.notices) == 1
    wait(project, minutes=6)
    assert "analytics/payments" in inbox.notices[1]["title"]
    assert audited(project) == [
        ("the settings file", "Planned maintenance"),
        ("Pipeline Rescue", "Maintenance began"),
        ("Pipeline Rescue", "Maintenance ended"),
    ]


@pytest.mark.parametrize("delivers_meanwhile", [True, False])
def test_a_fault_that_ends_within_the_window_is_never_announced(project, inbox, delivers_meanwhile):
    plan(project)
    for paused in (True, True, False, False):
        project.fivetran.set(id="busy_bee", paused=paused)
        project.investigate("billing")
        if delivers_meanwhile:
            project.app.notices.flush()
    wait(project, minutes=11)
    assert ([each["state"] for each in incidents(project)], inbox.notices) == (["resolved"], [])


@pytest.mark.parametrize(("mended", "sent"), [(True, []), (False, ["Opened"])])
def test_at_its_end_the_watcher_looks_before_anyone_is_paged(project, inbox, mended, sent):
    project.settings["watch"] = {"every": "3650d"}
    plan(project)
    project.fivetran.set(id="busy_bee", paused=True)
    sweep(project)
    look(project, "billing", times=1)
    project.fivetran.set(id="busy_bee", paused=not mended)
    wait(project, minutes=11)
    assert (len(incidents(project)), inbox.kinds) == (1, [])
    sweep(project)
    assert inbox.kinds == sent


def test_an_earlier_incidents_reminders_wait_and_its_resolution_does_not(project, inbox):
    project.fivetran.set(id="busy_bee", paused=True)
    project.settings["incidents"] = {"remind_every": "2m"}
    look(project, "billing")
    plan(project)
    wait(project, minutes=3)
    project.fivetran.set(id="busy_bee")
    look(project, "billing")
    assert inbox.kinds == ["Opened", "Resolved"]


def test_the_page_plans_and_ends_a_window_and_a_refusal_loses_nothing(project, inbox):
    typed = {
        "targets": "orders, job:fivetran/busy_bee",
        "duration": "2h",
        "who": "Ada",
        "why": "New <b>disks",
    }
    form = form_in(project.client.get("/maintenance").text, "/maintenance") | typed
    refused = project.client.post("/maintenance", data=form | {"targets": "order"}, headers=BROWSER)
    assert all(part in refused.text for part in ("Did you mean orders", "New &lt;b&gt;disks"))
    for _ in range(2):
        assert project.client.post("/maintenance", data=form, headers=BROWSER).status_code == 303
    (window,) = project.client.get("/api/maintenance").json["windows"]
    loaded(project, "refunds")
    look(project, "billing")
    assert (window["state"], inbox.kinds) == ("active", [])

    path = f"/maintenance/{window['id']}/end"
    project.client.post(path, data=form_in(project.client.get("/maintenance").text, path) | {"who": "Bo"})
    wait(project)
    assert inbox.kinds == ["Opened"]
    assert [each for each in audited(project) if each[0] != "Pipeline Rescue"] == [
        ("Ada", "Planned maintenance"),
        ("Bo", "Ended maintenance"),
    ]
    assert project.client.post(f"/api{path}", json=SIGNED).status_code == 409


def test_a_window_takes_a_title_or_a_name_for_its_target(project):
    project.settings["pipelines"]["billing"]["title"] = "Card payments"
    project.pipeline["dashboards"] = ["Cash"]
    project.settings["maintenance"] = [{"targets": "card payments", "cron": "0 22 * * 6", "duration": "1h", "why": "Weekly"}]  # fmt: skip
    assert plan(project, targets=["Card\N{NO-BREAK SPACE}payments", "Cash"]).status_code < 300
    windows = project.client.get("/api/maintenance").json["windows"]
    assert sorted(each["targets"] for each in windows) == [["billing"], ["billing", "dashboard:Cash"]]  # fmt: skip
    assert "Did you mean billing?" in plan(project, targets=["Card payment"]).json["error"]


def test_each_run_that_runs_out_is_audited_once_and_a_window_that_never_began_is_cancelled(project, store):
    project.frozen = ago().replace(minute=30)
    plan(project, cron="0 * * * *")
    later = plan(project, **{"from": ago(days=-1).isoformat()}).json["window"]
    assert (
        project.client.post(f"/api/maintenance/{later['id']}/end", json=SIGNED).json["window"]["state"]
        == "cancelled"
    )
    assert "Cancelled 20" in project.client.get("/maintenance").text
    for hours in (0, 1, 0, 1, 0):
        project.frozen += timedelta(hours=hours)
        project.restart()
        wait(project)
    assert [what for who, what in audited(project) if who == "Pipeline Rescue"] == ["Maintenance ended"] * 2


def test_the_page_does_not_split_a_title_at_its_comma(project):
    project.settings["pipelines"]["billing"]["title"] = "Payments, refunds"
    typed = {"targets": "Payments, refunds", "duration": "2h", "who": "Ada", "why": "New disks"}
    form = form_in(project.client.get("/maintenance").text, "/maintenance") | typed
    assert project.client.post("/maintenance", data=form, headers=BROWSER).status_code == 303
    assert project.client.get("/api/maintenance").json["windows"][0]["targets"] == ["billing"]


def test_the_api_refuses_a_window_that_is_wrong_or_would_not_end(project):
    for body, says in (
        ({"duration": None}, "must end"),
        ({"duration": "15d"}, "at most 14 days"),
        ({"cron": "0 * * * *", "duration": "1h"}, "would not end"),
        ({"cron": "often"}, "not a cron schedule"),
        ({"from": "tonight"}, "not a time"),
        ({"from": "2020-01-01T00:00:00Z"}, "already over"),
        ({"duration": None, "until": "2020-01-01T00:00:00Z"}, "must be later"),
        ({"targets": []}, "targets"),
        ({"timezone": "Mars"}, "not a time zone"),
        ({"why": ""}, "why"),
    ):
        reply = plan(project, **body)
        assert (reply.status_code in (409, 422), says in reply.json["error"]) == (True, True), reply.text


@pytest.mark.parametrize(
    ("window", "says"),
    [
        ({"targets": "biling", "cron": "0 22 * * 6", "duration": "2h"}, "billing"),
        ({"targets": "billing", "duration": "2h"}, "Say when it starts"),
        ({"targets": "billing", "from": "2027-01-09T22:00:00Z"}, "must end"),
    ],
)
def test_the_settings_refuse_one_with_its_line(project, window, says):
    project.settings["maintenance"] = [window | {"why": "Upgrade"}]
    with pytest.raises(ConfigError, match=rf":\d+: .*{says}"):
        load_settings(project.write())
