"""Says what each of a table's rules has found out about its rows: that some are bad, or that none is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from rescue_app.core.checks.contents import CONTENT, content_facts, contents_key
from rescue_app.core.checks.dbt import TESTS, failed_tests
from rescue_app.core.checks.loads import NOT_WRITTEN, RETRIED, UNFINISHED
from rescue_app.core.checks.model import Check, Status
from rescue_app.core.checks.reconcile import RECONCILED, ledger_of
from rescue_app.core.checks.schema import SCHEMA, SCHEMA_CHANGED
from rescue_app.core.checks.size import INTACT
from rescue_app.core.checks.volume import COLLAPSED
from rescue_app.core.facts.bad_rows import Flaw, RowHistory, Spell
from rescue_app.core.facts.dbt import Result
from rescue_app.core.facts.tables import ColumnState
from rescue_app.core.nodes import Table
from rescue_app.core.reconcile.cuts import instant_at
from rescue_app.core.repairs.fingerprints import fingerprint_of
from rescue_app.core.situation import Situation
from rescue_app.core.spec import version_of

_LACKED = "missing rows", Flaw.LACKING
_BY_CODE = {
    "duplicates": ("duplicate rows", Flaw.EXTRA),
    "null_spike": ("unusual NULLs", Flaw.OTHER),
    "value_shift": ("unusual values", Flaw.OTHER),
    "segment_missing": ("a missing segment", Flaw.LACKING),
    "partial_load": _LACKED,
    SCHEMA_CHANGED: ("a changed column", Flaw.OTHER),
}
# A load is judged for missing rows only once it has ended.
_FOUND_LATE = ("segment_missing", "partial_load")
_USES_THE_TIME = re.compile(
    r"\b(now|today|current_(date|time\w*)|sys(date|timestamp)|getdate|curdate)\b", re.I
)


@dataclass(frozen=True)
class BadRows:
    """What one rule finds wrong now."""

    check: Check
    rule: str
    problem: str
    flaw: Flaw
    seen_at: datetime  # a record's own time, which may be long before the investigation
    good_until: datetime | None = None  # as far as the evidence shows
    shows_at_once: bool = False  # so an earlier investigation that passed shows that the rows were good then
    passes_with_time: bool = False


def bad_rows(situation: Situation, table: Table, checks: Sequence[Check]) -> Iterator[BadRows]:
    """Yield the findings of the failed checks that a model built from this table would inherit."""
    facts = situation.table_facts(table)
    custom = {rule.id: rule for rule in table.checks}
    for check in (each for each in checks if each.required and each.failed):
        evidence = situation.evidence.get(check.evidence)
        seen_at = (evidence and evidence.observed_at) or situation.now
        if rule := custom.get(check.id):
            moves = bool(_USES_THE_TIME.search(rule.probe.sql))
            problem = f"rows that failed the check {rule.id}"
            yield BadRows(check, _rule(table, check.id), problem, Flaw.OTHER, seen_at, None, True, moves)
        elif check.id.startswith(CONTENT):
            began = None if check.id == SCHEMA else check.turns_at
            found = _BY_CODE.get(check.code, ("unusual rows", Flaw.OTHER))
            yield BadRows(
                check, _rule(table, check.id), *found, seen_at, began, check.code not in _FOUND_LATE
            )
        elif check.id == INTACT and facts and facts.state is not ColumnState.NO_TABLE:
            had_rows = facts.known_size.at if facts.known_size else None
            yield BadRows(check, _rule(table, check.id), *_LACKED, seen_at, had_rows, shows_at_once=True)
        elif check.code == COLLAPSED:
            began = check.turns_at and check.turns_at - (table.probe.load_window or timedelta(0))
            yield BadRows(check, check.id, *_LACKED, seen_at, began, passes_with_time=True)
        elif check.code in (UNFINISHED, RETRIED):
            yield BadRows(check, check.id, "rows of an unfinished load", Flaw.EXTRA, seen_at, check.turns_at)
        elif check.code == NOT_WRITTEN:
            yield BadRows(check, check.id, *_LACKED, seen_at, check.turns_at, passes_with_time=True)
        elif check.id == RECONCILED:
            yield _mismatch(situation, table, check)
        elif check.id == TESTS:
            yield from _failed_tests(situation, table, check)


def found_good_at(
    situation: Situation, table: Table, checks: Sequence[Check], history: RowHistory, spell: Spell
) -> datetime | None:
    """Return when the spell's own rule found the rows good.

    None if it has not, or if it passes only because a person accepted the rows or changed the rule.
    """
    facts, record = situation.table_facts(table), situation.record_of(table)
    check_id, _, test = spell.origin.rule.partition(" ")
    check = next((each for each in checks if each.id == check_id), None)
    if facts is None or (check and check.status is not Status.PASS and check_id != TESTS):
        return None
    if check_id == TESTS:
        is_run = table.dbt and any(t.unique_id == test and t.severity == "error" for t in table.dbt.tests)
        is_clear = record and not record.in_doubt and all(t.node != test for t in record.tests_not_passed)
        return record.tested_at if record and is_run and is_clear else None
    if spell.origin.rule != _rule(table, check_id):
        return None
    key = check.evidence if check else table.probe.key
    if check_id.startswith(CONTENT):
        contents = content_facts(situation, table)
        if is_accepted(history, spell) or (check_id != SCHEMA and (contents is None or contents.outdated)):
            return None
        key = key if check_id == SCHEMA else contents_key(table)
    elif check_id == INTACT:
        if facts.known_size and _is_after(facts.known_size.at, spell):  # the smaller size was accepted
            return None
    elif spell.origin.passes_with_time:
        now = fingerprint_of(situation, table)
        if not (now and now.differs_from(spell.fingerprint)):
            return None
    elif check is None:
        return None
    counted_at = ledger_of(situation, table).counted_at if check_id == RECONCILED else None
    return counted_at or situation.evidence[key].observed_at


def is_accepted(history: RowHistory, spell: Spell) -> bool:
    """Whether a person has said that the rows which this spell found are as they should be."""
    is_open = spell.ended_by is None
    return is_open and spell.origin.rule.startswith(CONTENT) and _is_after(history.accepted_at, spell)


def _is_after(when: datetime | None, spell: Spell) -> bool:
    return when is not None and when >= spell.until


def _rule(table: Table, check_id: str) -> str:
    """Name the check with those of its settings that could make it pass on the same rows."""
    settings: object = next(
        ((r.probe, r.op, r.threshold, r.tolerance) for r in table.checks if r.id == check_id), None
    )
    if check_id.startswith(CONTENT):
        settings = (table.content.ignore,) if table.content else ()
    elif check_id == INTACT:
        settings = table.size, table.allow_empty
    elif check_id == RECONCILED and table.reconcile:
        settings = table.reconcile.key
    return check_id if settings is None else f"{check_id} {version_of(settings)}"


def _mismatch(situation: Situation, table: Table, check: Check) -> BadRows:
    ledger = ledger_of(situation, table)
    starts = [run.start for run in ledger.runs if run.start is not None]
    is_dated = ledger.axis and ledger.axis.kind == "time" and len(starts) == len(ledger.runs)
    return BadRows(
        check,
        _rule(table, check.id),
        *(_LACKED if all(run.gap < 0 for run in ledger.runs) else ("rows that its source lacks", Flaw.EXTRA)),
        ledger.counted_at or situation.now,
        instant_at(min(starts)) if is_dated else None,
    )


def _failed_tests(situation: Situation, table: Table, check: Check) -> Iterator[BadRows]:
    record = situation.record_of(table)
    # A test that could not run says nothing about the rows, and a unit test reads none.
    for test in failed_tests(record) if record else ():
        if test.attempt.result is Result.FAIL and test.node.startswith("test."):
            problem = f"rows that failed the dbt test {test.name}"
            yield BadRows(
                check,
                f"{TESTS} {test.node}",
                problem,
                Flaw.OTHER,
                test.attempt.started_at,
                test.passed_run_ended_at,
            )
