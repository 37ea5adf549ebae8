"""Sorts what an investigation found into a recovery's own fault, models that wait, and other faults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rescue_app.core.causes.blame import blame
from rescue_app.core.causes.catalogue import Certainty
from rescue_app.core.causes.commands import rebuild_command
from rescue_app.core.checks.builds import last_load, last_write, stored_inputs
from rescue_app.core.checks.dbt import BUILD, TESTS
from rescue_app.core.checks.freshness import STALE
from rescue_app.core.checks.lag import BEHIND, MAY_BE_BEHIND
from rescue_app.core.checks.model import NOT_LIVE, Check
from rescue_app.core.checks.rebuilds import REBUILT
from rescue_app.core.judgement import Judgement, judge
from rescue_app.core.nodes import Node, Table
from rescue_app.core.plans.summary import summarise
from rescue_app.core.recovery.model import Recovery
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation
from rescue_app.core.verdict import ReviewKind, review_kind

_LATE = (STALE, BEHIND, MAY_BE_BEHIND)


@dataclass(frozen=True)
class Origin:
    """A recovery's fault, as its plan saw it."""

    recovery: Recovery
    situation: Situation

    @cached_property
    def judgement(self) -> Judgement:
        return judge(self.situation)

    @cached_property
    def nodes(self) -> frozenset[str]:
        """The ids of the nodes at fault. A recovery that names none is for all of its target."""
        return frozenset(self.recovery.nodes or (node.id for node in self.situation.scope.nodes.values()))

    @cached_property
    def unrelated(self) -> set[tuple[str, str]]:
        """The checks, by node and id, that already had a cause outside this fault."""
        causes = (c for c in self.judgement.diagnosis.deciding if c.certainty is not Certainty.POSSIBLE)
        # A load that a run can mend is part of the fault of the job that makes it.
        job = self.situation.scope.job_of(self.recovery.pipeline)
        of_job = job.pipeline if job and job.id in self.nodes else None
        blamed = {
            node
            for cause in causes
            if not (of_job and cause.pipeline == of_job and cause.kind.helped_by)
            for node in cause.nodes
        } - self.nodes
        return {(c.node, c.id) for c in self.judgement.checks if c.blocks and c.node in blamed}

    @cached_property
    def spoilt(self) -> set[str]:
        """The ids of the tables that this fault had made late or wrong, or its jobs if no table was read."""
        if not self.situation.scope.tables:
            return {each.node for each in self.judgement.checks if each.blocks and each.failed} & self.nodes
        symptoms = self.judgement.diagnosis.symptoms
        reached = _at_or_below(self.situation.scope, self.nodes)
        return {
            check.node
            for check in self.judgement.checks
            if check.required and check.failed and not check.of_job and check.node in reached
            if (check.node, check.id) not in self.unrelated
            if check not in symptoms or symptoms[check].id in reached
        }


