"""Adding, replacing, patching and deleting documents. Each request is one transaction and one revision.

A write ends with its commit and a signal. Whichever process reads the collection next indexes it, unless it is
large: then its segments are built here, while the database stores it, and left in a file for all to map.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from typing import cast

import msgspec
import numpy as np
from sqlalchemy import Connection

from clsi_server.embedding.own import checked_length
from clsi_server.errors import InvalidInput, NotFound, ServiceError, no_document
from clsi_server.formats.ids import read_id
from clsi_server.formats.options import UploadOptions
from clsi_server.formats.records import merge_fields
from clsi_server.formats.upload import Upload, read_upload
from clsi_server.grouping import grouped
from clsi_server.index import Segment, Snapshot, build_segments, empty_generation
from clsi_server.index.model import Model
from clsi_server.search.filter.evaluate import filter_warnings, guarded_rows
from clsi_server.search.filter.guards import Guard, read_guard, refuse_empty_items, void_negations, widening_bounds
from clsi_server.search.filter.parser import Filter
from clsi_server.service import names
from clsi_server.service.files.mapping import Mapper, Stamp, claim
from clsi_server.service.live.history import History
from clsi_server.service.live.process import Service
from clsi_server.service.live.state import extended
from clsi_server.service.memory import trim_heap
from clsi_server.service.signals import slot_of
from clsi_server.settings import Settings
from clsi_server.store import collections, documents
from clsi_server.store.collections import Collection
from clsi_server.store.documents import Write
from clsi_server.strings import Strings

log = logging.getLogger(__name__)

_LARGE_DOCUMENTS, _LARGE_BYTES = 500, 256 << 10
_TRIMMED_BYTES = 8 << 20
_TABLE_CHARACTERS = 64 << 10


class Written(msgspec.Struct, frozen=True, omit_defaults=True):
    count: int
    ids: list[str]
    id_field: str | list[str] | None
    revision: int
    warnings: list[str] = []
    # What a caller needs to have the next piece of a table read as this one was.
    header_line: int | None = None  # unless it is the first
    doubted_types: dict[str, str] = {}  # which the collection does not keep


class Deleted(msgspec.Struct, frozen=True, omit_defaults=True):
    count: int
    revision: int
    warnings: list[str] = []


class _Outdated(Exception):
    """What a write was prepared from changed before it got the lock. Raising this undoes the transaction."""


def upload(
    service: Service,
    name: str,
    body: bytes,
    content_type: str | None,
    content_encoding: str | None,
    options: UploadOptions,
) -> Written:
    """Store a request's documents. The collection gives the id field, unless `options` does, and the column types."""
    # A small write starts from this process's record, which saves a transaction. `_lock` checks what it assumed.
    state = service.current(name) if len(body) < _LARGE_BYTES else None
    remembered = state.collection if state else None
    del state
    while True:
        known, is_guess, remembered = remembered or _find(service, name), remembered is not None, None
        assumed = _with_collection_defaults(options, known)
        try:
            parsed = read_upload(body, content_type, content_encoding, assumed, service.config.limits)
        except ServiceError:
            if is_guess and _with_collection_defaults(options, _find(service, name)) != assumed:
                continue
            raise
        if parsed.size >= _TRIMMED_BYTES:
            trim_heap()  # the builder's thread has its own heap, and would not reuse what parsing freed
        is_large = parsed.count >= _LARGE_DOCUMENTS or parsed.size >= _LARGE_BYTES
        model = _model(service, known) if is_large else None
        with suppress(_Outdated):
            revision = _store(service, name, parsed, options, assumed, model)
            # Encoded as JSON now: as Python strings, the ids of tiny documents would outweigh the upload.
            ids = cast(list[str], parsed.ids_as_json())
            return Written(
                parsed.count, ids, parsed.id_field, revision, parsed.warnings, parsed.header_line, parsed.doubted_types
            )


def delete(service: Service, name: str, id: str) -> Deleted:
    deleted = _delete(service, name, lambda *_: [id])
    if not deleted.count:
        raise no_document(id)
    return deleted


def delete_ids(service: Service, name: str, ids: Iterable[object]) -> Deleted:
    """Ids that no document has are passed over."""
    checked = (read_id(id, service.config.limits, f"ids[{place}]") for place, id in enumerate(ids))
    # All are checked before the lock is taken, and held in tables, which are far smaller than lists.
    tables = list(map(Strings.of, grouped(checked, len, _TABLE_CHARACTERS)))
    return _delete(service, name, lambda *_: chain.from_iterable(map(Strings.tolist, tables)))


def delete_matching(service: Service, name: str, filter: Filter) -> Deleted:
    """Delete exactly the documents that pass at the revision before this write's."""
    guard = read_guard(filter)
    warnings: list[str] = []

    def choose(connection: Connection, collection: Collection) -> list[str]:
        nonlocal warnings
        now = None
        try:
            if (now := extended(connection, service, state, collection)) is None:
                raise _Outdated
            warnings = filter_warnings(now.snapshot, guard.parsed)
            return _ids_to_delete(now.snapshot, guard)
        finally:
            # A delete cannot be undone, so start again if it was chosen from a file that has been overwritten.
            if any(map(Stamp.is_overwritten, (now or state).files)):
                raise _Outdated

    if not guard.readings:
        raise InvalidInput(
            "invalid_filter", "The filter is empty, and would delete every document. To do that, drop the collection."
        )
    refuse_empty_items(filter)
    while True:
        state = service.refresh(name)
        with suppress(_Outdated):
            deleted = _delete(service, name, choose)
            return Deleted(deleted.count, deleted.revision, warnings)


