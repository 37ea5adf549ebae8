from datetime import timedelta

import pytest

from tests.support.databases import ago
from tests.support.recovery import SIGNED, decide, failed_sync, step
from tests.support.servers import answer
from tests.support.watching import Inbox, incidents, keep_running, many_pipelines, reading, sweep


def readings(project, words):
    return [reading(project, word) for word in words.split()]


def respond(project, response, **more):
    path = f"/api/incidents/{incidents(project)[0]['id']}/responses"
    return project.client.post(path, json=SIGNED | {"response": response} | more)


def summary(project):
    return sorted((each["cause"], each["resource"], len(each["pipelines"])) for each in incidents(project))


def test_a_flapping_table_is_one_incident_with_one_notice_each_way(project, store, inbox):
    states = readings(project, "stale stale error stale fresh stale fresh fresh")
    assert states == [[], *[["open"]] * 6, ["resolved"]]
    assert inbox.kinds == ["Opened", "Resolved"]


def test_blips_open_nothing(project):
    assert readings(project, "stale fresh stale fresh error fresh")[-1] == []


def test_unknown_never_resolves_and_lasting_blindness_opens_its_own(project):
    readings(project, "stale stale fresh error error")
    assert summary(project) == [
        ("cannot_observe", "warehouse analytics", 1),
        ("stale_data", "table analytics/orders", 1),
    ]
    assert readings(project, "fresh fresh") == [["open", "open"], ["resolved", "resolved"]]


def test_the_streaks_can_be_set(project):
    project.settings["incidents"] = {"open_after": 1, "resolve_after": 3}
    assert readings(project, "stale fresh fresh fresh") == [["open"]] * 3 + [["resolved"]]


def test_investigations_that_overlap_are_one_reading(project):
    project.fivetran.set(paused=True)
    project.shift = timedelta(seconds=30)
    project.investigate()
    project.shift = timedelta(0)
    project.investigate()
    assert incidents(project) == []


@pytest.mark.parametrize(
    ("outage", "cause", "resource"),
    [
        (lambda project: setattr(project.fivetran, "fault", answer(503)), "cannot_observe", "account fivetran"),
        (lambda project: many_pipelines(project, 200, failed_at=ago()), "shared_outage", "destination fivetran/warehouse_group"),
    ],
    ids=["the API", "a destination"],
)  # fmt: skip
def test_an_outage_over_200_pipelines_is_one_incident_and_one_notice(project, inbox, outage, cause, resource):
    many_pipelines(project, 200)
    project.settings["watch"] = {"requests_per_hour": 5}
    outage(project)
    for _ in range(2):
        sweep(project, minutes=15)
    assert summary(project) == [(cause, resource, 200)]
    assert inbox.kinds == ["Opened"]
    assert "Pipelines (200)" in inbox.notices[0]["message"]
    assert len(project.fivetran.requests) <= 12


def test_unrelated_failures_are_separate_incidents(project):
    many_pipelines(project, 6)
    project.settings["watch"] = True
    project.fivetran.set(id="c0", paused=True)
    project.fivetran.set(id="c1", paused=True)
    del project.fivetran.connections["c2"], project.fivetran.connections["c3"]
    for _ in range(2):
        sweep(project, minutes=15)
    assert [each[:2] for each in summary(project)] == [
        ("cannot_observe", "connection fivetran/c2"),
        ("cannot_observe", "connection fivetran/c3"),
        ("paused", "connection fivetran/c0"),
        ("paused", "connection fivetran/c1"),
    ]


def test_a_fault_whose_diagnosis_sharpens_and_whose_tables_go_stale_stays_one_incident(project):
    for _ in range(2):
        failed_sync(project)
    project.database.table("orders", ago(hours=9))
    for _ in range(2):
        failed_sync(project, setup_state="broken")
    assert summary(project) == [("connection_broken", "connection fivetran/calm_otter", 1)]


def test_reminders_stop_for_a_snooze_until_it_ends_and_for_an_acknowledgement(project, inbox):
    def after(**span):
        project.shift += timedelta(**span)
        project.app.notices.flush()
        return inbox.kinds.count("Reminder")

    readings(project, "stale stale")
    assert (after(hours=3), after(hours=2)) == (0, 1)
    respond(project, "snooze", minutes=600)
    assert (after(hours=9), after(hours=2)) == (1, 2)
    assert respond(project, "acknowledge").json["incident"]["state"] == "acknowledged"
    assert after(days=2) == 2
    respond(project, "snooze", minutes=1)
    assert (after(hours=1), after(days=2)) == (3, 3)
    assert "Only live passes" in respond(project, "resolve").json["error"]


def test_a_dashboard_that_looks_wrong_is_investigated_and_resolved_only_by_hand(project, inbox):
    project.settings["watch"] = True
    sweep(project)
    before = project.status()["investigationId"]
    for _ in range(2):
        project.client.post("/api/incidents", json=SIGNED | {"subject": "dashboard Executive revenue"})
    sweep(project)
    assert project.status()["investigationId"] != before
    assert readings(project, "fresh fresh")[-1] == ["open"]
    respond(project, "resolve")
    assert (reading(project, "fresh"), inbox.kinds) == (["resolved"], ["Opened", "Resolved"])


