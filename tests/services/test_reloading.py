"""A running process follows its settings file."""

import gc
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from rescue_app.config import load_settings
from rescue_app.config.unfinished import why_unfinished
from rescue_app.services.application import Application
from rescue_app.services.reloading import SETTLED_AFTER, LastGood
from rescue_app.warehouse import Warehouse
from tests.support.databases import SQLite, ago
from tests.support.fivetran import API_SECRET
from tests.support.programs import RESCUE, eventually, serving
from tests.support.watching import Inbox, incidents, reading, sweep


def settle(app):
    for _ in range(SETTLED_AFTER + 1):
        app.follow_settings()


def edit(project):
    project.write()
    settle(project.app)
    assert project.app.reloader.problem is None


def listed(project):
    return [each["id"] for each in project.client.get("/api/pipelines").json["pipelines"]]


def shows_error(project):
    on_page = "The edited settings are not in use" in project.client.get("/").text
    assert f"rescue_settings_error {float(on_page)}" in project.client.get("/metrics").text
    return on_page


def test_a_new_pipeline_is_watched_and_other_verdicts_stand(project):
    project.investigate()
    project.settings["pipelines"]["refunds"] = project.pipeline | {"connection": "busy_bee"}
    project.fivetran.set(id="busy_bee", paused=True)
    del project.settings["watch"]
    project.settings["verdict_ttl"] = "30m"
    edit(project)
    assert project.status()["status"] == "Healthy"
    sweep(project)
    assert project.status("refunds")["reviewKind"] == "broken"

    del project.settings["pipelines"]["refunds"]
    edit(project)
    project.fivetran.requests.clear()
    sweep(project, hours=1)
    assert listed(project) == ["orders"]
    assert not [seen for seen in project.fivetran.requests if "busy_bee" in seen.path]


def test_a_mended_secret_is_tried_at_once_and_neither_is_ever_shown(project):
    connector = project.settings["connectors"]["fivetran"]
    connector["api_secret"], project.settings["watch"] = "mistyped-secret", {"every": "1h"}
    sweep(project)
    assert project.status()["status"] == "Needs review"
    connector["api_secret"] = API_SECRET
    edit(project)
    for _ in range(2):  # one turn asks, and the next one sweeps
        sweep(project)
    assert project.status()["status"] == "Healthy"
    assert project.app.redact(f"mistyped-secret {API_SECRET}") == "[redacted] [redacted]"


def test_an_investigation_in_flight_ends_on_its_own_settings(project, tmp_path, monkeypatch):
    closed, asked, go_on = [], threading.Event(), threading.Event()
    monkeypatch.setattr(Warehouse, "close", lambda warehouse: closed.append(warehouse))
    project.settings["deadline"] = "60s"
    project.investigate()
    project.fivetran.next_faults = [
        lambda http: (asked.set(), go_on.wait(), project.fivetran.serve(http, ["calm_otter"]))
    ]
    (moved := SQLite(tmp_path / "moved.db")).table("orders", ago(days=2))
    with ThreadPoolExecutor() as pool:
        in_flight = pool.submit(
            lambda: project.app.investigator.investigate("orders").decision.pipeline_status
        )
        asked.wait(30)
        project.settings["warehouses"]["analytics"]["url"] = moved.url
        edit(project)
        still_open = not closed
        go_on.set()
    assert (in_flight.result(), still_open) == ("Healthy", True)
    assert project.status()["status"] == "Needs review"  # that green was about the old warehouse
    assert project.investigate().check("freshness")["status"] == "FAIL"
    gc.collect()
    settle(project.app)
    assert len(closed) == 1


def test_unchanged_sources_keep_their_connections(project):
    project.investigate()
    before = project.app.sources.listing("fivetran", []).lane
    project.table["max_age"] = "5m"
    edit(project)
    assert project.app.sources.listing("fivetran", []).lane is before
    assert project.investigate().verdict == "Needs review"


def test_a_revoked_token_stops_working(project):
    project.settings["auth"] = {"tokens": {"a": {"token": "a" * 32}}}

    def statuses():
        headers = ({"Authorization": f"Bearer {letter * 32}"} for letter in "ab")
        return [project.client.get("/api/pipelines", headers=each).status_code for each in headers]

    assert statuses() == [200, 401]
    project.settings["auth"] = {"tokens": {"b": {"token": "b" * 32}}}
    edit(project)
    assert statuses() == [401, 200]


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda text: text[: len(text) // 2], "stops in the middle of a line"),
        (lambda text: "", "pipelines"),
        (lambda text: None, "No such file"),
        (lambda text: text.replace('"max_age"', '"max_aeg"'), "max_aeg: Unknown key"),
        (lambda text: text.replace("planted-key", "${NEVER_SET}"), "NEVER_SET"),
        (lambda text: json.dumps(json.loads(text) | {"store": "sqlite:///other.db"}), "needs a restart"),
        (
            lambda text: json.dumps(json.loads(text) | {"auth": {"tokens": {"a": {"token": "a" * 32}}}}),
            "restart",
        ),
    ],
    ids=["half saved", "empty", "gone", "misspelt", "variable", "store", "sign-in"],
)
def test_a_bad_edit_changes_nothing_and_is_shown_until_it_is_mended(project, caplog, spoil, says):
    project.investigate()
    project.pipeline["title"] = "Renamed"
    text = spoil((path := project.write()).read_text())
    path.unlink() if text is None else path.write_text(text)
    for _ in range(5):
        settle(project.app)
    assert shows_error(project)
    assert says in project.client.get("/incidents").text
    assert caplog.text.count("not in use") == 1
    assert (project.status()["title"], project.investigate().verdict) == ("Sales orders", "Healthy")
    edit(project)
    assert (project.status()["title"], shows_error(project)) == ("Renamed", False)


