"""The watcher's schedule, counters, incidents and notices."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _texts(*names: str, **options: Any) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, **(options or {"nullable": False})) for name in names]


def _times(*names: str, nullable: bool = False) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=nullable) for name in names]


def upgrade() -> None:
    op.add_column(
        "investigations", sa.Column("routine", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_index("investigations_by_age", "investigations", ["started_at", "routine"])
    op.create_table(
        "watch_schedule",
        *_texts("pipeline", primary_key=True),
        *_texts("version"),
        *_times("due_at"),
        *_texts("holder", nullable=True),
        *_times("held_until", "swept_at", "early_at", "nudged_at", nullable=True),
    )
    op.create_table("chores", *_texts("name", primary_key=True), *_times("at"))
    op.create_table(
        "counters",
        *_texts("pipeline", "name", "labels", primary_key=True),
        sa.Column("value", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "incidents",
        *_texts("id", primary_key=True),
        *_texts("open_key", nullable=True),
        *_times("opened_at"),
        *_times("resolved_at", "remind_at", nullable=True),
        *_texts("value"),
    )
    op.create_index("one_open_incident_for_each_key", "incidents", ["open_key"], unique=True)
    op.create_index("incidents_by_reminder", "incidents", ["remind_at"])
    op.create_table(
        "incident_tracks",
        *_texts("pipeline", "area", primary_key=True),
        *_texts("incident_id", nullable=True),
        *_texts("value"),
    )
    op.create_table(
        "incident_events",
        sa.Column("id", sa.Integer, primary_key=True),
        *_times("at"),
        *_texts("incident_id", "who", "what", "detail"),
        *_texts("investigation_id", nullable=True),
    )
    op.create_index("events_by_incident", "incident_events", ["incident_id"])
    op.create_table(
        "notices",
        sa.Column("id", sa.Integer, primary_key=True),
        *_texts("incident_id", "event", "channel"),
        *_times("created_at", "due_at"),
        sa.Column("attempts", sa.Integer, nullable=False),
        *_times("sent_at", nullable=True),
        *_texts("error", nullable=True),
    )
    op.create_index("one_notice_for_each_event", "notices", ["incident_id", "channel", "event"], unique=True)
    op.create_index("notices_by_sent_time", "notices", ["sent_at"])