class Progress:
    """How far one investigation shows that a fault has been mended."""

    def __init__(self, origin: Origin, situation: Situation) -> None:
        self.situation, self.judgement, self._origin = situation, judge(situation), origin
        self._reached = _at_or_below(situation.scope, origin.nodes)
        self._seen_before = {node.id for node in origin.situation.scope.nodes.values()}
        self.untried = {each.id: each for each in situation.scope.tables if self._is_untried(each)}
        self.waiting = self._waiting()  # by id, those and the models that have yet to be rebuilt
        self.left: list[Check] = []  # the fault's checks that no rebuild would mend
        self.other_faults: dict[str, None] = {}  # the ids of their nodes, in order
        self._foreign: set[Check] = set()
        for key, node in situation.scope.nodes.items():
            for check in (each for each in self.judgement.by_node[key] if each.blocks):
                self._sort(node, check)

    @property
    def checks(self) -> list[Check]:
        """The required checks. Beside another fault, only the rest of those at and below this one."""
        required = (each for each in self.judgement.checks if each.required and each not in self._foreign)
        return [each for each in required if each.node in self._reached or not self.other_faults]

    @property
    def is_mended(self) -> bool:
        return any(each.required for each in self.judgement.checks) and not self.left and not self.waiting

    @property
    def only_waits(self) -> bool:
        return bool(self.waiting) and not self.left

    @property
    def is_broken(self) -> bool:
        return review_kind(self.left) is ReviewKind.BROKEN

    @property
    def summary(self) -> str:
        """Sum up what is left of the fault, leaving other faults out."""
        if not self.left or not self.other_faults:
            return self.judgement.summary
        nodes, whole = {each.node for each in self.left}, self.judgement.diagnosis
        own = replace(whole, causes=tuple(each for each in whole.causes if each.node in nodes))
        if not own.deciding and not self.is_broken:
            return f"{ReviewKind.CANNOT_TELL.phrase}. {self.left[0].reason}"
        return summarise(self.situation.scope, self.left, review_kind(self.left), own, blame(self.left, own))

    @property
    def commands(self) -> list[str]:
        """The commands that rebuild the models that wait, where dbt builds them."""
        causes = [c for c in self.judgement.diagnosis.deciding if c.command and c.node in self.waiting]
        covered = _at_or_below(self.situation.scope, {node for cause in causes for node in cause.nodes})
        rest = [model for name, model in self.waiting.items() if name not in covered]
        commands = [*(cause.command for cause in causes), rebuild_command(self.situation, rest)]
        return list(dict.fromkeys(filter(None, commands)))

    def _sort(self, node: Node, check: Check) -> None:
        root = self.judgement.diagnosis.symptoms.get(check, node)
        needs_build = check.code in _LATE or check.id == REBUILT
        # A model's rows cannot change until dbt runs, but a source's can.
        is_model = isinstance(node, Table) and bool(node.after)
        needs_dbt = node.id in self.untried and (is_model or check.id in (BUILD, TESTS))
        if needs_dbt or (root.id in self.waiting and (root.key != node.key or needs_build)):
            return
        if node.id in self._origin.nodes or self._follows_from_fault(root, check):
            self.left.append(check)
        else:
            self._foreign.add(check)
            self.other_faults[self._lead(root)] = None

    def _follows_from_fault(self, root: Node, check: Check) -> bool:
        """Whether a failure is this fault's. Downstream it is, unless it is known to be another's."""
        if root.id in self._origin.nodes:
            return True
        if root.id not in self._reached:
            return False
        if check.code in _LATE:
            return True
        if root.id not in self._seen_before:
            return check.code == NOT_LIVE
        own = (each for each in self.judgement.by_node[root.key] if each.blocks)
        causing = [check] if root.id == check.node else own
        return not all((each.node, each.id) in self._origin.unrelated for each in causing)

    def _lead(self, root: Node) -> str:
        """Return the node to name for another fault: a table's job, if that has failed too."""
        job = self.situation.scope.job(root.job) if isinstance(root, Table) and not root.after else None
        is_down = job and any(each.blocks for each in self.judgement.by_node[job.key])
        return job.id if job and is_down and job.id not in self._reached else root.id

    def _is_untried(self, table: Table) -> bool:
        """Whether dbt failed on the table as part of this fault, and has not run on it since the plan."""
        before, record = self._origin.situation, self.situation.record_of(table)
        if table.id not in self._origin.spoilt or table.key not in before.scope.nodes or self._was_run(table):
            return False
        then, news = before.record_of(table), record.bad_news(self.situation.now) if record else None
        failing = (each for each in self.judgement.by_node[table.key] if each.blocks)
        is_same = bool(news and then and news <= then.bad_news(before.now))
        return is_same and any(each.id in (BUILD, TESTS) for each in failing)

    def _was_run(self, table: Table) -> bool:
        """Whether the recovery is for the very job that builds the table."""
        job = self.situation.scope.job(table.job)
        return bool(job and job.runs_dbt and job.id in self._origin.recovery.nodes)

    def _waiting(self) -> dict[str, Table]:
        scope, waiting = self.situation.scope, dict(self.untried)
        spoilt = _at_or_below(scope, self._origin.spoilt)
        for model in (each for each in scope.tables if each.after and each.id in self._reached):
            blocking = [each for each in self.judgement.by_node[model.key] if each.blocks]
            is_late = any(each.code in _LATE for each in blocking)
            if (
                any(each.id == REBUILT for each in blocking)
                or (is_late and self._rebuild_would_help(model, waiting))
                or self._lacks_the_mended_rows(model, spoilt)
            ):
                waiting.setdefault(model.id, model)
        return waiting

    def _rebuild_would_help(self, model: Table, waiting: Iterable[str]) -> bool:
        """Whether a late model only waits for a build, which the recovery did not claim to be."""
        if model.id in self._origin.recovery.nodes or self._was_run(model):
            return False
        inputs = [each for each in stored_inputs(self.situation, model) if each.id in self._reached]
        if any(each.id in waiting for each in inputs):
            return True
        facts = self.situation.table_facts(model)
        return bool(facts and not facts.is_view) and not self._holds(model, inputs)

    def _lacks_the_mended_rows(self, model: Table, spoilt: set[str]) -> bool:
        """Whether the model still shows the data from during the fault, although its own limit allows it."""
        build, facts = last_write(self.situation, model), self.situation.table_facts(model)
        if not (model.lag and build and facts) or facts.is_view:
            return False
        inputs = [each for each in stored_inputs(self.situation, model) if each.id in spoilt]
        loads = (last_load(self.situation, each, build) for each in inputs)
        # A source that loads all the time always has a load waiting, so a build since the plan will do.
        return build.span.latest < self._origin.situation.now and any(
            load and load.span.earliest > build.span.latest and not build.holds(load) for load in loads
        )

    def _holds(self, model: Table, inputs: Sequence[Table]) -> bool:
        build = last_write(self.situation, model)
        loads = (last_load(self.situation, each, build) for each in inputs)
        return build is not None and all(build.holds(load) for load in loads if load)


def _at_or_below(scope: Scope, ids: Iterable[str]) -> set[str]:
    found = set(ids)
    for node in scope.nodes.values():
        if any(scope.nodes[key].id in found for key in node.inputs):
            found.add(node.id)
    return found
