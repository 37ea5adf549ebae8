"""Sign-in against an OpenID provider that really runs here."""

import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from rescue_app.config import ConfigError, load_settings
from rescue_app.store import StoreError
from rescue_app.store.sessions import SessionStore, UnsavedSignOuts
from rescue_app.web import create_app
from rescue_app.web.auth import sign_in as sign_in_routes
from tests.support.forms import BROWSER, form_in
from tests.support.openid import openid_provider
from tests.support.programs import eventually, free_port, serving
from tests.support.recovery import failed_sync
from tests.support.servers import LoopbackServer, answer, drip_body

VIEWER, RESPONDER = "v" * 32, "r" * 32
USERS = {
    "1": {"email": "Responder@Example.com", "email_verified": True},
    "2": {"email": "responder@example.com", "email_verified": False},
    "3": {"email": "stranger@example.com", "email_verified": True},
    "4": {},
    "entra": {"email": "responder@example.com", "xms_edov": True},
    "entra-text": {"email": "responder@example.com", "xms_edov": "1"},
    "entra-unverified": {"email": "responder@example.com", "xms_edov": False},
    "entra-unverified-text": {"email": "responder@example.com", "xms_edov": "0"},
    "entra-no-claim": {"email": "responder@example.com"},
}


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with openid_provider(tmp_path_factory.mktemp("provider"), USERS) as url:
        yield url


@pytest.fixture(autouse=True)
def oidc(project, issuer):
    users = {"responder@example.com": "responder", "sub:4": "viewer"}
    oidc = {
        "issuer": issuer,
        "client_id": "rescue",
        "client_secret": "planted",
        "session_secret": "s" * 32,
        "users": users,
    }
    tokens = {"monitor": {"token": VIEWER}, "bot": {"token": RESPONDER, "role": "responder"}}
    project.settings.update(public_url="http://localhost", auth={"oidc": oidc, "tokens": tokens})
    return oidc


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def callback_for(project, sub, next_page="/audit"):
    to_provider = project.client.get("/auth/sign-in", query_string={"next": next_page}).location
    return requests.post(to_provider, {"sub": sub}, allow_redirects=False, timeout=30).headers["Location"]


def sign_in(project, sub, **options):
    return project.client.get(callback_for(project, sub, **options))


def every_route(project):
    examples = {
        "kind": "metrics",
        "action": "sync",
        "version": "1",
        "filename": "app.js",
        "connector": "fivetran",
    }
    for rule in project.client.application.url_map.iter_rules():
        path = re.sub(r"<(?:[^<>]*:)?(\w+)>", lambda found: examples.get(found[1], "0" * 16), rule.rule)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            yield method, rule.rule, path


def test_every_route_is_closed_unless_listed(project):
    replies = {rule: project.client.open(path, method=method) for method, rule, path in every_route(project)}
    assert len(replies) > 35
    assert {rule for rule, reply in replies.items() if "Sign in, or send an API token" not in reply.text} == {
        "/healthz",
        "/static/<path:filename>",
        "/auth/sign-in",
        "/auth/callback",
        "/auth/sign-out",
        "/auth/signed-out",
        "/webhooks/<connector>",
    }
    assert project.fivetran.requests == []


def test_a_viewer_can_only_read_investigate_and_report(project):
    def allowed(token):
        writes = ((rule, path) for method, rule, path in every_route(project) if method == "POST")
        return {
            rule
            for rule, path in writes
            if project.client.post(path, headers=bearer(token)).status_code != 403
        }

    investigating = {
        "/api/investigate",
        "/targets/investigate",
        "/investigate",
        "/nodes",
        "/pipelines/<pipeline_id>/investigate",
    }
    assert allowed(VIEWER) == investigating | {
        "/incidents",
        "/api/incidents",
        "/auth/sign-out",
        "/webhooks/<connector>",
    }
    assert len(allowed(RESPONDER)) == sum(method == "POST" for method, _, _ in every_route(project))


@pytest.mark.parametrize("token", ["", "wrong", VIEWER[:-1], "é" * 32])
def test_a_wrong_token_is_refused(project, token):
    assert project.client.get("/api/pipelines", headers=bearer(token)).status_code == 401


def test_an_approval_carries_the_signed_in_identity_not_a_typed_one(project):
    project.settings["connectors"]["fivetran"]["actions"] = ["sync"]
    assert sign_in(project, "1").location == "/audit"
    body = {"action": "sync", "decision": "approve", "who": "someone else", "why": "Retry"}
    reply = project.client.post(f"/api/investigations/{failed_sync(project)['id']}/decisions", json=body)
    assert reply.json["recovery"]["who"] == "responder@example.com"


