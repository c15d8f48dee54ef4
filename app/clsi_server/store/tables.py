"""The schema as it stands after the last migration. Times are seconds since the epoch."""

import sqlalchemy as sa

metadata = sa.MetaData()

collections = sa.Table(
    "collections",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),  # narrow, because every document repeats it
    sa.Column("id", sa.Text, nullable=False),  # random; names the folder of index files
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("settings", sa.Text, nullable=False),
    sa.Column("column_types", sa.JSON, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("changes", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.JSON(none_as_null=True)),
    sa.Column("generation_changes", sa.BigInteger, nullable=False),
    sa.Column("stale", sa.Boolean, nullable=False),
    sa.Column("embedded", sa.JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

# Ids and bodies are the UTF-8 that was sent. jsonb would reorder keys and rewrite numbers, and text is collated.
documents = sa.Table(
    "documents",
    metadata,
    sa.Column("collection", sa.Integer, primary_key=True),
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("body", sa.LargeBinary),  # null in a tombstone
    sa.Index("documents_by_revision", "collection", "revision"),
)

embeddings = sa.Table(
    "document_vectors",  # An application that shares the database is likely to have a table named `embeddings`.
    metadata,
    sa.Column("collection", sa.Integer, primary_key=True),
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("stamp", sa.LargeBinary, nullable=False),
    sa.Column("digest", sa.LargeBinary, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.Index("document_vectors_by_digest", "digest"),
)

writes = sa.Table(
    "writes",
    metadata,
    sa.Column("collection", sa.Integer, primary_key=True),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("documents", sa.Integer, nullable=False),
    sqlite_with_rowid=False,
)

_ONE_REBUILD = sa.text("kind = 'rebuild' AND status IN ('queued', 'running')")

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("collection", sa.Integer, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("stage", sa.Text),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("input", sa.JSON(none_as_null=True)),
    sa.Column("result", sa.JSON(none_as_null=True)),
    sa.Column("error", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("lease", sa.Text),
    sa.Column("lease_ends_at", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Index("jobs_by_status", "status", "collection"),
    sa.Index(
        "jobs_one_rebuild",
        "collection",
        "status",
        unique=True,
        sqlite_where=_ONE_REBUILD,
        postgresql_where=_ONE_REBUILD,
    ),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("collections", sa.JSON(none_as_null=True)),
    sa.Column("filter", sa.JSON(none_as_null=True)),
    sa.Column("expires_at", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("hidden_fields", sa.JSON(none_as_null=True)),
    sa.Column("public_key", sa.Text),  # checks the key's tokens; a key from before 0002 gets it with its first
    sa.Index("keys_by_age", "created_at", "id"),
)
