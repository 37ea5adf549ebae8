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
from rescue_app.web import sign_in as sign_in_routes
from tests.support.openid import openid_provider
from tests.support.programs import free_port, serving
from tests.support.recovery import failed_sync
from tests.support.servers import LoopbackServer, answer, drip_body

VIEWER, RESPONDER = "v" * 32, "r" * 32
USERS = {
    "1": {"email": "Responder@Example.com", "email_verified": True},
    "2": {"email": "responder@example.com", "email_verified": False},
    "3": {"email": "stranger@example.com", "email_verified": True},
    "4": {},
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

    investigating = {"/api/investigate", "/investigate", "/pipelines/<pipeline_id>/investigate"}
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


def test_a_callback_from_another_browser_is_refused(project):
    callback = callback_for(project, "1")
    project.client.delete_cookie("rescue_session")
    assert project.client.get(callback).status_code == 401
    assert project.client.get("/api/pipelines").status_code == 401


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


def test_a_browser_signs_in_and_out_and_the_black_box_check_takes_a_token(page, project):
    port = free_port()
    project.settings["public_url"] = url = f"http://127.0.0.1:{port}"
    with serving("serve", "--config", project.write(), port=port):
        page.route(re.compile(r"^https?://(?!localhost|127\.0\.0\.1)"), lambda route: route.abort())
        page.goto(f"{url}/pipelines/orders")
        page.locator("input[name=sub]").first.fill("1")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Investigate").click()
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Signed out")

        project.fivetran.fault = answer(401)
        check = [sys.executable, Path(__file__).parents[2] / "blackbox/false_green.py", "--url", url]
        codes = [
            subprocess.run(check, env={"PIPELINE_RESCUE_TOKEN": token}, timeout=60).returncode
            for token in (VIEWER, "")
        ]
        assert codes == [0, 2]
