"""Reading documents from a snapshot: one, a page, or all."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

import msgspec
from sqlalchemy import Connection
from xxhash import xxh3_64_hexdigest

from clsi_server.budget import spend
from clsi_server.formats.ids import with_id
from clsi_server.grouping import grouped
from clsi_server.search.filter.confinement import Confinement, confined
from clsi_server.search.request import Search
from clsi_server.service import names
from clsi_server.service.live.process import Service
from clsi_server.service.live.state import State
from clsi_server.service.scopes import hits_of
from clsi_server.settings import Settings
from clsi_server.store import collections
from clsi_server.store.collections import Collection
from clsi_server.store.documents import changed, in_id_order

_CHUNK_BYTES = 256 << 10
_PAGE_BYTES = 10 << 20  # a page ends with the document that passes this


class Page(msgspec.Struct, frozen=True):
    documents: list[msgspec.Raw]
    next: str | None  # the `after` of the next page


class Digest(msgspec.Struct, gc=False):
    id: str
    digest: str


class Export(NamedTuple):
    chunks: Iterator[bytes]  # NDJSON in id order
    warnings: list[str]


def get(state: State, id: str, confine: Confinement = ()) -> bytes:
    """The body as it was sent, less hidden fields. To a confined key, a document outside its filter does not exist."""
    snapshot, visible = confined(state.snapshot, state.settings, confine)
    return bytes(snapshot.body(snapshot.require_row(id, visible)))


def page(state: State, limit: int, after: str | None = None) -> Page:
    """In id order. As in an export, a body gets `_id` where it would not otherwise tell its id."""
    snapshot = state.snapshot
    rows, documents, size = snapshot.in_id_order(snapshot.live, after), [], 0
    for row in rows:
        documents.append(msgspec.Raw(_body_with_id(state, row)))
        size += len(documents[-1])
        if len(documents) == limit or size > _PAGE_BYTES:
            return Page(documents, None if next(rows, None) is None else snapshot.id(row))
    return Page(documents, None)


def export(state: State, search: Search | None = None) -> Export:
    """A bad search raises here, not at the first chunk."""
    chosen, warnings = hits_of(state, search) if search else (state.snapshot.live, [])
    return Export(_chunks(_body_with_id(state, row) for row in state.snapshot.in_id_order(chosen)), list(warnings))


def export_all(service: Service, name: str) -> Export:
    """Like `export`, but it loads no index, so it works for a collection that does not fit in memory."""
    if (state := service.current(name)) is None:
        with suppress(OSError):  # With no room on the disk, export from the index after all.
            return Export(_export_stored(service, name), [])
    return export(state or service.catch_up(name))


def digests(service: Service, name: str) -> Iterator[bytes]:
    """NDJSON with each document's id and the hash of its body. Like an export, it is made whole before it is sent."""
    encode = msgspec.json.Encoder().encode_lines
    with _copying(service, name) as (connection, collection, copy):
        for rows in changed(connection, collection, 0, collection.revision, _CHUNK_BYTES):
            spend()
            copy.write(encode([Digest(id, xxh3_64_hexdigest(body)) for id, body in zip(*rows, strict=True) if body]))
    return _blocks(copy)


def _export_stored(service: Service, name: str) -> Iterator[bytes]:
    with _copying(service, name) as (connection, collection, copy):
        for document in in_id_order(connection, collection):
            spend()
            pickle.dump(document, copy)
    return _chunks(_read_back(copy, collection.settings))


@contextmanager
def _copying(service: Service, name: str) -> Iterator[tuple[Connection, Collection, IO[bytes]]]:
    """A temporary file to fill, so that a slow client holds no connection to the database. Its reader closes it."""
    with ExitStack() as on_failure, service.database.reading() as connection:
        collection = collections.get(connection, names.checked(name))
        copy = on_failure.enter_context(tempfile.TemporaryFile(dir=service.config.data_dir))
        yield connection, collection, copy
        copy.seek(0)
        on_failure.pop_all()


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def _read_back(copy: IO[bytes], settings: Settings) -> Iterator[bytes]:
    with copy, suppress(EOFError):
        while True:
            id, body = pickle.load(copy)
            yield with_id(id, body, settings.id_field)


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    return (b"\n".join([*group, b""]) for group in grouped(lines, lambda line: len(line) + 1, _CHUNK_BYTES))


def _body_with_id(state: State, row: int) -> bytes:
    segment, local = state.snapshot.locate(row)
    return with_id(segment.batch.ids[local], bytes(segment.batch.bodies.view(local)), state.settings.id_field)
