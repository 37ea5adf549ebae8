"""An answer, arranged for its page. Nothing here judges anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from itertools import groupby
from weakref import WeakKeyDictionary

from flask import url_for

from rescue_app.core.causes.catalogue import Cause
from rescue_app.core.checks.model import NOT_LIVE, Check, Status
from rescue_app.core.checks.reconcile import RECONCILED
from rescue_app.core.content.acceptance import Acceptance
from rescue_app.core.content.wording import with_values
from rescue_app.core.graph import Graph
from rescue_app.core.nodes import JOB, Dashboard, Gap
from rescue_app.core.path import Step
from rescue_app.core.scope import Target
from rescue_app.core.standing import Outcome, Standing
from rescue_app.services.board import Row
from rescue_app.services.changes import Timeline
from rescue_app.services.decoded import Decoded
from rescue_app.services.investigate.answer import Answer, EvidenceView, TimelineEntry
from rescue_app.web.context import node_url
from rescue_app.web.views.comparison import PipelineComparison, by_pipeline
from rescue_app.web.views.lineage.boxes import Box
from rescue_app.web.views.lineage.investigated import drawing_of, own_faults, step_boxes
from rescue_app.web.views.lineage.layout import Drawing
from rescue_app.web.views.plan import PlanView

_TROUBLE_FIRST = {Status.FAIL: 0, Status.UNKNOWN: 1, Status.PASS: 2}
_ANOTHER_TIME = timedelta(minutes=30)  # a job and its tables date the same load a little apart


@dataclass(frozen=True)
class CheckGroup:
    key: str
    pipeline: str | None
    name: str
    checks: list[Check]
    shared_reason: str | None  # shown once when every check is UNKNOWN for the same reason

    @property
    def passed(self) -> int:
        return sum(check.passed for check in self.checks)


@dataclass(frozen=True)
class Today:
    """What has happened since an investigation. It is worked out for each request."""

    standing: Standing
    history: Sequence[Outcome] = ()  # newest first
    plan: PlanView = field(default_factory=PlanView)
    news: Row | None = None  # trouble that another target's investigation has found since
    instead_of: Target | None = None  # what was clicked, if this could not be narrowed to it
    accepted: Sequence[Acceptance] = ()
    changes: Timeline | None = None

    def before(self, answer: Answer) -> Outcome | None:
        earlier = (each for each in self.history if each.started_at < answer.started_at)
        return next(earlier, None) if any(each.id == answer.id for each in self.history) else None


@dataclass(frozen=True)
class InvestigationView:
    """An answer arranged for its page. Requests share it, as it depends on neither time nor visitor."""

    answer: Answer
    graph: Graph  # of the settings today
    has_coverage: bool = True  # an earlier release did not record it

    @property
    def target(self) -> Target | None:
        return self.graph.targets.get(self.answer.target)

    @property
    def url(self) -> str | None:
        node = self.graph.nodes.get(self.answer.target)
        return node.url if isinstance(node, Dashboard) else None

    @cached_property
    def spans_pipelines(self) -> bool:
        """Whether the checks come from other pipelines too, so that each part must name its pipeline."""
        return any(check.pipeline != self.answer.pipeline for check in self.answer.checks)

    def list_url(self, part: str) -> str | None:
        """Return the address of a section's full list, or None if the answer was not saved."""
        if not self.answer.saved:
            return None
        return url_for("investigation_lists.listing", investigation_id=self.answer.id, part=part)

    def url_of(self, node: str) -> str | None:
        return node_url(node) if node in self.graph.targets else None

    def acceptable(self, cause: Cause) -> list[str]:
        """The tables whose findings can be accepted here. Each is offered once, under its first cause."""
        return [node for node in cause.nodes if self._accepted_under.get(node) is cause]

    def can_accept(self, node: str) -> bool:
        return node in self._accepted_under

    @cached_property
    def _accepted_under(self) -> dict[str, Cause]:
        refs = {check.ref: check.node for check in self.findings if check.id != RECONCILED}
        found: dict[str, Cause] = {}
        for cause in self.answer.causes:
            for node in {refs[ref] for ref in cause.checks if ref in refs}.intersection(cause.nodes):
                found.setdefault(node, cause)
        return found

    @cached_property
    def findings(self) -> list[Check]:
        return [check for check in self.answer.checks if check.details]

    @cached_property
    def lead(self) -> Step | None:
        return self.answer.lead_step

    @property
    def headline(self) -> str:
        details = (each for cause in self.answer.causes for each in cause.details)
        return with_values(self.answer.decision.decision_summary, details)

    @property
    def lead_cause(self) -> Cause | None:
        return next((each for each in self.answer.causes if self.lead and self.lead.node in each.nodes), None)

    @cached_property
    def other_faults(self) -> list[Step]:
        """Broken steps that nothing broken is upstream of, apart from the first."""
        return [step for step in own_faults(self.answer.path) if step is not self.lead]

    @cached_property
    def wrong_for_longer(self) -> Step | None:
        """A step that has been wrong for longer than the first broken one, which a backfill could miss."""
        since = self.lead.since if self.lead else None
        dated = [(step.since, step) for step in self.answer.path if step.since and not step.symptom_of]
        earliest = min(dated, key=lambda each: each[0], default=None)
        return earliest[1] if since and earliest and earliest[0] + _ANOTHER_TIME < since else None

    @cached_property
    def steps(self) -> list[Box]:
        return step_boxes(self.answer, self.name_of, self.url_of)

    @cached_property
    def drawing(self) -> Drawing:
        return drawing_of(self.answer, self.steps, self.list_url("steps"))

    def title_of(self, pipeline: str) -> str:
        return self.graph.targets[pipeline].title if pipeline in self.graph.targets else pipeline

    def name_of(self, node: str) -> str:
        """A table's id also names its warehouse where its name is not enough."""
        if ":" not in node:  # a gap may be a whole pipeline's
            return self.title_of(node)
        step = self._steps.get(node)
        return step.name if step and node.startswith(JOB) else node.partition(":")[2]

    @cached_property
    def _steps(self) -> dict[str, Step]:
        return {step.node: step for step in self.answer.path if step.kind != "source"}

    @cached_property
    def readable_nodes(self) -> int:
        return sum(step.kind != "dashboard" for step in self._steps.values())

    @cached_property
    def gaps(self) -> list[Gap]:
        """The gaps in coverage, with those that block the verdict first."""
        blocked = {check.node for check in self.answer.checks if check.blocks and not check.failed}
        return sorted(self.answer.coverage.gaps, key=lambda gap: gap.node not in blocked)

    @cached_property
    def comparisons(self) -> list[PipelineComparison]:
        return by_pipeline(self.answer.comparison, self.answer.pipeline)

    @cached_property
    def evidence(self) -> list[TimelineEntry]:
        """The evidence, with what is not live first and then what failed."""
        return sorted(
            self.answer.timeline, key=lambda each: (each.status == "success", each.status == "failed")
        )

    @cached_property
    def reads_not_live(self) -> int:
        return sum(each.status in ("fallback", "error") for each in self.answer.timeline)

    @cached_property
    def check_groups(self) -> list[CheckGroup]:
        groups = []
        for (pipeline, node), group in groupby(self.answer.checks, key=lambda c: (c.pipeline, c.node)):
            checks = sorted(group, key=_urgency)
            name = f"Job {checks[0].subject}" if checks[0].of_job else self.name_of(node)
            reasons = {check.reason if check.code == NOT_LIVE else None for check in checks}
            shared = reasons.pop() if len(reasons) == 1 else None
            groups.append(CheckGroup(f"{pipeline}/{node}", pipeline, name, checks, shared))
        return sorted(groups, key=lambda group: _urgency(group.checks[0]))

    def evidence_of(self, check: Check) -> EvidenceView:
        """Return the check's first piece of evidence that is not live, or else its first."""
        views = [self._evidence[key] for key in check.rests_on if key in self._evidence]
        return next((view for view in views if view.live_evidence is False), views[0])

    @cached_property
    def _evidence(self) -> dict[str, EvidenceView]:
        return {entry.evidence.key: entry.evidence for entry in self.answer.timeline}


_views: WeakKeyDictionary[Decoded, InvestigationView] = WeakKeyDictionary()


def view_of(stored: Decoded, graph: Graph) -> InvestigationView:
    """Return a view that is cached with the decoded investigation. An open page asks every few seconds."""
    view = _views.get(stored)
    if view is None or view.graph is not graph:
        view = _views[stored] = InvestigationView(stored.answer, graph, stored.has_coverage)
    return view


def _urgency(check: Check) -> tuple[bool, bool, int]:
    return check.passed, not check.required, _TROUBLE_FIRST[check.status]
