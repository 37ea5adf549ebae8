"""OpenID Connect, through Authlib."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from flask import Blueprint, Flask, abort, current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from rescue_app import outbound
from rescue_app.config import Settings
from rescue_app.web.access import role_of
from rescue_app.web.context import application

routes = Blueprint("sign_in", __name__, url_prefix="/auth")

_PROVIDER = "rescue.provider"
_SESSION_LIFE, _CALL_DEADLINE = timedelta(hours=12), timedelta(seconds=10)


def install(app: Flask, settings: Settings) -> None:
    oidc = settings.auth and settings.auth.oidc
    if not oidc:
        return
    from authlib.integrations.flask_client import FlaskOAuth2App, OAuth
    from authlib.integrations.requests_client import OAuth2Session

    class BoundedSession(OAuth2Session):
        def get_adapter(self, url: str) -> outbound.BoundedAdapter:
            return outbound.BoundedAdapter(_CALL_DEADLINE, max_bytes=2**20)

    class Provider(FlaskOAuth2App):
        client_cls = BoundedSession

    app.config.update(
        SECRET_KEY=oidc.session_secret.get_secret_value(),
        SESSION_COOKIE_NAME="rescue_session",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.public_url.startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=_SESSION_LIFE,
    )
    app.extensions[_PROVIDER] = OAuth(app).register(
        "provider",
        client_cls=Provider,
        client_id=oidc.client_id,
        client_secret=oidc.client_secret.get_secret_value(),
        server_metadata_url=f"{oidc.issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256"},
    )
    app.register_blueprint(routes)


@contextmanager
def _provider() -> Iterator[Any]:
    from authlib.integrations.base_client import OAuthError

    redact, provider = application().redact, current_app.extensions[_PROVIDER]
    try:
        yield provider
    except HTTPException:
        raise
    except Exception as error:  # Authlib lets a malformed reply surface as almost anything
        refused = isinstance(error, OAuthError) and request.endpoint == "sign_in.finish"
        lead = "Sign-in failed" if refused else "The identity provider could not be used"
        abort(401 if refused else 502, f"{lead}: {redact.line(error, 200)}")


@routes.get("/sign-in")
def start() -> ResponseReturnValue:
    wanted = request.args.get("next", "")
    # Only a path of ours, or the link could send someone to another site.
    session["next"] = wanted if re.fullmatch(r"/(?![/\\])[!-~]{0,500}", wanted) else "/"
    with _provider() as provider:
        response: ResponseReturnValue = provider.authorize_redirect(
            application().settings.public_url + url_for(".finish")
        )
    return response


@routes.get("/callback")
def finish() -> ResponseReturnValue:
    with _provider() as provider:
        token = provider.authorize_access_token()
        if "id_token" not in token:
            abort(401, "Sign-in failed: the provider sent no ID token.")
        claims = token["userinfo"]
        if "email_verified" not in claims and "userinfo_endpoint" in provider.server_metadata:
            claims = provider.userinfo(token=token)
    auth, wanted = application().settings.auth, session.get("next", "/")
    assert auth is not None
    session.clear()
    key = next((key for key in _keys(claims) if role_of(auth, key)), None)
    if key is None:
        tried = application().redact.line(" or ".join(_keys(claims)))
        abort(401, f"You are not on the list. Ask for {tried} to be added to auth.oidc.users.")
    session.permanent, session["key"] = True, key
    return redirect(wanted)


def _keys(claims: Mapping[str, Any]) -> Iterator[str]:
    # Some providers let people type in any address, so only a verified one identifies anyone.
    email = claims.get("email")
    if (
        claims.get("email_verified") in (True, "true")
        and isinstance(email, str)
        and re.fullmatch(r"[!-9;-~]+", email)
    ):
        yield email.lower()
    yield f"sub:{claims['sub']}"


@routes.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for(".signed_out"), 303)


@routes.get("/signed-out")
def signed_out() -> str:
    return render_template("error.html", name="Signed out", message="You have signed out of Pipeline Rescue.")
