"""OpenID Connect, through Authlib."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from flask import Blueprint, Flask, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from rescue_app.runtime.http_transport import BoundedAdapter
from rescue_app.services.application import Application
from rescue_app.web.auth.access import role_of
from rescue_app.web.auth.sessions import EXTENSION, LIFE, Sessions, sessions
from rescue_app.web.context import application

routes = Blueprint("sign_in", __name__, url_prefix="/auth")

_PROVIDER = "rescue.provider"
_CALL_DEADLINE = timedelta(seconds=10)
# Microsoft Entra sends only the second ("email domain owner verified"), and only in the ID token.
_VERIFIED_CLAIMS = ("email_verified", "xms_edov")


def install(app: Flask, served: Application) -> None:
    settings = served.settings
    oidc = settings.auth and settings.auth.oidc
    if not oidc:
        return
    from authlib.integrations.flask_client import FlaskOAuth2App, OAuth
    from authlib.integrations.requests_client import OAuth2Session

    from rescue_app.web.auth.attempts import Attempts

    class BoundedSession(OAuth2Session):
        def get_adapter(self, url: str) -> BoundedAdapter:
            return BoundedAdapter(_CALL_DEADLINE, max_bytes=2**20)

    class Provider(FlaskOAuth2App):
        client_cls = BoundedSession

    app.config.update(
        SECRET_KEY=oidc.session_secret.get_secret_value(),
        SESSION_COOKIE_NAME="rescue_session",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.public_url.startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=LIFE,
    )
    app.extensions[_PROVIDER] = provider = OAuth(app).register(
        "provider",
        client_cls=Provider,
        client_id=oidc.client_id,
        client_secret=oidc.client_secret.get_secret_value(),
        server_metadata_url=f"{oidc.issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256"},
    )
    provider.framework = Attempts("provider")
    app.extensions[EXTENSION] = Sessions(served)
    app.register_blueprint(routes)


@contextmanager
def _provider() -> Iterator[Any]:
    from authlib.integrations.base_client import MismatchingStateError, OAuthError

    redact, provider = application().redact, current_app.extensions[_PROVIDER]
    try:
        yield provider
    except HTTPException:
        raise
    except MismatchingStateError:
        abort(401, "This sign-in link was already used, has expired, or is another browser's. Sign in again.")
    except Exception as error:  # Authlib lets a malformed reply surface as almost anything
        refused = isinstance(error, OAuthError) and request.endpoint == "sign_in.finish"
        lead = "Sign-in failed" if refused else "The identity provider could not be used"
        abort(401 if refused else 502, f"{lead}: {redact.line(error, 200)}")


@routes.get("/sign-in")
def start() -> ResponseReturnValue:
    wanted = request.args.get("next", "")
    # Only a path of ours, or the link could send someone to another site.
    g.wanted_page = wanted if re.fullmatch(r"/(?![/\\])[!-~]{0,500}", wanted) else "/"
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
        if claims.keys().isdisjoint(_VERIFIED_CLAIMS) and "userinfo_endpoint" in provider.server_metadata:
            claims = provider.userinfo(token=token)
    auth = application().settings.auth
    assert auth is not None
    sessions().end()  # or a copy of the cookie that this one replaces would outlive the next sign-out
    key = next((key for key in _keys(claims) if role_of(auth, key)), None)
    if key is None:
        tried = application().redact.line(" or ".join(_keys(claims)))
        abort(401, f"You are not on the list. Ask for {tried} to be added to auth.oidc.users.")
    sessions().begin(key)
    return redirect(g.wanted_page)


def _keys(claims: Mapping[str, Any]) -> Iterator[str]:
    # Some providers let people type in any address, so only a verified one identifies anyone.
    email = claims.get("email")
    verified = next((claims[name] for name in _VERIFIED_CLAIMS if name in claims), False)
    # Both claims are documented as booleans, but some providers send them as text.
    if verified in (True, "true", "1") and isinstance(email, str) and re.fullmatch(r"[!-9;-~]+", email):
        yield email.lower()
    yield f"sub:{claims['sub']}"


@routes.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    return redirect(url_for(".signed_out", unsaved=None if sessions().end() else 1), 303)


@routes.get("/signed-out")
def signed_out() -> str:
    message = "You have signed out of Pipeline Rescue."
    if "unsaved" in request.args:
        message += (
            " The store cannot be written, so a copy of this browser's cookie may work on another machine"
            " that serves this app, until the store is back."
            " If someone may have one, change auth.oidc.session_secret and restart."
        )
    return render_template("error.html", name="Signed out", message=message)
