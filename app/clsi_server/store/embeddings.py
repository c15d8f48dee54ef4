"""The embedder's vector of each document, kept so that no text is embedded twice."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from clsi_server.grouping import grouped
from clsi_server.store import tables
from clsi_server.store.collections import Collection

DTYPE = "<f2"

_table, _documents = tables.embeddings, tables.documents
_STATEMENT_ROWS = 500
_IDS: sa.BindParameter[bytes] = sa.bindparam("ids", expanding=True)
_ROWS = sa.select(_table.c.id, _table.c.stamp, _table.c.digest, _table.c.vector)
_IN_COLLECTION = _table.c.collection == sa.bindparam("number")
_LIVE = (_documents.c.collection == sa.bindparam("number")) & _documents.c.body.is_not(None)


class Embedding(NamedTuple):
    id: bytes
    stamp: bytes  # of the body that it was made for
    digest: bytes  # of the model and the text
    vector: bytes  # of `DTYPE`; empty for a document with nothing to embed


def of_ids(connection: sa.Connection, collection: Collection, ids: Iterable[str]) -> Iterator[Embedding]:
    query = _ROWS.where(_IN_COLLECTION, _table.c.id.in_(_IDS))
    for part in grouped(map(str.encode, ids), lambda _: 1, _STATEMENT_ROWS):
        yield from map(Embedding._make, connection.execute(query, {"number": collection.number, "ids": part}).all())


def listing(connection: sa.Connection, collection: Collection) -> Iterator[list[Embedding]]:
    query = _ROWS.where(_IN_COLLECTION).execution_options(yield_per=_STATEMENT_ROWS)
    with connection.execute(query, {"number": collection.number}) as result:
        for rows in result.partitions():
            yield list(map(Embedding._make, rows))


def known(connection: sa.Connection, digests: Iterable[bytes]) -> dict[bytes, bytes]:
    """The vectors that any collection has for these digests. One row is read for each, however many share it."""
    query = sa.select(_table.c.vector).where(_table.c.digest == sa.bindparam("digest")).limit(1)
    found = {digest: connection.scalar(query, {"digest": digest}) for digest in digests}
    return {digest: vector for digest, vector in found.items() if vector is not None}


def put(connection: sa.Connection, collection: Collection, rows: Sequence[Embedding]) -> None:
    """Needs the collection locked. Documents that were deleted while they were embedded get no row."""
    chosen = {"number": collection.number, "ids": [row.id for row in rows]}
    live = set(connection.scalars(sa.select(_documents.c.id).where(_LIVE, _documents.c.id.in_(_IDS)), chosen))
    delete(connection, collection, [row.id for row in rows])
    if kept := [{"collection": collection.number, **row._asdict()} for row in rows if row.id in live]:
        connection.execute(sa.insert(_table), kept)


def delete(connection: sa.Connection, collection: Collection, ids: Sequence[bytes]) -> None:
    chosen = {"number": collection.number, "ids": ids}
    connection.execute(sa.delete(_table).where(_IN_COLLECTION, _table.c.id.in_(_IDS)), chosen)


def written_after(connection: sa.Connection, collection: Collection, revision: int, most: int) -> tuple[list[str], int]:
    """The ids that the next writes left, and the last of those writes. It takes whole writes, until it has `most`."""
    later = (_documents.c.collection == collection.number) & (_documents.c.revision > revision)
    nth = sa.select(_documents.c.revision).where(later).order_by(_documents.c.revision).offset(most).limit(1)
    last = connection.scalar(nth) or collection.revision
    query = sa.select(_documents.c.id).where(later, _documents.c.revision <= last, _documents.c.body.is_not(None))
    return sorted(id.decode() for id in connection.scalars(query)), last
