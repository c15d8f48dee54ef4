"""Collections: their names, settings, revisions and published generations."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from clsi_server.errors import NotFound
from clsi_server.settings import Settings
from clsi_server.store import tables
from clsi_server.store.database import is_postgres

_table = tables.collections
_BY_NAME = sa.select(_table).where(_table.c.name == sa.bindparam("name"))
_LOCK_BY_NAME = _BY_NAME.with_for_update()
_UPDATE = sa.update(_table).where(_table.c.number == sa.bindparam("which"))


@dataclass(frozen=True)
class Published:
    """What the database knows of a generation."""

    name: str  # of its manifest
    revision: int
    settings: str  # those that shape a model
    documents: int
    seconds: float  # that its rebuild took
    at: float
    files: Sequence[str] = ()  # that its manifest names
    merged: int = 0  # how many changes it holds that came after its basis


@dataclass(frozen=True)
class Embedded:
    """How far embedding has come."""

    source: str = ""  # names the model and the fields
    revision: int = 0  # every document written up to here has its vector
    token: str = ""  # changes whenever vectors are stored
    worker: str = ""  # the last to store some
    until: float = 0  # other workers leave the collection to it until this time


@dataclass(frozen=True)
class Collection:
    number: int
    id: str
    name: str
    created_at: float
    settings: Settings
    column_types: Mapping[str, str]
    revision: int
    token: str  # of the last write: a restored database reuses revisions, but never tokens
    changes: int  # how many documents were ever written or deleted
    generation: Published | None
    generation_changes: int  # how many of those the generation's basis was learnt after
    stale: bool  # the generation needs replacing, however little has changed
    embedded: Embedded | None = None  # None if it never had a vector from the embedder

    @property
    def table_types(self) -> dict[str, str]:
        """How a table's columns are read: as they were before, and the vectors' as a list."""
        field = self.settings.vector_field
        return {**self.column_types, **({field: "list"} if field else {})}


def missing(name: str) -> NotFound:
    return NotFound("collection_not_found", f"There is no collection {name!r}. The first write to it creates it.")


def find(connection: sa.Connection, name: str) -> Collection | None:
    return _first(connection.execute(_BY_NAME, {"name": name}))


def get(connection: sa.Connection, name: str) -> Collection:
    if (collection := find(connection, name)) is None:
        raise missing(name)
    return collection


def numbered(connection: sa.Connection, number: int, *, lock: bool = False) -> Collection | None:
    """A collection by its number, which stays with it through a swap of names."""
    query = sa.select(_table).where(_table.c.number == number)
    return _first(connection.execute(query.with_for_update() if lock else query))


def listing(connection: sa.Connection, names: Sequence[str] | None = None) -> list[Collection]:
    query = sa.select(_table) if names is None else sa.select(_table).where(_table.c.name.in_(names))
    return sorted(map(_collection, connection.execute(query)), key=lambda collection: collection.name)


def changed(connection: sa.Connection) -> list[Collection]:
    """The collections that are stale, or have changed since their last rebuild."""
    query = sa.select(_table).where(_table.c.stale | (_table.c.changes > _table.c.generation_changes))
    return [_collection(row) for row in connection.execute(query)]


def embedding(connection: sa.Connection) -> list[Collection]:
    """The collections with the setting `embed`."""
    query = sa.select(_table).where(_table.c.settings.contains('"embed":true'))
    return [each for each in map(_collection, connection.execute(query)) if each.settings.embed]


def lock(connection: sa.Connection, name: str, *, create: bool = False) -> Collection:
    """The collection, held against other writers until the commit. That makes revisions commit in their order."""
    while (collection := _first(connection.execute(_LOCK_BY_NAME, {"name": name}))) is None:
        if create:
            _create(connection, name)
        else:
            get(connection, name)  # raises, unless the row that we waited for was dropped and made again
    return collection


def update(connection: sa.Connection, collection: Collection, **columns: object) -> None:
    connection.execute(_UPDATE, {"which": collection.number, **columns})


def set_settings(connection: sa.Connection, collection: Collection, settings: Settings) -> None:
    update(connection, collection, settings=settings.model_dump_json(exclude_defaults=True))


def set_embedded(connection: sa.Connection, collection: Collection, embedded: Embedded) -> None:
    update(connection, collection, embedded=asdict(embedded))


def publish(
    connection: sa.Connection, collection: Collection, generation: Published, changes: int, *, merged: bool
) -> None:
    """Point the locked collection at a new generation. It is stale at once if the settings have moved on."""
    stale = generation.settings != collection.settings.of_model() or (merged and collection.stale)
    update(connection, collection, generation=asdict(generation), generation_changes=changes, stale=stale)


def swap(connection: sa.Connection, name: str, other_name: str) -> None:
    """Needs a transaction that is alone: a writer that waited for a renamed row would deadlock with the next swap."""
    first, second = lock(connection, name), lock(connection, other_name)
    # Names are unique after every statement, so one collection first takes a name that no other can have.
    for collection, new_name in ((first, ""), (second, name), (first, other_name)):
        update(connection, collection, name=new_name)


def drop(connection: sa.Connection, name: str) -> Collection:
    collection = lock(connection, name)
    for table in (tables.documents, tables.embeddings, tables.writes, tables.jobs):
        connection.execute(sa.delete(table).where(table.c.collection == collection.number))
    connection.execute(sa.delete(_table).where(_table.c.number == collection.number))
    return collection


def _create(connection: sa.Connection, name: str) -> None:
    """Insert the collection's row, unless another writer has just done so."""
    row = {"id": secrets.token_hex(16), "name": name, "created_at": time.time(), "settings": "{}", "column_types": {}}
    zeros = {"revision": 0, "token": "", "changes": 0, "generation_changes": 0, "stale": False}
    insert = postgresql.insert(_table).on_conflict_do_nothing() if is_postgres(connection) else sa.insert(_table)
    connection.execute(insert, row | zeros)


def _first(result: sa.Result[Any]) -> Collection | None:
    row = result.first()
    return None if row is None else _collection(row)


def _collection(row: sa.Row[Any]) -> Collection:
    fields = row._asdict()
    fields.update(settings=_settings(row.settings), generation=row.generation and Published(**row.generation))
    fields["embedded"] = row.embedded and Embedded(**row.embedded)
    return Collection(**fields)


@lru_cache(maxsize=256)
def _settings(text: str) -> Settings:
    return Settings.model_validate_json(text)
