"""Text that stays text when it is pasted into Markdown or a chat."""

import re

_ZERO_WIDTH = "\u200b"


def inert(text: str) -> str:
    """One line in which no mention, tag or address takes effect."""
    line = " ".join(text.split()).replace("<", "\u2039").replace(">", "\u203a")
    return re.sub(r"@|:(?=//)|\bwww(?=\.)", rf"\g<0>{_ZERO_WIDTH}", line)


def escaped(text: str) -> str:
    # An underscore inside a word is not emphasis, and table names are full of them.
    line = re.sub(r"[\\`*\[\]|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]", r"\\\g<0>", inert(text))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", line)
