"""Where trouble starts in the graph, in a form that is small enough to keep with every verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rescue_app.core.checks.model import Check, ChecksByNode
from rescue_app.core.nodes import Dashboard, Node
from rescue_app.core.scope import Scope
from rescue_app.core.spec import digest
from rescue_app.core.verdict import ReviewKind, review_kind

_MOST_KEPT = 100


@dataclass(frozen=True, order=True)
class FirstFault:
    """A job or table that did not pass, with nothing as bad upstream of it."""

    key: str
    review_kind: ReviewKind
    checks: str  # a digest of which checks did not pass, and how


def fault_at(key: str, checks: Sequence[Check]) -> FirstFault | None:
    kind = review_kind(checks)
    blocking = sorted({(check.id, check.code or "") for check in checks if check.blocks})
    return FirstFault(key, kind, digest(blocking)[:8]) if kind else None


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


def first_faults(scope: Scope, checks: ChecksByNode) -> tuple[FirstFault, ...] | None:
    """Return the scope's first faults, or None if it has none or too many to keep."""
    behind = faults_behind(scope.nodes.values(), lambda key: fault_at(key, checks[key]))
    found = frozenset[FirstFault]().union(*set(behind.values()))
    return tuple(sorted(found)) if 0 < len(found) <= _MOST_KEPT else None
