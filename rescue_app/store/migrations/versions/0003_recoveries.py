"""Recoveries, the audit trail, models' drafts and briefs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "recoveries",
        sa.Column("id", sa.Text, primary_key=True),
        *_texts("pipeline", "investigation_id", "kind", "state", "value"),
        sa.Column("decided_at", sa.BigInteger, nullable=False),
        sa.Column("busy_target", sa.Text),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("after_id", sa.Text),
    )
    op.create_index(
        "one_decision_for_each_plan_action", "recoveries", ["investigation_id", "kind"], unique=True
    )
    op.create_index("one_recovery_for_each_target", "recoveries", ["busy_target"], unique=True)
    op.create_index("recoveries_by_pipeline", "recoveries", ["pipeline", "decided_at"])
    op.create_index("recoveries_by_due_time", "recoveries", ["due_at"])
    op.create_table(
        "audit_trail",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        *_texts("pipeline", "who", "what", "detail", "kind", "ref"),
    )
    op.create_index("audit_by_ref", "audit_trail", ["ref"])
    op.create_table(
        "model_drafts", sa.Column("investigation_id", sa.Text, primary_key=True), *_texts("value")
    )
    op.create_table(
        "briefs", sa.Column("id", sa.Text, primary_key=True), *_texts("investigation_id", "value")
    )