def test_the_timeline_joins_verdicts_notices_notes_and_actions(project, store, inbox):
    plan = [failed_sync(project) for _ in range(2)][-1]
    project.app.notices.flush()
    respond(project, "note", why="Pipe | and <b>markup</b>")
    approved = decide(project, plan)
    step(project, approved)
    project.fivetran.set()
    step(project, approved)
    project.investigate()
    incident = incidents(project)[0]["id"]
    text = project.client.get(f"/incidents/{incident}/markdown").text
    rows = [line.split(" | ") for line in text.splitlines() if line.startswith("| 20")]
    assert [row[2].partition(": T")[0] for row in rows][:9] == [
        "First seen",
        "Opened for orders",
        "Sent the opened notice to json",
        "Note",
        "Approved",
        "Request sent",
        "Request accepted",
        "orders: Healthy",
        "Recovery verified",
    ]
    assert "Pipe \\| and \\<b>" in text
    assert "&lt;b&gt;markup" in project.client.get(f"/incidents/{incident}").text


def test_notices_are_routed_by_owner_and_severity(project):
    project.pipeline["owner"], project.table["severity"] = "sales", "WARNING"
    project.settings["pipelines"]["other"] = project.pipeline | {"owner": "finance"}
    with Inbox() as sales, Inbox() as finance, Inbox() as pager:
        project.settings["notify"] = [
            {"url": sales.apprise_url, "owners": "Sales"},
            {"url": finance.apprise_url, "owners": ["finance"]},
            {"url": pager.apprise_url, "min_severity": "CRITICAL"},
        ]
        readings(project, "stale stale fresh fresh")
    assert (sales.kinds, finance.kinds, pager.kinds) == (["Opened", "Resolved"], [], [])


def test_a_notice_has_cause_evidence_age_and_link_and_vendor_text_is_inert(project, inbox):
    project.settings["public_url"] = "https://rescue.invalid"
    project.fivetran.set(
        tasks=[{"code": "x", "message": "<!channel> @here [pay](https://evil.invalid) ![i](//evil.com) *b*"}]
    )
    for _ in range(2):
        project.investigate()
    project.shift = timedelta(minutes=7)
    project.app.notices.flush()
    *lines, link = inbox.notices[0]["message"].splitlines()
    assert link == f"https://rescue.invalid/incidents/{incidents(project)[0]['id']}"
    assert "Evidence: fetched live 7 minutes ago" in lines
    assert lines[-1].startswith("Cause: connection_broken.")
    assert not any(live in "".join(lines) for live in ("<!", "@here", "://", "](", "evil.com", "*"))


def test_a_failed_notice_shows_is_retried_with_its_id_and_is_not_overtaken(project, store, inbox):
    inbox.respond = answer(500, b"planted-hook-token")
    readings(project, "stale stale")
    for _ in range(3):
        project.shift += timedelta(hours=5)
        project.app.notices.flush()
    readings(project, "fresh fresh")
    page = project.client.get("/").text
    assert "2 notices could not be delivered" in page
    assert "planted" not in page
    assert "rescue_notices_undelivered 2.0" in project.client.get("/metrics").text

    failed_id = inbox.notices[0]["message"].split("Notice id: ")[1].split()[0]
    inbox.respond, project.shift = answer(200), project.shift + timedelta(minutes=11)
    inbox.requests.clear()
    project.restart()
    project.app.notices.flush()
    sent = [notice["message"].split("Notice id: ")[1].split()[0] for notice in inbox.notices]
    assert sent == [failed_id, failed_id.replace("opened", "resolved")]
    assert "could not be delivered" not in project.client.get("/").text


def refusing(word):
    return lambda http: http.reply(400 if word in http.seen.body else 200)


def test_a_refused_notice_holds_up_no_other_incident(project, inbox):
    many_pipelines(project, 2, paused=True)
    inbox.respond = refusing(b"fivetran/c0")
    for name in ("p0", "p0", "p1", "p1"):
        project.investigate(name)
    project.app.notices.flush()
    assert (len(inbox.notices), len(project.app.own_health().unsent)) == (2, 1)


@pytest.mark.parametrize("later", ["Reminder", "Resolved"])
def test_a_refused_opened_neither_holds_up_nor_follows_a_later_notice(project, store, inbox, later):
    inbox.respond = refusing(b"Opened")
    readings(project, "stale stale")
    if later == "Reminder":
        project.shift += timedelta(hours=4)
    readings(project, "stale" if later == "Reminder" else "fresh fresh")
    inbox.respond, project.shift = answer(200), project.shift + timedelta(minutes=11)
    project.app.notices.flush()
    assert (inbox.kinds[-1], project.app.own_health().unsent) == (later, ())
    assert (
        "Never delivered: the opened" in project.client.get(f"/incidents/{incidents(project)[0]['id']}").text
    )


