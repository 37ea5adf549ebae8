"""All SQL for our own database."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import URL, Connection, Table, func, select

from rescue_app.core.evidence import Evidence
from rescue_app.core.incidents.model import IncidentRules
from rescue_app.core.incidents.signals import Reading
from rescue_app.core.verdict import Outcome, ReviewKind
from rescue_app.store import retention, tables
from rescue_app.store.audit import AuditStore
from rescue_app.store.baselines import BaselineStore
from rescue_app.store.database import Database, StoreError, decode, encode
from rescue_app.store.incidents import IncidentStore
from rescue_app.store.outbox import Outbox
from rescue_app.store.recoveries import RecoveryStore
from rescue_app.store.schedule import Schedule
from rescue_app.store.writings import WritingStore

__all__ = ["Findings", "Store", "StoreError", "StoredInvestigation"]

RECENT_VERDICTS = 24
_LETTERS = {None: "h", ReviewKind.BROKEN: "b", ReviewKind.CANNOT_TELL: "u"}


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


class Store:
    """Every method raises StoreError when the database fails."""

    def __init__(self, url: URL) -> None:
        self._database = Database(url)
        self.baselines = BaselineStore(self._database)
        self.recoveries = RecoveryStore(self._database)
        self.writings = WritingStore(self._database)
        self.audit = AuditStore(self._database)
        self.incidents = IncidentStore(self._database)
        self.outbox = Outbox(self._database)
        self.schedule = Schedule(self._database)

    def close(self) -> None:
        self._database.close()

    def last_write_failed(self) -> bool:
        return self._database.last_write_failed

    def check_readable(self) -> None:
        """Also creates or migrates the store, as every first use does."""
        self.hold("")

    def check_writable(self) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(tables.holds.delete().where(tables.holds.c.account == ""))

    def save(self, investigation: StoredInvestigation, findings: Findings) -> None:
        outcome = investigation.outcome
        summary = encode(outcome)
        cache: list[dict[str, object]] = [
            {"key": key, "at": evidence.observed_at, "value": encode(evidence)}
            for key, evidence in sorted(findings.fetched.items())
        ]
        with self._database.transaction(write=True) as connection:
            turned = self._note_verdict(connection, outcome)
            row = {"id": outcome.id, "pipeline": outcome.pipeline, "started_at": outcome.started_at}
            texts = {"outcome": summary, "inputs": investigation.inputs, "answer": investigation.answer}
            routine = findings.by_watcher and not turned
            connection.execute(tables.investigations.insert(), row | texts | {"routine": routine})
            latest = {"key": outcome.pipeline, "at": outcome.started_at, "value": summary}
            self._keep_newest(connection, tables.latest, [latest], outcome.horizon)
            self._keep_newest(connection, tables.evidence_cache, cache, outcome.horizon)
            self._count(connection, outcome.pipeline, findings.counts)
            self.incidents.follow(connection, findings.reading, outcome, findings.rules, turned=turned)

    def _count(self, connection: Connection, pipeline: str, counts: Mapping[tuple[str, str], int]) -> None:
        insert = self._database.upsert(tables.counters)
        added = {"value": tables.counters.c.value + insert.excluded.value}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["pipeline", "name", "labels"], set_=added),
            [
                {"pipeline": pipeline, "name": name, "labels": labels, "value": n}
                for (name, labels), n in counts.items()
            ],
        )

    def counters(self) -> dict[tuple[str, str, str], int]:
        with self._database.transaction() as connection:
            return {
                (row.pipeline, row.name, row.labels): row.value
                for row in connection.execute(select(tables.counters))
            }

    def prune(
        self, routine_before: datetime, investigations_before: datetime, records_before: datetime
    ) -> None:
        retention.prune_records(self._database, records_before)
        while retention.prune_investigations(self._database, routine_before, investigations_before):
            time.sleep(0.1)  # so that investigations can be saved in between

    def _note_verdict(self, connection: Connection, outcome: Outcome) -> bool:
        """Whether it differs from the one before. This also locks the pipeline for the transaction."""
        letter = _LETTERS[outcome.review_kind]
        insert = self._database.upsert(tables.recent).values(pipeline=outcome.pipeline, letters=letter)
        letters = func.substr(insert.excluded.letters + tables.recent.c.letters, 1, RECENT_VERDICTS)
        statement = insert.on_conflict_do_update(index_elements=["pipeline"], set_={"letters": letters})
        noted: str = connection.execute(statement.returning(tables.recent.c.letters)).scalar_one()
        return noted[1:2] != letter

    def recent_verdicts(self) -> dict[str, list[ReviewKind | None]]:
        """Newest first. None stands for Healthy."""
        kinds = {letter: kind for kind, letter in _LETTERS.items()}
        with self._database.transaction() as connection:
            rows = connection.execute(select(tables.recent)).all()
        return {row.pipeline: [kinds[letter] for letter in row.letters] for row in rows}

    def _keep_newest(
        self, connection: Connection, table: Table, rows: list[dict[str, object]], horizon: datetime
    ) -> None:
        if not rows:
            return
        insert = self._database.upsert(table)
        # A row from the future was written before the clock was put back, and must not win for ever.
        replaceable = (table.c.at <= insert.excluded.at) | (table.c.at > horizon)
        changes = {"at": insert.excluded.at, "value": insert.excluded.value}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["key"], set_=changes, where=replaceable), rows
        )

    def investigation(self, investigation_id: str) -> StoredInvestigation | None:
        table = tables.investigations
        with self._database.transaction() as connection:
            row = connection.execute(select(table).where(table.c.id == investigation_id)).first()
        return StoredInvestigation(decode(Outcome, row.outcome), row.inputs, row.answer) if row else None

    def latest_outcomes(self, pipeline: str | None = None) -> dict[str, Outcome]:
        query = select(tables.latest)
        with self._database.transaction() as connection:
            rows = connection.execute(
                query.where(tables.latest.c.key == pipeline) if pipeline else query
            ).all()
        return {row.key: decode(Outcome, row.value) for row in rows}

    def history(self, pipeline: str, limit: int) -> list[Outcome]:
        """Newest first."""
        table = tables.investigations
        query = (
            select(table.c.outcome).where(table.c.pipeline == pipeline).order_by(table.c.started_at.desc())
        )
        with self._database.transaction() as connection:
            return [decode(Outcome, text) for text in connection.scalars(query.limit(limit))]

    def cached(self, keys: Collection[str]) -> dict[str, Evidence]:
        table = tables.evidence_cache
        with self._database.transaction() as connection:
            rows = connection.execute(select(table).where(table.c.key.in_(keys))).all()
        return {row.key: decode(Evidence, row.value) for row in rows}

    def hold(self, account: str) -> datetime | None:
        with self._database.transaction() as connection:
            query = select(tables.holds.c.until).where(tables.holds.c.account == account)
            until: datetime | None = connection.scalar(query)
        return until

    def set_hold(self, account: str, until: datetime) -> None:
        insert = self._database.upsert(tables.holds).values(account=account, until=until)
        with self._database.transaction(write=True) as connection:
            connection.execute(
                insert.on_conflict_do_update(index_elements=["account"], set_={"until": until})
            )
