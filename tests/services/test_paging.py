"""What each kind of service is really sent."""

import json
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qs

import pytest
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.twilio import NotifyTwilio

from rescue_app import notifier
from rescue_app.core.incidents.writing import Message
from rescue_app.core.spec import Severity
from rescue_app.runtime.errors import SourceError
from rescue_app.runtime.redaction import Redactor
from tests.support.pagers import KEY, SERVICES, Pager
from tests.support.servers import LoopbackServer, answer
from tests.support.watching import Inbox, incidents

LINK = "https://rescue.invalid/incidents/0123456789abcdef"
SHORT = Message(
    "0123456789abcdef",
    "opened",
    Severity.CRITICAL,
    "Opened: The connection is broken (connection fivetran/calm_otter)",
    "calm_otter needs review",
    ("The password was refused.", "Next: Reset it.", "Notice id: 0123456789abcdef-opened"),
    LINK,
)
LONG = replace(SHORT, title=SHORT.title * 20, lines=("a_table & 表 " * 4000, *SHORT.lines[1:]))


def send(url, message):
    notifier.send(url, message, Redactor([]))


@pytest.fixture(params=SERVICES)
def pager(request, monkeypatch):
    with Pager(SERVICES[request.param], monkeypatch) as made:
        yield made


def test_each_incident_is_one_alert_that_ends_alone_even_after_restarts(project, pager):
    def look(name, **connection):
        project.restart()
        project.fivetran.set(id=name, **connection)
        for _ in range(2):
            project.investigate(name)
        project.app.notices.flush()

    project.settings["notify"] = [{"url": pager.apprise_url}]
    project.settings["pipelines"] = {
        name: {"connector": "fivetran", "connection": name, "max_sync_age": "2d"} for name in "ab"
    }
    look("a", tasks=[{"code": f"task{n}", "message": "Reconnect the source. " * 30} for n in range(3)])
    look("b", paused=True)
    project.shift += timedelta(hours=5)
    project.restart()
    project.app.notices.flush()
    assert pager.raised == 2
    look("a")
    (still_open,) = (each for each in incidents(project) if each["state"] == "open")
    assert [text.rpartition("/incidents/")[2] for text in pager.texts()] == [still_open["id"]]
    assert (pager.raised, project.app.own_health().unsent) == (2, ())


def test_a_huge_notice_pages_with_its_link(pager):
    send(pager.apprise_url, LONG)
    (text,) = pager.texts()
    assert text.endswith(LINK)


@pytest.mark.parametrize("pager", [name for name in SERVICES if SERVICES[name].severity], indirect=True)
def test_severity_follows_the_incidents(pager):
    for each in Severity:
        send(pager.apprise_url, replace(SHORT, incident_id=each, lasting_title=each, severity=each))
    name, *expected = pager.service.severity
    assert [alert.get(name) for alert in pager.alerts.values()] == expected


@pytest.mark.parametrize("pager", ["opsgenie", "jira"], indirect=True)
def test_an_incident_that_becomes_critical_pages_at_that_priority(pager):
    def priorities_after(kind, severity):
        send(pager.apprise_url, replace(SHORT, kind=kind, severity=severity))
        return [alert["priority"] for alert in pager.alerts.values()]

    assert priorities_after("opened", Severity.WARNING) == ["P3"]
    assert priorities_after("update", Severity.CRITICAL) == ["P1"]
    assert (priorities_after("reminder", Severity.CRITICAL), pager.raised) == (["P1"], 2)
    assert priorities_after("resolved", Severity.WARNING) == []


def test_a_resolved_that_was_not_taken_is_a_failure(pager):
    pager.down = True
    with pytest.raises(SourceError):
        send(pager.apprise_url + "?optional=yes", replace(SHORT, kind="resolved"))


@pytest.mark.parametrize("pager", ["opsgenie"], indirect=True)
def test_every_responder_and_the_urls_priority_are_kept(pager):
    send(pager.apprise_url + "?priority=p2&alias=shared", SHORT)
    alert = pager.alerts[SHORT.incident_id]
    assert (alert["priority"], [each["name"] for each in alert["responders"]]) == ("P2", ["data", "platform"])


@pytest.mark.parametrize("pager", ["pagerduty"], indirect=True)
def test_the_longest_line_gives_way_first(pager):
    send(pager.apprise_url, replace(LONG, title=SHORT.title))
    assert pager.texts()[0].splitlines()[2:] == [*SHORT.lines[1:], LINK]


@pytest.mark.parametrize("option", ["", "?overflow=truncate", "?overflow=split"])
def test_an_sms_is_one_message_with_the_link(monkeypatch, option):
    with LoopbackServer(answer(201, {})) as twilio:
        monkeypatch.setattr(NotifyTwilio, "notify_sms_url", twilio.url)
        monkeypatch.setenv("https_proxy", twilio.url)
        send(f"twilio://AC{KEY}:{KEY}@15005550006/15005550007{option}", SHORT)
    ((text,),) = (parse_qs(seen.body.decode())["Body"] for seen in twilio.requests)
    assert (len(text) <= 160, text.startswith(SHORT.title), text.endswith(LINK)) == (True, True, True)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
@pytest.mark.parametrize(
    "limits",
    [
        {"body_maxlen": 80, "title_maxlen": 0},
        {"body_maxlen": 500, "title_maxlen": 0},
        {"body_maxlen": 400, "title_maxlen": 60},
        {"body_maxlen": 280, "overflow_amalgamate_title": True},
        {"body_max_line_count": 2},
    ],
    ids=str,
)
def test_the_link_survives_every_kind_of_limit(monkeypatch, limits, form):
    for name, value in limits.items():
        monkeypatch.setattr(NotifyJSON, name, value)
    with Inbox() as inbox:
        send(f"{inbox.apprise_url}?format={form}", LONG)
    (sent,) = (json.loads(seen.body) for seen in inbox.requests)
    counted = sent["message"] + (sent["title"] if NotifyJSON.overflow_amalgamate_title else "")
    assert len(counted) <= NotifyJSON.body_maxlen
    assert len(sent["title"]) <= NotifyJSON.title_maxlen
    assert LINK in sent["message"].replace("\\", "")
