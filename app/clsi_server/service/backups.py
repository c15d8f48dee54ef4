"""Backups: every collection's documents and settings, and the keys, at one moment, in a form fit for either database.

A backup is gzipped NDJSON. Its first line is a `_Start`, its last an `_End`, and documents and then their
vectors follow their collection.
"""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection

from clsi_server.atomic import atomic_write
from clsi_server.errors import Conflict, InvalidInput, Unavailable
from clsi_server.service.names import DEFAULT
from clsi_server.service.signals import KEYS, slot_of
from clsi_server.service.storage import Storage
from clsi_server.settings import Settings
from clsi_server.store import collections, documents, embeddings, keys
from clsi_server.store.collections import Collection, Embedded
from clsi_server.store.embeddings import Embedding
from clsi_server.store.keys import Key

# Format 2 added vectors and keys' hidden fields. A release that knows only format 1 must refuse it, or drop those.
_FORMAT = 2


class Contents(msgspec.Struct):
    collections: int = 0
    documents: int = 0
    keys: int = 0


class _Start(msgspec.Struct, tag="clsi-backup"):
    format: int


class _Key(msgspec.Struct, tag="key"):
    digest: str
    key: Key
    public_key: str | None = None


class _Collection(msgspec.Struct, tag="collection"):
    name: str
    revision: int
    settings: dict[str, Any]
    column_types: dict[str, str]


class _Documents(msgspec.Struct, tag="documents"):
    documents: list[tuple[str, msgspec.Raw]]


class _Vectors(msgspec.Struct, tag="vectors"):
    vectors: list[Embedding]


class _End(msgspec.Struct, tag="end"):
    contents: Contents


_Line = _Start | _Key | _Collection | _Documents | _Vectors | _End


def back_up(storage: Storage, path: Path) -> Contents:
    """Writers are not held up. The file, which only its owner may read, appears whole and flushed or not at all."""
    contents = Contents()
    if storage.database.keeps_data_in(path):
        raise InvalidInput("invalid_backup", f"{path} belongs to the database itself. Choose another file.")
    try:
        with (
            atomic_write(path, mode=0o600, durable=True) as file,
            gzip.GzipFile(path.name, "wb", compresslevel=1, fileobj=file) as packed,
            storage.database.reading() as connection,
        ):
            for line in _lines(connection, contents):
                packed.write(msgspec.json.encode(line) + b"\n")
    except OSError as error:
        raise Unavailable("backup_failed", f"{path} cannot be written: {error.strerror}.") from error
    return contents


def restore(storage: Storage, path: Path, *, replace: bool = False) -> Contents:
    """Make the database hold what the backup does, in one transaction. Indexes are then rebuilt by the worker."""
    with storage.database.writing(alone=True) as connection:
        present = collections.listing(connection)
        if not replace and (keys.listing(connection, 1) or not all(map(_is_untouched, present))):
            raise Conflict(
                "database_not_empty",
                f"The database {storage.database.label} is not empty. Add --replace to lose all that it holds.",
            )
        keys.clear(connection)
        for collection in present:
            collections.drop(connection, collection.name)
        contents = _insert(connection, _read(path))
        names = [collection.name for collection in (*present, *collections.listing(connection))]
    storage.signals.send(KEYS, *map(slot_of, names))
    return contents


def _lines(connection: Connection, contents: Contents) -> Iterator[_Line]:
    yield _Start(_FORMAT)
    for stored in keys.listing(connection):
        contents.keys += 1
        yield _Key(*stored)
    for each in collections.listing(connection):
        contents.collections += 1
        yield _Collection(
            each.name, each.revision, each.settings.model_dump(exclude_defaults=True), dict(each.column_types)
        )
        for rows in documents.changed(connection, each, 0, each.revision):
            live = [(id, msgspec.Raw(body)) for id, body in zip(*rows, strict=True) if body]
            contents.documents += len(live)
            if live:
                yield _Documents(live)
        yield from map(_Vectors, embeddings.listing(connection, each))
    yield _End(contents)


def _read(path: Path) -> Iterator[_Line]:
    """gzip checks its checksum at the end of the file, which is before the commit."""
    decode = msgspec.json.Decoder(_Line).decode
    try:
        with gzip.open(path) as packed:
            if not 1 <= (start := msgspec.json.decode(packed.readline(1000), type=_Start)).format <= _FORMAT:
                raise ValueError(f"it has format {start.format}, and this release reads formats up to {_FORMAT}")
            line = None
            for text in packed:
                yield (line := decode(text))
            if not isinstance(line, _End):
                raise ValueError("its end is missing")
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(
            "invalid_backup", f"{path} cannot be read as a file from `clsi backup`: {cause}. Nothing was changed."
        ) from error


def _insert(connection: Connection, lines: Iterator[_Line]) -> Contents:
    for line in lines:
        match line:
            case _Key():
                keys.add(connection, line.digest, line.key, line.public_key)
            case _Collection():
                collection = _create(connection, line)
            case _Documents():
                ids, bodies = [id for id, _ in line.documents], [bytes(body) for _, body in line.documents]
                write = documents.next_write(collection, len(ids))
                collection = documents.put(connection, collection, write, ids, bodies, large=True)
            case _Vectors():
                embeddings.put(connection, collection, line.vectors)
                collections.set_embedded(connection, collection, Embedded(token="restored"))
            case _End():
                contents = line.contents
    return contents


def _create(connection: Connection, line: _Collection) -> Collection:
    """Its revisions go on from the backup's, so that a `min_revision` from before the backup is still met."""
    collection = collections.lock(connection, line.name, create=True)
    collections.set_settings(connection, collection, Settings.model_validate(line.settings))
    collections.update(
        connection, collection, column_types=line.column_types, revision=line.revision, stale=line.revision > 0
    )
    collection = collections.get(connection, line.name)
    # Readers check their revision against the write log, so even an emptied collection needs an entry there.
    return documents.put(connection, collection, documents.next_write(collection, 0), [], [])


def _is_untouched(collection: Collection) -> bool:
    return collection.name == DEFAULT and not collection.changes and not collection.settings.model_fields_set
