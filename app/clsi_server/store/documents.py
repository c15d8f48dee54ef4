"""Documents, one row each, and the log of the writes that made them.

A row carries the revision that last changed it, so the rows past a revision are all that a reader at that revision
lacks. Changes need the collection locked.
"""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeVar

import sqlalchemy as sa

from clsi_server.store import collections, tables
from clsi_server.store.collections import Collection
from clsi_server.store.database import is_postgres

Item = TypeVar("Item")

# "large" is a write whose segment is worth keeping in a file.
Kind = Literal["small", "large", "delete"]

_documents, _writes = tables.documents, tables.writes
_STATEMENT_ROWS = 2_500  # keeps under SQLite's cap of 32,766 bound parameters
_BATCH_ROWS, _BATCH_BYTES = 10_000, 16 << 20

_OURS = _documents.c.collection == sa.bindparam("number")
_CHOSEN = _OURS & _documents.c.id.in_(sa.bindparam("ids", expanding=True)) & _documents.c.body.is_not(None)
_BODIES = sa.select(_documents.c.id, _documents.c.body).where(_CHOSEN)
_BURY = sa.update(_documents).where(_CHOSEN)
_CHANGED = sa.select(_documents.c.id, _documents.c.body).where(
    _OURS, _documents.c.revision > sa.bindparam("after"), _documents.c.revision <= sa.bindparam("last")
)
_LOG = sa.insert(_writes)
# The write at the reader's own revision comes too, so that it can check the token.
_SINCE = (
    sa.select(_writes.c.revision, _writes.c.token, _writes.c.documents)
    .where(_writes.c.collection == sa.bindparam("number"), _writes.c.revision >= sa.bindparam("after"))
    .where((_writes.c.kind == "large") | (_writes.c.revision == sa.bindparam("after")))
    .order_by(_writes.c.revision)
)


@dataclass(frozen=True)
class Write:
    revision: int
    token: str
    documents: int


class Rows(NamedTuple):
    """Distinct ids, each with its body; a tombstone has none."""

    ids: list[str]
    bodies: list[bytes | None]


def next_write(collection: Collection, count: int) -> Write:
    return Write(collection.revision + 1, secrets.token_hex(8), count)


def put(
    connection: sa.Connection,
    collection: Collection,
    write: Write,
    ids: Sequence[str],
    bodies: Sequence[bytes],
    *,
    large: bool = False,
) -> Collection:
    """Add or replace documents with distinct ids. Returns the collection as the write leaves it."""
    store = _copy if is_postgres(connection) else _upsert
    store(connection, collection.number, write.revision, [id.encode() for id in ids], bodies)
    return _log(connection, collection, write, "large" if large else "small")


def delete(connection: sa.Connection, collection: Collection, ids: Sequence[str]) -> Write | None:
    """Turn those of the documents that exist into tombstones. Where none does, there is no write."""
    tombstone = {"number": collection.number, "revision": collection.revision + 1, "body": None}
    count = sum(connection.execute(_BURY, tombstone | {"ids": part}).rowcount for part in _encoded_parts(ids))
    if count == 0:
        return None
    write = next_write(collection, count)
    _log(connection, collection, write, "delete")
    return write


def bodies(connection: sa.Connection, collection: Collection, ids: Sequence[str]) -> dict[str, bytes]:
    results = (connection.execute(_BODIES, {"number": collection.number, "ids": part}) for part in _encoded_parts(ids))
    return {id.decode(): body for id, body in chain.from_iterable(results)}


def continuation(connection: sa.Connection, collection: Collection, revision: int, token: str) -> list[Write] | None:
    """The large writes past a reader's revision. None if the log does not hold that revision with that token.

    The reader must then start again: the database was restored, or tombstones that it has not seen are gone.
    """
    if (revision, token) == (collection.revision, collection.token):
        return []
    writes = _since(connection, collection, revision)
    if revision == 0:
        return writes
    return writes[1:] if writes and (writes[0].revision, writes[0].token) == (revision, token) else None


