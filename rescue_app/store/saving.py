"""Saves an investigation and everything that follows from it, in one transaction."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Insert, bindparam, column, func, select

from rescue_app.core.evidence import Evidence
from rescue_app.core.incidents.model import IncidentRules
from rescue_app.core.incidents.signals import Findings
from rescue_app.core.ordering import Precedence, precedence
from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import ReviewKind
from rescue_app.store import cache, packing, tables
from rescue_app.store.database import Database, encode
from rescue_app.store.incidents import IncidentStore
from rescue_app.store.newest import keep_newest

RECENT_VERDICTS = 24
LETTERS = {None: "h", ReviewKind.BROKEN: "b", ReviewKind.CANNOT_TELL: "u"}
_ADD_BASE = tables.bases.insert()
_USE_BASE = tables.recent.update().where(tables.recent.c.pipeline == bindparam("target"))


@dataclass(frozen=True)
class StoredInvestigation:
    outcome: Outcome
    inputs: str  # JSON: all that the decision was made from
    answer: str  # JSON, exactly as it was first served


@dataclass(frozen=True)
class Result:
    """An investigation, and all that is written along with it or not at all."""

    investigation: StoredInvestigation
    fetched: Mapping[str, Evidence]  # live evidence, for when its source is down
    nodes: tuple[Outcome, ...]  # each by itself, under its key
    readings: tuple[Findings, ...]  # unsaved results hold them under this name
    counts: tuple[tuple[str, str, int], ...]  # counter, labels and increase
    by_watcher: bool
    clock_was_at: datetime | None = None

    @property
    def outcome(self) -> Outcome:
        return self.investigation.outcome

    def claims(self, now: datetime) -> Iterator[tuple[Outcome, Precedence]]:
        """Its outcomes, each with what it may replace."""
        for each in (self.outcome, *self.nodes):
            yield each, precedence(each.at, now, good=not each.review_kind, clock_was_at=self.clock_was_at)


class Saver:
    """Its statements are built once: building them takes longer than running them."""

    def __init__(self, database: Database, incidents: IncidentStore) -> None:
        self._database = database
        self._incidents = incidents
        self._note_verdict = _prepending_a_letter(database)
        self._add = (
            database.upsert(tables.investigations)
            .on_conflict_do_nothing()
            .returning(tables.investigations.c.id)
        )
        self._count = _adding_to_counters(database)

    def save(self, result: Result, rules: IncidentRules, now: datetime) -> None:
        """Saving the same result again changes nothing."""
        outcome, inputs, answer = result.outcome, result.investigation.inputs, result.investigation.answer
        pipeline, letter = outcome.target, LETTERS[outcome.review_kind]
        row: dict[str, object] = {"id": outcome.id, "pipeline": pipeline, "started_at": outcome.at}
        row |= {"outcome": encode(outcome), "inputs": "", "answer": ""}
        counts = [
            {"pipeline": pipeline, "name": name, "labels": labels, "value": increase}
            for name, labels, increase in result.counts
        ]
        with self._database.transaction(write=True) as connection:
            # First, as it also locks the target for the transaction.
            noted = connection.execute(self._note_verdict, {"pipeline": pipeline, "letters": letter}).one()
            turned = noted.letters[1:2] != letter
            # A target's first investigation has no baselines yet, so it would be a poor base.
            has_base = noted.base and len(noted.letters) > 2
            packed = packing.difference(inputs, answer, noted.base) if has_base else None
            base_id = noted.base_id if packed else secrets.token_hex(8)
            row |= {"base_id": base_id, "difference": packed}
            if not connection.execute(self._add, row | {"routine": result.by_watcher and not turned}).all():
                connection.rollback()
                return
            if not packed:
                connection.execute(_ADD_BASE, {"id": base_id, "packed": packing.as_base(inputs, answer)})
                connection.execute(_USE_BASE, {"target": pipeline, "base_id": base_id})
            _keep_status(connection, result, now)
            cache.keep(connection, result.fetched, now)
            connection.execute(self._count, counts)
            self._incidents.follow(connection, result.readings, outcome, rules, now, turned=turned)

    def save_excerpt(self, excerpt: StoredInvestigation, has_todays_rules: bool, now: datetime) -> None:
        """Save a new judgement of stored evidence. It changes no node's status, incident or counter.

        It is kept for as long as the investigation that it comes from.
        """
        outcome, base_id, table = excerpt.outcome, secrets.token_hex(8), tables.investigations
        is_routine = select(table.c.routine).where(table.c.id == outcome.excerpt_of)
        row: dict[str, object] = {"id": outcome.id, "pipeline": outcome.target, "started_at": outcome.at}
        row |= {"outcome": encode(outcome), "inputs": "", "answer": ""}
        base = {"id": base_id, "packed": packing.as_base(excerpt.inputs, excerpt.answer)}
        rank = precedence(outcome.at, now, good=not outcome.review_kind)
        with self._database.transaction(write=True) as connection:
            row |= {"base_id": base_id, "difference": None, "routine": bool(connection.scalar(is_routine))}
            if not connection.execute(self._add, row).all():
                return
            connection.execute(_ADD_BASE, base)
            if has_todays_rules:
                keep_newest(connection, tables.latest, [(outcome.target, outcome.at, outcome, rank)])

    def save_status(self, result: Result, now: datetime) -> None:
        """Save only the verdict. This overwrites existing rows, which a full store often still allows."""
        with self._database.transaction(write=True) as connection:
            _keep_status(connection, result, now)


def _keep_status(connection: Connection, result: Result, now: datetime) -> None:
    claims = ((each.target, each.at, each, rank) for each, rank in result.claims(now))
    keep_newest(connection, tables.latest, claims)


def _prepending_a_letter(database: Database) -> Insert:
    """It also returns the target's base, which saves a round trip."""
    insert, recent = database.upsert(tables.recent), tables.recent.c
    letters = func.substr(insert.excluded.letters + recent.letters, 1, RECENT_VERDICTS)
    statement = insert.on_conflict_do_update(index_elements=["pipeline"], set_={"letters": letters})
    base = select(tables.bases.c.packed).where(tables.bases.c.id == column("base_id")).scalar_subquery()
    return statement.returning(recent.letters, recent.base_id, base.label("base"))


def _adding_to_counters(database: Database) -> Insert:
    insert = database.upsert(tables.counters)
    added = {"value": tables.counters.c.value + insert.excluded.value}
    return insert.on_conflict_do_update(index_elements=["pipeline", "name", "labels"], set_=added)
