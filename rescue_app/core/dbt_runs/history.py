"""Keeps a short history of each dbt node.

Histories merge to the same result in any order, and duplicates count once.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from rescue_app.core.dbt_runs import batches
from rescue_app.core.facts.dbt import Attempt, Result
from rescue_app.core.spec import digest

_RECENT, _RECENT_OF_TESTS = 8, 3
WRITES_KEPT = 5
OF_WRAPPER = "invocation "  # begins the id of what `rescue dbt` says of a run
_BY_STATE = ("state:", "result:", "source_status:")


@dataclass(frozen=True)
class Command:
    which: str = ""
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    selector: str = ""

    @property
    def arguments(self) -> tuple[str, ...]:
        options = {"--select": self.select, "--exclude": self.exclude, "--selector": (self.selector,)}
        return self.which, *(word for name, given in options.items() if any(given) for word in (name, *given))

    @property
    def selects_by_state(self) -> bool:
        """If so, it may rightly select nothing."""
        return any(method in word for word in self.arguments for method in _BY_STATE)


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run_results.json, or what `rescue dbt` or dbt's log said of one invocation."""

    id: str
    command: Command
    started_at: datetime
    heard_at: datetime  # by our clock
    ended_at: datetime | None = None
    target: str = ""  # empty for the profile's default
    default_target: str | None = None  # where `rescue dbt` could read it
    nodes: tuple[str, ...] = ()  # those that it selected; empty for all, or where that is not known
    crash: str | None = None  # how it ended, if that left its work unreported
    error: str = ""
    file: str = ""  # identifies the file that it was read from, so that it is not read again
    invocation: str = ""  # dbt's own id for it, where known
    selected_nothing: bool = False
    may_be_trial: bool = False  # its results cannot show whether it built on a sample of the rows
    log: str = ""  # the folder of its log, if it was read from the artifacts folder

    @property
    def is_from_wrapper(self) -> bool:
        return self.id.startswith(OF_WRAPPER)

    @property
    def was_sent(self) -> bool:
        """Whether it came by upload, from `rescue dbt` or from a job, and not from the artifacts folder."""
        return not self.file

    def replaces(self, other: "Run | None") -> bool:
        return other is None or (other.ended_at is None and self.heard_at >= other.heard_at)


@dataclass(frozen=True)
class Place:
    """Identifies the database and schema that an attempt ran against."""

    node: str = ""  # the node itself, or else a model of the same run
    relation: str = ""  # of that node
    reads: tuple[str, ...] = ()  # the relations that a test's SQL names


@dataclass(frozen=True)
class History:
    node: str
    place: Place
    attempts: tuple[Attempt, ...]  # newest first

    @property
    def key(self) -> str:
        return f"{self.node} {digest([self.place.node, self.place.relation, self.place.reads])}"

    def merged(self, other: "History") -> "History":
        attempts = newest_first([*self.attempts, *other.attempts])
        return replace(self, attempts=_worth_keeping(attempts, is_test=bool(self.place.reads)))


@dataclass(frozen=True)
class Report:
    run: Run
    histories: tuple[History, ...] = ()


@dataclass
class Ledger:
    """All that is known of one project's runs."""

    runs: dict[str, Run] = field(default_factory=dict)
    histories: dict[str, History] = field(default_factory=dict)

    def add(self, runs: Iterable[Run], histories: Iterable[History]) -> None:
        self.runs |= {run.id: run for run in runs if run.replaces(self.runs.get(run.id))}
        for history in histories:
            key = history.key
            self.histories[key] = history.merged(self.histories[key]) if key in self.histories else history


def newest_first(attempts: Iterable[Attempt]) -> list[Attempt]:
    """One for each run. Of two that ended together, the worse comes first."""
    order = list(Result)
    ordered = sorted(
        dict.fromkeys(attempts), key=lambda each: (each.ended_at, order.index(each.result)), reverse=True
    )
    # A future-dated run is dated by its arrival, and the first arrival is the one that counts.
    first = {each.run: each for each in ordered}
    return [each for each in ordered if first[each.run] is each]


def not_after(report: Report, now: datetime) -> Report:
    """Move a future-dated run back to `now`. Otherwise it would outrank every later run."""
    run = report.run
    ends = (each.ended_at for history in report.histories for each in history.attempts)
    ahead = max([run.ended_at or run.started_at, *ends]) - now
    if ahead.total_seconds() <= 0:
        return report

    def moved(history: History) -> History:
        attempts = (
            replace(each, started_at=each.started_at - ahead, ended_at=each.ended_at - ahead)
            for each in history.attempts
        )
        return replace(history, attempts=tuple(attempts))

    run = replace(run, started_at=run.started_at - ahead, ended_at=run.ended_at and run.ended_at - ahead)
    return Report(run, tuple(map(moved, report.histories)))


def _worth_keeping(attempts: list[Attempt], *, is_test: bool) -> tuple[Attempt, ...]:
    """Keep the recent attempts, and the older ones that date the node or still fail it."""
    ran = [each for each in attempts if each.result is not Result.SKIPPED]
    good = [each for each in ran if each.result is Result.OK]
    kept = {*attempts[: _RECENT_OF_TESTS if is_test else _RECENT], *ran[:1], *good[:1]}
    if not is_test:
        kept.update([each for each in good if each.rows][:WRITES_KEPT])
        kept.update([each for each in good if each.in_full][:1])
        kept.update(batches.about_missing(ran), filter(None, [batches.furthest(good)]))
    return tuple(each for each in attempts if each in kept)
