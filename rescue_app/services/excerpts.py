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

        That is `whole` itself if it cannot be narrowed. An excerpt's answer says so if it could not be saved.
        """
        subject = self._subject(whole, node)
        if subject is None:
            return whole
        name = digest([whole.outcome.id, subject, self.versions.of_target(subject)])
        if kept := self.decoded.get(name):
            return kept
        excerpt, save = self._judged(whole, subject, name), self.store.results.save_excerpt
        try:
            self.store.writer.within(PAGE_SECONDS, save, excerpt, self._has_todays_rules(whole), self.clock())
        except StoreError as error:
            reason = f"This part of the investigation could not be saved. The store failed: {error}."
            unsaved = Decoded(excerpt).answer.model_copy(update={"saved": False, "not_saved_reason": reason})
            excerpt = replace(excerpt, answer=unsaved.model_dump_json())
        return Decoded(excerpt)

    def is_all_about(self, whole: Decoded, node: str) -> bool:
        """Whether it leads with a step at or upstream of the node, and has no cause that lies only elsewhere.

        A dashboard gets an excerpt all the same where it can, so that its page and brief bear its name.
        """
        if node not in self.graph.targets or (node.startswith(DASHBOARD) and self._covers(whole, node)):
            return False
        ids, lead = {each.id for each in self.graph.upstream(node)}, whole.answer.lead_step
        causes = (cause for cause in whole.answer.causes if cause.nodes and not cause.advisory)
        return bool(lead and lead.node in ids) and not any(ids.isdisjoint(cause.nodes) for cause in causes)

    def _has_todays_rules(self, whole: Decoded) -> bool:
        return self.versions.of_target(whole.outcome.target) == whole.outcome.settings_version

    def _covers(self, whole: Decoded, node: str) -> bool:
        """Whether it saw all that is upstream of the node today, with the same lineage."""
        seen, above = whole.inputs.scope.nodes, (each for each in self.graph.upstream(node) if each.pipeline)
        return all(each.key in seen and seen[each.key].inputs == each.inputs for each in above)

    def _subject(self, whole: Decoded, node: str) -> str | None:
        """Return the node to judge again, or None if the whole investigation is the best that there is."""
        if node not in self.graph.targets or node in self.graph.pipelines or node == whole.outcome.target:
            return None
        # If it saw only some of the node's inputs, show the worst of those.
        ids = {each.id for each in self.graph.upstream(node)}
        steps = [each for each in whole.answer.path if each.node in ids and each.kind != "source"]
        worst = (each.node for state in ("broken", "unknown") for each in steps if each.state == state)
        found = next((each for each in (node, *worst) if self._covers(whole, each)), None)
        return None if found == whole.outcome.target else found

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
        # Under earlier settings it keeps their version, so that it never counts as current.
        version = (
            self.versions.of_target(node) if self._has_todays_rules(whole) else whole.outcome.settings_version
        )
        outcome = replace(
            outcome_of(answer, version, dated(situation, answer.checks)),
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


def _with_nodes_of(then: Scope, now: Scope) -> Scope:
    """Return today's scope with the rules and code as they were."""
    return replace(
        now,
        verdict_ttl=min(
            (then.pipeline(each.id).verdict_ttl for each in now.pipelines), default=then.verdict_ttl
        ),
        pipelines=tuple(then.pipeline(each.id) for each in now.pipelines),
        jobs=tuple(each for each in then.jobs if each.key in now.nodes),
        tables=tuple(each for each in then.tables if each.key in now.nodes),
    )
