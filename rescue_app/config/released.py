"""Upgrades a settings file that an earlier release of `rescue init` wrote."""

import re

# It wrote `none` where it had found no limit, which is `unknown` today. Nobody chose those.
_HEADER = b"# A table with `max_age: none` is never stale, but fails if it loses its rows."
_FOUND_NO_LIMIT = re.compile(
    rb"(?<=  max_age: )none(?=  # (its loads were not seen|no column says when it|no regular loads were))"
)


def upgraded(content: bytes) -> bytes:
    return _FOUND_NO_LIMIT.sub(b"unknown", content) if _HEADER in content else content
