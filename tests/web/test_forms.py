"""Nothing that a person typed is dropped, altered or saved twice."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rescue_app.store import StoreError
from rescue_app.store.submissions import SubmissionStore
from rescue_app.web import create_app, forms
from tests.support.fivetran import API_SECRET
from tests.support.forms import BROWSER, form_in
from tests.support.recovery import failed_sync

TEXT = 'Rows < 100 & "falling":\n  SELECT *  FROM t </textarea> \U0001f469\u200d\U0001f4bb'


@pytest.fixture
def incident(project):
    report = {"subject": "pipeline orders", "who": "Ana", "why": "Totals look low"}
    return lambda: project.client.post("/incidents", data=report).location


def note_on(project, path, text=TEXT):
    token = re.search(r'name="once" value="(\w+)"', project.client.get(path).text)[1]
    return {"once": token, "response": "note", "who": "Bo", "why": text.replace("\n", "\r\n")}


def notes(project, path):
    return [e["detail"] for e in project.client.get(f"/api{path}").json["timeline"] if e["what"] == "Note"]


def test_one_form_sent_to_several_workers_at_once_is_saved_once_and_as_typed(project, store, incident):
    path = incident()
    form, workers = note_on(project, path), [create_app(project.app).test_client() for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda worker: worker.post(path, data=form), workers))
    assert {(reply.status_code, reply.location) for reply in replies} == {(303, path)}
    assert notes(project, path) == [TEXT]


def test_the_same_words_from_a_new_page_and_new_words_from_the_same_page_both_count(project, incident):
    path = incident()
    first = note_on(project, path, "Still waiting")
    for form in (first, first | {"why": "Found it"}, note_on(project, path, "Still waiting")):
        project.client.post(path, data=form)
    assert notes(project, path) == ["Still waiting", "Found it", "Still waiting"]


@pytest.mark.parametrize(
    ("path", "form", "message"),
    [
        ("{incident}", {"response": "note", "why": " "}, "Fill in the note, for"),
        ("/incidents", {"subject": "pipeline orders"}, "Fill in what looks wrong, for"),
        ("/incidents", {"why": "Low"}, "Choose which"),
        ("/maintenance", {"targets": "orders", "duration": "1h"}, "Fill in what is being done, for"),
        ("/maintenance", {"targets": " , ", "duration": "1h", "why": "Upgrade"}, "Fill in the targets."),
        ("/maintenance", {"targets": "orders", "why": "Upgrade"}, "Fill in for how long"),
        ("{plan}/fixes", {"who": ""}, "Fill in your name and what you did, for"),
        ("{plan}/fixes", {"who": "x" * 101, "why": "Restarted it"}, "Shorten your name."),
    ],
)
def test_a_refusal_names_only_the_field_that_is_at_fault(project, incident, path, form, message):
    path = path.format(plan=f"/investigations/{failed_sync(project)['id']}", incident=incident())
    reply = project.client.post(path, data={"who": "Bo"} | form)
    assert (reply.status_code, reply.json["error"][: len(message)]) == (422, message)


def test_only_a_secret_is_taken_out(project, incident):
    path = incident()
    project.client.post(path, data=note_on(project, path, f"It was  {API_SECRET}."))
    assert notes(project, path) == ["It was  [redacted]."]


@pytest.mark.parametrize(
    ("fault", "reason"), [({"who": ""}, "Fill in your name,"), ({"why": "x " * 2100}, "4000")]
)
def test_a_refused_form_comes_back_as_typed_and_can_be_sent_again(project, incident, fault, reason):
    path = incident()
    headers, sent = BROWSER | {"Referer": f"http://localhost{path}"}, note_on(project, path) | fault
    page = project.client.post(path, data=sent, headers=headers).text
    assert "That was not saved" in page
    assert reason in page
    assert f'href="http://localhost{path}"' in page
    again = form_in(page, path)
    assert again["why"] == fault.get("why", TEXT).strip()
    project.client.post(path, data=again | {"who": "Bo", "why": TEXT})
    assert notes(project, path) == [TEXT]


def test_a_refusal_by_the_state_of_things_keeps_the_text(project):
    path = f"/investigations/{failed_sync(project)['id']}/actions/sync"
    project.fivetran.set()
    project.investigate()
    sent = {"decision": "reject", "who": "Bo", "why": TEXT}
    for _ in range(2):
        reply = project.client.post(path, data=sent, headers=BROWSER)
        assert (reply.status_code, "Conflict" in reply.text, "out of date" in reply.text) == (
            409,
            False,
            True,
        )
        assert form_in(reply.text, path).items() >= sent.items()


@pytest.mark.parametrize(("failing", "saved"), [("claim", []), ("finish", [TEXT])])
def test_a_failing_store_loses_no_text_and_saves_none_twice(project, incident, monkeypatch, failing, saved):
    def fail(*_):
        raise StoreError("disk I/O error")

    path = incident()
    monkeypatch.setattr(SubmissionStore, failing, fail)
    monkeypatch.setattr(forms, "_WAITS", 2)
    form = note_on(project, path)
    page = [project.client.post(path, data=form, headers=BROWSER) for _ in range(2)][-1].text
    assert form_in(page, path)["why"] == TEXT
    assert notes(project, path) == saved


def test_another_sites_form_is_not_offered_for_sending(project, incident):
    path = incident()
    headers = BROWSER | {"Origin": "https://other.invalid"}
    reply = project.client.post(path, data=note_on(project, path), headers=headers)
    assert (reply.status_code, "<form" in reply.text) == (403, False)


def test_every_form_that_saves_something_counts_once_and_cuts_no_text_short():
    repeatable = r"data-progress|sign_out|ask_model"
    for template in (Path(__file__).parents[2] / "templates").rglob("*.html"):
        for form in re.findall(r'(?s)<form[^>]*method="post".*?</form>', template.read_text()):
            assert re.search(rf"once\(\)|signature_fields\(|{repeatable}", form), template
            assert "maxlength" not in form, template
