"""Saving an investigation with all that follows from it, and then learning from it."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from rescue_app.core.baselines.view import view_of
from rescue_app.core.first_faults import first_faults
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.roots import findings_by_pipeline
from rescue_app.core.incidents.signals import Findings, RulesUsed
from rescue_app.core.judgement import Judgement
from rescue_app.core.onset import Earlier
from rescue_app.core.ordering import dated
from rescue_app.core.overview.noting import notes_by_key
from rescue_app.core.standing import Outcome
from rescue_app.services.baselines.learning import learn_from, only_parts_used
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.collect import Collected
from rescue_app.services.investigate.counting import counts_of
from rescue_app.services.investigate.inputs import Inputs
from rescue_app.services.investigate.outcomes import dated_faults, earlier_of, node_outcomes, outcome_of
from rescue_app.services.investigate.results import Results
from rescue_app.services.investigate.versions import Versions
from rescue_app.store import Result, Store, StoredInvestigation, StoreError
from rescue_app.telemetry import Telemetry

_RECALL_SECONDS, _SAVE_SECONDS = 1.0, 3.5  # at most, and only as far as the investigation's patience goes
_SAVE_SECONDS_EACH = 0.002  # for each node: a working store needs seconds to save thousands
_WATCHER_SECONDS = 30.0  # nobody waits for a sweep, and its investigations queue for the store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    collected: Collected
    inputs: Inputs
    judgement: Judgement
    answer: Answer
    by_watcher: bool
    clock_jump: timedelta  # forwards, while it was under way


@dataclass(frozen=True)
class Recorder:
    graph: Graph
    store: Store
    results: Results
    versions: Versions
    loaded_at: datetime  # when this process took up these rules
    telemetry: Telemetry
    confirm: Callable[[Iterable[str]], None]  # has the watcher look again at these pipelines' new faults

    def earlier(self, collected: Collected, judgement: Judgement) -> dict[str, Earlier]:
        """Return the earlier results of the nodes that did not pass.

        A store that has just failed is not tried again.
        """
        troubled = dict.fromkeys(check.node for check in judgement.checks if check.blocks)
        keys = [node.key for each in troubled for node in self.graph.members(each) if node.pipeline]
        if not keys or not collected.memory.store_answered:
            return {}
        try:
            with collected.patience.up_to(_RECALL_SECONDS) as seconds:
                found = self.store.readers.within(seconds, self.store.investigations.latest_outcomes, keys)
        except StoreError:
            return {}
        return {key: earlier_of(each, self.versions.of_node(key)) for key, each in found.items()}

    def record(self, done: Finished) -> Answer:
        """Returns the answer, which says so if it is not saved yet."""
        answer, situation = done.answer, done.collected.situation
        result, most = self._result(done), _WATCHER_SECONDS if done.by_watcher else _SAVE_SECONDS
        most += len(result.nodes) * _SAVE_SECONDS_EACH
        try:
            self.results.save(result, min(most, done.collected.patience.for_saving))
        except StoreError as error:
            reason = f"This result is not saved yet, and is kept for later. The store failed: {error}."
            return answer.model_copy(update={"saved": False, "not_saved_reason": reason})
        if not done.by_watcher and (failing := [each.pipeline for each in result.readings if each.signals]):
            self.store.writer.start(partial(self._confirm, failing))
        if answer.pipeline and not situation.baselines_of(answer.pipeline).unused_because:
            self.store.writer.later(answer.pipeline, partial(self._learn, answer.pipeline, done))
            if done.by_watcher:  # so that a sweep cannot run ahead of the store
                self.store.writer.settle(answer.pipeline, _WATCHER_SECONDS)
        return answer

    def _result(self, done: Finished) -> Result:
        answer, collected, situation = done.answer, done.collected, done.collected.situation
        outcome = outcome_of(answer, self.versions.of_target(answer.target), dated(situation, answer.checks))
        outcome = replace(outcome, first_faults=first_faults(situation.scope, done.judgement.by_node))
        found = list(findings_by_pipeline(situation, done.judgement, answer.id, collected.asked_at))
        notes = notes_by_key(situation, done.judgement, found, answer.path)
        noted = (
            replace(each, notes=notes.get(each.target))
            for each in node_outcomes(outcome, situation, done.judgement, self.graph, self.versions)
        )
        nodes = dated_faults(noted, answer, done.inputs.earlier, self.graph)
        findings = map(self._with_rules, found)
        if not collected.memory.complete:
            # A table that has shrunk may have passed, so a pass clears nothing.
            nodes = (each for each in nodes if each.review_kind)
            findings = map(partial(replace, marks={}, whole=False), findings)
        inputs = done.inputs.model_copy(update={"baselines": only_parts_used(situation, answer.comparison)})
        return Result(
            investigation=StoredInvestigation(
                _past_jump(outcome, done.clock_jump), inputs.model_dump_json(), answer.model_dump_json()
            ),
            fetched=collected.to_cache,
            nodes=tuple(_past_jump(each, done.clock_jump) for each in nodes),
            readings=tuple(findings),
            counts=tuple((name, labels, increase) for (name, labels), increase in counts_of(answer).items()),
            by_watcher=done.by_watcher,
        )

    def _with_rules(self, findings: Findings) -> Findings:
        version, pipeline = (
            self.versions.of_target(findings.pipeline),
            self.graph.pipelines[findings.pipeline],
        )
        return replace(findings, rules=RulesUsed(version, self.loaded_at, pipeline.verdict_ttl))

    def _confirm(self, pipelines: list[str]) -> None:
        try:
            self.confirm(pipelines)
        except StoreError as error:
            log.warning("A new fault will not be checked again before the next sweep: %s.", error)

    def _learn(self, pipeline: str, done: Finished) -> None:
        view, asked = view_of(done.collected.situation, pipeline), done.collected.asked_for_selection
        try:
            learn_from(
                self.store, view, done.judgement, done.collected.contents.memories, asked_for_selection=asked
            )
        except StoreError as error:
            log.warning("The baselines of %s were not updated: %s.", pipeline, error)
        except Exception as error:  # nobody waits for this, so nobody else would see it
            self.telemetry.report(error)


def _past_jump(outcome: Outcome, jump: timedelta) -> Outcome:
    """Bad news from before the clock jumped ahead would otherwise seem older than an earlier green."""
    if jump and outcome.review_kind:
        return replace(outcome, dated_at=min(outcome.at + jump, outcome.evaluated_at))
    return outcome
