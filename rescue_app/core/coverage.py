"""Lists what a verdict does and does not cover. A gap that blocks the verdict also appears as a check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rescue_app.core import format
from rescue_app.core.baselines import measures
from rescue_app.core.checks.builds import last_write, stored_inputs
from rescue_app.core.checks.carried_tables import accepted_faults
from rescue_app.core.checks.dbt import BUILD, NO_BUILD_RECORD, RECORDS_UNREAD
from rescue_app.core.checks.incremental import why_stuck_is_unseen
from rescue_app.core.checks.lag import LAG, judged_lag
from rescue_app.core.checks.loads import load_gaps, unknowable_of_loads
from rescue_app.core.checks.model import NOT_CHECKED, NOT_LIVE, Check, ChecksByNode
from rescue_app.core.checks.rebuilds import rebuild_gaps
from rescue_app.core.checks.reconcile import reconcile_gaps
from rescue_app.core.content.gaps import content_gaps
from rescue_app.core.evidence import records_key
from rescue_app.core.facts.dbt import DbtRecords
from rescue_app.core.nodes import Gap, Job, Node, Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import CheckMode

_SEND_THEM = "Run `rescue dbt -- build`, or send us the run_results.json of each build."


@dataclass(frozen=True)
class Coverage:
    checked: int  # jobs and tables that a required check judged on live evidence
    gaps: tuple[Gap, ...]


def coverage(situation: Situation, checks: ChecksByNode) -> Coverage:
    nodes = situation.scope.nodes
    checked = {
        check.node
        for found in checks.values()
        for check in found
        if check.required
        and check.code not in (NOT_LIVE, NOT_CHECKED, NO_BUILD_RECORD)
        and not situation.refusal(check.evidence)
    }
    gaps = (
        Gap(node.id, what, why)
        for key, node in nodes.items()
        for what, why in _gaps(situation, node, checks[key])
    )
    shown = {node.id for node in nodes.values()} | {each.id for each in situation.scope.pipelines}
    known = [gap for each in situation.scope.pipelines for gap in each.gaps if gap.node in shown]
    for pipeline in situation.scope.pipelines:
        if records := situation.last_known(records_key(pipeline.id), DbtRecords):
            known += [Gap(pipeline.id, what, why) for what, why in records.unseen.items()]
    unknowable = (
        Gap(node.id, what, why, unknowable=True)
        for node in nodes.values()
        for what, why in _unknowable(situation, node)
    )
    # What the settings say comes first, and replaces a vaguer gap of the same kind.
    every = {(gap.node, gap.what): gap for gap in (*known, *gaps, *unknowable, *known)}
    return Coverage(len(checked), tuple(every.values()))


def _unknowable(situation: Situation, node: Node) -> Iterator[tuple[str, str]]:
    if isinstance(node, Job) and (facts := situation.job_facts(node)):
        yield from facts.unknowable.items()
    if isinstance(node, Table):
        yield from unknowable_of_loads(situation, node)


def _gaps(situation: Situation, node: Node, checks: Sequence[Check]) -> Iterator[tuple[str, str]]:
    if blind := next((check for check in checks if check.required and check.code == NOT_LIVE), None):
        yield "live evidence", blind.reason
    for check in checks:
        if check.code == RECORDS_UNREAD:
            yield "dbt results", check.reason
        if check.code in (NOT_CHECKED, NO_BUILD_RECORD):
            yield "lag" if check.id == LAG else "tables", check.reason
    if isinstance(node, Job | Table) and (accepted := accepted_faults(situation, node)):
        yield "accepted warnings", " ".join(each.sentence for each in accepted[:5])
    scope = situation.scope
    if (
        isinstance(node, Job)
        and node.pipeline not in scope.partial
        and len(scope.nodes_of(node.pipeline)) == 1
        and not scope.starts_others(node)
    ):
        yield "tables", f"{node.pipeline} lists no table, so nothing checks what this job loads."
    if isinstance(node, Job) and (facts := situation.job_facts(node)):
        yield from facts.unseen.items()
    if isinstance(node, Table):
        yield from _table_gaps(situation, node, {check.id: check for check in checks})
        yield from load_gaps(situation, node)
        yield from content_gaps(situation, node)
        yield from _dbt_gaps(situation, node, checks)
        yield from reconcile_gaps(situation, node)
        yield from rebuild_gaps(situation, node)


def _dbt_gaps(situation: Situation, table: Table, checks: Sequence[Check]) -> Iterator[tuple[str, str]]:
    if table.dbt is None or (record := situation.record_of(table)) is None:
        return
    if not (table.dbt.is_source or record.left_alone) and all(check.id != BUILD for check in checks):
        yield (
            "dbt build",
            f"No dbt build of it is on record, so a failed one would go unseen. {_SEND_THEM}",
        )
    if why := why_stuck_is_unseen(situation, table):
        yield "incremental filter", why
    if record.tests_not_run:
        tests = format.count(record.tests_not_run, "test")
        yield "dbt tests", f"No result is on record for {tests} of it. {_SEND_THEM}"


def _table_gaps(situation: Situation, table: Table, checks: dict[str, Check]) -> Iterator[tuple[str, str]]:
    if (facts := situation.table_facts(table)) is None or table.probe.exists_only:
        return
    yield from facts.unseen
    rule = table.freshness
    if not table.lag and rule.limit is None and not table.is_static:
        by_choice = ", as its settings say" if rule.is_waived else ""
        or_none = "" if rule.is_waived else " If not, write just `max_age: none`."
        yield (
            "age",
            f"It has no age limit{by_choice}. If it should keep getting rows, set `max_age`.{or_none}",
        )
    elif not table.lag and rule.mode is CheckMode.ADVISORY:
        yield "age", "Its age limit is advisory, so it does not decide the verdict."
    if LAG not in checks and (lag := judged_lag(situation, table)):
        yield "lag", lag.reason
    elif LAG in checks and checks[LAG].passed:
        untimed = [
            each.name
            for each in stored_inputs(situation, table)
            if not (each.is_static or last_write(situation, each))
        ]
        if untimed:
            yield "lag", f"Nothing says when {untimed[0]} is loaded, so a missed load of it would go unseen."
    if LAG in checks and checks[LAG].passed and (build := last_write(situation, table)) and build.may_be_copy:
        yield (
            "build time",
            "It is dated by its creation, so a clone or a restore of old rows would pass for a build.",
        )
    if facts.refreshes and facts.refreshes.is_suspended is not False:
        hidden = "Grant our role MONITOR on this dynamic table, or its suspension shows only once it is late."
        yield "refreshes", "Its refreshes are suspended." if facts.refreshes.is_suspended else hidden
    if table.size and facts.size is None:
        yield "size", "Its rows could not be counted."
    elif facts.history_unread:
        yield "size", "The store cannot be read, so its size was not compared with earlier ones."
    if "volume" not in checks and (volume := measures.volume(situation, table)):
        yield "load volume", volume.note
