"""Turns checks and baseline differences into ranked causes.

If the evidence fits several causes, all are listed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rescue_app.core.baselines.differences import Difference
from rescue_app.core.causes.carried_tables import diagnose_carried
from rescue_app.core.causes.catalogue import Cause, Certainty, Stage
from rescue_app.core.causes.contents import diagnose_contents, find_content_symptoms
from rescue_app.core.causes.dbt import DbtDiagnosis
from rescue_app.core.causes.jobs import diagnose_job
from rescue_app.core.causes.kinds import Issue
from rescue_app.core.causes.load_records import diagnose_load_records
from rescue_app.core.causes.notes import Notes, RuledOut
from rescue_app.core.causes.ranking import ranked
from rescue_app.core.causes.rebuilds import diagnose_rebuilds
from rescue_app.core.causes.reconcile import diagnose_counts
from rescue_app.core.causes.symptoms import find_symptoms
from rescue_app.core.causes.tables import TableDiagnosis
from rescue_app.core.checks.carried_tables import OTHER_TABLES
from rescue_app.core.checks.model import Check, ChecksByNode
from rescue_app.core.nodes import Job, Table, key_of
from rescue_app.core.situation import Situation


@dataclass(frozen=True)
class Diagnosis:
    likely_issue: Issue
    causes: tuple[Cause, ...]
    ruled_out: tuple[RuledOut, ...]
    symptoms: Mapping[Check, Job | Table]  # each failed check that an input explains, with that input

    @property
    def deciding(self) -> list[Cause]:
        return [cause for cause in self.causes if not cause.advisory]


def diagnose(situation: Situation, checks: ChecksByNode, differences: Sequence[Difference]) -> Diagnosis:
    scope, notes = situation.scope, Notes()
    symptoms = find_symptoms(situation, checks)
    diagnose_rebuilds(situation, checks, symptoms, notes)
    find_content_symptoms(scope, checks, symptoms)
    DbtDiagnosis(situation, checks, symptoms, notes).diagnose()
    changed: dict[str, list[Difference]] = {}
    for each in differences:
        changed.setdefault(each.pipeline, []).append(each)
    for pipeline in scope.pipelines:
        nodes = scope.nodes_of(pipeline.id)
        job = scope.job_of(pipeline.id)
        notes.wording = scope.wording_of(pipeline.id)
        if job:
            own = {check.id: check for check in checks[job.key] if check.id != OTHER_TABLES}
            diagnose_job(situation, job, own, symptoms.roots, notes)
            for node in (each for each in nodes if isinstance(each, Job | Table)):
                diagnose_carried(situation, job, node, checks[node.key], notes)
        loader = None if job and job.runs_dbt else job
        tables = TableDiagnosis(situation, loader, checks, symptoms, changed.get(pipeline.id, ()), notes)
        for table in (node for node in nodes if isinstance(node, Table)):
            diagnose_load_records(checks[table.key], notes)
            diagnose_contents(table, checks[table.key], symptoms, notes)
            tables.diagnose(table)
            diagnose_counts(situation, table, checks[table.key], notes)
    for check in checks[scope.dashboard.key] if scope.dashboard else ():
        notes.suspect("not_checked", Certainty.CONFIRMED, Stage.MEASUREMENT, check.reason, check)

    causes = ranked(situation, checks, notes.suspicions, changed)
    issue = _likely_issue(situation, checks, causes)
    # A cause that one node rules out may still hold for another.
    suspected = {cause.id for cause in causes}
    ruled_out = {item.id: item for item in notes.ruled_out if item.id not in suspected}
    return Diagnosis(issue, causes, () if issue is Issue.NONE else tuple(ruled_out.values()), symptoms.roots)


def _likely_issue(situation: Situation, checks: ChecksByNode, causes: Sequence[Cause]) -> Issue:
    """Name the issue. A job that did not pass takes priority over any fault downstream of it."""
    required = [check for of_node in checks.values() for check in of_node if check.required]
    if not required:
        return Issue.NO_REQUIRED_CHECK
    if all(check.passed for check in required):
        return Issue.NONE
    jobs = {key_of(c.pipeline or "", c.node) for c in required if c.of_job and not c.passed}
    first = next((cause for cause in causes if not cause.advisory), None)
    if first is None:
        return Issue.CONNECTOR if jobs else Issue.UPSTREAM
    job = situation.scope.job_of(first.pipeline)
    return Issue.CONNECTOR if job and job.key in jobs else first.issue
