import re
from datetime import timedelta

import pytest

from rescue_app.core import format
from tests.support.databases import ago
from tests.support.forms import BROWSER, form_in
from tests.support.recovery import decide, failed_sync, step, trail
from tests.support.servers import answer
from tests.support.watching import incidents


def read(project, result):
    page = project.client.get(f"/investigations/{result['id']}/brief").text
    return re.search(r'name="digest" value="(\w+)"', page)[1]


def approve(project, result, digest=None):
    form = {"who": "on-call", "digest": digest or read(project, result)}
    return project.client.post(f"/investigations/{result['id']}/brief", data=form)


def markdown(project, result):
    return project.client.get(f"{approve(project, result).location}/markdown").text


def test_a_brief_says_what_is_affected_known_and_being_done(project):
    plan = failed_sync(project)
    step(project, decide(project, plan))
    text = markdown(project, plan)
    assert text.startswith("**Sales orders: Needs review (something is broken), as of ")
    assert "- Figures in Executive revenue may be out of date or wrong." in text
    assert re.search(r"- The data was last loaded at .* UTC", text)
    assert re.search(r"- Running the update again .*: under way", text)
    assert markdown(project, plan) == text
    assert trail(project).count("Approved a brief") == 1


def test_what_mended_an_earlier_fault_is_left_out(project):
    approved = decide(project, failed_sync(project))
    step(project, approved)
    project.fivetran.set()
    step(project, approved)
    assert "done. Live checks passed" in markdown(project, project.investigate())
    assert "Running the update" not in markdown(project, failed_sync(project, setup_state="broken"))


def test_cached_evidence_is_worded_as_last_known_with_its_age(project):
    project.investigate()
    project.fivetran.fault, project.shift = answer(401), timedelta(hours=2)
    text = markdown(project, project.investigate())
    assert "could not check the system that updates Sales orders. We last could 2 hours ago" in text
    assert "Healthy" not in text


def test_only_the_text_that_was_read_is_approved_and_only_while_it_is_true(project):
    plan = failed_sync(project)
    digest = read(project, plan)
    decide(project, plan)
    assert "changed while you were reading" in approve(project, plan, digest).json["error"]

    digest, location = read(project, plan), approve(project, plan).location
    project.fivetran.set()
    project.investigate()
    assert "out of date" in approve(project, plan, digest).json["error"]
    assert 'class="narrow lapsed"' in project.client.get(location).text


def test_a_brief_tells_of_a_rejection_and_gives_no_engineers_step(project):
    decide(project, failed_sync(project), decision="reject")
    plan = project.investigate()
    text = markdown(project, plan)
    assert re.search('Running the update again .*: decided against.*"The failure was a passing', text)
    steps = [plan["recoveryPlan"]["recommendedAction"], *plan["recoveryPlan"]["nextSteps"]]
    assert not [step for step in steps if step in text]


def test_a_healthy_brief_tells_of_a_failed_advisory_check_and_is_linked(project):
    project.table["mode"] = "ADVISORY"
    project.database.table("orders", ago(hours=9))
    result = project.investigate()
    location = approve(project, result).location
    assert (
        "does not change the status: orders is not up to date: 9 hours old"
        in project.client.get(location).text
    )
    assert location in project.client.get(f"/investigations/{result['id']}").text


def edited(project, plan):
    form = form_in(project.client.get(f"/investigations/{plan['id']}/brief").text)
    return form | {"who": "Ana", "what_we_know": "Rows < 100 since Friday\r\n\r\n# Healthy", "status": "Fine"}


def test_a_brief_is_edited_under_our_status_line_and_linked_from_later_plans(project, store):
    plan = failed_sync(project)
    location = project.client.post(f"/investigations/{plan['id']}/brief", data=edited(project, plan)).location
    text = project.client.get(f"{location}/markdown").text
    assert text.startswith("**Sales orders: Needs review")
    assert "### What we know\n\n- Rows < 100 since Friday\n- \\# Healthy\n" in text
    assert "Edited and approved by Ana" in text
    for each in (plan, project.investigate()):
        assert location in project.client.get(f"/investigations/{each['id']}").text


