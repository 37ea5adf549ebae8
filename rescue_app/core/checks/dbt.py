"""Checks what dbt's run results say about a table.

Run results are not live evidence. These checks are required only when they do not pass, so Healthy never
rests on one.
"""

from collections.abc import Iterator
from datetime import datetime

from rescue_app.core import format
from rescue_app.core.checks.builds import written_after
from rescue_app.core.checks.model import Check, Finding, Status, Subject
from rescue_app.core.evidence import CLOCK_SKEW, records_key
from rescue_app.core.facts.dbt import Crash, DbtRecords, Failure, Result, TableRecord
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import CheckMode, Severity

BUILD, TESTS, WARNINGS = "dbt_build", "dbt_tests", "dbt_warnings"
BUILD_FAILED, CRASHED, SKIPPED, TEST_FAILED = "build_failed", "crashed", "skipped", "test_failed"
RECORDS_UNREAD, NO_BUILD_RECORD = "records_unread", "no_build_record"
_BUILT, _TESTED = "its last build succeeded", "no test failed"


def dbt_checks(situation: Situation, table: Table) -> Iterator[Check]:
    if table.dbt is None or (record := situation.record_of(table)) is None:
        return
    key = records_key(table.dbt.project)
    build = None if table.dbt.is_source else _build(situation, table, record)
    tests = _tests(table, record)
    reason = why_in_doubt(situation, table)
    if reason and not any(found and found.status is not Status.PASS for found in (build, tests)):
        if not table.dbt.is_source:
            build = Finding(Status.UNKNOWN, _BUILT, "not known", reason, RECORDS_UNREAD)
        elif any(test.severity == "error" for test in table.dbt.tests):
            tests = Finding(Status.UNKNOWN, _TESTED, "not known", reason, RECORDS_UNREAD)
    for check_id, title, found in (BUILD, "dbt build", build), (TESTS, "dbt tests", tests):
        if found:
            mode = CheckMode.ADVISORY if found.status is Status.PASS else CheckMode.REQUIRED
            yield Subject(check_id, title, table, key, table.freshness.severity, mode).result(found)
    if warnings := [each for each in record.tests_not_passed if not each.decides]:
        observed, reason = format.count(len(warnings), "warning"), _about_tests(table, warnings, "warned")
        subject = Subject(WARNINGS, "dbt warnings", table, key, Severity.WARNING, CheckMode.ADVISORY)
        yield subject.result(Finding(Status.FAIL, "no warning", observed, reason, "rule_broken"))


def why_in_doubt(situation: Situation, table: Table) -> str | None:
    record = situation.record_of(table)
    if not (table.dbt and record and record.in_doubt):
        return None
    records = situation.last_known(records_key(table.dbt.project), DbtRecords)
    return (records and records.problem) or "dbt's results could not be read."


def failed_tests(record: TableRecord) -> list[Failure]:
    return [each for each in record.tests_not_passed if each.decides]


def _build(situation: Situation, table: Table, record: TableRecord) -> Finding | None:
    if failure := _standing_failure(situation, table, record):
        attempt = failure.attempt
        reason = f"dbt failed to build {table.name} at {format.moment(attempt.ended_at)}"
        status = Status.UNKNOWN if attempt.result is Result.UNRECOGNISED else Status.FAIL
        if status is Status.UNKNOWN:
            reason = f"We cannot tell whether dbt built {table.name} at {format.moment(attempt.ended_at)}"
        if spans := [
            f"{format.moment(start)} to {format.moment(end)}" for start, end in failure.missing_batches
        ]:
            reason += f", and no run has since built its batches from {format.listed(spans)}"
        return Finding(
            status,
            _BUILT,
            attempt.result.value,
            reason + _quoted(attempt.message),
            BUILD_FAILED,
            failure.since,
        )
    if (culprit := skipped_for(situation, table)) and record.skipped_at:
        reason = f"dbt skipped {table.name} at {format.moment(record.skipped_at)}, because of {culprit.name}."
        return Finding(Status.FAIL, _BUILT, "skipped", reason, SKIPPED, record.skipped_at)
    crash = record.crash
    if crash and crash.counts(situation.now) and not _written_since(situation, table, crash.heard_at):
        return _crashed(crash, _BUILT)
    if record.failure:
        reason = f"dbt's last recorded build of {table.name} failed, but the table has been written since."
        return Finding(Status.PASS, _BUILT, "written since", reason)
    if not record.builds:
        return None
    built = record.builds[0].ended_at
    reason = f"dbt built {table.name} at {format.moment(built)}."
    return Finding(Status.PASS, _BUILT, f"built {format.ago(built, situation.now)}", reason)


