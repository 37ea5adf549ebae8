"""Requests to Fivetran: brief retries, Retry-After, and failures in words an engineer can act on."""

import base64
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

import requests

from rescue_app import outbound
from rescue_app.connectors.base import Hold
from rescue_app.connectors.fivetran import replies
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.redaction import Redactor
from rescue_app.sources import Clock, Deadline, SourceError

# With no version named, the one served can depend on the account's age.
VERSIONED_JSON = "application/json;version=2"
PLAIN_JSON = "application/json"
MAX_REPLY_MIB = 16
_PAUSES = (0.1, 0.3)  # seconds before the second and third attempts
_PASSING_FAULTS = (408, 500, 502, 503, 504)
# Fivetran's quotas roll over within an hour, so a longer wait is a mistake that would leave us blind.
_LONGEST_HOLD = timedelta(hours=1)
_ADVICE = {
    401: "Check api_key and api_secret; making a new key disables the old one.",
    402: "Check the account's plan and billing.",
    403: "Give the key read access to this connection.",
    404: "Check the connection id and base_url, and that the key can see the connection.",
    429: "The account's API quota, shared with your other tools, is used up.",
}


def basic_token(key: str, secret: str) -> str:
    return base64.b64encode(f"{key}:{secret}".encode()).decode()


class RestClient:
    def __init__(self, base_url: str, token: str, hold: Hold, redact: Redactor, clock: Clock) -> None:
        self._base_url, self._token = base_url, token
        self._hold, self._redact, self._clock = hold, redact, clock

    def get(
        self,
        path: str,
        deadline: Deadline,
        *,
        accept: str = VERSIONED_JSON,
        query: Mapping[str, str] | None = None,
    ) -> tuple[datetime, bytes]:
        """The body of a 200, and when the attempt that got it began."""
        request = requests.Request(
            "GET", self._base_url + path, headers={"Accept": accept}, params=query, auth=self._sign
        )
        for pause in (*_PAUSES, None):
            self._wait_out_hold(deadline)
            asked_at = self._clock()
            try:
                reply = self._send(request, deadline)
            except outbound.Unreachable as error:
                cause = self._redact.line(error).rstrip(".")
                failure = (
                    f"Could not reach Fivetran: {cause}. Check the network, base_url and Fivetran's status."
                )
            else:
                if reply.status == 200:
                    return asked_at, reply.body
                failure = self._describe(reply)
                if not self._note_retry_after(reply) and reply.status not in _PASSING_FAULTS:
                    break
            if pause is None or deadline.remaining < 2 * pause:
                break
            time.sleep(pause)
        raise SourceError(failure)

    def change(self, method: str, path: str, body: object, deadline: Deadline) -> bytes | Receipt:
        """One attempt. The body of a success, or what is known of a request that had none."""
        request = requests.Request(
            method, self._base_url + path, headers={"Accept": VERSIONED_JSON}, json=body, auth=self._sign
        )
        try:
            self._wait_out_hold(deadline)
        except SourceError as error:
            return Receipt(Delivery.REFUSED, str(error))
        try:
            reply = self._send(request, deadline)
        except SourceError as error:
            return Receipt(Delivery.UNKNOWN, str(error))
        except outbound.Unreachable as error:
            return Receipt(
                Delivery.UNKNOWN, f"The connection failed: {self._redact.line(error).rstrip('.')}."
            )
        if reply.status < 300:
            return reply.body
        self._note_retry_after(reply)
        # A server can answer 500 to a change that it has made.
        turned_down = reply.status < 500 and reply.status != 408
        return Receipt(Delivery.REFUSED if turned_down else Delivery.UNKNOWN, self._describe(reply))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Basic {self._token}"
        return request

    def _send(self, request: requests.Request, deadline: Deadline) -> outbound.Reply:
        try:
            return outbound.send(request, deadline, MAX_REPLY_MIB * 2**20)
        except outbound.TimedOut:
            raise deadline.missed_by("Fivetran") from None
        except outbound.TooLarge:
            raise SourceError(f"Fivetran's reply is over {MAX_REPLY_MIB} MiB. Check base_url.") from None

    def _describe(self, reply: outbound.Reply) -> str:
        message = self._redact.line(replies.error_message(reply.body), 200).rstrip(".")
        if 300 <= reply.status < 400:
            advice = "Redirects are not followed; check base_url."
        else:
            advice = _ADVICE.get(reply.status, "Check Fivetran's status page.")
        return f"Fivetran answered HTTP {reply.status}{f' ({message})' if message else ''}. {advice}"

    def _note_retry_after(self, reply: outbound.Reply) -> bool:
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
            return False
        self._hold.extend(now + min(wait, _LONGEST_HOLD))
        return True

    def _wait_out_hold(self, deadline: Deadline) -> None:
        until = self._hold.until()
        wait = (until - self._clock()).total_seconds() if until else 0
        # A hold further off than any we set was made before the clock was put back.
        if until is None or not 0 < wait <= _LONGEST_HOLD.total_seconds():
            return
        if wait > deadline.remaining / 2:
            raise SourceError(
                f"Fivetran is rate-limiting this account (HTTP 429 or 503) and asked for no calls before "
                f"{until:%H:%M:%S} UTC. The quota is shared with your other tools."
            )
        time.sleep(wait)