def test_a_window_holds_from_the_edit_that_adds_it_until_the_edit_that_removes_it(project, inbox):
    project.investigate()
    window = {"targets": ["orders"], "from": ago(minutes=1).isoformat(), "duration": "1h", "why": "Upgrade"}
    project.settings["maintenance"] = [window]
    edit(project)
    assert [reading(project, "stale") for _ in range(2)][-1] == ["open"]
    assert (inbox.kinds, project.status()["status"]) == ([], "Needs review")
    del project.settings["maintenance"]
    edit(project)
    project.app.notices.flush()
    assert inbox.kinds == ["Opened"]
    last = project.client.get("/api/audit").json["entries"][0]
    assert (last["who"], last["what"]) == ("the settings file", "Ended maintenance")


def test_reminders_go_to_a_channel_that_was_added_and_none_waits_for_one_that_was_removed(project, inbox):
    project.client.post("/api/incidents", json={"target": "orders", "who": "Ada", "why": "Looks low"})
    project.app.notices.flush()
    with Inbox() as added:
        project.settings["notify"] = [{"url": added.apprise_url, "name": "added"}]
        edit(project)
        for _ in range(2):
            sweep(project, hours=4)
    assert (inbox.kinds, added.kinds) == (["Opened"], ["Opened", "Reminder"])
    assert (len(incidents(project)), project.app.own_health().undeliverable) == (1, ())


def test_half_a_file_that_happens_to_be_valid_is_never_used(project):
    project.settings["pipelines"]["refunds"] = project.pipeline
    assert len(listed(project)) == 2
    del project.settings["pipelines"]["refunds"]
    project.write()
    for _ in range(SETTLED_AFTER):
        project.app.follow_settings()
    assert (len(listed(project)), shows_error(project)) == (2, False)


def test_a_file_whose_writer_pauses_is_used_only_once_it_is_closed(project):
    assert listed(project) == ["orders"]
    project.settings["pipelines"]["refunds"] = project.pipeline
    with project.write().open("a"):
        settle(project.app)
        assert (listed(project), "open for writing" in project.app.reloader.problem) == (["orders"], True)
    for _ in range(3):
        settle(project.app)
    assert (len(listed(project)), shows_error(project)) == (2, False)


@pytest.mark.parametrize(
    ("kept", "is_cut"),
    [
        (b"a: 1\nb: 2", True),
        (b"a: 1\nb: 22", False),
        (b"a: 1\nb: 22\r\n", False),
        (b"a: 1\nb: 22\r\nc: 3", False),
    ],
    ids=["cut in a line", "last lines removed", "the same with its newline", "last value shortened"],
)
def test_a_file_that_was_cut_short_is_told_from_one_that_was_shortened(tmp_path, kept, is_cut):
    assert bool(why_unfinished(tmp_path / "rescue.yml", kept, b"a: 1\nb: 22\r\nc: 33\n")) == is_cut


def test_a_worker_that_starts_during_a_bad_edit_has_the_last_good_settings(project):
    at_start, last_good = load_settings(project.write()), LastGood()
    with (
        Application(at_start, last_good=last_good) as first,
        Application(at_start, last_good=last_good) as late,
    ):
        project.pipeline["title"] = "Renamed"
        path = project.write()
        settle(first)
        path.write_text("{")
        late.reloader.catch_up()
        settle(late)
        assert late.settings.graph.pipelines["orders"].title == "Renamed"
        assert late.reloader.problem


@pytest.mark.slow
def test_every_worker_follows_even_one_that_is_replaced(project):
    with serving("serve", "--config", project.write(), "--workers", 2) as server:
        project.pipeline["title"] = "Renamed"
        path, master = project.write(), server.process.pid
        eventually(lambda: server.log.read_text().count("were reloaded") == 2)
        path.write_text("{")
        for worker in Path(f"/proc/{master}/task/{master}/children").read_text().split():
            os.kill(int(worker), signal.SIGKILL)
        eventually(lambda: server.log.read_text().count("were reloaded") == 4)
        assert "Renamed" in requests.get(server.url, timeout=30).text


@pytest.mark.slow
def test_the_watcher_tells_a_channel_that_was_added_while_it_ran(project):
    project.settings |= {"watch": {"every": "1s"}, "public_url": "http://127.0.0.1:1"}
    with Inbox() as inbox, subprocess.Popen([RESCUE, "watch", "--config", project.write()]) as watching:
        try:
            eventually(lambda: project.fivetran.requests)
            project.settings["notify"], project.table["max_age"] = [{"url": inbox.apprise_url}], "5m"
            project.write()
            assert eventually(lambda: inbox.kinds) == ["Opened"]
        finally:
            watching.terminate()
