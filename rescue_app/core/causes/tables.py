"""Explains why a table's checks did not pass."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from rescue_app.core import format, times
from rescue_app.core.baselines.differences import Difference
from rescue_app.core.baselines.measures import load_gap
from rescue_app.core.baselines.model import Confidence
from rescue_app.core.causes.catalogue import Certainty, Stage
from rescue_app.core.causes.citations import RETARGETED
from rescue_app.core.causes.dbt import about_last_try
from rescue_app.core.causes.notes import Notes, Suspicion
from rescue_app.core.causes.refreshes import about_refreshes
from rescue_app.core.causes.symptoms import Symptoms
from rescue_app.core.causes.triggers import left_work_undone
from rescue_app.core.checks.dbt import NO_BUILD_RECORD, RECORDS_UNREAD
from rescue_app.core.checks.freshness import BAD_TIME, GONE, STALE
from rescue_app.core.checks.lag import BEHIND, LAG, MAY_BE_BEHIND
from rescue_app.core.checks.loads import name_in_loader
from rescue_app.core.checks.model import NOT_CHECKED, NOT_LIVE, Check, ChecksByNode
from rescue_app.core.checks.size import INTACT, REFILLING, SHRUNK
from rescue_app.core.checks.volume import COLLAPSED, NO_BASELINE
from rescue_app.core.evidence import SELECTION
from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.nodes import Job, Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import ColumnProbe, Due

# Source and warehouse clocks differ, and a row written during a sync can miss it.
_MARGIN = timedelta(minutes=10)

# Rows are stamped when their load begins, and a sync is dated when it ends.
_LONGEST_LOAD = timedelta(hours=1)

_SYNC_CHECKS = ("last_sync", "sync_age", "not_cleared")

# Check codes that name a cause without any other evidence.
_DIRECT = {
    NOT_LIVE: ("cannot_observe", Certainty.CONFIRMED, Stage.MEASUREMENT),
    "no_value": ("cannot_observe", Certainty.CONFIRMED, Stage.MEASUREMENT),
    NO_BASELINE: ("cannot_observe", Certainty.CONFIRMED, Stage.MEASUREMENT),
    RECORDS_UNREAD: ("cannot_observe", Certainty.CONFIRMED, Stage.MEASUREMENT),
    NO_BUILD_RECORD: ("cannot_observe", Certainty.CONFIRMED, Stage.MEASUREMENT),
    BAD_TIME: ("bad_time_column", Certainty.CONFIRMED, Stage.MEASUREMENT),
    NOT_CHECKED: ("not_checked", Certainty.CONFIRMED, Stage.MEASUREMENT),
    MAY_BE_BEHIND: ("transform_late", Certainty.POSSIBLE, Stage.TRANSFORM),
    "rule_broken": ("data_quality", Certainty.CONFIRMED, Stage.QUALITY),
}


class TableDiagnosis:
    """Diagnoses the tables of one pipeline."""

    def __init__(
        self,
        situation: Situation,
        job: Job | None,
        checks: ChecksByNode,
        symptoms: Symptoms,
        differences: Sequence[Difference],
        notes: Notes,
    ) -> None:
        self._situation, self._checks, self._symptoms, self._notes = situation, checks, symptoms, notes
        facts = situation.job_facts(job)
        working = job and all(check.passed for check in checks[job.key] if check.id in _SYNC_CHECKS)
        working = job and working and not left_work_undone(job, checks)
        self._synced_at: datetime | None = facts.succeeded_at if facts and working else None
        # While syncs fail or cannot be seen, a stale table is no evidence against anything else.
        self._loader_cleared = (
            job is None or self._synced_at is not None or all(c.passed for c in checks[job.key])
        )
        self._retargeted = any(d.path in RETARGETED and not d.allowed for d in differences)
        self._dropped = {
            d.table for d in differences if d.change == "removed" and d.path.startswith(SELECTION)
        }
        self._replaced = facts.replaced if facts else ()
        self._few_rows = facts.rows.sentence if facts and facts.rows and facts.rows.collapsed else None

    def diagnose(self, table: Table) -> None:
        checks = self._own(table)
        for check in checks.values():
            if check.code in _DIRECT and check.id != "source":
                cause, certainty, stage = _DIRECT[check.code]
                self._notes.suspect(cause, certainty, stage, check.reason, check)

        freshness, event, selection = (
            checks.get("freshness"),
            checks.get("event"),
            checks.get("table_selection"),
        )
        emptied = self._emptied(table)
        late = [] if emptied else [c for c in (freshness, checks.get(LAG)) if c and c.code in (STALE, BEHIND)]
        if not emptied:
            self._too_few_rows(table, stale=bool(late))
        if selection and selection.failed:
            affected = self._with_dependants(table) if freshness and freshness.failed else []
            self._suspect("table_deselected", Certainty.CONFIRMED, selection.reason, selection, *affected)
        elif late and table.after:
            self._late_model(table, late)
        elif late:
            self._late_load(table)
        elif freshness and event and event.code == STALE and not emptied:
            certainty = Certainty.CONFIRMED if freshness.passed else Certainty.POSSIBLE
            summary = f"The last load of {table.name} is {freshness.observed}. {event.reason}"
            self._suspect("old_data_reloaded", certainty, summary, event, freshness)

    def _own(self, table: Table) -> dict[str, Check]:
        """Return the table's checks by id, without those that an input explains."""
        return {check.id: check for check in self._checks[table.key] if check not in self._symptoms}

    def _suspect(self, cause: str, certainty: Certainty, summary: str, *checks: Check) -> None:
        self._notes.suspect(cause, certainty, Stage.LOAD, summary, *checks)

    def _emptied(self, table: Table) -> bool:
        """Add a single cause if the table is empty or missing, and return whether it is."""
        checks = self._own(table)
        gone = [check for check in checks.values() if check.code == GONE and check.id != "source"]
        if not gone:
            return False
        gone.sort(key=lambda check: check.id != INTACT)  # it also says how many rows there were
        size = checks.get(INTACT)
        refilling = [size] if size and size.code == REFILLING else []
        certainty = Certainty.POSSIBLE if refilling and not gone[0].required else Certainty.CONFIRMED
        lead = [*refilling, *gone, *(check for check in checks.values() if check.code == COLLAPSED)]
        self._suspect("table_emptied", certainty, lead[0].reason, *lead, *self._with_dependants(table))
        return True

    def _too_few_rows(self, table: Table, *, stale: bool) -> None:
        checks = self._own(table)
        size, volume = checks.get(INTACT), checks.get("volume")
        short = [size] if size and size.code in (SHRUNK, REFILLING) else []
        # For a stale table, _late_load considers the volume check unless that check is required.
        if (
            volume
            and volume.code == COLLAPSED
            and "content.rows" not in checks
            and (not stale or volume.required)
        ):
            short.append(volume)
        if short:
            # Never confirmed: the source may have had a slow hour, or lost the rows on purpose.
            certainty = Certainty.LIKELY if any(check.failed for check in short) else Certainty.POSSIBLE
            self._suspect(
                "partial_load", certainty, short[0].reason, *short, *self._symptoms.of.get(table.key, ())
            )

    def _with_dependants(self, table: Table) -> list[Check]:
        """Return the table's freshness check, its failed business time check and its symptoms."""
        own = self._own(table)
        ages = [own[name] for name in ("freshness", "event") if name in own]
        return [*(c for c in ages if c.id == "freshness" or c.failed), *self._symptoms.of.get(table.key, ())]

    def _late_model(self, table: Table, late: Sequence[Check]) -> None:
        parents = self._situation.scope.built_from(table)
        inputs = [check for each in parents for check in self._checks[each.key] if check.id == "freshness"]
        names = format.listed(list(dict.fromkeys(each.name for each in parents)))
        age = f"{table.name} is {late[0].observed}"
        if late[-1].code == BEHIND:
            certainty, summary = Certainty.CONFIRMED, late[-1].reason + about_last_try(self._situation, table)
        elif any(check.failed for check in inputs):
            certainty, summary = Certainty.LIKELY, f"{age}, and was late before its inputs were."
        elif all(check.passed for check in inputs):
            certainty, summary = Certainty.CONFIRMED, f"{age}, and its inputs are fresh: {names}."
        else:
            certainty, summary = Certainty.POSSIBLE, f"{age}, and its inputs are of unknown age: {names}."
        cited = (*late, *self._with_dependants(table), *(check for check in inputs if not check.failed))
        note, command = about_refreshes(self._situation, table)
        suspicion = Suspicion("transform_late", certainty, Stage.TRANSFORM, summary + note, cited, command)
        self._notes.suspicions.append(suspicion)

    def _late_load(self, table: Table) -> None:
        checks, late = self._own(table), self._with_dependants(table)
        loaded, origin = self._readings(table.probe), self._readings(table.source)
        age = f"{table.name} is {late[0].observed}"
        selection = checks.get("table_selection")
        if selection:
            self._notes.rule_out("table_deselected", selection.reason)

        if self._waits_for_next_sync(table, loaded):
            summary = f"{age}. The last sync loaded it, and the next is not late yet."
            self._suspect("schedule_too_slow", Certainty.LIKELY, summary, *late)
            return
        if self._was_left_out(table, loaded):
            why = f"Each load of {table.name} rewrites it, even if its source has nothing new."
            for cause in ("upstream_stopped", "quiet_source"):
                self._notes.rule_out(cause, why)
            summary = f"{age} although syncs succeed. {why} So later runs have left it out."
            self._suspect("not_landing", Certainty.LIKELY, summary, *late)
            return
        if loaded and origin and origin.latest <= loaded.earliest + _MARGIN:
            source = checks["source"]
            self._notes.rule_out("not_landing", f"The source of {table.name} has no newer row.")
            self._silent_source(
                table, f"{age}, and its source has nothing newer.", [*late, source], seen=True
            )
            return
        if not self._loader_cleared:
            return

        if origin and (origin.earliest > loaded.latest + _MARGIN if loaded else checks["source"].passed):
            self._source_is_ahead(table, origin, late)
        else:
            hint = "" if table.source else "; the table's `source` setting would show it"
            syncs = " although syncs succeed" if self._synced_at else ""
            self._silent_source(table, f"{age}{syncs}. We have not seen its source{hint}.", late, seen=False)
            if self._retargeted:
                summary = f"{age}, and the connection now writes somewhere else than it did."
                self._suspect("not_landing", Certainty.LIKELY, summary, *late)
            elif self._only_others_load(table, loaded):
                summary = f"{age}, while later runs have loaded other tables. They may be leaving it out."
                self._suspect("not_landing", Certainty.LIKELY, summary, *late)
            else:
                summary = f"The source of {table.name} may have newer rows."
                self._suspect("not_landing", Certainty.POSSIBLE, summary, *late)
            if (volume := checks.get("volume")) and volume.failed:
                self._suspect("partial_load", Certainty.LIKELY, f"{age}. {volume.reason}", *late, volume)
            elif not self._few_rows and not ((size := checks.get(INTACT)) and size.failed):
                summary = f"Recent loads of {table.name} may have brought only part of their rows."
                self._suspect("partial_load", Certainty.POSSIBLE, summary, *late)
        if self._few_rows:
            self._suspect("partial_load", Certainty.LIKELY, f"{age}. {self._few_rows}", *late)
        if not selection and table.name in self._dropped:
            summary = f"{table.name} has left the list of tables that the connector syncs."
            self._suspect("table_deselected", Certainty.LIKELY, summary, *late)
        elif self._synced_at and not selection:
            summary = f"We could not see whether the {self._notes.wording.job} still loads {table.name}."
            self._suspect("table_deselected", Certainty.POSSIBLE, summary, *late)

    def _source_is_ahead(self, table: Table, origin: times.Interval, late: Sequence[Check]) -> None:
        source, gap = self._own(table)["source"], load_gap(self._situation, table)
        summary = (
            f"{table.name} is {late[0].observed}, but the newest row in its source is {source.observed}."
        )
        # Only a row older than the last sync proves that a sync left it behind.
        if self._synced_at is not None and origin.latest + _MARGIN < self._synced_at:
            self._suspect("not_landing", Certainty.CONFIRMED, summary, *late, source)
            for cause in ("upstream_stopped", "quiet_source"):
                self._notes.rule_out(cause, f"The source of {table.name} has newer rows.")
            return
        usual = bool(gap and gap.band and not gap.risk)
        self._suspect(
            "not_landing", Certainty.POSSIBLE if usual else Certainty.LIKELY, summary, *late, source
        )
        woke = f"The source of {table.name} may have been silent until just now; the next load will tell."
        self._suspect("quiet_source", Certainty.LIKELY if usual else Certainty.POSSIBLE, woke, *late, source)

    def _silent_source(self, table: Table, summary: str, checks: Sequence[Check], *, seen: bool) -> None:
        """Has the source stopped, or is it only quiet?"""
        if isinstance(table.freshness.limit, Due):
            self._notes.rule_out("quiet_source", f"A load of {table.name} was due.")
            self._suspect(
                "upstream_stopped", Certainty.CONFIRMED if seen else Certainty.POSSIBLE, summary, *checks
            )
            return
        gap = load_gap(self._situation, table)
        stopped = Certainty.LIKELY if seen else Certainty.POSSIBLE
        if gap is None or gap.band is None:
            unknown = f"We cannot say whether this gap is normal for {table.name}. {gap.note if gap else ''}"
            self._suspect("quiet_source", Certainty.POSSIBLE, unknown.strip(), *checks)
        elif gap.risk is None:
            stopped = Certainty.POSSIBLE
            self._suspect("quiet_source", Certainty.LIKELY, f"{summary} {gap.note}", *checks)
        else:
            if seen and gap.band.confidence is not Confidence.LOW:
                stopped = Certainty.CONFIRMED
            self._notes.rule_out("quiet_source", f"{table.name} has been silent for {gap.shown}. {gap.note}")
        self._suspect("upstream_stopped", stopped, summary, *checks)

    def _was_left_out(self, table: Table, loaded: times.Interval | None) -> bool:
        """Whether later runs skipped a table that every load rewrites.

        Only the loader's own column can show this, since any other may be as old as the source.
        """
        stamped = table.stamp and table.stamp.column == table.probe.column and not table.probe.filter
        return bool(stamped and name_in_loader(table.probe) in self._replaced and self._synced_since(loaded))

    def _only_others_load(self, table: Table, loaded: times.Interval | None) -> bool:
        """Whether later runs have loaded other tables but not this one.

        A loader that stamps its rows does not record which tables it skipped.
        """
        gap = load_gap(self._situation, table)
        is_usual = bool(gap and gap.band and not gap.risk)
        return bool(table.stamp and not is_usual and self._synced_since(loaded))

    def _synced_since(self, loaded: times.Interval | None) -> bool:
        return bool(loaded and self._synced_at and loaded.latest + _LONGEST_LOAD < self._synced_at)

    def _waits_for_next_sync(self, table: Table, loaded: times.Interval | None) -> bool:
        limit, synced = table.freshness.limit, self._synced_at
        if synced is None or loaded is None or not isinstance(limit, timedelta):
            return False
        return synced + limit <= self._situation.now and loaded.earliest >= synced - _MARGIN

    def _readings(self, probe: ColumnProbe | None) -> times.Interval | None:
        facts = self._situation.live(probe.key, ColumnFacts) if probe else None
        return times.readings(facts.newest, probe.timezone) if probe and facts and facts.newest else None
