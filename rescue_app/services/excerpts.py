"""Shows one dashboard, table or job from the evidence of a wider investigation. It calls no source.

An excerpt is that evidence judged again for the node's own scope. It is stored as an investigation of the
node, so its plan, forms, brief and export need no code of their own.
"""

from dataclasses import dataclass, replace

from rescue_app.core.first_faults import first_faults
from rescue_app.core.graph import Graph
from rescue_app.core.judgement import RULE_VERSION, judge
from rescue_app.core.nodes import DASHBOARD
from rescue_app.core.ordering import dated
from rescue_app.core.reads import reads_made
from rescue_app.core.scope import Scope
from rescue_app.core.spec import digest
from rescue_app.runtime.clock import Clock
from rescue_app.services.decoded import Decoded, DecodedInvestigations
from rescue_app.services.investigate.answer import Answer, Trace
from rescue_app.services.investigate.inputs import answer_of
from rescue_app.services.investigate.outcomes import outcome_of
from rescue_app.services.investigate.versions import Versions
from rescue_app.store import Store, StoredInvestigation, StoreError
from rescue_app.store.threads import PAGE_SECONDS


@dataclass(frozen=True)
class Excerpts:
    graph: Graph
    versions: Versions
    store: Store
    decoded: DecodedInvestigations
    clock: Clock

    def about(self, whole: Decoded, node: str) -> Decoded:
        """Return the investigation that shows what `whole` found about this node. Raises StoreError.

        Its answer says so if it could not be saved.
        """
        subject = self._subject(whole, node)
        if subject is None:
            return whole
        name = digest([whole.outcome.id, subject])
        if kept := self.decoded.get(name):
            return kept
        excerpt = self._judged(whole, subject, name)
        try:
            self.store.writer.within(PAGE_SECONDS, self.store.results.save_excerpt, excerpt, self.clock())
        except StoreError as error:
            reason = f"This part of the investigation could not be saved. The store failed: {error}."
            unsaved = Decoded(excerpt).answer.model_copy(update={"saved": False, "not_saved_reason": reason})
            excerpt = replace(excerpt, answer=unsaved.model_dump_json())
        return Decoded(excerpt)

    def _subject(self, whole: Decoded, node: str) -> str | None:
        """Return the node to judge again, or None if the whole investigation is the best that there is."""
        outcome = whole.outcome
        is_node = node in self.graph.targets and node not in self.graph.pipelines
        same_rules = self.versions.of_target(outcome.target) == outcome.settings_version
        if not is_node or node == outcome.target or not same_rules:
            return None
        ids, seen = {each.id for each in self.graph.upstream(node)}, self.graph.scope(outcome.target).nodes

        def is_covered(name: str) -> bool:
            return all(each.key in seen for each in self.graph.upstream(name) if each.pipeline)

        if node.startswith(DASHBOARD) and is_covered(node):
            return node
        if _is_all_about(whole.answer, ids):
            return None
        # If it saw only some of the node's inputs, show the worst of those.
        steps = [each for each in whole.answer.path if each.node in ids and each.kind != "source"]
        worst = (each.node for state in ("broken", "unknown") for each in steps if each.state == state)
        return next(filter(is_covered, (node, *worst)), None)

    def _judged(self, whole: Decoded, node: str, name: str) -> StoredInvestigation:
        scope = _with_nodes_of(whole.inputs.scope, self.graph.scope(node))
        wanted = {read.key for read in reads_made(replace(whole.situation, scope=scope))}
        others = {read.key for read in reads_made(whole.situation)} - wanted
        pipelines = {each.id for each in scope.pipelines}
        inputs = whole.inputs.model_copy(
            update={
                "id": name,
                "rule_version": RULE_VERSION,
                "scope": scope,
                "evidence": {key: each for key, each in whole.inputs.evidence.items() if key not in others},
                "baselines": {key: each for key, each in whole.inputs.baselines.items() if key in pipelines},
                "earlier": {key: each for key, each in whole.inputs.earlier.items() if key in scope.nodes},
            }
        )
        situation = inputs.situation
        judgement = judge(situation)
        answer = answer_of(inputs, judgement).model_copy(update={"trace": Trace(url=whole.answer.trace.url)})
        outcome = replace(
            outcome_of(answer, self.versions.of_target(node), dated(situation, answer.checks)),
            first_faults=first_faults(scope, judgement.by_node),
            excerpt_of=whole.outcome.id,
        )
        return StoredInvestigation(outcome, inputs.model_dump_json(), answer.model_dump_json())


def tell_of_same_fault(one: Answer, other: Answer) -> bool:
    """Whether two answers have the same verdict, first broken step, causes and actions."""

    def fault(answer: Answer) -> object:
        causes = {(cause.id, cause.node) for cause in answer.causes if not cause.advisory}
        plan, lead = answer.recovery_plan, answer.lead_step
        actions = {action: plan.job_for(action) for action in plan.actions}
        return answer.decision.review_kind, lead and lead.node, causes, actions

    return fault(one) == fault(other)


def _is_all_about(answer: Answer, nodes: set[str]) -> bool:
    """Whether the answer leads with one of these nodes, and has no cause that lies only elsewhere."""
    causes = (cause for cause in answer.causes if cause.nodes and not cause.advisory)
    lead = answer.lead_step
    return bool(lead and lead.node in nodes) and not any(nodes.isdisjoint(cause.nodes) for cause in causes)


def _with_nodes_of(then: Scope, now: Scope) -> Scope:
    """Return today's scope with the nodes as they were, since a model's code may have changed since."""
    return replace(
        now,
        jobs=tuple(each for each in then.jobs if each.key in now.nodes),
        tables=tuple(each for each in then.tables if each.key in now.nodes),
    )
