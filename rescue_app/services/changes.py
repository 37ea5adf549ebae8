"""What changed around an investigation's fault, or between two investigations. Only the store is read."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice

from rescue_app.config import Settings
from rescue_app.core import format
from rescue_app.core.baselines.model import Metric
from rescue_app.core.changes import timeline
from rescue_app.core.changes.model import Change, Kind
from rescue_app.core.changes.records import LOADED, recorded
from rescue_app.core.changes.states import State, changes_between, state_of
from rescue_app.core.path import Step
from rescue_app.core.scope import Scope
from rescue_app.runtime.clock import Clock
from rescue_app.services.decoded import DecodedInvestigations
from rescue_app.services.investigate.answer import Answer
from rescue_app.store import Store

_AROUND = timedelta(hours=26)  # so that a daily load or build is in view
_MOST_FOLLOWED, _MOST_AUDITED = 4, 200
_MOST_STEPS_READ = 2000  # over one target's earlier investigations, of which one is opened in any case
_REMEMBERED, _MANY_NODES = 64, 500


@dataclass(frozen=True)
class Timeline:
    changes: list[Change]  # oldest first
    start: datetime
    fault_at: datetime  # with no fault, the investigation's time
    followed: Collection[str]  # the nodes whose routine loads and runs are told

    def most_telling(self, most: int) -> list[Change]:
        return timeline.most_telling(self.changes, self.followed, self.fault_at, most)


class Changes:
    """Each method raises StoreError."""

    def __init__(
        self, settings: Settings, store: Store, decoded: DecodedInvestigations, clock: Clock
    ) -> None:
        self._settings, self._store, self._decoded, self._clock = settings, store, decoded, clock
        # An open page asks every few seconds, and the past stays as it is.
        self._found = lru_cache(_REMEMBERED)(self._in_investigations)

    def around(self, answer: Answer) -> Timeline:
        step, followed, now = answer.lead_step, _followed(answer), answer.evaluated_at
        onset = step.onset if step else None
        fault_at = (onset.went_wrong_at if onset else None) or now
        good_at = (onset.last_good_at if onset else None) or (step and step.since) or fault_at
        start, end = good_at - _AROUND, max(now, min(self._clock(), now + _AROUND))
        ids = self._store.read(self._earlier_ids, answer, [good_at, fault_at, start, now])
        found = [
            *(each for each in self._found((*ids, answer.id), followed) if each.at >= start),
            *self._store.read(lambda: list(self._on_record(answer, followed, start, end))),
            *timeline.landmarks(step, now),
        ]
        return Timeline(timeline.in_order(found, fault_at), start, fault_at, followed)

    def between(self, before: Answer, after: Answer) -> Timeline:
        start, end, followed = before.evaluated_at, after.evaluated_at, _followed(after)
        found = [
            *(each for each in self._found((before.id, after.id), followed) if each.at > start),
            *self._store.read(lambda: list(self._on_record(after, followed, start, end))),
        ]
        return Timeline(timeline.in_order(found, None), start, end, followed)

    def _earlier_ids(self, answer: Answer, moments: Sequence[datetime]) -> list[str]:
        """Return the investigations on either side of each moment, and fewer of a large target's."""
        near, ids = self._store.investigations.either_side, list[str]()
        for target, steps in self._steps_by_target(answer).items():
            found = dict.fromkeys(each for at in moments for each in near(target, at, answer.started_at))
            found.pop(answer.id, None)
            ids += islice(found, max(_MOST_STEPS_READ // max(steps, 1), 1))
        return ids

    def _steps_by_target(self, answer: Answer) -> dict[str, int]:
        """The targets to look at, each with its size. The watcher gives pipelines the fullest history."""
        step, graph = answer.lead_step, self._settings.graph
        named = (each.pipeline for each in answer.checks if not step or each.node == step.node)
        pipelines = islice(dict.fromkeys(name for name in named if name and name in graph.pipelines), 2)
        sizes = {name: len(graph.members(name)) for name in pipelines}
        # With no fault to explain, a large sweep is not worth the wait.
        worthwhile = {name: size for name, size in sizes.items() if step or size < _MANY_NODES}
        return worthwhile | {answer.target: len(answer.path)}

    def _in_investigations(self, ids: tuple[str, ...], followed: frozenset[str]) -> list[Change]:
        """The last id is the investigation on show. Another target's is narrowed to that one's tables."""
        states, found = list[State](), list[Change]()
        asked: Scope | None = None
        for each in reversed(ids):
            # A sweep serves the timelines of many dashboards, but must not push out a large one that is open.
            stored = self._decoded.get(each, keep=asked is None or len(asked.nodes) < _MANY_NODES)
            # One that is gone or damaged only makes the timeline coarser.
            with suppress(ValueError, LookupError):
                if stored:
                    situation, version = stored.situation, stored.outcome.settings_version
                    asked = asked or situation.scope
                    if situation.scope.id != asked.id:
                        scope = situation.scope.narrowed({table.id for table in asked.tables})
                        if scope is not situation.scope:  # its version may have changed with another table
                            situation, version = replace(situation, scope=scope), ""
                    states.insert(0, state_of(situation, version))
                    found += recorded(situation, followed)
        return [*found, *changes_between(sorted(states, key=lambda state: state.at))]

    def _on_record(
        self, answer: Answer, followed: Collection[str], start: datetime, end: datetime
    ) -> Iterator[Change]:
        store, pipelines = self._store, {check.pipeline for check in answer.checks if check.pipeline}
        entries = store.audit.entries(
            _MOST_AUDITED, pipelines={*pipelines, answer.target}, since=start, until=end
        )
        yield from timeline.audited(reversed(entries.values()))
        windows = [*self._settings.maintenance, *store.maintenance.ending_after(start)]
        yield from timeline.planned(windows, {*pipelines, *(step.node for step in answer.path)}, start, end)
        nodes = {(c.pipeline, c.subject): c.node for c in answer.checks if c.node in followed}
        for measure in answer.comparison.measures:
            if measure.metric is Metric.VOLUME and (node := nodes.get((measure.pipeline, measure.subject))):
                for sample in store.baselines.samples(measure.pipeline, [measure.series], start):
                    if sample.load <= min(end, answer.evaluated_at):
                        rows = format.count(int(sample.value), "row")
                        yield Change(sample.load, Kind.LOAD, LOADED, node, f"{rows}.")


def _followed(answer: Answer) -> frozenset[str]:
    """The step at fault and its neighbours. With no fault, the first few nodes."""
    steps: list[Step] = [each for each in answer.path if each.kind not in ("source", "dashboard")]
    if lead := answer.lead_step:
        near = [each for each in steps if each.node in lead.inputs or lead.node in each.inputs]
        steps = [lead, *sorted(near, key=lambda each: (each.node not in lead.inputs, each.state == "ok"))]
    else:
        steps.sort(key=lambda each: each.node != answer.target)
    return frozenset(each.node for each in steps[:_MOST_FOLLOWED])
