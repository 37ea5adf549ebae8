"""Reads run_results.json, keeping only what shows that something was really built or tested."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from rescue_app.core.dbt_runs.batches import joined
from rescue_app.core.dbt_runs.history import Command, History, Place, Report, Run
from rescue_app.core.dbt_runs.places import plain
from rescue_app.core.facts.dbt import Attempt, Result
from rescue_app.core.spec import digest
from rescue_app.dbt.artifacts import (
    MAX_ENTRIES,
    Name,
    Part,
    UniqueId,
    failing_as,
    parse,
    shown,
    utc_unless_zoned,
)
from rescue_app.dbt.command_line import BUILDING, CommandLine
from rescue_app.dbt.compiled_sql import cursor_in, reads_cut_inputs, relations_in
from rescue_app.dbt.errors import error_line
from rescue_app.dbt.manifest import TABLE_TYPES, TEST_TYPES, Manifest
from rescue_app.runtime.redaction import Redactor

RUN_RESULTS = "run_results.json"

_RESULTS = {
    **dict.fromkeys(("success", "pass"), Result.OK),
    **dict.fromkeys(("error", "runtime error", "partial success"), Result.ERROR),
    "fail": Result.FAIL,
    "warn": Result.WARN,
    "skipped": Result.SKIPPED,
}
_LEFT_ALONE = ("no-op", "reused")


class RunResultsError(Exception):
    """The message is a sentence that names the cause, and not the file."""


def _in_utc(when: datetime) -> datetime:
    if not 2000 <= when.year < 9999:
        raise ValueError("not a time at which dbt ran")
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)


def _words(value: object) -> object:
    """Split arguments for a suggested command, dropping any word that would be taken for an option."""
    given = value if isinstance(value, list | tuple) else [value]
    words = (word for each in given for word in str(each).split(maxsplit=MAX_ENTRIES))
    return [word for word in map(shown, islice(words, MAX_ENTRIES + 1)) if word and not word.startswith("-")]


def _unless_invalid(value: object, read: ValidatorFunctionWrapHandler) -> object:
    with suppress(ValidationError):
        return read(value)
    return None


Moment = Annotated[datetime, AfterValidator(_in_utc)]
_EventTime = Annotated[datetime, AfterValidator(utc_unless_zoned)]
# Each adapter passes on what its driver says, which may be -1, a float or text.
_Count = Annotated[int | None, Field(ge=0, lt=2**63), WrapValidator(_unless_invalid)]
Words = Annotated[tuple[str, ...], Field(max_length=MAX_ENTRIES), BeforeValidator(_words)]


class _Timing(Part):
    name: str = ""
    started_at: Moment | None = None
    completed_at: Moment | None = None


class _AdapterResponse(Part):
    rows_affected: _Count = None
    code: Any = None


class _Batches(Part):
    successful: tuple[tuple[_EventTime, _EventTime], ...] = ()
    failed: tuple[tuple[_EventTime, _EventTime], ...] = ()


class _NodeResult(Part):
    unique_id: UniqueId
    status: str
    timing: tuple[_Timing, ...] = ()
    message: str | int = ""
    failures: _Count = None
    adapter_response: _AdapterResponse = _AdapterResponse()
    relation_name: Name = ""
    compiled_code: str = ""
    batch_results: _Batches = _Batches()

    @property
    def kind(self) -> str:
        return self.unique_id.partition(".")[0]


class _Args(Part):
    which: Name = ""
    select: Words = ()
    exclude: Words = ()
    selector: Name = ""
    target: Name = ""
    full_refresh: bool = False
    empty: bool = False
    sample: Any = None
    log_path: Any = None
    invocation_command: Any = None

    @property
    def command(self) -> Command:
        """`dbt retry` writes the arguments of the run that it retries, but runs only what failed in it."""
        typed = CommandLine(str(self.invocation_command or "").split()[1:], {}).command
        if typed.which == "retry" and self.which in BUILDING:
            return Command("retry")
        return Command(self.which, self.select, self.exclude, self.selector)


class _Metadata(Part):
    dbt_schema_version: str = Field(pattern="/run-results/")
    dbt_version: Name = ""
    generated_at: Moment
    invocation_id: Name = ""


class RunResults(Part):
    metadata: _Metadata
    results: tuple[_NodeResult, ...]
    args: _Args = _Args()
    elapsed_time: float = Field(0, ge=0, le=1e8)

    @cached_property
    def id(self) -> str:
        statuses = [(each.unique_id, each.status) for each in self.results]
        return digest([self.metadata.invocation_id, self.metadata.generated_at, statuses])

    @property
    def is_from_fusion(self) -> bool:
        return self.metadata.dbt_version[:2] not in ("", "0.", "1.")

    @cached_property
    def started_at(self) -> datetime:
        ended_at = self.metadata.generated_at
        if self.is_from_fusion:  # whose `elapsed_time` is the sum of its nodes' times
            starts = (step.started_at for node in self.results for step in node.timing)
            return min(filter(None, starts), default=ended_at)
        return ended_at - timedelta(seconds=self.elapsed_time)

    @cached_property
    def is_trial(self) -> bool:
        """Whether it ran with `--empty` or `--sample`. Fusion does not say, but its SQL shows it."""
        if self.args.empty or self.args.sample or not self.is_from_fusion:
            return bool(self.args.empty or self.args.sample)
        if code := [each.compiled_code for each in self.results if each.compiled_code]:
            batched = {each.compiled_code for each in self.results if each.batch_results != _Batches()}
            return any(reads_cut_inputs(sql) for sql in code if sql not in batched)
        counts = {each.adapter_response.rows_affected for each in self.results if each.kind == "model"}
        return self.may_be_trial and counts - {None} == {0}

    @property
    def may_be_trial(self) -> bool:
        """Whether neither its arguments nor its SQL can rule out `--empty` and `--sample`."""
        is_told = "empty" in self.args.model_fields_set or any(each.compiled_code for each in self.results)
        return self.is_from_fusion and not is_told


def parse_run_results(content: bytes) -> RunResults:
    """Raises RunResultsError."""
    with failing_as(RunResultsError):
        return parse(RunResults, content, f"dbt's {RUN_RESULTS}")


@dataclass(frozen=True)
class Reading:
    """One file as a report. A manifest is used only if the same invocation wrote it."""

    file: RunResults
    manifest: Manifest | None
    checksums: Mapping[str, str]  # by unique id, used if there is no such manifest
    redact: Redactor

    def report(self, now: datetime) -> Report:
        file, args = self.file, self.file.args
        error = self._failed_hook()
        run = Run(
            id=file.id,
            command=args.command,
            started_at=file.started_at,
            ended_at=file.metadata.generated_at,
            heard_at=now,
            target=args.target,
            crash="stopped at a hook" if error else None,
            error=error,
            nodes=tuple(each.unique_id for each in file.results) if error else (),
            invocation=file.metadata.invocation_id,
            selected_nothing=args.which in BUILDING
            and all(each.kind == "operation" for each in file.results),
            may_be_trial=file.may_be_trial,
        )
        return Report(run, tuple(self._histories()) if args.which in (*BUILDING, "") else ())

    def _histories(self) -> Iterator[History]:
        is_whole = self.file.args.which and not self.file.is_trial
        for node in self.file.results:
            result = _RESULTS.get(node.status, Result.UNRECOGNISED)
            is_table = node.kind in TABLE_TYPES
            if node.status in _LEFT_ALONE or not (is_table or node.kind in TEST_TYPES):
                continue
            if result is Result.SKIPPED and not is_table:
                continue
            if is_table and result is Result.WARN:
                result = Result.OK
            # A success on no rows, or on a sample, neither dates a build nor clears a failure.
            if is_whole or result not in (Result.OK, Result.WARN):
                yield History(node.unique_id, self._place(node), (self._attempt(node, result),))

    def _attempt(self, node: _NodeResult, result: Result) -> Attempt:
        # Compiling may run queries too, but the rows are read when the node is executed.
        steps = [each for each in node.timing if each.name == "execute"] or node.timing
        ends = [each.completed_at for each in steps if each.completed_at]
        found = node.failures if node.kind == "test" else None  # a unit test's 1 only means that it failed
        rows = node.adapter_response.rows_affected if node.kind in TABLE_TYPES else found
        message = (
            f"dbt reports the status '{node.status}'." if result is Result.UNRECOGNISED else node.message
        )
        known = self._described.nodes.get(node.unique_id) if self._described else None
        ended_at = max(ends, default=self.file.metadata.generated_at)
        return Attempt(
            run=self.file.id,
            result=result,
            started_at=min(
                (each.started_at for each in steps if each.started_at), default=self.file.started_at
            ),
            ended_at=ended_at,
            message=error_line(message, self.redact) if result is not Result.OK else "",
            rows=rows,
            checksum=known.checksum.checksum if known else self.checksums.get(node.unique_id, ""),
            target=self.file.args.target,
            in_full=self.file.args.full_refresh and node.kind == "model",
            cursor=cursor_in(node.compiled_code, node.relation_name, ended_at)
            if node.kind == "model"
            else None,
            left_alone=node.adapter_response.code == "skip",
            batches=() if self.file.is_trial else joined(node.batch_results.successful),
            failed_batches=joined(node.batch_results.failed),
        )

    def _place(self, node: _NodeResult) -> Place:
        if node.kind in TABLE_TYPES and (relation := self._relation(node)):
            return Place(node.unique_id, relation)
        if node.kind == "test" and (reads := relations_in(node.compiled_code)):
            return Place(reads=tuple(map(shown, reads)))
        return self._witness

    def _relation(self, node: _NodeResult) -> str:
        known = self._described.nodes.get(node.unique_id) if self._described else None
        return plain(node.relation_name or (known and known.relation_name) or "")

    def _failed_hook(self) -> str:
        """dbt can be set to skip everything when an on-run-start hook fails."""
        results = self.file.results
        hooks = [each for each in results if each.kind == "operation" and each.status == "error"]
        if hooks and {each.status for each in results if each.kind != "operation"} == {"skipped"}:
            return error_line(hooks[0].message, self.redact) or hooks[0].unique_id
        return ""

    @cached_property
    def _witness(self) -> Place:
        """Return a model that shows the run's target, for seeds and tests whose results name no relation."""
        named = {each.unique_id: self._relation(each) for each in self.file.results if each.kind == "model"}
        if self._described and not any(named.values()):
            named = {name: plain(node.relation_name or "") for name, node in self._described.tables.items()}
        # Snapshots and sources often have one schema for every target.
        models = (Place(name, named[name]) for name in sorted(named) if name.startswith("model."))
        return next((place for place in models if place.relation), Place())

    @cached_property
    def _described(self) -> Manifest | None:
        same = self.manifest and self.manifest.metadata.invocation_id == self.file.metadata.invocation_id
        return self.manifest if same else None
