"""Is a quote really in the file that the model names?"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

SHORTEST_QUOTE = 12  # characters besides spaces; less, such as "import os", is easy to guess


@dataclass(frozen=True)
class Citation:
    path: str
    quote: str
    line: int | None = None
    fault: str | None = None  # why it does not count


def check_citations(cited: Iterable[tuple[str, str]], files: Mapping[str, str]) -> list[Citation]:
    """One criterion's paths and quotes. Each line of the tree counts once."""
    checked, used = [], set[tuple[str, int]]()
    for named, quote in cited:
        path, pieces = named.strip().removeprefix("./"), quote.split()
        if path not in files:
            checked.append(Citation(path, quote, fault="no such file in the scope"))
        elif len("".join(pieces)) < SHORTEST_QUOTE:
            checked.append(Citation(path, quote, fault="too short to prove anything"))
        # Models re-indent and re-wrap what they copy.
        elif not (found := re.search(r"\s+".join(map(re.escape, pieces)), files[path])):
            checked.append(Citation(path, quote, fault="not in that file"))
        else:
            first, last = (files[path].count("\n", 0, offset) + 1 for offset in found.span())
            lines = {(path, line) for line in range(first, last + 1)}
            checked.append(Citation(path, quote, first, "already cited" if lines & used else None))
            used |= lines
    return checked
