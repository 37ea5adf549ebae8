"""Turns a judgement into findings, by assigning each blocking check to the node that is really at fault."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core.causes.catalogue import Cause, Certainty
from rescue_app.core.checks.freshness import STALE
from rescue_app.core.checks.lag import EARLIER, LAG
from rescue_app.core.checks.model import NOT_LIVE, Check
from rescue_app.core.checks.rebuilds import unrepaired_inputs
from rescue_app.core.checks.size import REFILLING
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.incidents.describing import signal_of
from rescue_app.core.incidents.model import UNSEEN, rank
from rescue_app.core.incidents.signals import Findings, Mark, Signal, mark_of, symptom_of
from rescue_app.core.judgement import Judgement
from rescue_app.core.nodes import Job, Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import Severity

_LONGEST_REFILL = timedelta(hours=3)  # measured from the last stored size, which is at most an hour old


def findings_by_pipeline(
    situation: Situation, judgement: Judgement, investigation_id: str, asked_at: Mapping[str, datetime]
) -> Iterator[Findings]:
    """`asked_at` says when each piece of evidence was requested, whether or not it came."""
    scope, roots = situation.scope, _Roots(situation, judgement, investigation_id)
    for pipeline in scope.pipelines:
        nodes = scope.nodes_of(pipeline.id)
        checks = [check for node in nodes for check in judgement.by_node[node.key]]
        asked = (asked_at[each.evidence] for each in checks if each.required and each.evidence in asked_at)
        signals, blamed = roots.among(nodes)
        yield Findings(
            pipeline=pipeline.id,
            investigation_id=investigation_id,
            started_at=min(asked, default=situation.now),
            evaluated_at=situation.now,
            signals=signals,
            marks={each.ref: mark_of(each) for each in checks if each.required or each.passed},
            nodes={node.id: _worst(judgement.by_node[node.key]) for node in nodes},
            blamed=blamed,
            whole=pipeline.id not in scope.partial,
            symptoms={
                node.id: {symptom_of(each): each.ref for each in judgement.by_node[node.key] if each.blocks}
                for node in nodes
                if node.id in blamed
            },
        )


def _worst(checks: Sequence[Check]) -> Mark:
    return max((mark_of(each) for each in checks if each.required), key=list(Mark).index, default=Mark.PASS)


class _Roots:
    def __init__(self, situation: Situation, judgement: Judgement, investigation_id: str) -> None:
        self._situation, self._investigation_id = situation, investigation_id
        self._checks, self._symptoms = judgement.by_node, judgement.diagnosis.symptoms
        self._causes: dict[str, list[tuple[Cause, frozenset[str]]]] = {}
        for cause in judgement.diagnosis.deciding:
            cited = frozenset(cause.checks)
            for node in cause.nodes:
                self._causes.setdefault(node, []).append((cause, cited))
        self._failing = {table.id for table in situation.scope.tables if self._fails(table)}
        self._harm: dict[str, list[Severity]] = {}  # the severities of each root's symptoms
        for table in situation.scope.tables:
            for check in (each for each in self._checks[table.key] if each.blocks and each.failed):
                root = self._symptoms.get(check, table)
                blamed = self._failing_loader(root, check) or root
                self._harm.setdefault(blamed.id, []).append(check.severity)

    def among(self, nodes: Sequence[Job | Table]) -> tuple[tuple[Signal, ...], dict[str, str]]:
        """Return one pipeline's signals, and the root of each node that is only a symptom."""
        laid: dict[tuple[str, bool], list[Check]] = {}
        roots: dict[str, Job | Table] = {}
        blamed: dict[str, str] = {}
        for node in nodes:
            for check in self._checks[node.key]:
                if not check.blocks or self._says_nothing(node, check):
                    continue
                root = self._symptoms.get(check, node)
                if root.key != node.key and self._speaks_for(root, check):
                    blamed |= {node.id: root.id} if check.failed else {}
                elif job := self._failing_loader(root, check):
                    blamed |= {} if self._failed_first(check, job) else {node.id: job.id}
                else:
                    roots.setdefault(root.id, root)
                    laid.setdefault((root.id, self._is_unseen(root, check)), []).append(check)
        signals = []
        for (node_id, unseen), checks in laid.items():
            checks = [each for each in checks if each.failed] or checks
            causes = [each for each in self._explaining(node_id, checks) if (each.id == UNSEEN) == unseen]
            signal = signal_of(
                self._situation, roots[node_id], checks, causes, self._investigation_id, unseen
            )
            # A symptom has no incident of its own, so its root takes on its severity and pages the same
            # people.
            harm = self._harm.get(node_id, []) if signal.mark is Mark.FAIL else []
            signals.append(replace(signal, severity=max([signal.severity, *harm], key=rank)))
        return tuple(signals), dict(self._holding_bad_rows(nodes)) | blamed

    def _holding_bad_rows(self, nodes: Sequence[Job | Table]) -> Iterator[tuple[str, str]]:
        """Yield each model that passes now but will need a rebuild, with the failing table that it read."""
        for node in nodes:
            if isinstance(node, Table) and _worst(self._checks[node.key]) is Mark.PASS:
                inputs = unrepaired_inputs(self._situation, node)
                yield from ((node.id, each) for each in inputs if each in self._failing)

    def _explaining(self, node_id: str, checks: Sequence[Check]) -> list[Cause]:
        """Return the causes of these checks, most likely first.

        Those of another pipeline that lists the node are used only if this pipeline has none.
        """
        found = [c for c, cited in self._causes.get(node_id, ()) if any(e.ref in cited for e in checks)]
        return [cause for cause in found if cause.pipeline == checks[0].pipeline] or found

    def _is_unseen(self, node: Job | Table, check: Check) -> bool:
        if mark_of(check) is not Mark.UNCLEAR:
            return mark_of(check) is Mark.BLIND
        return any(cause.id == UNSEEN for cause in self._explaining(node.id, [check]))

    def _fails(self, node: Job | Table) -> bool:
        return _worst(self._checks[node.key]) is Mark.FAIL

    def _speaks_for(self, root: Job | Table, symptom: Check) -> bool:
        """Whether the root's own signal covers this symptom.

        It does not if the root's checks are only advisory or UNKNOWN while the symptom fails.
        """
        if symptom.failed:
            return self._fails(root) or self._is_being_refilled(root)
        return any(each.blocks for each in self._checks[root.key])

    def _says_nothing(self, node: Job | Table, check: Check) -> bool:
        if check.code != NOT_LIVE:
            return (not check.failed and self._fails(node)) or self._is_being_refilled(node)
        # The missing evidence belongs to the model's input, which has a signal of its own.
        refused = (key for key in check.other_evidence if self._situation.refusal(key))
        return check.id == LAG and any(not key.startswith(EARLIER) for key in refused)

    def _is_being_refilled(self, node: Job | Table) -> bool:
        """A full refresh empties its table for a while. That is worth a page only if the rows stay away."""
        for each in self._checks[node.key]:
            facts = self._situation.live(each.evidence, ColumnFacts) if each.code == REFILLING else None
            if facts and facts.known_size:
                return self._situation.now - facts.known_size.at < _LONGEST_REFILL
        return False

    def _failing_loader(self, node: Job | Table, check: Check) -> Job | None:
        """Return the table's job if its failure explains this check, so the table is no second fault."""
        job = self._situation.scope.job(node.job) if isinstance(node, Table) else None
        if not (job and check.failed and self._fails(job)):
            return None
        causes = self._explaining(node.id, [check])
        is_open = check.code == STALE and all(each.certainty is Certainty.POSSIBLE for each in causes)
        return job if is_open or not causes else None

    def _failed_first(self, check: Check, job: Job) -> bool:
        facts = self._situation.job_facts(job)
        return bool(facts and facts.succeeded_at and check.turns_at and check.turns_at < facts.succeeded_at)