def skipped_for(situation: Situation, table: Table) -> Table | None:
    """Return the failed table upstream that made dbt skip this one, if that failure still stands."""
    record = situation.record_of(table)
    culprit = situation.scope.nodes.get(record.skipped_for or "") if record else None
    if not isinstance(culprit, Table) or (its := situation.record_of(culprit)) is None:
        return None
    return culprit if failed_tests(its) or _standing_failure(situation, culprit, its) else None


def _standing_failure(situation: Situation, table: Table, record: TableRecord) -> Failure | None:
    if (
        failure := record.failure
    ) is None or failure.missing_batches:  # a later write may be of other batches
        return failure
    return None if _written_since(situation, table, failure.attempt.ended_at) else failure


def _written_since(situation: Situation, table: Table, recorded_at: datetime) -> bool:
    """Whether a live read shows a write after this record, allowing for the warehouse's clock being ahead."""
    return written_after(situation, table, recorded_at + CLOCK_SKEW, or_copied=False) is not None


def _crashed(crash: Crash, expected: str) -> Finding:
    run = f"The `dbt {crash.arguments[0]}` that began at {format.moment(crash.started_at)}"
    if crash.selected_nothing:
        reason = f"{run} selected nothing, although the same command used to select models."
        return Finding(Status.FAIL, expected, "run selected nothing", reason, CRASHED, crash.heard_at)
    if crash.ended is None:
        reason = f"{run} has not been heard from since {format.moment(crash.heard_at)}, and left no results."
        return Finding(Status.UNKNOWN, expected, "run went silent", reason, CRASHED)
    reason = f"{run} {crash.ended} before it had finished{_quoted(crash.error)}"
    return Finding(Status.FAIL, expected, "run crashed", reason, CRASHED, crash.heard_at)


def _tests(table: Table, record: TableRecord) -> Finding | None:
    if failed := failed_tests(record):
        sure = any(each.attempt.result is not Result.UNRECOGNISED for each in failed)
        observed = f"{failed[0].name}: {_outcome(failed[0])}" + (
            f", and {len(failed) - 1} more" * (len(failed) > 1)
        )
        reason, since = _about_tests(table, failed, "failed"), min(each.since for each in failed)
        return Finding(Status.FAIL if sure else Status.UNKNOWN, _TESTED, observed, reason, TEST_FAILED, since)
    if not record.tests_passed and not record.tests_not_passed:
        return None
    passed = format.count(record.tests_passed, "test")
    return Finding(
        Status.PASS, _TESTED, f"{passed} passed", f"{passed} of {table.name} passed when last run."
    )


def _about_tests(table: Table, tests: list[Failure], verb: str) -> str:
    lead, others = tests[0], [f"{each.name} ({_outcome(each)})" for each in tests[1:]]
    when = format.moment(lead.attempt.ended_at)
    if lead.attempt.result in (Result.FAIL, Result.WARN):
        rows = "" if lead.attempt.rows is None else f" {_outcome(lead)} of"
        text = f"The dbt test {lead.name} {verb} on{rows} {table.name} at {when}."
    else:
        text = (
            f"The dbt test {lead.name} of {table.name} could not run at {when}{_quoted(lead.attempt.message)}"
        )
    return text + (f" Also {verb}: {format.listed(others)}." if others else "")


def _outcome(test: Failure) -> str:
    found = test.attempt.rows if test.attempt.result in (Result.FAIL, Result.WARN) else None
    return test.attempt.result.value if found is None else format.count(found, "row")


def _quoted(message: str) -> str:
    """Return the end of a sentence, with the message if there is one."""
    return f": {message.rstrip('.')}." if message else "."