def large_since(connection: sa.Connection, collection: Collection, revision: int) -> list[Write]:
    return [write for write in _since(connection, collection, revision) if write.revision > revision]


def changed(connection: sa.Connection, collection: Collection, after: int, last: int) -> Iterator[Rows]:
    """The rows last changed by revisions after one and up to another, in batches of bounded size."""
    if after >= last:
        return
    span = {"number": collection.number, "after": after, "last": last}
    rows, size = Rows([], []), 0
    with connection.execute(_CHANGED, span, execution_options={"yield_per": 200}) as result:
        for part in result.partitions():
            rows.ids.extend([id.decode() for id, _ in part])
            rows.bodies.extend([body for _, body in part])
            size += sum(len(body) for _, body in part if body)
            if len(rows.ids) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                yield rows
                rows, size = Rows([], []), 0
    if rows.ids:
        yield rows


def forget(connection: sa.Connection, collection: Collection, before: int) -> None:
    """Drop the log before a revision, and the tombstones that only readers further back would need."""
    old = (_writes.c.collection == collection.number) & (_writes.c.revision < before)
    deletes = sa.select(_writes.c.revision).where(old, _writes.c.kind == "delete")
    connection.execute(
        sa.delete(_documents).where(_OURS, _documents.c.revision.in_(deletes)), {"number": collection.number}
    )
    connection.execute(sa.delete(_writes).where(old))


def _since(connection: sa.Connection, collection: Collection, revision: int) -> list[Write]:
    return [Write(*row) for row in connection.execute(_SINCE, {"number": collection.number, "after": revision})]


def _log(connection: sa.Connection, collection: Collection, write: Write, kind: Kind) -> Collection:
    connection.execute(_LOG, {"collection": collection.number, "kind": kind, **vars(write)})
    moved: dict[str, Any] = {"revision": write.revision, "token": write.token}
    moved["changes"] = collection.changes + write.documents
    collections.update(connection, collection, **moved)
    return replace(collection, **moved)


def _upsert(connection: sa.Connection, number: int, revision: int, ids: list[bytes], bodies: Sequence[bytes]) -> None:
    """Many rows a statement: `executemany` would take the GIL back after each row, and wait for it each time.

    OR FAIL spares SQLite a journal for the statement; we undo the whole transaction anyway.
    """
    for some_ids, some_bodies in zip(_parts(ids), _parts(bodies), strict=True):
        values = ",".join(["(?,?)"] * len(some_ids))
        connection.exec_driver_sql(
            "INSERT OR FAIL INTO documents (collection, revision, id, body)"
            f" SELECT ?, ?, column1, column2 FROM (VALUES {values}) WHERE true"
            " ON CONFLICT (collection, id) DO UPDATE SET revision = excluded.revision, body = excluded.body",
            (number, revision, *chain.from_iterable(zip(some_ids, some_bodies, strict=True))),
        )


def _copy(connection: sa.Connection, number: int, revision: int, ids: list[bytes], bodies: Sequence[bytes]) -> None:
    """COPY cannot replace rows, but a delete and a COPY together are quicker than an upsert."""
    cursor: Any = connection.connection.cursor()
    with cursor:
        # Statistics lag behind a fast upload, and a plan that scans the collection would make it quadratic.
        cursor.execute(
            "DELETE FROM documents WHERE ctid = ANY (ARRAY("
            " SELECT (SELECT ctid FROM documents WHERE collection = %s AND id = wanted)"
            " FROM unnest(%b::bytea[]) wanted))",
            (number, ids),
        )
        with cursor.copy("COPY documents (collection, revision, id, body) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int4", "int8", "bytea", "bytea"])
            for id, body in zip(ids, bodies, strict=True):
                copy.write_row((number, revision, id, body))


def _parts(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _STATEMENT_ROWS] for start in range(0, len(items), _STATEMENT_ROWS))


def _encoded_parts(ids: Sequence[str]) -> Iterator[Sequence[bytes]]:
    return _parts([id.encode() for id in ids])