def _ids_to_delete(snapshot: Snapshot, guard: Guard) -> list[str]:
    """The ids that pass. Raises where a mistake in the filter would widen the delete, and not narrow it."""
    if snapshot.documents and (void := void_negations(snapshot, guard)):
        cause = next(iter(void.values()))
        raise InvalidInput(
            "invalid_filter", f"Nothing was deleted, because a negated condition would spare no document. {cause}"
        )
    rows = np.flatnonzero(guarded_rows(snapshot, guard)).astype(np.int32)
    if len(rows) and (causes := widening_bounds(snapshot, guard)):
        raise InvalidInput("invalid_filter", f"Nothing was deleted, because {causes[0]}")
    return [id for segment, local, _ in snapshot.by_segment(rows) for id in segment.batch.ids.take(local).tolist()]


def _find(service: Service, name: str) -> Collection | None:
    with service.database.reading() as connection:
        return collections.find(connection, names.checked(name))


def _with_collection_defaults(options: UploadOptions, collection: Collection | None) -> UploadOptions:
    if collection is None:
        return options
    id_field = options.id_field or collection.settings.id_field
    return replace(options, id_field=id_field, column_types=collection.table_types)


def _model(service: Service, collection: Collection | None) -> Model:
    """The model that is likely to be serving. If another is by then, a reader makes the segment again."""
    if collection is not None:
        with suppress(NotFound):
            return service.catch_up(collection.name).snapshot.model
    return empty_generation(Settings()).model


def _store(
    service: Service, name: str, parsed: Upload, options: UploadOptions, assumed: UploadOptions, model: Model | None
) -> int:
    """Commit the documents, and return the revision. With a model, keep their segments in a file."""
    with ExitStack() as afterwards:
        with service.database.writing() as connection:
            collection = _lock(connection, name, parsed, options, assumed)
            write, committed = documents.next_write(collection, parsed.count), Future[None]()
            if model:
                # A reader that sees the commit waits for the file, rather than split the text a second time.
                afterwards.enter_context(claim(service.segments.path(collection, write)))
            if model and not options.patch:
                segments = _segments(parsed, model, committed)
                building = service.builders.submit(service.segments.save, collection, write, segments)
                afterwards.callback(committed.cancel)  # which stops the builder if we fail
            if parsed.count:
                bodies = _patched(service, connection, collection, parsed) if options.patch else parsed.each_body()
                collection = documents.put(connection, collection, write, parsed.each_id(), bodies, large=bool(model))
            # Signal only once the file is saved. Until then, searches use their old snapshot and need not wait.
            afterwards.callback(service.signals.send, slot_of(name))
        committed.set_result(None)
        # The write is committed, so it must succeed whatever happens here. A reader can make the segments again.
        try:
            if model and options.patch:
                _save_patched(service, collection, write, model)
            elif model:
                building.result()
        except Exception:
            log.exception("segment not built", extra={"collection": collection.name})
    return collection.revision


def _lock(
    connection: Connection, name: str, parsed: Upload, options: UploadOptions, assumed: UploadOptions
) -> Collection:
    """The collection, if it is as the upload's reading assumed. It keeps new columns' types, and vectors' length."""
    collection = collections.lock(connection, name, create=True)
    if _with_collection_defaults(options, collection) != assumed:
        raise _Outdated
    if (column_types := {**collection.column_types, **parsed.column_types}) != collection.column_types:
        collections.update(connection, collection, column_types=column_types)
    if field := (settings := collection.settings).vector_field:
        sent = zip(parsed.each_id(), parsed.each_body(), strict=True)
        if (length := checked_length(sent, field, settings.vector_dimensions)) != settings.vector_dimensions:
            collections.set_settings(connection, collection, settings.model_copy(update={"vector_dimensions": length}))
    return collection


def _segments(parsed: Upload, model: Model, committed: Future[None]) -> Iterator[Segment]:
    """Yield the segments, then wait for the commit: cleanup removes a finished file whose write is not committed."""
    wanted = takewhile(lambda _: not committed.cancelled(), zip(parsed.each_id(), parsed.each_body(), strict=True))
    yield from build_segments(wanted, model, parsed.size)
    committed.result()


def _patched(service: Service, connection: Connection, collection: Collection, parsed: Upload) -> Iterator[bytes]:
    stored = documents.bodies(connection, collection, parsed.each_id())
    return map(partial(merge_fields, limits=service.config.limits), parsed.each_id(), stored, parsed.each_body())


def _save_patched(service: Service, collection: Collection, write: Write, model: Model) -> None:
    """Small patches can make large documents, so those are read back rather than held."""
    with service.database.reading() as connection:
        History(connection, service.segments, collection, Mapper()).save(write, model)


def _delete(service: Service, name: str, choose: Callable[[Connection, Collection], Iterable[str]]) -> Deleted:
    with service.changing(name) as connection:
        collection = collections.lock(connection, name)
        write = documents.delete(connection, collection, choose(connection, collection))
    return Deleted(write.documents, write.revision) if write else Deleted(0, collection.revision)
