"""What the board keeps of an investigation: one outcome for its target, and one for each node by itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from rescue_app.core.causes.catalogue import Cause
from rescue_app.core.causes.kinds import Issue
from rescue_app.core.checks.model import Check
from rescue_app.core.checks.nodes import node_checks
from rescue_app.core.content.wording import with_values
from rescue_app.core.first_faults import fault_at, packed
from rescue_app.core.graph import Graph
from rescue_app.core.judgement import Judgement
from rescue_app.core.nodes import Job, Node, Table
from rescue_app.core.onset import NOTHING_EARLIER, Earlier
from rescue_app.core.ordering import dated
from rescue_app.core.repairs.history import last_repairs
from rescue_app.core.situation import Situation
from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import ReviewKind, decide, review_kind, valid_until
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.versions import Versions

_PASSED = "Every required check passed on live evidence."


def outcome_of(answer: Answer, settings_version: str, dated_at: datetime | None = None) -> Outcome:
    required = (entry.evidence for entry in answer.timeline if entry.evidence.mode)
    summary = answer.decision.decision_summary
    return Outcome(
        id=answer.id,
        target=answer.target,
        settings_version=settings_version,
        started_at=answer.started_at,
        evaluated_at=answer.evaluated_at,
        valid_until=answer.valid_until,
        verdict=answer.decision.pipeline_status,
        review_kind=answer.decision.review_kind,
        likely_issue=answer.decision.likely_issue,
        summary=summary,
        with_value=_with_value(summary, answer.causes),
        evidence_at=min((view.observed_at for view in required if view.observed_at), default=None),
        dated_at=dated_at,
    )


def node_outcomes(
    whole: Outcome, situation: Situation, judgement: Judgement, graph: Graph, versions: Versions
) -> Iterator[Outcome]:
    first_cause = {node: cause for cause in reversed(judgement.diagnosis.deciding) for node in cause.nodes}
    judged = [
        (situation, node, judgement.by_node[key])
        for key, node in situation.scope.nodes.items()
        if isinstance(node, Job | Table)
    ]
    for seen, node, checks in (*judged, *_other_listings(situation, judgement.checks, graph)):
        cause = first_cause.get(node.id) if seen is situation else None
        issue, summary = _story(checks, cause)
        observed = (seen.evidence.get(each.evidence) for each in checks if each.required)
        yield replace(
            whole,
            target=node.key,
            settings_version=versions.of_node(node.key),
            valid_until=valid_until(seen, checks),
            verdict=decide(checks),
            review_kind=review_kind(checks),
            likely_issue=issue,
            summary=summary,
            with_value=_with_value(summary, [cause] if cause else []),
            evidence_at=min(
                (each.observed_at for each in observed if each and each.observed_at), default=None
            ),
            dated_at=dated(seen, checks),
            dbt_news=_dbt_news(seen, node),
            last_repair=situation.once(last_repairs).get(node.key),
            first_faults=packed([fault_at(node.key, checks)]),
        )


def _with_value(summary: str, causes: Iterable[Cause]) -> str | None:
    named = with_values(summary, (each for cause in causes for each in cause.details))
    return named if named != summary else None


def _dbt_news(situation: Situation, node: Node) -> tuple[str, ...] | None:
    record = situation.record_of(node) if isinstance(node, Table) else None
    return (record and tuple(sorted(record.bad_news(situation.now)))) or None


def earlier_of(last: Outcome, settings_version: str) -> Earlier:
    """From a node's newest outcome. A pass under other rules says nothing of a check that is new."""
    passed_at = last.passed_at if last.review_kind else last.evidence_at or last.at
    failed_at = last.failed_at or (last.at if last.review_kind is ReviewKind.BROKEN else None)
    return Earlier(passed_at if last.settings_version == settings_version else None, failed_at)


def dated_faults(
    nodes: Iterable[Outcome], answer: Answer, earlier: Mapping[str, Earlier], graph: Graph
) -> Iterator[Outcome]:
    """Each outcome that is not a pass hands its fault's times on to the next investigation."""
    began = {
        each.node: each.onset.went_wrong_at for each in answer.path if each.onset and each.kind != "source"
    }
    for outcome in nodes:
        known = earlier.get(outcome.target, NOTHING_EARLIER)
        failed_at = began.get(graph.nodes[outcome.target].id) or known.failed_at
        yield (
            replace(outcome, passed_at=known.passed_at, failed_at=failed_at)
            if outcome.review_kind
            else outcome
        )


def _other_listings(
    situation: Situation, checks: Sequence[Check], graph: Graph
) -> Iterator[tuple[Situation, Node, Sequence[Check]]]:
    """Bad news about a node holds for every pipeline that lists it, as far as its own rules find the same."""
    faults = {(check.node, check.id, check.evidence, check.code) for check in checks if check.blocks}
    for node_id in dict.fromkeys(check.node for check in checks if check.blocks):
        for node in graph.members(node_id):
            if node.key not in situation.scope.nodes:
                seen = replace(situation, scope=graph.scope(node_id))
                same = [
                    check
                    for check in node_checks(seen, node)
                    if check.blocks
                    and (node_id, check.id, check.evidence, check.code) in faults
                    and all(key in situation.evidence for key in check.rests_on)
                ]
                if same:
                    yield seen, node, same


def _story(checks: Sequence[Check], cause: Cause | None) -> tuple[str, str]:
    blocking, kind = sorted((c for c in checks if c.blocks), key=lambda c: not c.failed), review_kind(checks)
    if kind is None or not blocking:
        return Issue.NONE, _PASSED
    issue = Issue.CONNECTOR if blocking[0].of_job else cause.issue if cause else Issue.UPSTREAM
    reason = cause.summary if cause and cause.node == blocking[0].node else blocking[0].reason
    return issue, f"{kind.phrase}. {reason}"
