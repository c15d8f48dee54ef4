"""Documents, one row each, and the log of the writes that made them.

A row carries the revision that last changed it, so the rows past a revision are all that a reader at that revision
lacks. Changes need the collection locked.
"""

import secrets
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from clsi_server.grouping import grouped
from clsi_server.store import collections, embeddings, tables
from clsi_server.store.collections import Collection
from clsi_server.store.database import is_postgres

# "large" is a write whose segment is worth keeping in a file.
Kind = Literal["small", "large", "delete"]

_documents, _writes = tables.documents, tables.writes
_STATEMENT_ROWS = 2_048  # keeps under SQLite's cap of 32,766 bound parameters
_STATEMENT_BYTES = 2 << 20
_BATCH_ROWS, _BATCH_BYTES = 10_000, 8 << 20
# Rows are fetched many at a time, so a long body comes back empty, and is then fetched alone.
_FETCHED_ROWS, _LONG_BODY = 250, 32 << 10
_SHORT_BODY = sa.case((sa.func.length(_documents.c.body) > _LONG_BODY, b""), else_=_documents.c.body)

_IN_COLLECTION = _documents.c.collection == sa.bindparam("number")
_CHOSEN = _IN_COLLECTION & _documents.c.id.in_(sa.bindparam("ids", expanding=True)) & _documents.c.body.is_not(None)
_BODY = sa.select(_documents.c.body).where(_IN_COLLECTION, _documents.c.id == sa.bindparam("id"))
_BODIES = sa.select(_documents.c.id, _SHORT_BODY).where(_CHOSEN)
# Without OR FAIL, SQLite would keep the deleted bodies in memory, in case it had to undo the one statement.
_TOMBSTONE = sa.update(_documents).where(_CHOSEN).prefix_with("OR FAIL", dialect="sqlite")
_CHANGED = sa.select(_documents.c.id, _SHORT_BODY).where(
    _IN_COLLECTION, _documents.c.revision > sa.bindparam("after"), _documents.c.revision <= sa.bindparam("last")
)
_LOG = sa.insert(_writes)
_COUNT = sa.select(sa.func.count()).where(_IN_COLLECTION)
# Once later writes have taken most of a large write's rows, the rest are read from here and its file is removed.
_WORTH_A_FILE = (_writes.c.kind == "large") & (
    2 * _COUNT.where(_documents.c.revision == _writes.c.revision).scalar_subquery() >= _writes.c.documents
)
# The write at the reader's own revision comes too, so that it can check the token.
_SINCE = (
    sa.select(_writes.c.revision, _writes.c.token, _writes.c.documents)
    .where(_writes.c.collection == sa.bindparam("number"), _writes.c.revision >= sa.bindparam("after"))
    .where((_writes.c.revision == sa.bindparam("after")) | _WORTH_A_FILE)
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
    ids: Iterable[str],
    bodies: Iterable[bytes],
    *,
    large: bool = False,
) -> Collection:
    """Add or replace documents with distinct ids. Returns the collection as the write leaves it."""
    store = _copy if is_postgres(connection) else _upsert
    documents = zip(map(str.encode, ids), bodies, strict=True)
    for rows in grouped(documents, lambda row: len(row[1]), _STATEMENT_BYTES, _STATEMENT_ROWS):
        store(connection, collection.number, write.revision, rows)
    return _log(connection, collection, write, "large" if large else "small")


def delete(connection: sa.Connection, collection: Collection, ids: Iterable[str]) -> Write | None:
    """Turn those of the documents that exist into tombstones. Where none does, there is no write."""
    tombstone = {"number": collection.number, "revision": collection.revision + 1, "body": None}
    count = 0
    for part in grouped(map(str.encode, ids), lambda _: 1, _STATEMENT_ROWS):
        count += connection.execute(_TOMBSTONE, tombstone | {"ids": part}).rowcount
        if collection.embedded:
            embeddings.delete(connection, collection, part)
    if count == 0:
        return None
    write = next_write(collection, count)
    _log(connection, collection, write, "delete")
    return write


def bodies(connection: sa.Connection, collection: Collection, ids: Iterable[str]) -> Iterator[bytes | None]:
    """The body of each id in turn, read as they are asked for; None where there is no such document."""
    for part in grouped(map(str.encode, ids), lambda _: 1, _FETCHED_ROWS):
        found = connection.execute(_BODIES, {"number": collection.number, "ids": part}).all()
        short = {row.id: row[1] for row in found}
        yield from (_full_body(connection, collection, id, short.get(id)) for id in part)


def remaining(connection: sa.Connection, collection: Collection, write: Write) -> int:
    """How many of a write's rows no later write has changed."""
    counting = _COUNT.where(_documents.c.revision == write.revision)
    return connection.execute(counting, {"number": collection.number}).scalar_one()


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


