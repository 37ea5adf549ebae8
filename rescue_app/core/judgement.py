"""The whole decision, as one pure function."""

from dataclasses import dataclass
from datetime import datetime

from rescue_app.core.baselines.comparison import Comparison, compare
from rescue_app.core.causes.blame import blame
from rescue_app.core.causes.diagnosis import Diagnosis, diagnose
from rescue_app.core.checks.model import Check, ChecksByNode
from rescue_app.core.checks.nodes import flattened
from rescue_app.core.checks.rebuilds import with_rebuilds
from rescue_app.core.coverage import Coverage, coverage
from rescue_app.core.impact import Affected, affected
from rescue_app.core.path import Step, trace_path
from rescue_app.core.plans import Plan, make_plan
from rescue_app.core.plans.summary import summarise
from rescue_app.core.situation import Situation
from rescue_app.core.verdict import (
    DataStatus,
    ReviewKind,
    Verdict,
    data_status,
    decide,
    review_kind,
    valid_until,
)

# Raise this whenever the same situation could be judged differently. Replay reports it.
RULE_VERSION = 5


@dataclass(frozen=True)
class Judgement:
    by_node: ChecksByNode
    checks: tuple[Check, ...]
    verdict: Verdict
    review_kind: ReviewKind | None
    connector_verdict: Verdict | None
    data_status: DataStatus | None
    valid_until: datetime
    summary: str
    comparison: Comparison
    diagnosis: Diagnosis
    path: tuple[Step, ...]
    coverage: Coverage
    affected: tuple[Affected, ...]
    plan: Plan


def judge(situation: Situation) -> Judgement:
    by_node = with_rebuilds(situation)
    checks = flattened(by_node)
    of_jobs, kind = [check for check in checks if check.of_job], review_kind(checks)
    comparison = compare(situation)
    diagnosis = diagnose(situation, by_node, comparison.differences)
    dashboards, blamed = affected(situation.scope, by_node), blame(checks, diagnosis)
    return Judgement(
        by_node=by_node,
        checks=checks,
        verdict=decide(checks),
        review_kind=kind,
        connector_verdict=decide(of_jobs) if of_jobs else None,
        data_status=data_status(checks),
        valid_until=valid_until(situation, checks),
        summary=summarise(situation.scope, checks, kind, diagnosis, blamed),
        comparison=comparison,
        diagnosis=diagnosis,
        path=trace_path(situation, by_node, diagnosis, blamed),
        coverage=coverage(situation, by_node),
        affected=dashboards,
        plan=make_plan(situation, checks, kind, diagnosis, dashboards, comparison.differences),
    )
