"""What the plan section of a page needs to know beyond the stored answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from rescue_app.core import format
from rescue_app.core.actions import Action
from rescue_app.core.incidents.model import name_of
from rescue_app.core.plans.drafts import ModelDraft
from rescue_app.core.recovery.briefs import Brief
from rescue_app.core.recovery.faults import first_fault, nodes_at_fault
from rescue_app.core.recovery.model import Recovery, State
from rescue_app.core.recovery.track_record import TrackRecord, track_record
from rescue_app.core.standing import Outcome
from rescue_app.services.application import Application
from rescue_app.services.investigate.answer import Answer

_MOST_FAULTS = 50


@dataclass(frozen=True)
class Offer:
    """One action of the plan."""

    earlier: Sequence[Recovery]  # of this action on this job, from any plan for this fault. Oldest first
    is_decided: bool  # on this plan
    can_be_stopped: bool  # it is approved on this plan, and has not been sent
    not_allowed: str | None
    record: TrackRecord

    @property
    def rejection(self) -> Recovery | None:
        """The last rejection of this action, unless someone has overruled it since."""
        decisions = (each for each in reversed(self.earlier) if each.state is State.REJECTED or each.acted_at)
        return last if (last := next(decisions, None)) and last.state is State.REJECTED else None


@dataclass(frozen=True)
class PlanView:
    current: bool = False  # its actions can still be decided
    draft: ModelDraft | None = None
    can_draft: bool = False
    offers: Mapping[Action, Offer] = field(default_factory=dict)
    other_attempts: Sequence[Recovery] = ()
    under_way: Recovery | None = None  # for a fault of this target, from any plan
    fixable: Mapping[str, str] = field(default_factory=dict)
    briefs: Sequence[Brief] = ()

    @property
    def rejections(self) -> dict[Action, Recovery]:
        return {action: offer.rejection for action, offer in self.offers.items() if offer.rejection}


def faults_in(answer: Answer, nodes: Iterable[str]) -> dict[str, str]:
    """Describe the fault in each of these nodes in a few words, by node id."""
    causes, steps = nodes_at_fault(answer.causes), {step.node: step for step in answer.path}
    return {
        node: f"{steps[node].name}: {causes[node].title if node in causes else steps[node].detail}"
        for node in islice((each for each in nodes if each in steps), _MOST_FAULTS)
    }


def fixable(answer: Answer) -> dict[str, str]:
    """Return what a fix by hand can be for, by the value of `node`. The first cause has an empty value."""
    at_fault, first = nodes_at_fault(answer.causes), first_fault(answer.causes)
    if len(at_fault) < 2:
        return {}
    choices = faults_in(answer, at_fault)
    if len(first) == 1:
        return choices
    names = format.listed([name_of(node) for node in first])
    return {"": f"{names}: {at_fault[first[0]].title}"} | choices


def plan_view(app: Application, answer: Answer, outcome: Outcome) -> PlanView:
    graph, plan = app.settings.graph, answer.recovery_plan
    if answer.target not in graph.targets:
        return PlanView(briefs=app.briefing.approved(outcome))
    attempts, offers = app.approvals.attempts(outcome)[::-1], {}
    record = track_record(app.store.read(app.store.recoveries.tally)) if plan.actions else {}
    for action in plan.actions:
        job = graph.scope(answer.target).job(plan.job_for(action))
        listings = {node.pipeline for node in graph.members(job.id)} if job else set()
        earlier = [
            each for each in attempts if each.action is action and (not job or each.pipeline in listings)
        ]
        offers[action] = Offer(
            earlier,
            any(each.before_id == answer.id for each in earlier),
            any(each.before_id == answer.id and each.state is State.APPROVED for each in earlier),
            app.sources.why_not_allowed(job, action) if job else None,
            record[action],
        )
    return PlanView(
        current=bool(plan.actions) and app.board.still_describes(outcome),
        draft=app.drafter.draft_of(answer),
        can_draft=app.drafter.can_draft(answer),
        offers=offers,
        other_attempts=[each for each in attempts if not any(each in o.earlier for o in offers.values())],
        fixable=fixable(answer),
        under_way=next((each for each in reversed(attempts) if each.state.is_open), None),
        briefs=app.briefing.approved(outcome),
    )
