"""The sync history explains trouble. It never decides."""

from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest

from rescue_app.services.sharing import Shared
from tests.support.databases import ago
from tests.support.fivetran import API_SECRET


def sync(hours_ago, status="COMPLETED", minutes=5, **more):
    start = ago(hours=hours_ago)
    end = (start + timedelta(minutes=minutes)).isoformat() if status else None
    return {"start": start.isoformat(), "end": end, "status": status, **more}


def asked(project):
    return [
        dict(parse_qsl(urlsplit(seen.path).query))
        for seen in project.fivetran.requests
        if "sync-history" in seen.path
    ]


def entry(result):
    return next(each for each in result["timeline"] if each["evidence"]["key"] == "history")


def test_it_is_read_only_on_trouble_and_within_the_budget(project):
    project.investigate()
    project.fivetran.set(failed_at=ago(minutes=1))
    thrifty = replace(project.app.investigator, shared=Shared(may_spend=lambda _: False))
    thrifty.investigate(project.app.settings.pipelines["orders"])
    assert asked(project) == []

    project.fivetran.set(succeeded_at=ago(days=30))
    project.investigate()
    (query,) = asked(project)
    window = datetime.fromisoformat(query["end_time"]) - datetime.fromisoformat(query["start_time"])
    assert timedelta(days=6) < window <= timedelta(days=7)


def test_a_failure_gets_its_own_reason_as_plain_redacted_text(project):
    project.fivetran.set(succeeded_at=ago(hours=3), failed_at=ago(minutes=55))
    reason = f"<b>Disk full</b> {API_SECRET}"
    project.fivetran.syncs = [
        sync(2, "FAILURE"),
        sync(5, "FAILURE", reason="Old news"),
        sync(1, "FAILURE", reason=reason),
        sync(3),
    ]
    result = project.investigate()
    said = 'It ran for 5 minutes. The reason given: "<b>Disk full</b> [redacted]". 2 syncs have failed since'
    assert said in result["causes"][0]["summary"]
    assert (entry(result)["summary"], entry(result)["evidence"]["contextMode"]) == (
        "4 recent syncs; 3 failed.",
        "live",
    )
    page = project.client.get(f"/investigations/{result['id']}").text
    assert "Old news" in page
    assert "<b>Disk full" not in page


@pytest.mark.parametrize("syncs", [None, [{"start": "soon"}]], ids=["404", "garbage"])
def test_without_it_the_diagnosis_stands(project, syncs):
    project.fivetran.set(failed_at=ago(minutes=1))
    project.fivetran.syncs = syncs
    result = project.investigate()
    assert (result.causes, entry(result)["evidence"]["contextMode"]) == (
        [("sync_failed", "confirmed")],
        "unavailable",
    )


@pytest.mark.parametrize(
    ("state", "newest", "cause"),
    [
        ("syncing", {"hours_ago": 3, "status": None}, ("hung_sync", "confirmed")),
        ("syncing", {"hours_ago": 0.05, "status": None}, ("hung_sync", "possible")),
        ("scheduled", {"hours_ago": 1, "status": "CANCELED"}, ("never_triggered", "possible")),
        ("scheduled", {"hours_ago": 4}, ("never_triggered", "confirmed")),
    ],
)
def test_durations_and_cancellations_sharpen_an_overdue_sync(project, state, newest, cause):
    project.fivetran.set(succeeded_at=ago(hours=4), sync_state=state)
    project.fivetran.syncs = [sync(6), sync(5), sync(**newest)]
    assert project.investigate().causes == [cause]


def test_a_sync_that_has_not_started_does_not_spoil_the_history(project):
    project.fivetran.set(succeeded_at=ago(hours=3), failed_at=ago(minutes=55))
    project.fivetran.syncs = [{"start": None}, sync(1, "FAILURE", reason="Disk full")]
    assert "Disk full" in project.investigate()["causes"][0]["summary"]
