"""Checks that every load which wrote to a table finished, and that every finished load wrote its rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

from rescue_app.core import format
from rescue_app.core.checks.model import Check, Finding, Status, Subject
from rescue_app.core.evidence import STATE
from rescue_app.core.facts.jobs import JobFacts
from rescue_app.core.facts.loads import LoadFacts
from rescue_app.core.nodes import Table
from rescue_app.core.schedules import MIN_GRACE
from rescue_app.core.situation import Situation
from rescue_app.core.spec import CheckMode, ColumnProbe

LOADING, UNFINISHED, RETRIED, NOT_WRITTEN = "loading", "unfinished", "retried", "not_written"
MAY_BE_UNWRITTEN = "may_be_unwritten"
_FINISHED, _WRITTEN = "rows of finished loads only", "the rows of the newest load"


def load_checks(situation: Situation, table: Table) -> Iterator[Check]:
    probe, loader = table.stamp, situation.loader_of(table)
    if probe is None or loader is None:
        return
    facts, job = situation.last_known(probe.key, LoadFacts), situation.job_facts(loader)
    live, judge = not situation.refusal(probe.key), partial(_finished, table.name, situation.now)
    found_rows = facts is not None and judge(facts).status is Status.FAIL
    # While the loader's records cannot be read, the job's own checks say so once for all its tables.
    if (live and facts and not facts.stamped) or not (job or found_rows):
        return
    # An advisory table may excuse missing evidence, but never a fault that we found.
    mode = CheckMode.REQUIRED if live or found_rows else table.freshness.mode
    subject = Subject("load_finished", "Finished loads", table, probe.key, mode=mode)
    yield situation.check(subject, LoadFacts, judge, _FINISHED)

    if facts and job and (lost := _not_written(probe, facts, job)):
        subject = Subject("load_written", "Newest load", table, probe.key)
        lost = replace(lost, other_evidence=(loader.evidence_key(STATE),))
        yield situation.check(subject, LoadFacts, lambda _: lost, _WRITTEN)


def _finished(table: str, now: datetime, facts: LoadFacts) -> Finding:
    if not facts.unfinished:
        reason = f"No row that we read in {table} belongs to an unfinished load."
        if facts.since:
            reason += f" It is slow to read, so loads before {format.moment(facts.since)} were left out."
        return Finding(Status.PASS, _FINISHED, "all finished", reason)
    first, rows = facts.unfinished[0], format.count(sum(load.rows for load in facts.unfinished), "row")
    observed = f"{rows} of {format.count(len(facts.unfinished), 'unfinished load')}"
    ids = format.listed([load.id for load in facts.unfinished])
    reason = f"{table} has {observed} ({ids}), from {format.moment(first.began)}."
    if facts.newest_finished and facts.newest_finished > first.began:
        reason += " A later load has finished, and may have written the same rows again."
        return Finding(Status.FAIL, _FINISHED, observed, reason, RETRIED, first.began)
    if now - first.began < MIN_GRACE:
        return Finding(Status.UNKNOWN, _FINISHED, observed, f"{reason} It may still be running.", LOADING)
    reason += " Unless that same load is resumed, a retry may write them again."
    return Finding(Status.FAIL, _FINISHED, observed, reason, UNFINISHED, first.began)


def name_in_loader(probe: ColumnProbe) -> str:
    return probe.table.rpartition(".")[2].strip('"').lower()


def load_gaps(situation: Situation, table: Table) -> Iterator[tuple[str, str]]:
    probe, job = table.stamp, situation.job_facts(situation.loader_of(table))
    if probe is None or job is None or (facts := situation.live(probe.key, LoadFacts)) is None:
        return
    if not facts.stamped:
        yield (
            "loads",
            "Its rows do not name their load, so a load that failed or half finished would go unseen.",
        )
    elif facts.since:
        yield "loads", f"It is slow to read, so loads before {format.moment(facts.since)} were not checked."


def unknowable_of_loads(situation: Situation, table: Table) -> Iterator[tuple[str, str]]:
    probe, job = table.stamp, situation.job_facts(situation.loader_of(table))
    if probe is None or job is None or (facts := situation.live(probe.key, LoadFacts)) is None:
        return
    was_left_out = job.began_at and facts.newest and facts.newest < job.began_at
    has_cursor = _shows_every_row(probe, job) and name_in_loader(probe) in job.extractions
    if was_left_out and not has_cursor and not _not_written(probe, facts, job):
        yield "newest load", "It wrote no row here, and nothing shows whether it had none or its job failed."


def _shows_every_row(probe: ColumnProbe, job: JobFacts) -> bool:
    may_hide_some = probe.filter or (probe.lookback and probe.lookback.column != probe.column)
    return not may_hide_some and name_in_loader(probe) in job.keeps_every_row


def _not_written(probe: ColumnProbe, facts: LoadFacts, job: JobFacts) -> Finding | None:
    """Fail only on proof that there were rows to write. A table with nothing new is not written either."""
    if not _shows_every_row(probe, job) or not facts.newest or not facts.recorded_through:
        return None
    taken = job.extractions.get(name_in_loader(probe))
    if facts.staged and facts.staged > facts.newest:
        began, proof = facts.staged, "its rows are still in the staging table"
    # The table may have been read just before that load ended.
    elif taken and facts.newest <= taken.after and taken.due_in <= facts.recorded_through:
        began, proof = taken.due_in, "the cursor has moved past its rows, so no later load will bring them"
    elif facts.missed and taken is None:
        reason = (
            f"The load of {format.moment(facts.missed)} is recorded as finished, but wrote nothing to "
            f"{probe.table}, which every load before it wrote to. Look for a failed job in that load."
        )
        return Finding(Status.UNKNOWN, _WRITTEN, "not written", reason, MAY_BE_UNWRITTEN)
    else:
        return None
    reason = (
        f"The load of {format.moment(began)} is recorded as finished, but wrote nothing to {probe.table}: "
        f"{proof}. Look for a failed job in that load."
    )
    return Finding(Status.FAIL, _WRITTEN, "not written", reason, NOT_WRITTEN, began)
