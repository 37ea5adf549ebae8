"""Checks that a table exists and has kept its rows. This applies whatever the table's `mode` is."""

from collections.abc import Iterator
from dataclasses import replace

from rescue_app.core import format
from rescue_app.core.checks import size_memory
from rescue_app.core.checks.builds import first_build_due
from rescue_app.core.checks.freshness import BAD_TIME, GONE
from rescue_app.core.checks.load_progress import is_loading
from rescue_app.core.checks.model import Check, Finding, Status, Subject
from rescue_app.core.facts.tables import ColumnFacts, ColumnState, KnownSize
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import CheckMode, SizeRule

INTACT = "table_intact"
SHRUNK = "shrunk"
REFILLING = "refilling"
_EXPECTED = "exists and has kept its rows"
_NOT_QUERIED = (ColumnState.NO_COLUMN, ColumnState.AMBIGUOUS, ColumnState.UNREADABLE)


def size_check(situation: Situation, table: Table) -> Iterator[Check]:
    if rule := table.size:
        key = table.probe.key
        subject = Subject(INTACT, "Table size", table, key, table.freshness.severity)
        check = situation.check(subject, ColumnFacts, lambda f: _judge(situation, table, rule, f), _EXPECTED)
        facts = situation.live(key, ColumnFacts)
        excused = check.failed and facts and not facts.had_rows and not _is_needed_at_once(table, facts)
        if excused and facts and facts.history_unread:
            reason = f"{check.reason} The store cannot be read, so we cannot tell whether it had rows."
            yield replace(check, status=Status.UNKNOWN, reason=reason)
        else:
            yield replace(check, mode=CheckMode.ADVISORY) if excused else check


def awaits_rows(table: Table, facts: ColumnFacts) -> bool:
    return bool(table.size and table.size.empty_until_filled and not (facts.had_rows or facts.history_unread))


def _is_needed_at_once(table: Table, facts: ColumnFacts) -> bool:
    """Whether it fails for being empty or missing even if it was never seen with rows."""
    if table.dbt and facts.state is ColumnState.NO_TABLE:  # dbt makes even an empty table
        return True
    awaited = table.size and table.size.empty_until_filled
    return not awaited and (table.freshness.mode is CheckMode.REQUIRED or table.freshness.limit is None)


def _judge(situation: Situation, table: Table, rule: SizeRule, facts: ColumnFacts) -> Finding:
    known = facts.known_size
    if due := first_build_due(situation, table):
        reason = f"{table.name} is new in the dbt project, and waits for its first build."
        return Finding(Status.PASS, _EXPECTED, "not built yet", reason, turns_at=due)
    if facts.state is ColumnState.NO_TABLE:
        reason = f"{table.name} does not exist. {facts.detail}".strip() + _earlier(known)
        return Finding(Status.FAIL, _EXPECTED, "table missing", reason, GONE)
    if facts.size is None and facts.state in _NOT_QUERIED:
        reason = f"The rows of {table.name} could not be counted. {facts.detail}".strip()
        return Finding(Status.UNKNOWN, _EXPECTED, "not counted", reason, BAD_TIME)
    if facts.state is ColumnState.EMPTY or (facts.size and not facts.size.rows):
        found = _judge_empty(table, facts)
    else:
        found = _judge_size(table, facts, may_shrink=rule.allow_shrink or table.allow_empty)

    if found.status is Status.FAIL and known and facts.had_rows:
        if known.fell_short_at:
            return replace(found, turns_at=known.fell_short_at)
        if is_loading(situation, table):
            reason = f"{found.reason} A sync is running, and may still be refilling it."
            return replace(found, status=Status.UNKNOWN, reason=reason, code=REFILLING)
    return found


def _judge_empty(table: Table, facts: ColumnFacts) -> Finding:
    if table.allow_empty or awaits_rows(table, facts):
        return Finding(Status.PASS, _EXPECTED, "empty", f"{table.name} has no rows, which is allowed.")
    if facts.state is ColumnState.EMPTY:
        reason = f"{table.name} is empty."
    elif facts.state in (ColumnState.FILTERED_OUT, ColumnState.BEYOND_LOOKBACK):
        matching = " that passes its filter" if table.probe.filter else ""
        reason = f"{table.name} has no row{matching}."
    else:
        reason = f"{table.name} has no row that is not marked as deleted."
    return Finding(Status.FAIL, _EXPECTED, "empty", reason + _earlier(facts.known_size), GONE)


def _judge_size(table: Table, facts: ColumnFacts, *, may_shrink: bool) -> Finding:
    size, known = facts.size, facts.known_size
    observed = size.shown if size else "not counted"
    reason = f"{table.name} has {observed}." if size else f"{table.name} exists. Its rows were not counted."
    if may_shrink or known is None:
        return Finding(Status.PASS, _EXPECTED, observed, reason)
    if size_memory.varies(known):
        reason += " It is small and its size varies, so it fails only if it is empty."
        return Finding(Status.PASS, _EXPECTED, observed, reason)

    fewest = size_memory.fewest_rows(known)
    expected, reason = f"at least {format.count(fewest, 'row')}", reason + _earlier(known)
    if size and size.rows >= fewest:
        return Finding(Status.PASS, expected, observed, reason)
    if size and not size.at_least:
        reason += " If the smaller size is right, accept the pipeline's metrics as normal."
        return Finding(Status.FAIL, expected, observed, reason, SHRUNK)
    if known.fell_short_at:
        reason = f"{table.name} lost most of its rows earlier, and the recount did not finish in time."
        return Finding(Status.UNKNOWN, expected, observed, reason, "no_value")
    return Finding(Status.PASS, _EXPECTED, observed, reason)


def _earlier(known: KnownSize | None) -> str:
    return f" It had {known.size.shown} at {format.moment(known.at)}." if known and known.size.rows else ""