def test_a_channel_that_comes_back_hears_once(project, inbox):
    inbox.respond = answer(500)
    readings(project, "stale stale")
    for reply in (500, 500, 200):
        inbox.requests.clear()
        inbox.respond, project.shift = answer(reply), project.shift + timedelta(hours=5)
        project.app.notices.flush()
    assert (inbox.kinds, project.app.own_health().unsent) == (["Opened"], ())


def test_resolved_waits_while_another_sender_has_opened_in_flight(project, store, inbox):
    def resolve_meanwhile(http):
        inbox.respond = answer(200)
        readings(project, "fresh fresh")
        meanwhile.extend(inbox.kinds)
        http.reply(200)

    meanwhile, inbox.respond = [], resolve_meanwhile
    readings(project, "stale stale")
    assert (meanwhile, inbox.kinds) == (["Opened"], ["Opened", "Resolved"])


def test_a_rise_in_severity_is_told_at_once(project, inbox):
    project.table["severity"] = "WARNING"
    readings(project, "stale stale")
    project.table["severity"] = "CRITICAL"
    project.restart()
    readings(project, "stale stale")
    assert [each["type"] for each in inbox.notices] == ["warning", "failure"]


def test_an_incident_and_its_notice_are_saved_together_or_not_at_all(project, store, inbox):
    reading(project, "stale")
    store.run("ALTER TABLE notices RENAME TO elsewhere")
    assert project.investigate()["saved"] is False
    assert store.run("SELECT count(*) FROM incidents") == [(0,)]
    store.run("ALTER TABLE elsewhere RENAME TO notices")
    assert (reading(project, "stale"), inbox.kinds) == (["open"], ["Opened"])


def test_the_incident_of_a_removed_pipeline_ends_and_says_that_nothing_was_verified(project, inbox):
    readings(project, "stale stale")
    many_pipelines(project, 1)
    project.shift = timedelta(days=730)
    project.restart()
    project.app.tidy()
    project.app.notices.flush()
    assert (incidents(project)[0]["state"], inbox.kinds) == ("open", ["Opened"])
    keep_running(project, hours=25)
    assert incidents(project)[0]["ending"] == "orders was removed from the settings. Nothing was verified."


def test_an_outage_found_between_sweeps_is_still_one_incident_and_few_calls(project, inbox):
    many_pipelines(project, 40)
    project.settings["watch"] = {"every": "3650d", "requests_per_hour": 0}
    sweep(project)
    many_pipelines(project, 40, failed_at=ago())
    project.shift += timedelta(minutes=2)
    project.app.between_sweeps.poll()
    sweep(project)
    assert incidents(project) == []
    sweep(project, days=244)  # a fifteenth of the interval
    assert (summary(project), inbox.kinds) == (
        [("shared_outage", "destination fivetran/warehouse_group", 40)],
        ["Opened"],
    )
    assert len(project.fivetran.requests) == 4


def test_a_straggler_gets_its_own_incident_and_a_relapse_is_announced(project, inbox):
    def sweeps_with(**connections):
        for name, state in connections.items():
            project.fivetran.set(id=name, **state)
        for _ in range(2):
            sweep(project, minutes=15)

    many_pipelines(project, 6, failed_at=ago())
    project.settings["watch"] = True
    sweeps_with()
    respond(project, "acknowledge")
    sweeps_with(c0={"paused": True}, c2={}, c3={}, c4={}, c5={})
    assert [each[:2] for each in summary(project)] == [
        ("paused", "connection fivetran/c0"),
        ("shared_outage", "destination fivetran/warehouse_group"),
    ]
    sweeps_with(**{f"c{number}": {"failed_at": ago()} for number in range(2, 6)})
    assert inbox.kinds == ["Opened", "Opened", "Update"]


@pytest.mark.parametrize("locked", [False, True], ids=["stale", "locked"])
def test_one_table_under_several_pipelines_is_one_incident_and_no_outage(project, postgres, locked):
    project.use(postgres).settings["deadline"] = "2s" if locked else "8s"
    many_pipelines(project, 2)
    for each in project.settings["pipelines"].values():
        each.update(warehouse="analytics", tables=[project.table])
    postgres.table("orders", ago(hours=9))
    with postgres.connect() as locker:
        locker.execute("BEGIN; LOCK orders" if locked else "SELECT 1")
        for name in ("p0", "p1") * 2:
            project.investigate(name)
    assert summary(project) == [("cannot_observe" if locked else "stale_data", "table analytics/orders", 2)]


def test_notices_to_a_removed_channel_are_given_up_and_the_timeline_says_so(project, inbox):
    inbox.respond = answer(500)
    readings(project, "stale stale")
    project.settings["notify"] = []
    project.restart()
    keep_running(project, hours=2)
    page = project.client.get(f"/incidents/{incidents(project)[0]['id']}").text
    assert ("Never delivered" in page, "could not be delivered" in page) == (True, False)


def test_a_plain_word_in_a_notice_url_is_no_secret(project, inbox):
    project.settings["notify"][0]["url"] += "?channel=warehouse"
    readings(project, "stale stale")
    assert (
        respond(project, "note", why="The warehouse is back").json["timeline"][-1]["detail"]
        == "The warehouse is back"
    )
