"""Checks whether a model is behind, which means that it has lacked a load of an input for over `max_lag`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.checks.builds import (
    Write,
    dated_apart_from_rows,
    in_rows,
    lag_limit,
    last_load,
    last_write,
    may_be_carried,
    seen_in_records,
    stored_inputs,
)
from rescue_app.core.checks.dbt import NO_BUILD_RECORD, RECORDS_UNREAD, why_in_doubt
from rescue_app.core.checks.model import NOT_CHECKED, Check, Finding, Status, Subject
from rescue_app.core.facts.tables import ColumnFacts, ColumnState, SeenInput
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import CheckMode, Severity

LAG = "model_lag"
EARLIER = "earlier:"
BEHIND, MAY_BE_BEHIND = "behind", "may_be_behind"
_EXPECTED, _UNSURE = "not behind its inputs", "may be behind"
_NO_ROWS = (ColumnState.NO_TABLE, ColumnState.EMPTY)


def lag_check(situation: Situation, model: Table) -> Iterator[Check]:
    """Yield the lag check.

    An unknown lag is only a gap in coverage if the model has an age limit of its own.
    """
    check = judged_lag(situation, model)
    if check and not (check.status is Status.UNKNOWN and _has_own_limit(model)):
        yield check


def judged_lag(situation: Situation, model: Table) -> Check | None:
    facts = situation.table_facts(model)
    # Its other checks report a model that cannot be read or has no rows, and a view is never behind.
    if model.lag is None or facts is None or facts.is_view or facts.state in _NO_ROWS:
        return None
    subject = Subject(LAG, "Lag", model, model.probe.key, model.freshness.severity)
    check = situation.check(subject, ColumnFacts, lambda facts: _judge(situation, model, facts), _EXPECTED)
    # Every new project starts with no recorded build, and its next build fixes that.
    return replace(check, severity=Severity.WARNING) if check.code == NO_BUILD_RECORD else check


def earlier_key(model: Table, table: Table) -> str:
    """Return the evidence key of the read that finds an input's newest load older than `max_lag`."""
    return f"{EARLIER}{model.pipeline}:{model.name}:{table.probe.key}"


def is_suspended(situation: Situation, model: Table) -> bool:
    """Whether the warehouse has stopped refreshing it, so that a waiting load would wait for ever."""
    facts = situation.table_facts(model)
    return bool(facts and facts.refreshes and facts.refreshes.is_suspended)


def _has_own_limit(model: Table) -> bool:
    rule = model.freshness
    return rule.limit is not None and rule.mode is CheckMode.REQUIRED and not (model.lag and model.lag.limit)


def _judge(situation: Situation, model: Table, facts: ColumnFacts) -> Finding:
    build, inputs = last_write(situation, model), stored_inputs(situation, model)
    limit = lag_limit(situation, model, build)
    expected = f"at most {format.duration(limit)} behind its inputs"
    unread = tuple(table.probe.key for table in inputs if situation.refusal(table.probe.key))
    loads = [load for table in inputs if (load := last_load(situation, table, build))]
    if not loads:
        reason = f"No input of {model.name} has a known load time."
        return Finding(Status.PASS, expected, "no load to wait for", reason, other_evidence=unread)
    if build is None and (doubt := why_in_doubt(situation, model)):
        return Finding(Status.UNKNOWN, expected, "build time not known", doubt, RECORDS_UNREAD)
    if build is None and model.dbt:
        reason = f"No dbt build of {model.name} is on record yet, so we do not know how recent it is."
        return Finding(Status.UNKNOWN, expected, "build time not known", reason, NO_BUILD_RECORD)
    if build is None:
        reason = (
            f"Nothing says when {model.name} was built, and its inputs change. "
            "Set `loaded_at` to a column that holds its build time, or carry an input's load time into it."
        )
        return Finding(Status.UNKNOWN, expected, "build time not known", reason, NOT_CHECKED)

    found = [_against(situation, build, load, limit, facts.seen_inputs.get(load.table.id)) for load in loads]
    if may_be_carried(build, loads):
        found = list(_allowing_for_carried(situation, build, loads, found, limit))
    found = [replace(each, expected=expected) for each in found]
    if failed := [each for each in found if each.status is Status.FAIL]:
        return min(failed, key=lambda each: each.turns_at or situation.now)
    unknown = (each for each in found if each.status is Status.UNKNOWN)
    lead = next(unknown, None) or min(found, key=lambda each: (not each.turns_at, each.turns_at))
    return replace(lead, other_evidence=(*unread, *(key for each in found for key in each.other_evidence)))


