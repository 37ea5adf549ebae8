"""A dashboard's, table's or job's past verdicts, worked out from those of the pipelines that it is in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from rescue_app.core import format
from rescue_app.core.first_faults import mark_of, unpacked
from rescue_app.core.graph import Graph
from rescue_app.core.nodes import Dashboard
from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import ReviewKind, Verdict

_PASSED = "Every required check on it, and on all that is upstream of it, passed."
_MAYBE_UNREAD = "Its pipeline has changed since, so this check may not have covered all of its data."
_EARLIER_SETTINGS = "earlier"


def past_status(outcome: Outcome) -> str:
    """Name a past verdict. A pipeline's pass under earlier settings may be from before the node was in it."""
    return "No fault found" if outcome.settings_version == _EARLIER_SETTINGS else outcome.verdict


def pipelines_watching(graph: Graph, target: str) -> list[str]:
    """Return the pipelines whose investigations together cover the node."""
    own = graph.members(target)
    read = [graph.nodes[key] for node in own if isinstance(node, Dashboard) for key in node.inputs]
    return list(dict.fromkeys(node.pipeline for node in (*own, *read) if node.pipeline))


def as_seen_by(
    graph: Graph, target: str, outcomes: Iterable[Outcome], version_of: Callable[[str], str]
) -> Iterator[Outcome]:
    """Turn the outcomes of `pipelines_watching` into the node's, oldest first.

    Each counts together with the other pipelines' last, and `excerpt_of` names the one that decided it.
    """
    nodes, pipelines = graph.upstream(target), pipelines_watching(graph, target)
    names = {mark_of(node.key): graph.targets[node.id].title for node in nodes}
    is_checked = all(node.is_checked for node in nodes if isinstance(node, Dashboard))
    last: dict[str, Outcome] = {}
    for outcome in sorted(outcomes, key=lambda each: (each.at, each.id)):
        last[outcome.target] = _narrowed(outcome, names, graph.pipelines[outcome.target].title)
        valid = [each for each in last.values() if each.valid_until > outcome.evaluated_at]
        told = _worst([last[outcome.target], *valid])
        if not told.review_kind and (len(valid) < len(pipelines) or not is_checked):
            told = _needing_review(told, ReviewKind.CANNOT_TELL, "No current check covered all of its data.")
        is_unsure = not told.review_kind and any(v.settings_version != version_of(v.target) for v in valid)
        yield replace(
            outcome,
            target=target,
            verdict=told.verdict,
            review_kind=told.review_kind,
            summary=_MAYBE_UNREAD if is_unsure else told.summary,
            with_value=None,
            likely_issue="",  # the pipeline's own would split a run of the same result, as would its version
            settings_version=_EARLIER_SETTINGS if is_unsure else "",
            excerpt_of=told.id,
        )


def _narrowed(outcome: Outcome, names: dict[str, str], title: str) -> Outcome:
    """Keep only the faults at the nodes in `names`, which maps their marks to their titles."""
    if outcome.review_kind and outcome.first_faults is None:
        why = f"{title} needed review, and the record does not say whether that reached this far."
        return _needing_review(outcome, ReviewKind.CANNOT_TELL, why)
    every = unpacked(outcome.first_faults or "")
    faults = [each for each in every if each.node in names]
    if faults and len(faults) == len(every):
        return outcome
    for kind in (ReviewKind.BROKEN, ReviewKind.CANNOT_TELL):
        if at := sorted(names[each.node] for each in faults if each.review_kind is kind):
            return _needing_review(outcome, kind, f"It starts at {format.listed(at)}.")
    return replace(outcome, verdict=Verdict.HEALTHY, review_kind=None, summary=_PASSED)


def _worst(outcomes: Sequence[Outcome]) -> Outcome:
    return min(outcomes, key=lambda each: (not each.review_kind, each.review_kind is not ReviewKind.BROKEN))


def _needing_review(outcome: Outcome, kind: ReviewKind, why: str) -> Outcome:
    return replace(outcome, verdict=Verdict.NEEDS_REVIEW, review_kind=kind, summary=f"{kind.phrase}. {why}")
