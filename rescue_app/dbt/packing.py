"""An uploaded manifest as the store keeps it."""

import json
import zlib

from rescue_app.dbt.errors import without_credentials
from rescue_app.dbt.manifest import Manifest, ManifestError, parse_manifest
from rescue_app.dbt.secrets import without_secrets
from rescue_app.runtime.redaction import Redactor


def pack(manifest: Manifest, redact: Redactor) -> bytes:
    """Compress the parts that we read, for the store. SQL is redacted, as it may hold an `env_var`."""
    values = without_secrets(manifest, redact).model_dump(by_alias=True, exclude_defaults=True)
    for name, node in (
        each for kind in manifest.model_fields_set - {"metadata"} for each in values.get(kind, {}).items()
    ):
        for key in node.keys() & {"raw_code", "compiled_code"}:
            node[key] = without_credentials(node[key], redact) if name in manifest.tables else ""
    return zlib.compress(json.dumps(values, default=str).encode())


def unpack(packed: bytes) -> Manifest:
    """Raises ManifestError."""
    try:
        return parse_manifest(zlib.decompress(packed))
    except zlib.error:
        raise ManifestError("The stored manifest is damaged.") from None