def _against(
    situation: Situation, build: Write, load: Write, limit: timedelta, seen: SeenInput | None
) -> Finding:
    model, table, cutoff = build.table, load.table, situation.now - limit
    seen = seen_in_records(situation, build, load, seen or SeenInput())
    keys: tuple[str, ...] = (table.probe.key,)
    as_of = f"{model.name} holds data as of {build.shown}"

    def found(status: Status, observed: str, reason: str, code: str, at: datetime | None = None) -> Finding:
        return Finding(status, _EXPECTED, observed, reason, code, at, keys)

    def behind(lacked: datetime) -> Finding:
        reason = f"{as_of}, and lacks the load of {table.name} of {format.moment(lacked)}."
        since = lacked if is_suspended(situation, model) else lacked + limit
        return found(Status.FAIL, f"{format.duration(situation.now - lacked)} behind", reason, BEHIND, since)

    if build.holds(load):
        return found(Status.PASS, "up to date", f"{as_of}, and no input has a newer load.", "ok")
    lacked = [at for at in (seen.lacked,) if at and at > build.span.latest]
    lacked += [load.span.latest] if load.span.earliest > build.span.latest else []
    if lacked and (min(lacked) <= cutoff or is_suspended(situation, model)):
        return behind(min(lacked))

    complete_at = min(max(build.span.earliest, seen.caught_up_at or build.span.earliest), load.span.latest)
    if complete_at <= cutoff:
        # The newest load is recent, but an older one may have been missed too.
        rows, older = in_rows(situation, table), None
        if rows and (lacked or not build.column):
            keys += (earlier_key(model, table),)
            facts = situation.live(earlier_key(model, table), ColumnFacts)
            older = replace(rows, value=facts.newest) if facts and facts.newest else None
        if older and older.span.earliest > build.span.latest and older.span.latest <= cutoff:
            return behind(older.span.latest)
        # An input that the catalogue dates may have been rebuilt many times without a trace in its rows.
        if older is None or not build.holds(older) or not load.column:
            reason = f"{as_of}. We cannot tell how long it has lacked a load of {table.name}: "
            return found(Status.UNKNOWN, _UNSURE, reason + _doubt(build, lacked), MAY_BE_BEHIND)
    # The first load that it lacks may have come at any time since it was last complete.
    due = (complete_at if complete_at > cutoff else min(lacked, default=load.span.earliest)) + limit
    reason = f"{as_of}. A newer load of {table.name} has waited for less than {format.duration(limit)}."
    return found(Status.PASS, "a load is waiting", reason, "ok", due if due > situation.now else None)


def _doubt(build: Write, lacked: list[datetime]) -> str:
    if lacked:
        return "its older loads have left no trace."
    if build.column or build.recorded:
        return "a date or a time with no zone is too coarse. Set `timezone`, or `loaded_at` to a timestamp."
    return "the catalogue does not date its later writes. Set `loaded_at` to a column with its build time."


def _allowing_for_carried(
    situation: Situation, build: Write, loads: list[Write], found: list[Finding], limit: timedelta
) -> Iterator[Finding]:
    """Soften findings that rest on a time copied from an input, since that is only a lower bound on the build
    time.
    """
    # The time cannot have been copied from an input whose newest time is older.
    origins = {
        load.table.id: each.status
        for load, each in zip(loads, found, strict=True)
        if load.origin == build.origin and load.span.latest >= build.span.earliest
    }
    is_certain = set(origins.values()) == {Status.FAIL} and not build.is_filtered
    built = dated_apart_from_rows(situation, build.table)
    for load, each in zip(loads, found, strict=True):
        if each.status is Status.PASS or (is_certain and load.table.id in origins):
            yield each
        elif built and (dated := _against(situation, built, load, limit, None)).code != MAY_BE_BEHIND:
            yield dated
        elif each.status is Status.FAIL:
            reason = (
                f"{each.reason} But its {build.column} may be filtered, or come from another input. "
                "Set `loaded_at` to a column that holds its build time."
            )
            yield Finding(
                Status.UNKNOWN, _EXPECTED, _UNSURE, reason, MAY_BE_BEHIND, None, each.other_evidence
            )
        else:
            yield each
