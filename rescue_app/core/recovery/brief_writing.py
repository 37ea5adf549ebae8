"""Drafts a brief, in words for people outside engineering."""

from collections.abc import Iterator, Sequence

from rescue_app.core import format
from rescue_app.core.actions import BY_HAND, Action
from rescue_app.core.causes.catalogue import Certainty
from rescue_app.core.checks.lag import LAG
from rescue_app.core.checks.model import NOT_LIVE, Check
from rescue_app.core.evidence import STATE
from rescue_app.core.incidents.model import REPORTED, Incident, IncidentState, name_of
from rescue_app.core.judgement import Judgement, judge
from rescue_app.core.overview.recency import data_age
from rescue_app.core.path import Step
from rescue_app.core.plans import messages
from rescue_app.core.recovery.briefs import AFFECTED, BEING_DONE, KNOWN, BriefText
from rescue_app.core.recovery.model import ENDED_WELL, Recovery, State
from rescue_app.core.scope import Scope
from rescue_app.core.situation import Situation
from rescue_app.core.verdict import ReviewKind

_MOST_NAMED = 6
_AGES = ("freshness", LAG)
_ATTEMPTS = {
    Action.SYNC: "Running the update again",
    Action.TEST: "Testing the link to the source",
    Action.RESUME: "Restarting the paused updates",
    BY_HAND: "A repair by hand",
}
_PROGRESS = {
    State.APPROVED: "approved, and about to start",
    State.SENDING: "under way",
    State.VERIFYING: "under way. We are checking whether it worked",
    State.REJECTED: "decided against",
    State.RECOVERED: "done. Live checks passed afterwards",
    State.HEALTHY_AGAIN: "tried. We cannot tell whether it is what helped",
    State.FAILED: "tried. It did not restore the data",
    State.SUPERSEDED: "tried, then followed by another step",
    State.UNVERIFIED: "tried. We could not confirm that it worked",
}


def write_brief(
    situation: Situation, path: Sequence[Step], recoveries: Sequence[Recovery], unresolved: Sequence[Incident]
) -> BriefText:
    """`path` is the stored one, which dates each fault. `recoveries` come oldest first."""
    judgement, scope = judge(situation), situation.scope
    names = {*(node.id for node in scope.nodes.values()), *(each.id for each in scope.pipelines)}
    incidents = [each for each in unresolved if not names.isdisjoint(each.at_fault)]
    reports = [each for each in incidents if each.cause == REPORTED]
    told = [each for each in recoveries if each.state in _PROGRESS]
    if judgement.review_kind:
        affected = [judgement.plan.business_risk, *_since(path)]
    else:
        affected, incidents = [_all_clear(scope, judgement, told, reports)], reports
    sections = (
        (AFFECTED, affected),
        (KNOWN, [*_known(situation, judgement), *map(_report, reports[:_MOST_NAMED])]),
        (BEING_DONE, list(_being_done(scope, judgement, told, incidents))),
    )
    status = messages.status_line(situation, judgement.review_kind)
    return BriefText(status, tuple((heading, tuple(dict.fromkeys(lines))) for heading, lines in sections))


def _since(path: Sequence[Step]) -> Iterator[str]:
    onsets = [step.onset for step in path if step.state == "broken" and step.onset]
    if dated := [(each.since, each.exact or bool(each.last_good_at)) for each in onsets if each.since]:
        since, is_sure = min(dated)
        earlier = "" if is_sure else ", and the trouble may have begun earlier"
        yield f"Figures may have been wrong or incomplete since {format.moment(since)}{earlier}."


def _all_clear(
    scope: Scope, judgement: Judgement, recoveries: Sequence[Recovery], reports: Sequence[Incident]
) -> str:
    readers = format.listed([each.name for each in scope.readers if each.covered and each.of_target])
    figures = f"figures in {readers}" if readers else f"data in {scope.target.title}"
    if reports:
        return f"Our checks found nothing wrong with the {figures}, but a report of a problem is still open."
    if any(each.state.is_open and each.waits_for for each in recoveries):
        return f"Our checks of the {figures} passed, but the repair has yet to reach every report."
    if any(check.failed for check in judgement.checks):
        return f"Nothing that we require of the {figures} has failed, but see the warning below."
    return f"Nothing. The {figures} can be used: every required check passed."


def _known(situation: Situation, judgement: Judgement) -> Iterator[str]:
    scope = situation.scope
    if judgement.review_kind:
        yield from _causes(scope, judgement)
    yield _age(situation)
    yield from list(_unseen_jobs(situation))[:_MOST_NAMED]
    explained = {
        node
        for cause in judgement.diagnosis.deciding[:_MOST_NAMED]
        if cause.certainty is not Certainty.POSSIBLE
        for node in cause.nodes
    }
    blocking = ([check for check in judgement.by_node[table.key] if check.blocks] for table in scope.tables)
    firsts = (min(checks, key=_news) for checks in blocking if checks)
    leads = sorted((each for each in firsts if each.id in _AGES or each.node not in explained), key=_news)
    yield from (_finding(scope, judgement, check) for check in leads[:_MOST_NAMED])
    if rest := leads[_MOST_NAMED:]:
        yield f"We cannot vouch for {format.count(len(rest), 'other table')} either."
    if scope.tables and not judgement.review_kind:  # beside a fault, this would sound like an all-clear
        yield f"{format.count(len(scope.tables), 'table')} passed every required check."
    advisory = [check for check in judgement.checks if check.failed and not check.required]
    for check in advisory[:_MOST_NAMED]:
        yield f"A warning, which does not change the status: {_finding(scope, judgement, check)}"
    if rest := advisory[_MOST_NAMED:]:
        yield f"We also have {format.count(len(rest), 'other warning')}."


