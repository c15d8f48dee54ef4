"""Bringing a database to this release's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from clsi_server.errors import Misconfigured
from clsi_server.store import tables
from clsi_server.store.database import Database

# The last migration's number. Knowing it spares every start but an upgrade from importing Alembic.
VERSION = "0003"
VERSION_TABLE = "clsi_schema"

_INSUFFICIENT_PRIVILEGE = "42501"
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the migrations inside the package; a checkout, at its root.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parents[1] / "migrations"


def upgrade(database: Database) -> None:
    """Run the missing migrations in one transaction. Of several processes that try at once, the first does it."""
    database.prepare()
    with database.writing(alone=True) as connection:
        version = _version(connection)
        if version is None:
            _require_free_names(database, connection)
        if version != VERSION:
            from alembic import command
            from alembic.config import Config

            alembic = Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(alembic, "head")


def check(database: Database) -> None:
    """Refuse a database at any other version than ours."""
    with explaining_refusals(database), database.reading() as connection:
        version = _version(connection)
    if version != VERSION:
        found = f"schema version {version}" if version else "no schema yet"
        raise Misconfigured(
            "schema_behind",
            f"The database {database.label} has {found}, and this release needs {VERSION}. Run `clsi migrate`.",
        )


@contextmanager
def explaining_refusals(database: Database) -> Iterator[None]:
    """Turn the database's refusal of a connection or statement into an error for the operator."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise unusable(database, error.orig or error) from error


def unusable(database: Database, cause: BaseException) -> Misconfigured:
    """An error that quotes the driver. That can name hosts and users, so show it to operators, never over HTTP."""
    # A server's error goes on to quote the statement.
    words = getattr(getattr(cause, "diag", None), "message_primary", None) or str(cause)
    message = f"The database {database.label} cannot be used; check CLSI_DATABASE_URL: {' '.join(words.split())}"
    if getattr(cause, "sqlstate", None) == _INSUFFICIENT_PRIVILEGE:
        message += ". Use the role that owns the tables. To let a role make them: GRANT CREATE ON SCHEMA public TO role"
    return Misconfigured("database_unusable", f"{message.rstrip('.')}.")


def _require_free_names(database: Database, connection: sa.Connection) -> None:
    if taken := [name for name in tables.metadata.tables if sa.inspect(connection).has_table(name)]:
        raise Misconfigured(
            "foreign_tables",
            f"The database {database.label} already has a table named {' and one named '.join(taken)}, which "
            "`clsi migrate` did not make. Set CLSI_DATABASE_URL to an empty database. Nothing was changed.",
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
