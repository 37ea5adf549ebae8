"""Checks that an incremental model still adds rows. Its builds succeed whether or not it does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise, takewhile, zip_longest

from rescue_app.core import format, times
from rescue_app.core.checks.builds import in_records, lag_limit, last_load, last_write, stored_inputs
from rescue_app.core.checks.model import Check, Finding, Status, Subject
from rescue_app.core.dbt_runs.history import WRITES_KEPT
from rescue_app.core.evidence import records_key
from rescue_app.core.facts.dbt import Build, TableRecord
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import CheckMode, ColumnProbe

PROGRESS = "incremental_progress"
STUCK, IDLE = "stuck", "idle"
_TITLE, _EXPECTED = "Incremental progress", "it adds new rows"
_FAR = 4  # a factor: this many times fewer rows, or this many times longer, than before
_IDLE_BUILDS = 3
# A large integer id can also be read as a Unix time, so only these readings count as times.
_TIMES = ("timestamp", "date", "ISO text", "infinity")


def cursor_probe(situation: Situation, model: Table) -> ColumnProbe | None:
    """Return a probe of the column that the model's incremental filter uses.

    It may need a full scan, so it runs only after a build that wrote suspiciously few rows.
    """
    record, facts = _record(situation, model), situation.table_facts(model)
    if not (record and record.cursor and facts and _thin(record.builds)):
        return None
    if (facts.column or model.probe.column).casefold() == record.cursor.casefold():
        return model.probe
    column = next((name for name, _ in facts.columns if name.casefold() == record.cursor.casefold()), None)
    if column is None:
        return None
    own = model.probe
    return ColumnProbe("cursor", own.warehouse, own.table, column, own.timezone, own.lookback)


def progress_check(situation: Situation, model: Table) -> Iterator[Check]:
    if model.dbt is None or (record := _record(situation, model)) is None:
        return
    probe = cursor_probe(situation, model)
    if probe:
        subject = Subject(PROGRESS, _TITLE, model, probe.key, model.freshness.severity)
        check = situation.check(
            subject, ColumnFacts, lambda f: _future(situation, model, probe, f), _EXPECTED
        )
        if check.failed and not _missed_a_load(situation, model, record.builds):
            check = replace(check, mode=CheckMode.ADVISORY)  # it has lost nothing yet
        if not check.passed:
            yield check
            return
    found, is_extreme = _idle(situation, model, record.builds)
    mode = CheckMode.REQUIRED if is_extreme else CheckMode.ADVISORY
    key = records_key(model.dbt.project)
    yield Subject(PROGRESS, _TITLE, model, key, model.freshness.severity, mode).result(found)


def why_stuck_is_unseen(situation: Situation, model: Table) -> str | None:
    record, build = _record(situation, model), last_write(situation, model)
    if not (record and model.dbt and model.after) or record.cursor or record.in_batches or model.event:
        return None
    is_dated_by_input = build and model.lag and build.column in model.lag.carried and not build.is_filtered
    if is_dated_by_input or (model.dbt.cursor and len(record.builds) == 1):  # a first build has no filter
        return None
    return (
        "We do not recognise its incremental filter, so we would not see it stuck while it still writes some "
        "rows. Carry its input's load time into it, or set an `event` limit."
    )


def _record(situation: Situation, model: Table) -> TableRecord | None:
    record = situation.record_of(model)
    is_incremental = model.dbt and model.dbt.materialized == "incremental"
    return record if is_incremental and record and record.builds and not record.failure else None


def _thin(builds: Sequence[Build]) -> list[Build]:
    """Return the latest consecutive builds that wrote no rows, far fewer than before, or exactly as many."""

    def is_thin(pair: tuple[Build, Build | None]) -> bool:
        build, before = pair
        if not build.rows or before is None or before.rows is None:
            return not build.rows or before is None
        return build.rows == before.rows or build.rows * _FAR <= before.rows

    return [build for build, _ in takewhile(is_thin, zip_longest(builds, builds[1:]))]


def last_fruitful_build(builds: Sequence[Build]) -> datetime | None:
    """Return the start of the last build that wrote its usual rows."""
    return next((each.started_at for each in builds[len(_thin(builds)) :]), None)


def _future(situation: Situation, model: Table, probe: ColumnProbe, facts: ColumnFacts) -> Finding:
    future = facts.future
    if not future or future.read_as not in _TIMES or times.may_be_real(future, probe.timezone, situation.now):
        return Finding(Status.PASS, _EXPECTED, "no future row", f"{model.name} has no future-dated row.")
    shown = times.shown(future, probe.timezone)
    reason = (
        f"dbt's builds of {model.name} succeed, but it takes only rows later than its newest "
        f"{facts.column or probe.column}, and it holds one dated {shown}. So it leaves out every new row."
    )
    return Finding(Status.FAIL, _EXPECTED, f"stuck behind {shown}", reason, STUCK)


def _missed_a_load(situation: Situation, model: Table, builds: Sequence[Build]) -> bool:
    """Whether an input has been loaded since the last full build.

    Inputs with no load time are assumed to have been.
    """
    full, loads = builds[len(_thin(builds)) :], _loads(situation, model)
    return not full or not loads or max(loads) > full[0].started_at


def _idle(situation: Situation, model: Table, builds: Sequence[Build]) -> tuple[Finding, bool]:
    """Judge a series of builds that wrote no rows.

    A model that filters its input is sometimes idle, so the second result, which makes the check required, is
    True only far outside the model's own history.
    """
    idle = list(takewhile(lambda build: build.rows == 0, builds))
    writes = [build.started_at for build in builds if build.rows]
    spell = builds[0].started_at - (writes[0] if writes else builds[-1].started_at)
    limit = lag_limit(situation, model, in_records(situation, model))
    # A load since the idle builds began shows that the inputs have not stopped.
    flowing = any(load > idle[-1].started_at for load in _loads(situation, model)) if idle else False
    if len(idle) < _IDLE_BUILDS or spell <= limit or not flowing:
        rows = builds[0].rows
        wrote = "ran" if rows is None else f"wrote {format.count(rows, 'row')}"
        return Finding(Status.PASS, _EXPECTED, wrote, f"The last build of {model.name} {wrote}."), False
    reason = (
        f"dbt's builds of {model.name} succeed, but have written no row for {format.duration(spell)}, "
        "while its inputs have had new loads."
    )
    longest = max((later - earlier for later, earlier in pairwise(writes)), default=spell)
    is_extreme = len(writes) >= WRITES_KEPT and spell > _FAR * longest
    reason += f" It used to add rows at least every {format.duration(longest)}." if is_extreme else ""
    return Finding(Status.FAIL, _EXPECTED, f"no row for {format.duration(spell)}", reason, IDLE), is_extreme


def _loads(situation: Situation, model: Table) -> list[datetime]:
    build = in_records(situation, model)
    loads = (last_load(situation, table, build) for table in stored_inputs(situation, model))
    return [load.span.latest for load in loads if load]
