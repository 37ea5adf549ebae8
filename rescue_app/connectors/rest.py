"""Requests to a vendor: brief retries, Retry-After, and failures in words an engineer can act on."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

import requests

from rescue_app.connectors.base import Toolkit
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.core.evidence import Obstacle
from rescue_app.runtime import http
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceError, SubjectError
from rescue_app.runtime.redaction import Redactor
from rescue_app.runtime.retries import attempts

PLAIN_JSON = "application/json"
MAX_REPLY_MIB = 16
_PAUSES = (0.1, 0.3)  # seconds before the second and third attempts
_TEMPORARY_FAULTS = (408, 500, 502, 503, 504)
# Quotas roll over within an hour, so a longer wait is a mistake that would leave us blind.
_LONGEST_HOLD = timedelta(hours=1)
# Left by a vendor that cuts a message in the middle of an emoji. The parser would refuse the whole reply.
_LONE_SURROGATE = re.compile(
    rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f][0-9a-f]{2})", re.IGNORECASE
)


@dataclass(frozen=True)
class Api:
    vendor: str
    advice: Mapping[int, str]  # by HTTP status
    error_message: Callable[[bytes], str]
    accept: str = PLAIN_JSON
    change_advice: Mapping[int, str] = field(default_factory=dict)  # where a write needs other advice
    header: str = "Authorization"  # the header that carries the credentials
    cooldown: timedelta | None = None  # after a 429 that has no Retry-After
    max_reply_mib: int = MAX_REPLY_MIB


class Rejected(SourceError):
    """The vendor answered 401."""


class BadRequest(SourceError):
    """The vendor answered 400."""


class Forbidden(SubjectError):
    """The vendor answered 403."""


def _obstacle(status: int) -> Obstacle | None:
    if status == 429:
        return Obstacle.RATE_LIMITED
    return Obstacle.VENDOR_DOWN if status >= 500 else None


class RestClient:
    def __init__(self, api: Api, base_url: str, tools: Toolkit) -> None:
        self._api, self._vendor, self._base_url = api, api.vendor, base_url
        self._hold, self._redact, self._clock = tools.hold, tools.redact, tools.clock

    def read(
        self,
        path: str,
        authorization: str | None,
        deadline: Deadline,
        *,
        accept: str | None = None,
        query: Mapping[str, str] | None = None,
        post: object = None,
    ) -> tuple[datetime, bytes]:
        """Return the body of a 200, and when the successful attempt began.

        A `post` must be safe to repeat.
        """
        request = self._request("GET" if post is None else "POST", path, authorization, post, accept)
        request.params = dict(query or {})
        for _ in attempts(_PAUSES, deadline):
            self.wait_out_hold(deadline)
            asked_at, obstacle = self._clock(), None
            try:
                reply = self._send(request, deadline)
            except http.Unreachable as error:
                failure = (
                    f"Could not reach {self._vendor}: {self._outside(error, authorization, 300)}. "
                    f"Check the network, base_url and {self._vendor}'s status."
                )
            else:
                if reply.status == 200 or (reply.status == 201 and post is not None):
                    return asked_at, reply.body
                failure, obstacle = self._describe(reply, authorization), _obstacle(reply.status)
                if reply.status in (400, 401):
                    raise (BadRequest if reply.status == 400 else Rejected)(failure)
                if reply.status in (403, 404):
                    raise (Forbidden if reply.status == 403 else SubjectError)(failure)
                if not self._note_retry_after(reply) and reply.status not in _TEMPORARY_FAULTS:
                    break
        raise SourceError(failure, obstacle)

    def change(
        self, method: str, path: str, authorization: str | None, body: object, deadline: Deadline
    ) -> bytes | Receipt:
        """Send a write once. Return the body on success, or else a receipt that says what is known."""
        try:
            self.wait_out_hold(deadline)
        except SourceError as error:
            return Receipt(Delivery.REFUSED, str(error))
        try:
            reply = self._send(self._request(method, path, authorization, body), deadline)
        except SourceError as error:
            return Receipt(Delivery.UNKNOWN, str(error))
        except http.Unreachable as error:
            cause = self._outside(error, authorization, 300)
            return Receipt(Delivery.UNKNOWN, f"The connection failed: {cause}.")
        if reply.status < 300:
            return reply.body
        self._note_retry_after(reply)
        # A server can answer 500 to a change that it has made.
        turned_down = reply.status < 500 and reply.status != 408
        delivery = Delivery.REFUSED if turned_down else Delivery.UNKNOWN
        return Receipt(delivery, self._describe(reply, authorization, is_change=True))

    def wait_out_hold(self, deadline: Deadline) -> None:
        until = self._hold.until()
        wait = (until - self._clock()).total_seconds() if until else 0
        # A hold further off than any we set comes from a clock that has since been set back.
        if until is None or not 0 < wait <= _LONGEST_HOLD.total_seconds():
            return
        if wait > deadline.remaining / 2:
            raise SourceError(
                f"{self._vendor} is rate-limiting this account (HTTP 429 or 503) and asked for no calls "
                f"before {until:%H:%M:%S} UTC. The quota is shared with your other tools.",
                Obstacle.RATE_LIMITED,
            )
        time.sleep(wait)

    def _request(
        self, method: str, path: str, authorization: str | None, body: object, accept: str | None = None
    ) -> requests.Request:
        # Always pass `auth`, or requests would take credentials from ~/.netrc.
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if authorization:
                request.headers[self._api.header] = authorization
            return request

        headers = {"Accept": accept or self._api.accept}
        return requests.Request(method, self._base_url + path, headers=headers, json=body, auth=sign)

    def _send(self, request: requests.Request, deadline: Deadline) -> http.Reply:
        try:
            reply = http.send(request, deadline, self._api.max_reply_mib * 2**20)
        except http.TimedOut:
            raise deadline.missed_by(self._vendor) from None
        except http.TooLarge:
            raise SourceError(
                f"{self._vendor}'s reply is over {self._api.max_reply_mib} MiB. Check base_url."
            ) from None
        return replace(reply, body=_LONE_SURROGATE.sub(rb"\\ufffd", reply.body))

    def _outside(self, text: object, authorization: str | None, limit: int) -> str:
        # A token issued at run time is not among the secrets that the settings hold.
        without_token = Redactor((authorization or "").split()[1:])(str(text))
        return self._redact.line(without_token, limit).rstrip(".")

    def _describe(self, reply: http.Reply, authorization: str | None, *, is_change: bool = False) -> str:
        message = self._outside(self._api.error_message(reply.body), authorization, 200)
        if 300 <= reply.status < 400:
            advice = "Redirects are not followed; check base_url."
        else:
            known = {**self._api.advice, **(self._api.change_advice if is_change else {})}
            advice = known.get(reply.status, f"Check {self._vendor}'s status page.")
        return f"{self._vendor} answered HTTP {reply.status}{f' ({message})' if message else ''}. {advice}"

    def _note_retry_after(self, reply: http.Reply) -> bool:
        header, now = reply.headers.get("Retry-After", "").strip(), self._clock()
        if reply.status not in (429, 503):
            return False
        try:
            if header.replace(".", "", 1).isdecimal():
                wait = timedelta(seconds=min(float(header), _LONGEST_HOLD.total_seconds()))
            else:
                when = parsedate_to_datetime(header)
                wait = when.replace(tzinfo=when.tzinfo or UTC) - now
        except (ValueError, OverflowError):
            if reply.status != 429 or self._api.cooldown is None:
                return False
            wait = self._api.cooldown
        self._hold.extend(now + min(wait, _LONGEST_HOLD))
        return True
