"""What dbt recorded about its own runs. A record can fail a table and date its build, and never clears it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

HEARTBEAT = timedelta(minutes=1)  # how often `rescue dbt` says that a run is still going

Batch = tuple[datetime, datetime]  # the event times from which, and up to which, a microbatch model was built


class Result(StrEnum):
    """From best to worst."""

    OK = "ok"
    SKIPPED = "skipped"
    WARN = "warn"
    UNRECOGNISED = "unrecognised"
    FAIL = "fail"  # a test found rows
    ERROR = "error"

    @property
    def is_bad(self) -> bool:
        return self in (Result.UNRECOGNISED, Result.FAIL, Result.ERROR)


@dataclass(frozen=True)
class Attempt:
    """The result of one node in one run."""

    run: str
    result: Result
    started_at: datetime
    ended_at: datetime
    message: str = ""
    rows: int | None = None  # that a model wrote, or that a test found
    checksum: str = ""  # of the node's file, where known
    target: str = ""  # empty for the profile's default
    cursor: str | None = None  # an incremental model takes only rows later than its newest in this column
    in_full: bool = False  # dbt was run with --full-refresh
    left_alone: bool = False  # dbt found its definition unchanged, and ran nothing
    batches: tuple[Batch, ...] = ()  # those that succeeded, in order
    failed_batches: tuple[Batch, ...] = ()

    @property
    def is_build(self) -> bool:
        return self.result is Result.OK and not self.left_alone


@dataclass(frozen=True)
class Build:
    started_at: datetime  # or the end of its newest batch, if that is earlier
    ended_at: datetime
    rows: int | None = None
    changed: bool = True  # False if it is known to have left the table as it was
    in_full: bool = False  # dbt was run with --full-refresh


@dataclass(frozen=True)
class Crash:
    """A run that never reported on a table that it was to build."""

    run: str
    started_at: datetime
    heard_at: datetime
    arguments: tuple[str, ...]  # the dbt arguments that would run it again
    ended: str | None = None  # how it ended; None while it may still be running
    error: str = ""
    selected_nothing: bool = False  # it ran to its end, but no longer selects the table

    @property
    def silent_at(self) -> datetime:
        return self.heard_at + 5 * HEARTBEAT

    def counts(self, now: datetime) -> bool:
        return self.ended is not None or now >= self.silent_at


@dataclass(frozen=True)
class Failure:
    """The newest attempt of a model or a test that did not succeed, and has not been made up for."""

    node: str  # dbt's unique id
    name: str
    attempt: Attempt
    since: datetime  # the end of the first attempt in a row that went this way
    decides: bool = True  # False for a warning
    changed: tuple[str, ...] = ()  # the models whose code is not as it was when this last succeeded
    missing_batches: tuple[Batch, ...] = ()
    passed_at: datetime | None = None  # the start of its last success
    passed_run_ended_at: datetime | None = None  # what that run built, it built from the rows that passed


@dataclass(frozen=True)
class TableRecord:
    builds: tuple[Build, ...] = ()  # newest first
    failure: Failure | None = None  # of its own build
    skipped_at: datetime | None = None  # when the newest run that selected it skipped it
    skipped_for: str | None = None  # the key of the table upstream that failed in that run
    crash: Crash | None = None
    tests_passed: int = 0
    tested_at: datetime | None = None  # the start of the newest test that passed
    tests_not_run: int = 0  # without unit tests, which are seldom run in production
    tests_not_passed: tuple[Failure, ...] = ()  # warnings too
    held_back: int = 0  # how many models downstream dbt skipped, because it or a test of it failed
    first_held_back: tuple[str, ...] = ()
    cursor: str | None = None
    target: str = ""
    new_since: datetime | None = None  # it is new: no build has ended since, and no dashboard reads it
    in_doubt: bool = False  # a record that we could not read may say otherwise
    in_batches: bool = False  # it is a microbatch model
    left_alone: bool = False  # dbt has run it with success, but never built it
    built_by: str = ""  # the run of its newest build

    def bad_news(self, now: datetime) -> frozenset[str]:
        """Names each report that could fail the table, in the same words in every process."""
        failures = (each for each in (self.failure, *self.tests_not_passed) if each and each.decides)
        news = {each.attempt.run for each in failures}
        if (crash := self.crash) and crash.counts(now):
            news.add(f"{crash.run} {crash.ended or 'silent'}")
        return frozenset(news)


@dataclass(frozen=True)
class Handover:
    """What a job that runs dbt passes on, so that its results are treated like uploaded ones."""

    outputs: tuple[str, ...] = ()  # the connector's names for the commands that left results, newest first
    described_by: str | None = None  # the command whose manifest describes production
    failed_nodes: tuple[str, ...] = ()  # set only if nothing else failed in the newest run
    checks: tuple[str, ...] = ()  # the job's checks that dbt's results replace, model by model
    passed_over: str | None = None  # why a newer success was not counted
    # Set once the results have been fetched.
    taken: bool = False  # the results were imported into the pipeline's dbt project
    problem: str | None = None


@dataclass(frozen=True)
class DbtRecords:
    tables: Mapping[str, TableRecord] = field(default_factory=dict)  # by unique id
    last_run_at: datetime | None = None
    problem: str | None = None  # why some tables are in doubt
    unseen: Mapping[str, str] = field(default_factory=dict)  # the project's gaps: what, and why
    kind: Literal["dbt_records"] = "dbt_records"
