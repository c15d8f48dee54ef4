"""Bringing a database to this release's schema."""

from pathlib import Path

import sqlalchemy as sa

from clsi_server.errors import Misconfigured
from clsi_server.store.database import Database

# The last migration's number. Knowing it spares every start but an upgrade from importing Alembic.
VERSION = "0001"
VERSION_TABLE = "clsi_schema"

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the migrations inside the package; a checkout, at its root.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parents[1] / "migrations"


def upgrade(database: Database) -> None:
    """Run the missing migrations in one transaction. Of several processes that try at once, the first does it."""
    database.prepare()
    with database.writing(alone=True) as connection:
        if _version(connection) != VERSION:
            from alembic import command
            from alembic.config import Config

            alembic = Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(alembic, "head")


def check(database: Database) -> None:
    """Refuse a database at any other version than ours."""
    with database.reading() as connection:
        version = _version(connection)
    if version != VERSION:
        found = f"schema version {version}" if version else "no schema yet"
        raise Misconfigured(
            "schema_behind",
            f"The database {database.label} has {found}, and this release needs {VERSION}. Run `clsi migrate`.",
        )


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version is not None and version > VERSION:
        raise Misconfigured(
            "schema_ahead",
            f"The database has schema version {version}, from a newer release; this one knows versions up to "
            f"{VERSION}. Upgrade clsi-search, or restore a backup made before the upgrade.",
        )
    return version
