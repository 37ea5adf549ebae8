"""Works out when a node's data was last good and when it went wrong.

People backfill from these times, so when in doubt the earlier time is chosen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rescue_app.core import times
from rescue_app.core.checks.builds import last_write
from rescue_app.core.checks.dbt import BUILD, TESTS, failed_tests
from rescue_app.core.checks.freshness import GONE, STALE
from rescue_app.core.checks.incremental import IDLE, STUCK, last_fruitful_build
from rescue_app.core.checks.lag import BEHIND
from rescue_app.core.checks.model import Check
from rescue_app.core.checks.rebuilds import REBUILT, awaited
from rescue_app.core.checks.reconcile import RECONCILED
from rescue_app.core.checks.schema import SCHEMA
from rescue_app.core.checks.size import INTACT, SHRUNK
from rescue_app.core.checks.sync_age import recent_runs
from rescue_app.core.facts import runs
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.nodes import Job, Table, key_of
from rescue_app.core.repairs.faults import bad_rows
from rescue_app.core.repairs.history import recalled
from rescue_app.core.situation import Situation

Basis = Literal[
    "last_success", "last_load", "last_build", "earlier_loads", "had_rows", "last_tested", "last_passed"
]

_DATED_WHEN_SEEN = (INTACT, SCHEMA, RECONCILED, TESTS)


@dataclass(frozen=True)
class Earlier:
    """What earlier investigations found of one node."""

    passed_at: datetime | None = None  # when it last passed under the current rules
    failed_at: datetime | None = None  # when it first failed after that


@dataclass(frozen=True)
class Onset:
    last_good_at: datetime | None
    basis: Basis | None  # how `last_good_at` is known
    went_wrong_at: datetime | None  # None while nothing is known to be wrong
    exact: bool  # if False, it went wrong at that time or earlier

    @property
    def since(self) -> datetime | None:
        return self.went_wrong_at and (self.last_good_at or self.went_wrong_at)


NOTHING_EARLIER = Earlier()


def onset(situation: Situation, failed: Sequence[Check], earlier: Earlier = NOTHING_EARLIER) -> Onset:
    """Date the fault. With no failed check, the result says only when the node last passed."""
    if not failed:
        return Onset(earlier.passed_at, "last_passed" if earlier.passed_at else None, None, exact=False)
    late = [each for check in failed for each in _before_it_showed(situation, check)]
    found = [each for check in failed for each in _last_good(situation, check, earlier)]
    found += [(at, basis) for at, basis in late if at]
    last_good = min(found, default=None) if all(at for at, _ in late) else None
    wrong = [_went_wrong(situation, check) for check in failed]
    # A failure from before the last good data was another fault.
    if earlier.failed_at and not (last_good and earlier.failed_at < last_good[0]):
        wrong.append((earlier.failed_at, False))
    went_wrong_at, exact = min(wrong, key=lambda each: (each[0], not each[1]))
    if last_good and last_good[0] > went_wrong_at:
        last_good = None
    if last_good is None and not late and earlier.passed_at and earlier.passed_at <= went_wrong_at:
        last_good = earlier.passed_at, "last_passed"
    last_good_at, basis = last_good or (None, None)
    return Onset(last_good_at, basis, went_wrong_at, exact)


def _before_it_showed(situation: Situation, check: Check) -> Iterator[tuple[datetime | None, Basis]]:
    """Yield the last good time of a fault that can be there before any check shows it, or None if unknown.

    An investigation that passed says nothing about such a fault.
    """
    node = _node_of(situation, check)
    if isinstance(node, Job):
        if any(not isinstance(r, str) and r.id == check.id and r.cause == "test_failed" for r in node.checks):
            yield None, "last_tested"
        return
    record, history = situation.record_of(node), recalled(situation, node)
    if check.id == TESTS and record:
        yield from ((test.passed_at, "last_tested") for test in failed_tests(record))
    elif check.code in (STUCK, IDLE) and record:
        yield last_fruitful_build(record.builds), "last_build"
    elif check.id == REBUILT:
        yield from (
            (each.origin.good_until or each.since, "earlier_loads") for each in awaited(situation, node)
        )
    else:
        for found in bad_rows(situation, node, [check]):
            if not found.shows_at_once:
                yield found.good_until, "earlier_loads"
            elif check.details and not check.turns_at:  # its contents may have gone unread while it passed
                spells = (
                    each for each in history.spells if each.origin.rule == found.rule and not each.ended_by
                )
                if read_at := next((each.since for each in spells), history.unread_since):
                    yield read_at, "last_passed"


def _last_good(situation: Situation, check: Check, earlier: Earlier) -> Iterator[tuple[datetime, Basis]]:
    """Yield the last good time that this check's own evidence shows, if it shows one."""
    node = _node_of(situation, check)
    if isinstance(node, Job):
        of_not_running = {
            "last_sync",
            "sync_age",
            "not_stuck",
            *(r.id for r in node.states("ready", "delay")),
        }
        job = situation.job_facts(node)
        if job and job.succeeded_at and check.id in of_not_running:
            yield job.succeeded_at, "last_success"
        return
    facts, record = situation.live(check.evidence, ColumnFacts), situation.record_of(node)
    if check.code == STALE and facts and facts.newest:
        probes = (node.probe, node.source, node.event and node.event.probe)
        zone = next((probe.timezone for probe in probes if probe and probe.key == check.evidence), None)
        yield times.readings(facts.newest, zone).earliest, "last_load"
    elif check.code == BEHIND and (write := last_write(situation, node)):
        yield write.span.earliest, "last_build"
    elif check.code in (GONE, SHRUNK) and facts and facts.known_size and facts.had_rows:
        yield max(facts.known_size.at, earlier.passed_at or facts.known_size.at), "had_rows"
    elif check.id == BUILD and record and record.builds:
        yield record.builds[0].started_at, "last_build"
    elif check.details and check.turns_at and check.id not in (*_DATED_WHEN_SEEN, REBUILT):
        yield check.turns_at, "earlier_loads"


def _went_wrong(situation: Situation, check: Check) -> tuple[datetime, bool]:
    node, evidence = _node_of(situation, check), situation.evidence.get(check.evidence)
    if check.turns_at is None:
        return (evidence and evidence.observed_at) or situation.now, False
    if isinstance(node, Job) and check.id == "last_sync" and (facts := situation.job_facts(node)):
        recent = recent_runs(situation, node, facts)
        tries = [run for run in runs.since_last_load(recent) if run.outcome in ("failed", "cancelled")]
        ends = [check.turns_at, *(run.ended_at or run.started_at for run in tries)]
        return min(ends), bool(tries) and any(run.loaded for run in recent)
    return check.turns_at, check.id not in _DATED_WHEN_SEEN


def _node_of(situation: Situation, check: Check) -> Job | Table:
    node = situation.scope.nodes[key_of(check.pipeline or "", check.node)]
    assert isinstance(node, Job | Table)  # no check of a dashboard can fail
    return node