def has_revived(connection: sa.Connection, collection: Collection, after: int) -> bool:
    """Whether a document was deleted past this revision and then written again, which left no tombstone."""
    deletes = _writes.c.collection == collection.number, _writes.c.revision > after, _writes.c.kind == "delete"
    remaining = _COUNT.where(_documents.c.revision == _writes.c.revision).scalar_subquery()
    query = sa.select(_writes.c.revision).where(*deletes, remaining < _writes.c.documents).limit(1)
    return connection.scalar(query, {"number": collection.number}) is not None


def changed(
    connection: sa.Connection, collection: Collection, after: int, last: int, most_bytes: int = _BATCH_BYTES
) -> Iterator[Rows]:
    """The rows last changed by revisions after one and up to another, in batches of bounded size."""
    if after >= last:
        return
    span = {"number": collection.number, "after": after, "last": last}
    with connection.execute(_CHANGED, span, execution_options={"yield_per": _FETCHED_ROWS}) as result:
        fetched = chain.from_iterable(result.partitions())
        whole = ((id, _full_body(connection, collection, id, body)) for id, body in fetched)
        for rows in grouped(whole, lambda row: len(row[1] or b""), most_bytes, _BATCH_ROWS):
            yield Rows([id.decode() for id, _ in rows], [body for _, body in rows])


def in_id_order(connection: sa.Connection, collection: Collection) -> Generator[tuple[str, bytes]]:
    """Each document's id and body. Few are in memory at once."""
    query = sa.select(_documents.c.id, _documents.c.body).where(_IN_COLLECTION, _documents.c.body.is_not(None))
    query = query.order_by(_documents.c.id).execution_options(yield_per=16)
    with connection.execute(query, {"number": collection.number}) as result:
        for id, body in result:
            yield id.decode(), body


def forget(connection: sa.Connection, collection: Collection, before: int) -> None:
    """Drop the log before a revision, and the tombstones that only readers further back would need."""
    old = (_writes.c.collection == collection.number) & (_writes.c.revision < before)
    deletes = sa.select(_writes.c.revision).where(old, _writes.c.kind == "delete")
    connection.execute(
        sa.delete(_documents).where(_IN_COLLECTION, _documents.c.revision.in_(deletes)), {"number": collection.number}
    )
    connection.execute(sa.delete(_writes).where(old))


def _full_body(connection: sa.Connection, collection: Collection, id: bytes, short: bytes | None) -> bytes | None:
    return connection.scalar(_BODY, {"number": collection.number, "id": id}) if short == b"" else short


def _since(connection: sa.Connection, collection: Collection, revision: int) -> list[Write]:
    return [Write(*row) for row in connection.execute(_SINCE, {"number": collection.number, "after": revision})]


def _log(connection: sa.Connection, collection: Collection, write: Write, kind: Kind) -> Collection:
    connection.execute(_LOG, {"collection": collection.number, "kind": kind, **vars(write)})
    moved: dict[str, Any] = {"revision": write.revision, "token": write.token}
    moved["changes"] = collection.changes + write.documents
    collections.update(connection, collection, **moved)
    return replace(collection, **moved)


def _upsert(connection: sa.Connection, number: int, revision: int, rows: Sequence[tuple[bytes, bytes]]) -> None:
    """Insert many rows with one statement: `executemany` would wait for the GIL again after each row.

    The driver caches each statement with the values last bound to it. Statements therefore come in few sizes, the
    powers of two. OR FAIL spares SQLite a journal for the statement; we undo the whole transaction anyway.
    """
    while rows:
        count = 1 << len(rows).bit_length() - 1
        values = ",".join(["(?,?)"] * count)
        connection.exec_driver_sql(
            "INSERT OR FAIL INTO documents (collection, revision, id, body)"
            f" SELECT ?, ?, column1, column2 FROM (VALUES {values}) WHERE true"
            " ON CONFLICT (collection, id) DO UPDATE SET revision = excluded.revision, body = excluded.body",
            (number, revision, *chain.from_iterable(rows[:count])),
        )
        rows = rows[count:]


def _copy(connection: sa.Connection, number: int, revision: int, rows: Sequence[tuple[bytes, bytes]]) -> None:
    """COPY cannot replace rows, but a delete and a COPY together are quicker than an upsert."""
    cursor: Any = connection.connection.cursor()
    with cursor:
        # Statistics lag behind a fast upload, and a plan that scans the collection would make it quadratic.
        cursor.execute(
            "DELETE FROM documents WHERE ctid = ANY (ARRAY("
            " SELECT (SELECT ctid FROM documents WHERE collection = %s AND id = wanted)"
            " FROM unnest(%b::bytea[]) wanted))",
            (number, [id for id, _ in rows]),
        )
        with cursor.copy("COPY documents (collection, revision, id, body) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int4", "int8", "bytea", "bytea"])
            for id, body in rows:
                copy.write_row((number, revision, id, body))
