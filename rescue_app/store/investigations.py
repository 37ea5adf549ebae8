"""Reading saved investigations, and the verdicts and counters that are kept beside them."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Select, select

from rescue_app.core.standing import Outcome
from rescue_app.core.verdict import ReviewKind
from rescue_app.store import tables
from rescue_app.store.database import Database, decode
from rescue_app.store.last_decoded import LastDecoded
from rescue_app.store.packing import unpacked
from rescue_app.store.saving import LETTERS, StoredInvestigation


def _outcomes_of(target: str) -> Select[str]:
    """Excerpts are left out, since which of them exist depends on the links that people have opened."""
    table = tables.investigations
    is_excerpt = table.c.outcome.contains('"excerpt_of":', autoescape=True)
    return select(table.c.outcome).where(table.c.pipeline == target, ~is_excerpt)


class InvestigationStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._latest = LastDecoded(Outcome)

    def get(self, investigation_id: str) -> StoredInvestigation | None:
        table, bases = tables.investigations, tables.bases
        query = select(table, bases.c.packed).outerjoin(bases, bases.c.id == table.c.base_id)
        with self._database.transaction() as connection:
            row = connection.execute(query.where(table.c.id == investigation_id)).first()
        if row is None:
            return None
        texts = unpacked(row.packed or b"", row.difference) if row.base_id else (row.inputs, row.answer)
        return StoredInvestigation(decode(Outcome, row.outcome), *texts)

    def has(self, investigation_id: str) -> bool:
        column = tables.investigations.c.id
        with self._database.transaction() as connection:
            return connection.scalar(select(column).where(column == investigation_id)) is not None

    def history(self, target: str, limit: int) -> list[Outcome]:
        """Newest first."""
        table = tables.investigations
        query = _outcomes_of(target).order_by(table.c.started_at.desc())
        with self._database.transaction() as connection:
            return [decode(Outcome, text) for text in connection.scalars(query.limit(limit))]

    def history_before(self, target: str, before: tuple[datetime, str] | None, limit: int) -> list[Outcome]:
        """Newest first, from just before that time and id."""
        table = tables.investigations
        query = _outcomes_of(target)
        if before:
            at = table.c.started_at
            query = query.where(at <= before[0], (at < before[0]) | (table.c.id < before[1]))
        query = query.order_by(table.c.started_at.desc(), table.c.id.desc()).limit(limit)
        with self._database.transaction() as connection:
            return [decode(Outcome, text) for text in connection.scalars(query)]

    def either_side(self, target: str, moment: datetime, before: datetime) -> list[str]:
        """Return the ids of the investigations on each side of `moment`, of those that began `before`."""
        table, started = tables.investigations, tables.investigations.c.started_at
        own = select(table.c.id).where(table.c.pipeline == target, started < before).limit(1)
        sides = (
            own.where(started <= moment).order_by(started.desc()),
            own.where(started > moment).order_by(started),
        )
        with self._database.transaction() as connection:
            return [each for query in sides for each in connection.scalars(query)]

    def last_healthy(self, targets: Collection[str]) -> datetime | None:
        """Return the last time that any of these targets was Healthy."""
        table = tables.investigations
        # This cannot match inside a string, such as the summary, because JSON escapes the quotes there.
        healthy = select(table.c.started_at).where(
            table.c.outcome.contains('"review_kind":null', autoescape=True)
        )
        newest = healthy.order_by(table.c.started_at.desc()).limit(1)
        with self._database.transaction() as connection:
            found = [connection.scalar(newest.where(table.c.pipeline == each)) for each in set(targets)]
        return max(filter(None, found), default=None)

    def latest_outcomes(self, keys: Collection[str] | None = None) -> dict[str, Outcome]:
        """Return the newest outcome for each target id or node key. If `keys` is None, return all."""
        texts = self._database.texts(tables.latest, keys)
        return {key: self._latest.decode(key, text) for key, text in texts.items()}

    def recent_verdicts(self) -> dict[str, list[ReviewKind | None]]:
        """Return each target's recent verdicts, newest first. None stands for Healthy."""
        kinds = {letter: kind for kind, letter in LETTERS.items()}
        with self._database.transaction() as connection:
            rows = connection.execute(select(tables.recent)).all()
        return {row.pipeline: [kinds[letter] for letter in row.letters] for row in rows}

    def counters(self) -> dict[tuple[str, str, str], int]:
        with self._database.transaction() as connection:
            return {
                (row.pipeline, row.name, row.labels): row.value
                for row in connection.execute(select(tables.counters))
            }
