"""Explains why dbt did not build a table or why its tests failed, and gives the command to rebuild it."""

import shlex
from collections.abc import Iterable, Sequence

from rescue_app.core import format
from rescue_app.core.causes.catalogue import Certainty, Stage
from rescue_app.core.causes.commands import rebuild_command
from rescue_app.core.causes.notes import Notes, Suspicion
from rescue_app.core.causes.symptoms import Symptoms
from rescue_app.core.checks import dbt
from rescue_app.core.checks.builds import first_build_due, lag_limit, last_write
from rescue_app.core.checks.freshness import GONE, STALE
from rescue_app.core.checks.incremental import IDLE, STUCK
from rescue_app.core.checks.lag import BEHIND, MAY_BE_BEHIND
from rescue_app.core.checks.model import NOT_CHECKED, Check, ChecksByNode
from rescue_app.core.facts.dbt import Failure, TableRecord
from rescue_app.core.facts.tables import ColumnState
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation

_NOT_REBUILT = (STALE, BEHIND, MAY_BE_BEHIND, NOT_CHECKED, dbt.NO_BUILD_RECORD, dbt.RECORDS_UNREAD)


class DbtDiagnosis:
    """Runs before `TableDiagnosis`, and marks the checks that it explains so that they are not diagnosed
    twice.
    """

    def __init__(self, situation: Situation, checks: ChecksByNode, symptoms: Symptoms, notes: Notes) -> None:
        self._situation, self._checks, self._symptoms, self._notes = situation, checks, symptoms, notes
        self._tables = [(t, record) for t in situation.scope.tables if (record := situation.record_of(t))]

    def diagnose(self) -> None:
        for table, _ in self._tables:
            if (skipped := self._unexplained(table, dbt.SKIPPED)) and (
                root := dbt.skipped_for(self._situation, table)
            ):
                self._explain(root, [*skipped, *self._unbuilt(table)])
        self._crashes()
        tested: dict[tuple[str, ...], list[Table]] = {}
        for table, record in self._tables:
            for check in self._unexplained(table, dbt.BUILD_FAILED):
                self._explain(table, self._unbuilt(table))
                summary = check.reason + _context(record, filter(None, [record.failure]))
                self._suspect("transform_failed", summary, table, check, self._rebuild(table))
            if self._unexplained(table, dbt.TEST_FAILED):
                tested.setdefault(tuple(each.node for each in dbt.failed_tests(record)), []).append(table)
            self._stuck(table, record)
            if first_build_due(self._situation, table):  # a new model is expected to be missing
                self._explain(table, (each for each in self._unexplained(table, GONE) if not each.required))
        for tables in tested.values():
            self._failed_tests(tables)

    def _crashes(self) -> None:
        """Add one cause for each crashed run, at the model that dbt's error names or else the first unbuilt
        one.
        """
        left: dict[str, list[tuple[Table, TableRecord]]] = {}
        for table, record in self._tables:
            if record.crash and self._unexplained(table, dbt.CRASHED):
                left.setdefault(record.crash.run, []).append((table, record))
        for tables in left.values():
            crash = tables[0][1].crash
            assert crash is not None
            named = (table for table, _ in tables if table.dbt and f"'{table.dbt.unique_id}'" in crash.error)
            root = next(named, tables[0][0])
            check = self._unexplained(root, dbt.CRASHED)[0]
            for table, _ in tables:
                found = [*self._unexplained(table, dbt.CRASHED), *self._unbuilt(table)]
                self._explain(root, [each for each in found if each is not check])
            names = format.listed([table.name for table, _ in tables])
            summary = f"{check.reason} No result since then covers {names}."
            self._suspect("transform_failed", summary, root, check, shlex.join(["dbt", *crash.arguments]))

    def _failed_tests(self, tables: Sequence[Table]) -> None:
        """Add one cause for a failed test, even if the test reads several tables."""
        root, record = tables[0], self._situation.record_of(tables[0])
        assert record is not None
        for other in tables[1:]:
            self._explain(
                root, [*self._unexplained(other, dbt.TEST_FAILED), *self._symptoms.of.get(other.key, ())]
            )
        check = self._unexplained(root, dbt.TEST_FAILED)[0]
        summary = check.reason + _context(record, dbt.failed_tests(record))
        self._suspect("test_failed", summary, root, check, self._rebuild(*tables))

    def _stuck(self, table: Table, record: TableRecord) -> None:
        command = self._rebuild(table, in_full=True)
        if found := self._unexplained(table, STUCK, IDLE):
            check = found[0]
            if check.required:
                self._explain(table, self._unexplained(table, *_NOT_REBUILT))
            guess = Certainty.LIKELY if check.required else Certainty.POSSIBLE
            self._suspect(
                "transform_stuck", check.reason, table, check, command, None if check.code == STUCK else guess
            )
        for check in self._unexplained(table, BEHIND) if record.builds else ():
            limit = lag_limit(self._situation, table, last_write(self._situation, table))
            build = record.builds[0]
            if check.turns_at and build.started_at > check.turns_at - limit:
                summary = (
                    f"{check.reason} Yet dbt built it at {format.moment(build.ended_at)}, with no error."
                )
                self._explain(table, self._unexplained(table, BEHIND, STALE))
                self._suspect("transform_stuck", summary, table, check, command, Certainty.LIKELY)

    def _suspect(
        self,
        cause: str,
        summary: str,
        table: Table,
        check: Check,
        command: str | None,
        how: Certainty | None = None,
    ) -> None:
        certainty = how or (Certainty.CONFIRMED if check.failed else Certainty.LIKELY)
        stage = Stage.QUALITY if cause == "test_failed" else Stage.TRANSFORM
        cited = (check, *self._symptoms.of.get(table.key, ()))
        self._notes.suspicions.append(Suspicion(cause, certainty, stage, summary, cited, command))

    def _rebuild(self, *tables: Table, in_full: bool = False) -> str | None:
        return rebuild_command(self._situation, tables, in_full=in_full)

    def _unexplained(self, table: Table, *codes: str) -> list[Check]:
        """Return the table's checks that have one of these codes and are not yet explained."""
        found = (check for check in self._checks[table.key] if check.code in codes and check.id != "source")
        return [check for check in found if check not in self._symptoms]

    def _unbuilt(self, table: Table) -> list[Check]:
        """Return the checks that fail only because the table was not built.

        The table may also be missing, if it is new or a rebuild upstream dropped it.
        """
        missing = (GONE,) if is_missing_model(self._situation, table) else ()
        return self._unexplained(table, *_NOT_REBUILT, *missing)

    def _explain(self, root: Table, checks: Iterable[Check]) -> None:
        for check in checks:
            self._symptoms.add(check, root)


def is_missing_model(situation: Situation, table: Table) -> bool:
    """Whether a dbt model's table does not exist, because it was never built or a rebuild upstream dropped
    it.
    """
    facts = situation.table_facts(table)
    return bool(table.dbt and not table.dbt.is_source and facts and facts.state is ColumnState.NO_TABLE)


def about_last_try(situation: Situation, model: Table) -> str:
    """Return a sentence about dbt's last attempt at a model that is late although no build failed."""
    record = situation.record_of(model)
    if record and record.skipped_at:
        return f" dbt skipped it at {format.moment(record.skipped_at)}, and has not tried it since."
    if record and record.builds and not record.failure:
        return f" dbt has recorded no attempt to build it since {format.moment(record.builds[0].ended_at)}."
    return ""


def _context(record: TableRecord, failures: Iterable[Failure]) -> str:
    text, names = "", list(record.first_held_back)
    if more := record.held_back - len(names):
        names.append(f"{more} more")
    if names:
        text += f" dbt skipped {format.count(record.held_back, 'model')}: {format.listed(names, len(names))}."
    if changed := list(dict.fromkeys(name for each in failures for name in each.changed)):
        text += f" Code changed since it last succeeded: {format.listed(changed)}."
    return text
