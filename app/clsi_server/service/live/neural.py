"""Keeping the neural vectors of a snapshot's batches up to date: the embedder's, or the documents' own.

A request waits only for little work of this kind. The rest is done in the background, and until then those documents
count as unembedded. A large batch of the generation keeps its vectors in a file, which the host's processes share.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.embedding.own import vector_in
from clsi_server.embedding.texts import Texts
from clsi_server.errors import UnreadableIndex
from clsi_server.index import Batch, files
from clsi_server.index.neural import NeuralVectors, with_vectors, without_vectors
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.service.cleanup import NEURAL_SUFFIX
from clsi_server.service.files.mapping import Stamp, claim
from clsi_server.service.live.state import State
from clsi_server.service.signals import slot_of
from clsi_server.service.storage import Storage
from clsi_server.store import embeddings

# How many rows a request waits for: of batches that are new to this process, and of those that lack some vectors.
_NEW_ROWS, _KNOWN_ROWS = 20_000, 2000
_BLOCK = 2000


class NeuralFollower:
    """One for each view."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._known: WeakKeyDictionary[Batch, NeuralVectors] = WeakKeyDictionary()
        self._stamps: WeakKeyDictionary[Batch, Stamp] = WeakKeyDictionary()  # of the file as it was last read
        self.is_behind = False

    def attach(self, connection: Connection, state: State) -> State:
        """The state with the vectors that can be had quickly."""
        settings, snapshot = state.settings, state.snapshot
        if not (settings.embed or settings.vector_field):
            self.is_behind = False
            return replace(state, neural=None) if state.neural else state
        embedder, source = self._storage.embedder if settings.embed else None, self._source(state)
        if embedder:
            embedder.prepare()
        parts, behind, room = {}, False, {True: _NEW_ROWS, False: _KNOWN_ROWS}
        for at in sorted(range(len(snapshot.segments)), key=lambda at: len(snapshot.segments[at])):
            batch, live = snapshot.segments[at].batch, snapshot.live_in(at)
            part = self._latest(state, batch, source)
            if _lacks(state, part, live):
                room[not part.checked] -= len(batch)
                # A write's own vectors are searchable when it returns, as its words are.
                if room[not part.checked] >= 0 or (settings.vector_field and at in snapshot.tail):
                    part = self._fill(connection, state, batch, live, part)
                else:
                    behind = True
            parts[at] = part
        self.is_behind = behind
        index = NeuralIndex(snapshot, [parts[at] for at in sorted(parts)], settings.embed, embedder)
        return replace(state, neural=index)

    def complete(self, state: State) -> None:
        """Find all the vectors that the state lacks, for the next `attach`."""
        if not (state.settings.embed or state.settings.vector_field):
            return
        source = self._source(state)
        for at, segment in enumerate(state.snapshot.segments):
            batch, live = segment.batch, state.snapshot.live_in(at)
            if _lacks(state, part := self._latest(state, batch, source), live):
                with self._storage.database.reading() as connection:
                    self._fill(connection, state, batch, live, part)

    def _source(self, state: State) -> str:
        settings, embedder = state.settings, self._storage.embedder
        if settings.vector_field:
            return f"{settings.vector_dimensions} in {settings.vector_field}"
        return Texts(embedder.name, settings).source if embedder else ""

    def _latest(self, state: State, batch: Batch, source: str) -> NeuralVectors:
        """What this process has, or what another has saved since."""
        if (path := _path(state, batch)) and (stamp := Stamp.of(path)).inode and stamp != self._stamps.get(batch):
            self._stamps[batch] = stamp
            self._known.pop(batch, None)
            with suppress(UnreadableIndex):  # It is made again.
                self._known[batch] = files.load(path, NeuralVectors)
        if (part := self._known.get(batch)) is None or part.source != source:
            part = self._known[batch] = without_vectors(source, len(batch))
        return part

    def _fill(
        self, connection: Connection, state: State, batch: Batch, live: Mask, part: NeuralVectors
    ) -> NeuralVectors:
        if (path := _path(state, batch)) is None:
            self._known[batch] = filled = self._filled(connection, state, batch, live, part)
            return filled
        with claim(path):
            if _lacks(state, part := self._latest(state, batch, part.source), live):
                self._known[batch] = filled = self._filled(connection, state, batch, live, part)
                if filled.count > part.count:
                    with suppress(OSError):  # With a full disk, each process keeps its own.
                        files.save(path, filled)
                        self._storage.signals.send(slot_of(state.collection.name))
            return self._latest(state, batch, part.source)

    def _filled(
        self, connection: Connection, state: State, batch: Batch, live: Mask, part: NeuralVectors
    ) -> NeuralVectors:
        rows, settings = np.flatnonzero(live > part.settled).astype(np.int32), state.settings
        if field := settings.vector_field:
            own = ((row, vector_in(batch.bodies.view(row), field, settings.vector_dimensions)) for row in rows.tolist())
            return with_vectors(part, own, _progress(state))
        return with_vectors(part, self._stored(connection, state, batch, rows), _progress(state))

    def _stored(self, connection: Connection, state: State, batch: Batch, rows: Ints) -> Iterator[tuple[int, Floats]]:
        """A document keeps its vector through any change that leaves its text as it was."""
        if self._storage.embedder is None:
            return
        texts = Texts(self._storage.embedder.name, state.settings)
        for start in range(0, len(rows), _BLOCK):
            some = rows[start : start + _BLOCK]
            by_id = dict(zip(batch.ids.take(some).tolist(), some.tolist(), strict=True))
            for stored in embeddings.of_ids(connection, state.collection, by_id):
                body = batch.bodies.view(row := by_id[stored.id.decode()])
                if stored.stamp == texts.stamp(body) or stored.digest == texts.digest(texts.of(body)):
                    yield row, np.frombuffer(stored.vector, embeddings.DTYPE).astype(np.float32)


def _progress(state: State) -> str:
    """Changes whenever there may be more vectors to find."""
    embedded = state.collection.embedded
    return "own" if state.settings.vector_field else embedded.token if embedded else ""


def _lacks(state: State, part: NeuralVectors, live: Mask) -> bool:
    return part.checked != _progress(state) and bool((live > part.settled).any())


def _path(state: State, batch: Batch) -> Path | None:
    """Beside the batch's own file, if it has one and is large."""
    path = state.paths.get(batch) if len(batch) > _KNOWN_ROWS else None
    return path and path.with_name(path.name + NEURAL_SUFFIX)
