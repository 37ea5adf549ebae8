"""There is no sign-in, so only someone at this machine, and no other web site, may use the app."""

from urllib.parse import urlsplit

from flask import Response, abort, request

from rescue_app.sources import is_loopback

_PROXY_HEADERS = ("forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def refuse_outsiders() -> None:
    names = [name.lower() for name, _ in request.headers]
    if any(name in _PROXY_HEADERS or name.startswith("x-forwarded-") for name in names):
        abort(403, "Requests through a proxy are refused, because there is no sign-in. Use an SSH tunnel.")
    if not is_loopback(request.remote_addr or ""):
        abort(403, "Only requests from this machine are served, because there is no sign-in.")
    # A hostile site can point its own name at 127.0.0.1, and would then count as same-origin.
    if not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        abort(400, "The Host header must be localhost or a loopback address.")
    if request.method not in ("GET", "HEAD", "OPTIONS") and _is_cross_origin():
        abort(403, "Cross-origin writes are refused.")


def _is_cross_origin() -> bool:
    # Scripts send neither header; a browser sends at least one with every write.
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    return site not in (None, "same-origin", "none") or origin not in (None, request.host_url.rstrip("/"))


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        # A stored copy of a page would keep a green that has since expired.
        response.headers["Cache-Control"] = "no-store"
    return response
