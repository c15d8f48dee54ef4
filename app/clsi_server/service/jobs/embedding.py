"""Embedding what is written to collections with `embed`. It never ends, so it is no job, and holds up none.

Collections take turns of about a second. Each turn's vectors are committed, so a restart loses no more than that.
"""

import logging
import random
import secrets
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from sqlalchemy import Connection

from clsi_server.embedding.embedder import Embedder, cause_of
from clsi_server.embedding.model import EmbedderDown
from clsi_server.embedding.texts import Texts
from clsi_server.service.storage import Storage
from clsi_server.store import collections, documents, embeddings
from clsi_server.store.collections import Collection, Embedded
from clsi_server.store.embeddings import Embedding

log = logging.getLogger(__name__)

_TURN_DOCUMENTS, _TURN_CHARACTERS = 256, 60_000
_LISTED = 10_000
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS, _LONGEST_RETRY_AFTER = 0.5, 30, 600


@dataclass
class _Backlog:
    """The documents that some writes left, less those that have been dealt with."""

    key: tuple[str, int]  # the source, and the revision before those writes
    last: int
    ids: deque[str]


class BacklogEmbedder:
    def __init__(self, storage: Storage, embedder: Embedder) -> None:
        self._storage, self._embedder, self._worker = storage, embedder, secrets.token_hex(8)
        self._backlogs: dict[str, _Backlog] = {}  # by a collection's id
        self._backoff, self._retry_at = 0.0, 0.0

    def round(self) -> bool:
        """Give a turn to each collection that has a backlog. False if none had, or the embedder is down."""
        if time.monotonic() < self._retry_at:
            return False
        with self._storage.database.reading() as connection:
            waiting = list(filter(self._is_waiting, collections.embedding(connection)))
        self._backlogs = {each.id: self._backlogs[each.id] for each in waiting if each.id in self._backlogs}
        try:
            for collection in waiting:
                self._turn(collection)
        except EmbedderDown as failure:
            if not self._backoff:
                log.warning("embedding paused", extra={"cause": cause_of(failure)})
            self._backoff = min(2 * self._backoff or _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS)
            pause = max(self._backoff * random.uniform(0.75, 1), min(failure.retry_after, _LONGEST_RETRY_AFTER))
            self._retry_at = time.monotonic() + pause
            return False
        return bool(waiting)

    def _is_waiting(self, collection: Collection) -> bool:
        progress = self._progress(collection)
        return progress.revision < collection.revision and not self._is_taken(progress)

    def _is_taken(self, progress: Embedded) -> bool:
        """The lease only saves embedding twice, so clocks need not agree."""
        return progress.worker != self._worker and time.time() < progress.until

    def _progress(self, collection: Collection) -> Embedded:
        """Another model, or other searched fields, start from the first write again."""
        source = Texts(self._embedder.name, collection.settings).source
        progress = collection.embedded or Embedded()
        return progress if progress.source == source else replace(progress, source=source, revision=0)

    def _turn(self, collection: Collection) -> None:
        progress, texts = self._progress(collection), Texts(self._embedder.name, collection.settings)
        if time.time() >= progress.until and not self._commit(collection, [], progress.revision):
            return
        with self._storage.database.reading() as connection:
            backlog, key = self._backlogs.get(collection.id), (progress.source, progress.revision)
            if backlog is None or backlog.key != key or not backlog.ids:
                ids, last = embeddings.written_after(connection, collection, progress.revision, _LISTED)
                backlog = self._backlogs[collection.id] = _Backlog(key, last, deque(ids))
            taken = list(_next_texts(connection, collection, texts, list(islice(backlog.ids, _TURN_DOCUMENTS))))
            wanted = [each for each in taken if each]
            vectors = embeddings.known(connection, {row.digest for row, _ in wanted})
        if new := {row.digest: text for row, text in wanted if row.digest not in vectors}:
            made = self._embedder.documents(list(new.values()))
            vectors.update(zip(new, (vector.astype(embeddings.DTYPE).tobytes() for vector in made), strict=True))
            if self._backoff:
                log.info("embedding resumed")
            self._backoff = 0
        rows = [row._replace(vector=vectors[row.digest]) for row, _ in wanted]
        if self._commit(collection, rows, backlog.last if len(taken) == len(backlog.ids) else progress.revision):
            for _ in taken:
                backlog.ids.popleft()

    def _commit(self, seen: Collection, rows: list[Embedding], revision: int) -> bool:
        """Store vectors, note the revision that is complete, and renew or end the lease. False if it is taken."""
        with self._storage.changing(seen.name) as connection:
            collection = collections.numbered(connection, seen.number, lock=True)
            if collection is None or collection.id != seen.id:
                return False
            progress = self._progress(collection)
            if self._is_taken(progress) or progress.source != self._progress(seen).source:
                return False
            embeddings.put(connection, collection, rows)
            until = time.time() + self._storage.config.lease_seconds if revision < collection.revision else 0
            token = secrets.token_hex(8) if rows else progress.token
            collections.set_embedded(
                connection, collection, Embedded(progress.source, revision, token, self._worker, until)
            )
        return True


def _next_texts(
    connection: Connection, collection: Collection, texts: Texts, ids: list[str]
) -> Iterator[tuple[Embedding, str] | None]:
    """For as many of the ids as make a turn: a row that lacks only its vector, and the text. None where none is due."""
    stamps, room = {row.id: row.stamp for row in embeddings.of_ids(connection, collection, ids)}, _TURN_CHARACTERS
    for id, body in zip(map(str.encode, ids), documents.bodies(connection, collection, ids), strict=True):
        if room <= 0:
            return
        if body is None or stamps.get(id) == (stamp := texts.stamp(body)):
            yield None
        else:
            room -= len(text := texts.of(body))
            yield Embedding(id, stamp, texts.digest(text), b""), text