def _causes(scope: Scope, judgement: Judgement) -> Iterator[str]:
    causes = judgement.diagnosis.deciding[:_MOST_NAMED]
    if not causes or causes[0].certainty is Certainty.POSSIBLE:
        yield messages.explanation(causes)
    tables = {table.id: table.name for table in scope.tables}
    for cause in (each for each in causes if each.certainty is not Certainty.POSSIBLE):
        places = [tables[node] for node in cause.nodes if node in tables]
        if not places and cause.pipeline and len(scope.pipelines) > 1:
            places = [scope.pipeline(cause.pipeline).title]
        yield messages.explanation([cause]) + (f" This concerns {format.listed(places)}." if places else "")


def _age(situation: Situation) -> str:
    age = data_age(situation)
    if age.at is None or age.oldest is None:
        return "We cannot tell how recent the data is."
    data = "The data"
    if len(situation.scope.tables) > 1:
        data = f"The oldest part of the data, {age.oldest.table.name},"
    if age.is_business_time:
        dated = f"runs up to {format.moment(age.at)}."
    else:
        dated = f"was last loaded at {format.moment(age.at)}. Its records may be older than that."
    return f"{data} {dated} {age.left_out}".rstrip()


def _unseen_jobs(situation: Situation) -> Iterator[str]:
    for job in (each for each in situation.scope.jobs if situation.refusal(each.evidence_key(STATE))):
        evidence = situation.evidence.get(job.evidence_key(STATE))
        seen_at = evidence.observed_at if evidence else None
        title = situation.scope.pipeline(job.pipeline).title
        then = f" We last could {format.ago(seen_at, situation.now)}." if seen_at else ""
        yield f"We could not check the system that updates {title}.{then}"


def _news(check: Check) -> tuple[bool, ...]:
    return not check.failed, check.id not in _AGES


def _finding(scope: Scope, judgement: Judgement, check: Check) -> str:
    """Only an age is quoted. Other observations are for engineers, and may hold a vendor's words."""
    name = scope.pipeline(check.pipeline).title if check.of_job and check.pipeline else check.subject
    if not check.failed:
        is_unread = check.code == NOT_LIVE
        return f"We could not check {name}." if is_unread else f"We cannot confirm that {name} is right."
    if check.id in _AGES:
        return f"{name} is not up to date: {check.observed}, where we expect {check.expected}."
    if (root := judgement.diagnosis.symptoms.get(check)) and root.id != check.node:
        return f"{name} is affected too, because it depends on {root.name}."
    causes = (each for each in judgement.diagnosis.causes if each.certainty is not Certainty.POSSIBLE)
    if cause := next((each for each in causes if check.ref in each.checks), None):
        return f"{messages.explanation([cause])} This concerns {name}."
    return f"Something in {name} is not as we expect."


def _report(report: Incident) -> str:
    subject, when = (
        format.listed([name_of(each) for each in report.at_fault]),
        format.moment(report.opened_at),
    )
    return f"At {when}, someone reported that {subject} looks wrong."


def _place(scope: Scope, recovery: Recovery) -> str:
    """Say what a recovery was for, where the brief covers more than one thing that it could be."""
    if recovery.action is None and len(scope.tables) > 1:
        tables = dict.fromkeys(table.name for table in scope.tables if table.id in recovery.nodes)
        if tables:
            return f" for {format.listed(list(tables))}"
    titles = {each.id: each.title for each in scope.pipelines}
    return f" for {titles[recovery.pipeline]}" if len(titles) > 1 and recovery.pipeline in titles else ""


def _being_done(
    scope: Scope, judgement: Judgement, recoveries: Sequence[Recovery], incidents: Sequence[Incident]
) -> Iterator[str]:
    acknowledged = (each for each in incidents if each.state is IncidentState.ACKNOWLEDGED)
    people = list(dict.fromkeys(each.acknowledged_by for each in acknowledged if each.acknowledged_by))
    if people:
        yield f"{format.listed(people)} {'is' if len(people) == 1 else 'are'} looking into it."
    failing = [check for check in judgement.checks if check.blocks and check.failed]
    nodes, pipelines = {each.node for each in failing}, {each.pipeline or "" for each in failing}
    for each in recoveries:
        progress = _PROGRESS[each.state]
        if each.next_action:
            progress = "done. One more step is needed"
        elif each.waits_for and each.state.is_open:
            progress = "done. The tables behind the reports have yet to be rebuilt"
        elif each.state in ENDED_WELL and each.concerns(nodes, pipelines):
            progress = "tried. The trouble has since come back"
        elif each.state is State.RECOVERED and judgement.review_kind is ReviewKind.BROKEN:
            progress = "done. It fixed one fault, and another remains"
        reason = f' The reason given: "{" ".join(each.why.split())}"' if each.state is State.REJECTED else ""
        when = format.moment(each.decided_at)
        yield f"{_ATTEMPTS[each.kind]}{_place(scope, each)} ({when}): {progress}.{reason}"
    if not people and not any(each.state.is_open for each in recoveries):
        if judgement.review_kind or incidents:
            yield "No repair is under way that we have a record of. The next step is with the data team."
        elif not recoveries:
            yield "Nothing needs doing."
    if owner := messages.contact(scope, judgement.diagnosis.deciding):
        yield f"Questions go to {owner}."
