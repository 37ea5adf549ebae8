"""Our own tables. Values are JSON text; times are whole microseconds, which sort alike on every engine."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Instant(TypeDecorator[datetime]):
    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


metadata = MetaData()

investigations = Table(
    "investigations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("pipeline", Text, nullable=False),
    Column("started_at", Instant, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("inputs", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Index("investigations_by_pipeline", "pipeline", "started_at"),
)

# One row for each pipeline, so that the board does not slow down as history grows.
latest = Table(
    "latest_outcomes",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("value", Text, nullable=False),
)

evidence_cache = Table(
    "evidence_cache",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("value", Text, nullable=False),
)

holds = Table(
    "rate_limit_holds",
    metadata,
    Column("account", Text, primary_key=True),
    Column("until", Instant, nullable=False),
)

baselines = Table(
    "baselines",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("made_at", Instant, nullable=False),
    Column("origin", Text, nullable=False),
    Column("value", Text, nullable=False),
)

samples = Table(
    "metric_samples",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("at", Instant, primary_key=True),
    Column("series", Text, primary_key=True),
    Column("load", Instant, nullable=False),
    Column("value", Double, nullable=False),
)

# A letter for each of a pipeline's last verdicts, newest first, so that the board never reads history.
recent = Table(
    "recent_verdicts",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("letters", Text, nullable=False),
)

recoveries = Table(
    "recoveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("pipeline", Text, nullable=False),
    Column("investigation_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("decided_at", Instant, nullable=False),
    Column("busy_target", Text),  # the connection and action, while it is under way
    Column("state", Text, nullable=False),
    Column("due_at", Instant),
    Column("revision", BigInteger, nullable=False),
    Column("after_id", Text),
    Column("value", Text, nullable=False),
    Index("one_decision_for_each_plan_action", "investigation_id", "kind", unique=True),
    Index("one_recovery_for_each_target", "busy_target", unique=True),
    Index("recoveries_by_pipeline", "pipeline", "decided_at"),
    Index("recoveries_by_due_time", "due_at"),
)

audit = Table(
    "audit_trail",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Instant, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("pipeline", "who", "what", "detail", "kind", "ref")),
    Index("audit_by_ref", "ref"),
)

drafts = Table(
    "model_drafts",
    metadata,
    Column("investigation_id", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

briefs = Table(
    "briefs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("investigation_id", Text, nullable=False),
    Column("value", Text, nullable=False),
)
