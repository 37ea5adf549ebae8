"""A dashboard's, table's or job's past verdicts, worked out from those of the pipelines that it is in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rescue_app.core import format
from rescue_app.core.graph import Graph
from rescue_app.core.nodes import Dashboard
from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import ReviewKind, Verdict

_PASSED = "Every required check on it, and on all that is upstream of it, passed."


def pipelines_watching(graph: Graph, target: str) -> list[str]:
    """Return the pipelines whose investigations together cover the node."""
    own = graph.members(target)
    read = [graph.nodes[key] for node in own if isinstance(node, Dashboard) for key in node.inputs]
    return list(dict.fromkeys(node.pipeline for node in (*own, *read) if node.pipeline))


def as_seen_by(graph: Graph, target: str, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Turn the outcomes of `pipelines_watching` into the node's, oldest first.

    Each counts together with the other pipelines' last, and `excerpt_of` names the one that decided it.
    """
    nodes, pipelines = graph.upstream(target), pipelines_watching(graph, target)
    names = {node.key: graph.targets[node.id].title for node in nodes}
    is_checked = all(node.is_checked for node in nodes if isinstance(node, Dashboard))
    last: dict[str, Outcome] = {}
    for outcome in sorted(outcomes, key=lambda each: (each.at, each.id)):
        last[outcome.target] = _narrowed(outcome, names, graph.pipelines[outcome.target].title)
        valid = [each for each in last.values() if each.valid_until > outcome.evaluated_at]
        told = _worst([last[outcome.target], *valid])
        if not told.review_kind and (len(valid) < len(pipelines) or not is_checked):
            told = _needing_review(told, ReviewKind.CANNOT_TELL, "No current check covered all of its data.")
        yield replace(
            outcome,
            target=target,
            verdict=told.verdict,
            review_kind=told.review_kind,
            summary=told.summary,
            likely_issue="",  # these two are the pipeline's, and would split a run of the same result
            settings_version="",
            excerpt_of=told.id,
        )


def _narrowed(outcome: Outcome, names: dict[str, str], title: str) -> Outcome:
    """Keep only the faults at the nodes in `names`, which maps their keys to their titles."""
    if outcome.review_kind and outcome.first_faults is None:
        why = f"{title} needed review, and the record does not say whether that reached this far."
        return _needing_review(outcome, ReviewKind.CANNOT_TELL, why)
    faults = [each for each in outcome.first_faults or () if each.key in names]
    if faults and len(faults) == len(outcome.first_faults or ()):
        return outcome
    for kind in (ReviewKind.BROKEN, ReviewKind.CANNOT_TELL):
        if at := [names[each.key] for each in faults if each.review_kind is kind]:
            return _needing_review(outcome, kind, f"It starts at {format.listed(at)}.")
    return replace(outcome, verdict=Verdict.HEALTHY, review_kind=None, summary=_PASSED)


def _worst(outcomes: Sequence[Outcome]) -> Outcome:
    return min(outcomes, key=lambda each: (not each.review_kind, each.review_kind is not ReviewKind.BROKEN))


def _needing_review(outcome: Outcome, kind: ReviewKind, why: str) -> Outcome:
    return replace(outcome, verdict=Verdict.NEEDS_REVIEW, review_kind=kind, summary=f"{kind.phrase}. {why}")
