"""From a judgement to the notes on each of its nodes."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rescue_app.core.causes.catalogue import Cause
from rescue_app.core.content.wording import with_values
from rescue_app.core.incidents.grouping import STALE_DATA
from rescue_app.core.incidents.model import UNSEEN
from rescue_app.core.incidents.signals import Findings, Mark, Signal
from rescue_app.core.judgement import Judgement
from rescue_app.core.nodes import Gap, Table, key_of
from rescue_app.core.overview.notes import Fault, NodeNotes
from rescue_app.core.overview.recency import with_times
from rescue_app.core.path import Step
from rescue_app.core.plans.messages import explanation
from rescue_app.core.situation import Situation


def notes_by_key(
    situation: Situation, judgement: Judgement, found: Iterable[Findings], dated_path: Iterable[Step]
) -> dict[str, NodeNotes]:
    """Write each node's notes.

    Faults are assigned as incidents assign them, so that both name the same root.
    """
    signals: dict[str, Signal] = {}
    blamed: dict[str, str] = {}
    for findings in found:
        blamed |= {key_of(findings.pipeline, node): root for node, root in findings.blamed.items()}
        for signal in sorted(findings.signals, key=lambda each: each.mark is Mark.FAIL):
            signals[key_of(findings.pipeline, signal.node)] = signal
    causes: dict[str, list[Cause]] = {}
    for cause in judgement.diagnosis.deciding:
        for name in cause.nodes:
            causes.setdefault(name, []).append(cause)
    gaps: dict[str, list[Gap]] = {}
    for gap in judgement.coverage.gaps:
        gaps.setdefault(gap.node, []).append(gap)
    since = {step.node: step.since for step in dated_path if step.kind != "source"}
    notes = {}
    for key, node in situation.scope.nodes.items():
        fault = _fault(signals[key], causes.get(node.id, ()), since.get(node.id)) if key in signals else None
        own = NodeNotes(
            fault,
            blamed.get(key),
            gaps=tuple((gap.what, gap.why) for gap in gaps.get(node.id, ())),
            unknowable=tuple(gap.what for gap in gaps.get(node.id, ()) if gap.unknowable),
        )
        notes[key] = with_times(own, situation, node) if isinstance(node, Table) else own
    return notes


def _fault(signal: Signal, causes: Sequence[Cause], since: datetime | None) -> Fault:
    summary = signal.sighting.summary
    named = with_values(
        summary, (each for cause in causes if cause.node == signal.node for each in cause.details)
    )
    return Fault(
        signal.title,
        summary,
        signal.sighting.action,
        _plainly(signal, causes),
        since or signal.since,
        signal.group.likeness,
        signal.group.enough,
        signal.group.title,
        named if named != summary else None,
    )


def _plainly(signal: Signal, causes: Sequence[Cause]) -> str:
    if signal.cause == UNSEEN:
        return "We cannot check this data at the moment."
    if named := [each for each in causes if each.id == signal.cause]:
        return explanation(named)
    unclear = "failed a check" if signal.mark is Mark.FAIL else "could not be confirmed"
    return f"Some of the data {'is late' if signal.cause == STALE_DATA else unclear}. {explanation(())}"
