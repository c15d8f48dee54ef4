"""Keys. The database holds a digest of each secret, never the secret."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from clsi_server.store import tables

Role = Literal["search", "write", "admin"]

_keys = tables.keys
_TIMES = ("expires_at", "created_at")


class Key(msgspec.Struct, frozen=True):
    id: str
    role: Role
    collections: list[str] | None  # None is all of them
    filter: str | list[str | list[str]] | None
    expires_at: datetime | None
    created_at: datetime


def add(connection: sa.Connection, digest: str, key: Key) -> None:
    fields = msgspec.structs.asdict(key)
    times = {name: fields[name].timestamp() for name in _TIMES if fields[name]}
    connection.execute(sa.insert(_keys), fields | times | {"digest": digest})


def by_digest(connection: sa.Connection, digests: Sequence[str] | None = None) -> dict[str, Key]:
    """Those keys, or all; the oldest first."""
    query = sa.select(_keys) if digests is None else sa.select(_keys).where(_keys.c.digest.in_(digests))
    return {row.digest: _key(row) for row in connection.execute(query.order_by(_keys.c.created_at))}


def remove(connection: sa.Connection, id: str) -> bool:
    """False if there was no such key."""
    return id.isascii() and id.isalnum() and connection.execute(sa.delete(_keys).filter_by(id=id)).rowcount == 1


def clear(connection: sa.Connection) -> None:
    connection.execute(sa.delete(_keys))


def _key(row: sa.Row[Any]) -> Key:
    fields = {name: getattr(row, name) for name in Key.__struct_fields__}
    fields |= {name: datetime.fromtimestamp(fields[name], UTC) for name in _TIMES if fields[name]}
    return Key(**fields)
