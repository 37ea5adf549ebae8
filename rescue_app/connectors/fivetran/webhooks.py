"""Fivetran's webhooks."""

import hmac

from pydantic import BaseModel, ValidationError

SIGNATURE_HEADER = "X-Fivetran-Signature-256"


class _Event(BaseModel):
    event: str
    connector_id: str


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.strip().lower().encode())


def connection_in(body: bytes) -> str | None:
    try:
        event = _Event.model_validate_json(body)
    except ValidationError:
        return None  # such as the test that Fivetran sends when the hook is made
    return None if event.event == "sync_start" else event.connector_id
