"""Investigations, each pipeline's latest outcome, the evidence cache and rate-limit holds."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "investigations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("pipeline", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("inputs", sa.Text, nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
    )
    op.create_index("investigations_by_pipeline", "investigations", ["pipeline", "started_at"])
    for name in ("latest_outcomes", "evidence_cache"):
        op.create_table(
            name,
            sa.Column("key", sa.Text, primary_key=True),
            sa.Column("at", sa.BigInteger, nullable=False),
            sa.Column("value", sa.Text, nullable=False),
        )
    op.create_table(
        "rate_limit_holds",
        sa.Column("account", sa.Text, primary_key=True),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
