"""Where trouble starts in the graph, in a form that is small enough to keep with every verdict."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rescue_app.core.checks.model import Check, ChecksByNode
from rescue_app.core.nodes import Dashboard, Node
from rescue_app.core.scope import Scope
from rescue_app.core.spec import digest
from rescue_app.core.verdict import ReviewKind, review_kind

_KINDS = {kind[0]: kind for kind in ReviewKind}


class FirstFault(NamedTuple):
    """A job or table that did not pass, with nothing as bad upstream of it."""

    node: str  # see `mark_of`
    review_kind: ReviewKind
    checks: str  # a digest of which checks did not pass, and how


def mark_of(key: str) -> str:
    """Shorten a node's key, since one outage can start at thousands of tables."""
    return digest(key)[:10]


def packed(faults: Iterable[FirstFault | None]) -> str | None:
    """Write the faults as one text, or None if there are none."""
    words = (f"{each.node}.{each.review_kind[0]}.{each.checks}" for each in faults if each)
    return " ".join(sorted(words)) or None


@lru_cache(maxsize=256)  # a history has the same text for as long as an outage lasts
def unpacked(text: str) -> frozenset[FirstFault]:
    fields = (word.split(".") for word in text.split())
    return frozenset(FirstFault(node, _KINDS[kind], checks) for node, kind, checks in fields)


def fault_at(key: str, checks: Sequence[Check]) -> FirstFault | None:
    kind = review_kind(checks)
    blocking = sorted({(check.id, check.code or "") for check in checks if check.blocks})
    return FirstFault(mark_of(key), kind, digest(blocking)[:6]) if kind else None


def faults_behind(
    nodes: Iterable[Node], own: Callable[[str], FirstFault | None]
) -> dict[str, frozenset[FirstFault]]:
    """Return the first faults at or upstream of each node. `nodes` must be in topological order."""
    behind: dict[str, frozenset[FirstFault]] = {}
    for node in nodes:
        inputs = {behind[key] for key in node.inputs}
        above = inputs.pop() if len(inputs) == 1 else frozenset[FirstFault]().union(*inputs)
        fault = None if isinstance(node, Dashboard) else own(node.key)
        if fault and not any(each.review_kind in (ReviewKind.BROKEN, fault.review_kind) for each in above):
            above |= {fault}
        behind[node.key] = above
    return behind


def first_faults(scope: Scope, checks: ChecksByNode) -> str | None:
    """Return the scope's first faults, packed."""
    behind = faults_behind(scope.nodes.values(), lambda key: fault_at(key, checks[key]))
    return packed(frozenset[FirstFault]().union(*set(behind.values())))
