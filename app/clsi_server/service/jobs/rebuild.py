"""The rebuild job: gather batches, learn a generation, save it, and publish it."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress

from joblib import cpu_count

from clsi_server.errors import Unavailable, UnreadableIndex
from clsi_server.index import Batch, build_generation, build_large_batch
from clsi_server.responses import Rebuilt
from clsi_server.service.files.generations import Saved
from clsi_server.service.files.mapping import Mapper, Stamp
from clsi_server.service.jobs.attempts import Attempt, Interrupted
from clsi_server.service.live.history import History
from clsi_server.service.signals import slot_of
from clsi_server.store import collections, documents
from clsi_server.store.collections import Collection, Published
from clsi_server.store.documents import Rows

_SPLITTING_AT_ONCE = 16


def rebuild(attempt: Attempt) -> None:
    started, storage = time.monotonic(), attempt.storage
    with storage.database.reading() as connection:
        collection = attempt.collection(connection)
    if (done := collection.generation) and _is_redundant(attempt, collection, done):
        with storage.database.writing() as connection:
            return attempt.succeed(connection, _result(done))

    attempt.progress("reading", 0)
    mapper = Mapper()
    collection, batches = _gather(attempt, collection, mapper)
    generation = build_generation(batches, collection.settings, attempt.executor, attempt.progress)
    del batches
    if any(map(Stamp.is_overwritten, mapper.stamps)):
        raise UnreadableIndex("unreadable_index", "An index file was written over while the rebuild was reading it.")
    attempt.progress("saving", 0.9)
    saved = Saved(
        f"{attempt.lease.token}.generation", collection.revision, collection.token, collection.changes, generation
    )
    storage.generations.save(collection, saved)
    return _publish(attempt, saved, time.monotonic() - started)


def _is_redundant(attempt: Attempt, collection: Collection, done: Published) -> bool:
    """Whether the rebuild that was running when this one was asked for has left it nothing to do."""
    unchanged = done.revision == collection.revision and not collection.stale
    return unchanged and done.at > attempt.lease.created_at


def _gather(attempt: Attempt, collection: Collection, mapper: Mapper) -> tuple[Collection, list[Batch]]:
    """The collection at one revision, and batches that hold all of it, oldest first."""
    storage, previous = attempt.storage, _previous(attempt, collection, mapper)
    with storage.database.reading() as connection:
        collection = attempt.collection(connection)
        large = documents.continuation(connection, collection, previous.revision, previous.token) if previous else None
        if previous is None or large is None:
            first, after, large = [], 0, documents.large_since(connection, collection, 0)
        else:
            first, after = [previous.generation.segment.batch], previous.revision
        rest = History(connection, storage.segments, collection, mapper).batches(after, large)
        return collection, first + _split(attempt, rest)


def _previous(attempt: Attempt, collection: Collection, mapper: Mapper) -> Saved | None:
    """The published generation, whose text is already split. Without it, the database has everything."""
    if collection.generation:
        with suppress(Unavailable):
            return attempt.storage.generations.load(collection, collection.generation.name, mapper, background=True)
    return None


def _split(attempt: Attempt, pieces: Iterator[Batch | Rows]) -> list[Batch]:
    """Make batches of the rows as they are read, with at most `_SPLITTING_AT_ONCE` in progress."""
    made: list[Batch | Future[Batch]] = []
    with nullcontext(attempt.executor) if attempt.executor else ThreadPoolExecutor(cpu_count()) as executor:
        for piece in pieces:
            attempt.progress("reading", 0)
            made.append(executor.submit(build_large_batch, *piece) if isinstance(piece, Rows) else piece)
            if len(made) > _SPLITTING_AT_ONCE:
                _finished(made[-_SPLITTING_AT_ONCE])
        return [_finished(batch) for batch in made]


def _finished(batch: Batch | Future[Batch]) -> Batch:
    return batch if isinstance(batch, Batch) else batch.result()


def _publish(attempt: Attempt, saved: Saved, seconds: float) -> None:
    """One transaction ends the job and names the generation, so only the holder of the lease can publish."""
    storage, generation = attempt.storage, saved.generation
    with storage.database.writing() as connection:
        collection = attempt.collection(connection, lock=True)
        if documents.continuation(connection, collection, saved.revision, saved.token) is None:
            raise Interrupted  # the database was restored during the rebuild
        published = Published(
            saved.name, saved.revision, generation.model.settings, len(generation.segment), seconds, time.time()
        )
        attempt.succeed(connection, _result(published))
        collections.publish(connection, collection, published, saved.changes)
        if collection.generation:
            # Processes that still serve the generation before this one need the log from there on.
            documents.forget(connection, collection, collection.generation.revision)
    storage.signals.send(slot_of(collection.name))


def _result(generation: Published) -> Rebuilt:
    return Rebuilt(generation.revision, generation.documents, round(generation.seconds, 3))
