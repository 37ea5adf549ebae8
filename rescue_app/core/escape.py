"""Handles characters that control a terminal, reorder the text around them, or are not valid in UTF-8."""

import re
import zlib

# Tabs and ordinary line ends are left out, and so are the joiners that emoji and some scripts need.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_NAME = 300  # BigQuery's limit


def as_typed(text: str) -> str:
    """Keep a person's text with its lines and spacing, and replace unprintable characters with spaces."""
    return UNPRINTABLE.sub(" ", re.sub(r"\r\n?", "\n", text)).strip()


def showable(name: str) -> str:
    """The name with the characters that cannot be seen spelt out, as in `net\\xa0sum`, and not too long."""
    if can_be_shown(name):
        return name
    spelt = "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in name)
    checksum = f"…{zlib.crc32(spelt.encode()):08x}"  # keeps long names apart
    return spelt if can_be_shown(spelt) else spelt[: _LONGEST_NAME - len(checksum)] + checksum


def can_be_shown(name: str) -> bool:
    return name.isprintable() and len(name) <= _LONGEST_NAME
