"""The rebuild job: find what has changed, have the next generation built, and publish it.

As a merge it keeps the model, and only makes segments of the tail.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from joblib import cpu_count
from sqlalchemy import Connection

from clsi_server.errors import UnreadableIndex
from clsi_server.index import Batch, empty_generation
from clsi_server.index.generation import Manifest
from clsi_server.index.inverted import Inverted
from clsi_server.index.model import Model
from clsi_server.index.rebuild.builder import Builder, Piece
from clsi_server.index.segment import Projected
from clsi_server.responses import Rebuilt
from clsi_server.service.files.generations import Files, Saved
from clsi_server.service.files.mapping import Mapper
from clsi_server.service.jobs.attempts import MERGE, Attempt, Interrupted
from clsi_server.service.live.history import History
from clsi_server.service.signals import slot_of
from clsi_server.store import collections, documents
from clsi_server.store.collections import Collection, Published

# Each takes some hundreds of megabytes, and spreads its own work over the cores.
_SEGMENTS_AT_ONCE = 4
_KINDS = {"batch": Batch, "postings": Inverted, "vectors": Projected, "model": Model}


class _Built(NamedTuple):
    name: str
    saved: Saved
    collection: Collection  # as it was at the generation's revision
    settings: str  # those that shaped its model
    merged: bool


def rebuild(attempt: Attempt) -> None:
    started, storage = time.monotonic(), attempt.storage
    with storage.database.reading() as connection:
        collection = attempt.collection(connection)
    if (done := collection.generation) and _is_redundant(attempt, collection, done):
        with storage.database.writing() as connection:
            return attempt.succeed(connection, _result(done))
    built = None
    # The generation's text is already split. Without it, the database has everything.
    with suppress(UnreadableIndex):
        built = _build(attempt, collection, done) if done else None
    return _publish(attempt, built or _build(attempt, collection, None), time.monotonic() - started)


def _is_redundant(attempt: Attempt, collection: Collection, done: Published) -> bool:
    """Whether the rebuild that was running when this one was asked for has left it nothing to do."""
    unchanged = done.revision == collection.revision and not (collection.stale or done.merged)
    return unchanged and done.at > attempt.lease.created_at


def _build(attempt: Attempt, collection: Collection, published: Published | None) -> _Built:
    storage, token, on_cluster = attempt.storage, attempt.lease.token, attempt.executor is not None
    shelf = storage.generations.shelf(collection, Mapper(), background=True, token=token, on_cluster=on_cluster)
    previous = shelf.load(published.name, Saved) if published else None
    threads = min(cpu_count(), _SEGMENTS_AT_ONCE)
    with nullcontext(attempt.executor) if attempt.executor else ThreadPoolExecutor(threads) as executor:
        builder = Builder(shelf, executor, attempt.progress, storage.config.segment_bytes)
        with storage.database.reading() as connection:
            collection = attempt.collection(connection)
            since = (previous.revision, previous.token) if previous else None
            large = documents.continuation(connection, collection, *since) if since else None
            if previous is None or large is None:
                previous, large = None, documents.large_since(connection, collection, 0)
            history = History(connection, storage.segments, collection, shelf.mapper)
            files = builder.read(_shared(shelf, history.pieces(previous.revision if previous else 0, large)))
            old = _with_unseen_deletes(connection, collection, previous) if previous else None
        settings = collection.settings
        # If the generation is lost, its model is too.
        merged = attempt.lease.input == MERGE and not collection.stale and bool(previous) == bool(collection.generation)
        if merged:
            model = old.model if old else shelf.save("model", empty_generation(settings).model)
            manifest = builder.merge(old, files, model)
        else:
            manifest = builder.rebuild(old, files, settings)
    attempt.progress("saving", 0.95)
    _keep(shelf, manifest, old, doubted=collection.stale)
    changes = collection.generation_changes if merged else collection.changes
    saved = Saved(collection.revision, collection.token, changes, manifest)
    shaped_by = published.settings if merged and published else settings.of_model()
    return _Built(shelf.save("generation", saved), saved, collection, shaped_by, merged)


def _with_unseen_deletes(connection: Connection, collection: Collection, previous: Saved) -> Manifest:
    """A document that was deleted and written again looks replaced, so any dead row may then hold deleted text."""
    if not documents.has_revived(connection, collection, previous.revision):
        return previous.manifest
    return replace(previous.manifest, entries=[replace(each, holds_deleted=True) for each in previous.manifest.entries])


def _shared(shelf: Files, pieces: Iterator[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, str):
            shelf.share(piece)
        yield piece


def _keep(shelf: Files, manifest: Manifest, old: Manifest | None, *, doubted: bool) -> None:
    kept = set(manifest.files()).intersection(old.files() if old else ())
    shelf.keep({name: _KINDS[name.rpartition(".")[2]] for name in kept}, doubted=doubted)


def _publish(attempt: Attempt, built: _Built, seconds: float) -> None:
    """One transaction ends the job and names the generation, so only the holder of the lease can publish."""
    storage, saved, manifest = attempt.storage, built.saved, built.saved.manifest
    with storage.database.writing() as connection:
        collection = attempt.collection(connection, lock=True)
        is_restored = documents.continuation(connection, collection, saved.revision, saved.token) is None
        if is_restored or collection.generation != built.collection.generation:
            raise Interrupted  # the database was restored during the rebuild
        times, merged = (seconds, time.time()), built.collection.changes - saved.changes
        published = Published(
            built.name, saved.revision, built.settings, manifest.documents, *times, manifest.files(), merged
        )
        attempt.succeed(connection, _result(published))
        collections.publish(connection, collection, published, saved.changes, merged=built.merged)
        if collection.generation:
            # Processes that still serve the generation before this one need the log from there on.
            documents.forget(connection, collection, collection.generation.revision)
    storage.signals.send(slot_of(collection.name))


def _result(generation: Published) -> Rebuilt:
    return Rebuilt(generation.revision, generation.documents, round(generation.seconds, 3))
