"""Saving an investigation with all that follows from it, in one transaction."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Insert, Table, bindparam, func

from rescue_app.core.evidence import Evidence
from rescue_app.core.incidents.model import IncidentRules
from rescue_app.core.incidents.signals import Reading
from rescue_app.core.verdict import Outcome, ReviewKind
from rescue_app.store import tables
from rescue_app.store.database import Database, encode
from rescue_app.store.incidents import IncidentStore

RECENT_VERDICTS = 24
LETTERS = {None: "h", ReviewKind.BROKEN: "b", ReviewKind.CANNOT_TELL: "u"}


@dataclass(frozen=True)
class StoredInvestigation:
    outcome: Outcome
    inputs: str  # JSON: all that the decision was made from
    answer: str  # JSON, exactly as it was first served


@dataclass(frozen=True)
class Findings:
    """What is written along with an investigation, or not at all."""

    fetched: Mapping[str, Evidence]  # live evidence, for when its source is down
    reading: Reading
    rules: IncidentRules
    counts: Mapping[tuple[str, str], int]
    by_watcher: bool


class Saver:
    """Its statements are built once: building them takes longer than running them."""

    def __init__(self, database: Database, incidents: IncidentStore) -> None:
        self._database = database
        self._incidents = incidents
        self._note_verdict = _prepending_a_letter(database)
        self._add = tables.investigations.insert()
        self._keep_latest = _keeping_the_newest(database, tables.latest)
        self._keep_evidence = _keeping_the_newest(database, tables.evidence_cache)
        self._count = _adding_to_counters(database)

    def save(self, investigation: StoredInvestigation, findings: Findings) -> None:
        outcome = investigation.outcome
        pipeline, letter, summary = outcome.pipeline, LETTERS[outcome.review_kind], encode(outcome)
        row = {"id": outcome.id, "pipeline": pipeline, "started_at": outcome.started_at}
        texts = {"outcome": summary, "inputs": investigation.inputs, "answer": investigation.answer}
        latest = {"key": pipeline, "at": outcome.started_at, "value": summary, "horizon": outcome.horizon}
        cache = [
            {"key": key, "at": evidence.observed_at, "value": encode(evidence), "horizon": outcome.horizon}
            for key, evidence in sorted(findings.fetched.items())
        ]
        counts = [
            {"pipeline": pipeline, "name": name, "labels": labels, "value": n}
            for (name, labels), n in findings.counts.items()
        ]
        with self._database.transaction(write=True) as connection:
            # First, as it also locks the pipeline for the transaction.
            noted = connection.execute(self._note_verdict, {"pipeline": pipeline, "letters": letter})
            turned = noted.scalar_one()[1:2] != letter
            connection.execute(self._add, row | texts | {"routine": findings.by_watcher and not turned})
            connection.execute(self._keep_latest, latest)
            if cache:
                connection.execute(self._keep_evidence, cache)
            connection.execute(self._count, counts)
            self._incidents.follow(connection, findings.reading, outcome, findings.rules, turned=turned)


def _prepending_a_letter(database: Database) -> Insert:
    insert = database.upsert(tables.recent)
    letters = func.substr(insert.excluded.letters + tables.recent.c.letters, 1, RECENT_VERDICTS)
    statement = insert.on_conflict_do_update(index_elements=["pipeline"], set_={"letters": letters})
    return statement.returning(tables.recent.c.letters)


def _keeping_the_newest(database: Database, table: Table) -> Insert:
    insert = database.upsert(table)
    # A row from the future was written before the clock was put back, and must not win for ever.
    replaceable = (table.c.at <= insert.excluded.at) | (table.c.at > bindparam("horizon"))
    changes = {"at": insert.excluded.at, "value": insert.excluded.value}
    return insert.on_conflict_do_update(index_elements=["key"], set_=changes, where=replaceable)


def _adding_to_counters(database: Database) -> Insert:
    insert = database.upsert(tables.counters)
    added = {"value": tables.counters.c.value + insert.excluded.value}
    return insert.on_conflict_do_update(index_elements=["pipeline", "name", "labels"], set_=added)