@pytest.mark.parametrize(
    ("sub", "status"), [("2", 401), ("3", 401), ("4", 200)], ids=["unverified", "unlisted", "by subject"]
)
def test_only_those_on_the_list_get_in(project, sub, status):
    sign_in(project, sub)
    assert project.client.get("/api/pipelines").status_code == status


@pytest.mark.parametrize("sub", [sub for sub in USERS if sub.startswith("entra")])
def test_entra_vouches_for_an_email_with_its_own_claim(project, sub):
    sign_in(project, sub)
    assert project.client.get("/api/pipelines").status_code == (
        200 if sub in ("entra", "entra-text") else 401
    )


def copy_of_cookie(project):
    """A client of another worker on the same store, holding the cookie as it is now."""
    other = create_app(project.app).test_client()
    other.set_cookie("rescue_session", project.client.get_cookie("rescue_session").value)
    return other


def gets_in(client):
    return {200: True, 401: False}[client.get("/api/pipelines").status_code]


def break_store(monkeypatch, *calls):
    def fail(*_):
        raise StoreError("disk I/O error")

    for call in calls:
        monkeypatch.setattr(SessionStore, call, fail)


def test_signing_out_ends_every_copy_of_the_cookie_and_no_other_session(project):
    sign_in(project, "1")
    another_browser = copy_of_cookie(project)
    project.client.delete_cookie("rescue_session")
    sign_in(project, "1")
    replaced = copy_of_cookie(project)
    sign_in(project, "1")
    copy, cookie = copy_of_cookie(project), project.client.get_cookie("rescue_session")
    assert gets_in(copy)
    project.client.post("/auth/sign-out")
    assert [gets_in(each) for each in (copy, replaced, another_browser)] == [False, False, True]
    assert copy.post("/api/investigate").status_code == 401
    project.restart()
    project.client.set_cookie(cookie.key, cookie.value)
    assert not gets_in(project.client)


def test_a_session_cannot_be_stretched_by_having_its_cookie_signed_again(project):
    sign_in(project, "1")
    project.shift = timedelta(hours=11)
    project.client.get("/auth/sign-in")
    assert gets_in(project.client)
    project.shift = timedelta(hours=13)
    assert not gets_in(project.client)


def test_without_the_store_people_on_call_can_look_and_an_old_cookie_cannot(project, monkeypatch):
    sign_in(project, "1")
    signed_out = copy_of_cookie(project)
    project.client.post("/auth/sign-out")
    sign_in(project, "1")
    idle = copy_of_cookie(project)
    project.shift = timedelta(minutes=10)
    assert gets_in(project.client)

    break_store(monkeypatch, "has_ended", "end")
    assert [gets_in(each) for each in (project.client, signed_out, idle)] == [True, False, False]
    project.shift = timedelta(hours=1)
    assert project.client.post("/api/investigate").status_code == 200
    assert project.client.post(f"/incidents/{'0' * 16}").status_code == 503
    project.restart()
    sign_in(project, "1")
    assert gets_in(project.client)


def test_a_sign_out_that_cannot_be_saved_says_so_and_is_saved_later(project, monkeypatch):
    sign_in(project, "1")
    elsewhere, cookie = copy_of_cookie(project), project.client.get_cookie("rescue_session")
    with monkeypatch.context() as outage:
        break_store(outage, "end")
        assert "cannot be written" in project.client.post("/auth/sign-out", follow_redirects=True).text
        project.client.set_cookie(cookie.key, cookie.value)
        assert not gets_in(project.client)
        assert not gets_in(elsewhere)
    eventually(lambda: not UnsavedSignOuts(project.app.settings.store).ids())
    assert not gets_in(elsewhere)


def test_a_sign_out_that_a_stopped_process_could_not_save_holds_and_is_saved(project):
    sign_in(project, "1")
    cookie = project.client.get_cookie("rescue_session")
    with project.client.session_transaction() as session:
        session_id = session["id"]
    UnsavedSignOuts(project.app.settings.store).keep(session_id)
    project.restart()
    project.client.set_cookie(cookie.key, cookie.value)
    assert not gets_in(project.client)
    eventually(lambda: project.app.store.sessions.has_ended(session_id))


def test_a_sign_in_link_that_is_used_again_says_so(project):
    callback = callback_for(project, "1")
    assert project.client.get(callback).status_code == 302
    again = project.client.get(callback)
    assert (again.status_code, "already used" in again.text, "CSRF" in again.text) == (401, True, False)


def test_a_callback_from_another_browser_is_refused(project):
    callback = callback_for(project, "1")
    other = create_app(project.app).test_client()
    assert other.get(callback).status_code == 401
    assert not gets_in(other)


