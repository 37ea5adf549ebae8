"""From checks and differences to ranked causes. Where the evidence cannot separate causes, all are listed."""

from collections.abc import Sequence
from dataclasses import dataclass

from rescue_app.core import words
from rescue_app.core.baselines.differences import Difference
from rescue_app.core.checks import Check, Situation
from rescue_app.core.diagnosis.catalogue import BLIND_SPOTS, CAUSES, Cause, Certainty, Issue, Stage
from rescue_app.core.diagnosis.citations import cite
from rescue_app.core.diagnosis.connector import diagnose_connector
from rescue_app.core.diagnosis.notes import Notes, RuledOut, Suspicion
from rescue_app.core.diagnosis.tables import TableDiagnosis
from rescue_app.core.evidence import CONNECTION
from rescue_app.core.verdict import Verdict, decide


@dataclass(frozen=True)
class Diagnosis:
    likely_issue: Issue
    causes: tuple[Cause, ...]
    ruled_out: tuple[RuledOut, ...]


def diagnose(situation: Situation, checks: Sequence[Check], differences: Sequence[Difference]) -> Diagnosis:
    connector = {check.id: check for check in checks if check.evidence == CONNECTION}
    tables: dict[str, dict[str, Check]] = {table.name: {} for table in situation.spec.tables}
    for check in checks:
        if check.evidence != CONNECTION:
            tables[check.subject][check.id] = check

    notes = Notes()
    if connector:
        diagnose_connector(situation, connector, notes)
    table_diagnosis = TableDiagnosis(situation, connector, tables, differences, notes)
    for table in situation.spec.tables:
        table_diagnosis.diagnose(table)

    causes = tuple(cite(cause, differences) for cause in _ranked(notes.suspicions))
    if decide(checks) is Verdict.HEALTHY:
        return Diagnosis(Issue.NONE, causes, ())
    if connector and decide(connector.values()) is not Verdict.HEALTHY:
        issue = Issue.CONNECTOR
    elif not any(check.required for check in checks):
        issue = Issue.NO_REQUIRED_CHECK
    else:
        issue = causes[0].issue if causes else Issue.UPSTREAM
    # A cause that one table rules out may still hold for another.
    suspected = {cause.id for cause in causes}
    ruled_out = {item.id: item for item in notes.ruled_out if item.id not in suspected}
    return Diagnosis(issue, causes, tuple(ruled_out.values()))


def _rank(suspicion: Suspicion) -> tuple[bool, Stage, int, int]:
    advisory = not any(check.required and not check.passed for check in suspicion.checks)
    certainty = list(Certainty).index(suspicion.certainty)
    if suspicion.id == "shared_outage" and suspicion.certainty is Certainty.LIKELY:
        certainty = 0  # It explains this connection's own failure, so it comes before it.
    return advisory, suspicion.stage, certainty, list(CAUSES).index(suspicion.id)


def _ranked(suspicions: Sequence[Suspicion]) -> tuple[Cause, ...]:
    """One cause for all the tables that share it, in the order to look at them."""
    groups: dict[tuple[bool, Stage, int, int], list[Suspicion]] = {}
    for suspicion in suspicions:
        groups.setdefault(_rank(suspicion), []).append(suspicion)
    return tuple(_merged(group, advisory=rank[0]) for rank, group in sorted(groups.items()))


def _merged(group: Sequence[Suspicion], *, advisory: bool) -> Cause:
    first, kind = group[0], CAUSES[group[0].id]
    if first.id == "cannot_observe":
        kind = BLIND_SPOTS.get(first.checks[0].code, kind)
    others = list(dict.fromkeys(each.checks[0].subject for each in group))[1:]
    summary = first.summary + (f" This also applies to {words.listed(others)}." if others else "")
    refs = tuple(dict.fromkeys(check.ref for each in group for check in each.checks))
    return Cause(
        first.id,
        kind.title,
        first.certainty,
        summary,
        kind.issue,
        kind.action,
        kind.next_check,
        refs,
        advisory,
    )
