"""What is remembered of a table keeps a segment's value only if it names nobody."""

from alembic import op

from rescue_app.store.released_values import hide_remembered_values

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    hide_remembered_values(op.get_bind())
