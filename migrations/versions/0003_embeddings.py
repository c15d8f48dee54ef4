"""The embedder's vectors, and how far the worker has come with each collection's."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("collections", sa.Column("embedded", sa.JSON(none_as_null=True)))
    op.create_table(
        "document_vectors",
        sa.Column("collection", sa.Integer, primary_key=True),
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("stamp", sa.LargeBinary, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    op.create_index("document_vectors_by_digest", "document_vectors", ["digest"])