@pytest.mark.parametrize("order", [1, -1])
def test_links_opened_while_signed_out_each_land_on_their_own_page(project, order):
    pages = [f"/incidents/{digit * 16}" for digit in "123"]
    callbacks = {page: callback_for(project, "1", page) for page in pages}
    assert project.client.get_cookie("rescue_session") is None  # tabs that open at once would race on it
    for page in pages[::order]:
        assert project.client.get(callbacks[page]).location == page
    assert gets_in(project.client)
    assert project.client.get(callbacks[pages[0]]).status_code == 401


def test_a_note_survives_the_end_of_a_sign_in(project):
    sign_in(project, "1")
    note = {"subject": "pipeline orders", "why": "Totals look low"}
    project.shift = timedelta(hours=13)
    refusal = project.client.post("/incidents", data=note, headers=BROWSER)
    assert refusal.status_code == 401
    assert "Your sign-in has ended" in refusal.text
    sign_in(project, "1")
    saved = project.client.post("/incidents", data=form_in(refusal.text, "/incidents"), follow_redirects=True)
    assert "Totals look low" in saved.text


@pytest.mark.parametrize(
    "elsewhere", ["https://other.invalid", "//other.invalid", "/\\other.invalid", "/\t/other.invalid"]
)
def test_sign_in_never_leads_to_another_site(project, elsewhere):
    assert sign_in(project, "1", next_page=elsewhere).location == "/"


def test_a_session_ends_when_its_user_is_taken_off_the_list(project, oidc):
    sign_in(project, "1")
    cookie = project.client.get_cookie("rescue_session")
    assert cookie.http_only
    assert cookie.expires <= datetime.now(UTC) + timedelta(hours=12)
    for status in (200, 401):
        project.restart()
        project.client.set_cookie(cookie.key, cookie.value)
        assert project.client.get("/api/pipelines").status_code == status
        oidc["users"].pop("responder@example.com", None)


def test_behind_a_proxy_our_own_origin_may_write_and_no_other(project):
    project.settings["public_url"] = "https://rescue.invalid"
    proxied = bearer(VIEWER) | {"X-Forwarded-For": "203.0.113.9"}
    for origin, status in (("https://rescue.invalid", 200), ("https://other.invalid", 403)):
        assert (
            project.client.post("/api/investigate", headers=proxied | {"Origin": origin}).status_code
            == status
        )


@pytest.mark.parametrize(
    "fault", [answer(500), answer(200, b"<html>"), answer(200, {}), answer(200, []), drip_body]
)
def test_a_broken_provider_is_named(project, oidc, monkeypatch, fault):
    monkeypatch.setattr(sign_in_routes, "_CALL_DEADLINE", timedelta(seconds=1))
    with LoopbackServer(fault) as provider:
        oidc["issuer"] = provider.url
        assert project.client.get("/auth/sign-in").status_code == 502


@pytest.mark.parametrize(
    ("edit", "hint"),
    [
        (lambda settings: settings.pop("public_url"), "Add `public_url`"),
        (lambda settings: settings.update(auth={}), "Nobody could sign in"),
        (lambda settings: settings.update(auth=None), "no value"),
        (lambda settings: settings["auth"]["tokens"]["bot"].update(token="short"), "at least 32"),
        (lambda settings: settings["auth"]["oidc"].update(users={}), "cannot be empty"),
    ],
)
def test_settings_that_would_leave_it_open_or_unusable_are_refused(project, edit, hint):
    edit(project.settings)
    with pytest.raises(ConfigError, match=hint):
        load_settings(project.write())


@pytest.mark.slow
def test_a_browser_signs_in_and_out_and_the_black_box_check_takes_a_token(page, project):
    port = free_port()
    project.settings["public_url"] = url = f"http://127.0.0.1:{port}"
    with serving("serve", "--config", project.write(), port=port):
        page.route(re.compile(r"^https?://(?!localhost|127\.0\.0\.1)"), lambda route: route.abort())
        page.goto(f"{url}/pipelines/orders")
        page.locator("input[name=sub]").first.fill("1")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Investigate").click()
        expect(page.locator("#top")).to_contain_text("responder@example.com Responder", use_inner_text=True)
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Signed out")

        project.fivetran.fault = answer(401)
        check = [sys.executable, Path(__file__).parents[2] / "blackbox/false_green.py", "--url", url]
        codes = [
            subprocess.run(check, env={"PIPELINE_RESCUE_TOKEN": token}, timeout=60).returncode
            for token in (VIEWER, "")
        ]
        assert codes == [0, 2]
