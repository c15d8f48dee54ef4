"""Keys. The database holds a digest of each secret, never the secret."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec
import sqlalchemy as sa

from clsi_server.store import tables
from clsi_server.store.database import could_be_id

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
    name: str | None = None
    hidden_fields: list[str] | None = None


class Stored(NamedTuple):
    digest: str
    key: Key
    public_key: str | None


def add(connection: sa.Connection, digest: str, key: Key, public_key: str | None = None) -> None:
    fields = msgspec.structs.asdict(key)
    times = {name: fields[name].timestamp() for name in _TIMES if fields[name]}
    connection.execute(sa.insert(_keys), fields | times | {"digest": digest, "public_key": public_key})


def by_digest(connection: sa.Connection, digests: Sequence[str]) -> dict[str, Key]:
    return {row.digest: _key(row) for row in connection.execute(sa.select(_keys).where(_keys.c.digest.in_(digests)))}


def by_id(connection: sa.Connection, id: str) -> Stored | None:
    row = connection.execute(sa.select(_keys).filter_by(id=id)).first() if could_be_id(id) else None
    return None if row is None else _stored(row)


def set_public_key(connection: sa.Connection, id: str, public_key: str) -> None:
    connection.execute(sa.update(_keys).filter_by(id=id).values(public_key=public_key))


def listing(
    connection: sa.Connection, limit: int | None = None, after: tuple[float, str] | None = None
) -> list[Stored]:
    """The oldest first. `after` is a time of creation and an id."""
    query = sa.select(_keys).order_by(_keys.c.created_at, _keys.c.id).limit(limit)
    if after:
        query = query.where(sa.tuple_(_keys.c.created_at, _keys.c.id) > after)
    return list(map(_stored, connection.execute(query)))


def remove(connection: sa.Connection, id: str) -> bool:
    """False if there was no such key."""
    return could_be_id(id) and connection.execute(sa.delete(_keys).filter_by(id=id)).rowcount == 1


def clear(connection: sa.Connection) -> None:
    connection.execute(sa.delete(_keys))


def _stored(row: sa.Row[Any]) -> Stored:
    return Stored(row.digest, _key(row), row.public_key)


def _key(row: sa.Row[Any]) -> Key:
    fields = {name: getattr(row, name) for name in Key.__struct_fields__}
    fields |= {name: datetime.fromtimestamp(fields[name], UTC) for name in _TIMES if fields[name]}
    return Key(**fields)
