"""One investigation: collect, judge, trace, record."""

import secrets
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from opentelemetry.trace import Span, format_trace_id

from rescue_app.core.graph import Graph
from rescue_app.core.judgement import judge
from rescue_app.core.situation import Situation
from rescue_app.runtime.clock import Clock
from rescue_app.services.investigate import decision_span
from rescue_app.services.investigate.answer import Answer, Trace
from rescue_app.services.investigate.collect import Collector
from rescue_app.services.investigate.inputs import Inputs, answer_of
from rescue_app.services.investigate.recording import Finished, Recorder
from rescue_app.services.investigate.sharing import NOTHING_SHARED, Borrowing, Shared, SharedReads
from rescue_app.telemetry import Telemetry, trace_url

_TARGETS_AT_ONCE = 8
_SMALLEST_JUMP = timedelta(seconds=1)


@dataclass(frozen=True)
class Investigator:
    graph: Graph
    collector: Collector
    recorder: Recorder
    telemetry: Telemetry
    clock: Clock

    def investigate(self, target: str, *, compare: bool = True, shared: Shared = NOTHING_SHARED) -> Answer:
        began_at, began = self.clock(), time.monotonic()
        collected = self.collector.collect(
            self.graph.scope(target), shared, compare=compare, meanwhile=_build_models
        )
        situation = collected.situation
        jump = situation.now - began_at - timedelta(seconds=time.monotonic() - began)
        jump = jump if jump > _SMALLEST_JUMP else timedelta(0)
        with self.telemetry.span(decision_span.NAME) as span:
            inputs = Inputs(
                id=secrets.token_hex(8),
                trace_id=format_trace_id(span.get_span_context().trace_id),
                started_at=min([began_at, *collected.asked_at.values()]) + jump,
                evaluated_at=situation.now,
                scope=situation.scope,
                evidence=dict(situation.evidence),
                baselines=dict(situation.baselines),
            )
            judgement = judge(situation)
            inputs = inputs.model_copy(update={"earlier": self.recorder.earlier(collected, judgement)})
            answer = self._traced(answer_of(inputs, judgement), situation, span)
        collected = self.collector.remember(collected, judgement.by_node, inputs.earlier)
        return self.recorder.record(Finished(collected, inputs, judgement, answer, shared.by_watcher, jump))

    def investigate_alone(
        self, target: str, *, compare: bool = True, shared: Shared = NOTHING_SHARED
    ) -> Answer:
        """In a trace of its own, where no request gives it one."""
        attributes = {"sentry.op": "pipeline.investigation", "pipeline.target": target}
        attributes |= {"pipeline.id": target} if target in self.graph.pipelines else {}
        with self.telemetry.span("investigation", attributes):
            return self.investigate(target, compare=compare, shared=shared)

    def investigate_all(self, targets: Iterable[str], *, compare: bool = True) -> list[Answer]:
        """In the order asked. A node that several of them share is read once."""
        shared = Shared(borrowing=Borrowing(SharedReads(self.clock), self.clock()))
        with ThreadPoolExecutor(_TARGETS_AT_ONCE) as pool:
            return list(pool.map(partial(self.investigate_alone, compare=compare, shared=shared), targets))

    def _traced(self, answer: Answer, situation: Situation, span: Span) -> Answer:
        attributes = decision_span.decision_attributes(answer, situation)
        span.set_attributes(attributes)
        if attributes["false_green.detected"]:
            message = f"False green: {answer.target} was called Healthy without live, passing evidence."
            self.telemetry.report(decision_span.FalseGreenError(message))
        return answer.model_copy(
            update={"trace": Trace(attributes=attributes, url=trace_url(answer.trace_id))}
        )


def _build_models() -> None:
    """This is slow the first time, and then does nothing."""
    for model in Inputs, Answer:
        model.model_rebuild()