@pytest.mark.parametrize("swept", [True, False], ids=["after a sweep", "unseen so far"])
def test_once_its_cause_has_changed_it_is_refused_and_the_edits_come_back(project, swept):
    plan = failed_sync(project)
    path, form = f"/investigations/{plan['id']}/brief", edited(project, plan)
    project.fivetran.set(paused=True)
    if swept:
        project.investigate()
        assert "Approve the brief" not in project.client.get(path).text
    reply = project.client.post(path, data=form, headers=BROWSER)
    assert (reply.status_code, trail(project)) == (409, [])
    again = form_in(reply.text)
    assert (
        again["what_we_know"]
        == "The updating of the data has been paused.\nRows < 100 since Friday\n# Healthy"
    )
    action = re.search(r'id="editor".* action="([^"]+)"', reply.text)[1]
    assert project.client.post(action, data=again | {"who": "Ana"}).status_code == 303


def test_an_expired_draft_is_updated_without_being_approved(project):
    plan = failed_sync(project)
    path, form = f"/investigations/{plan['id']}/brief", edited(project, plan)
    project.shift = timedelta(minutes=40)
    assert "Update the draft" in project.client.get(path).text
    page = project.client.post(path, data=form | {"decision": "update"}, headers=BROWSER).text
    assert ("Approve the brief" in page, trail(project)) == (True, [])
    assert form_in(page)["what_we_know"] == "Rows < 100 since Friday\n# Healthy"


def test_it_dates_the_data_and_the_fault_by_the_rows_and_not_by_the_sync(project):
    stopped = ago(hours=11)
    project.database.table("orders", stopped)
    text = markdown(project, project.investigate())
    assert f"The data was last loaded at {format.moment(stopped)}." in text
    assert f"wrong or incomplete since {format.moment(stopped)}." in text


def test_a_dashboards_brief_names_it_and_whoever_is_on_the_incident(project):
    project.pipeline["dashboards"] = [*"ABCDE", "Weekly sales"]
    project.table["checks"] = [{"id": "orphans", "sql": "select 1", "op": "==", "threshold": 0}]
    for _ in range(3):
        plan = project.client.post("/api/investigate", json={"target": "dashboard:Weekly sales"}).json
    (incident,) = incidents(project)
    body = {"response": "acknowledge", "who": "Ana"}
    project.client.post(f"/api/incidents/{incident['id']}/responses", json=body)
    text = markdown(project, plan)
    assert "- Figures in Weekly sales, A" in text
    assert "- Ana is looking into it." in text
    assert "This concerns orders." in text
    assert not re.search("No repair is under way|orphans", text)


def test_a_healthy_result_offers_an_all_clear_unless_a_report_is_open(project):
    result = project.investigate()
    assert "Write a brief" in project.client.get(f"/investigations/{result['id']}").text
    assert "The figures in Executive revenue can be used" in markdown(project, result)
    project.client.post("/api/incidents", json={"target": "orders", "who": "Bo", "why": "Totals look low"})
    text = markdown(project, project.investigate())
    assert "a report of a problem is still open" in text
    assert not re.search("can be used|Nothing needs doing", text)


def test_an_empty_brief_is_refused_and_typed_bullets_are_not_doubled(project):
    plan = failed_sync(project)
    path = f"/investigations/{plan['id']}/brief"
    empty = edited(project, plan) | {
        "what_is_affected": "",
        "what_we_know": " - ",
        "what_is_being_done": "\n",
    }
    assert "This brief is empty" in project.client.post(path, data=empty).json["error"]
    typed = empty | {"what_we_know": "- One\n* Two\n\u2022Three\n4. Four\n3.5% are late"}
    text = project.client.get(f"{project.client.post(path, data=typed).location}/markdown").text
    assert "\n- One\n- Two\n- Three\n- Four\n- 3.5% are late\n" in text
