"""A key's name, its hidden fields, and the public key that checks its tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("keys", sa.Column("name", sa.Text))
    op.add_column("keys", sa.Column("hidden_fields", sa.JSON(none_as_null=True)))
    op.add_column("keys", sa.Column("public_key", sa.Text))
    op.create_index("keys_by_age", "keys", ["created_at", "id"])
