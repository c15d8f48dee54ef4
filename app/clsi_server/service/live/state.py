"""What a request reads: a collection's record and its snapshot, at one revision."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection

from clsi_server.index import Batch, Snapshot, empty_generation
from clsi_server.index.generation import open_generation
from clsi_server.index.searchable import Searchable
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.service.files.generations import Saved
from clsi_server.service.files.mapping import Mapper, Stamp
from clsi_server.service.live.history import History
from clsi_server.service.storage import Storage
from clsi_server.settings import Settings
from clsi_server.store import documents
from clsi_server.store.collections import Collection


@dataclass(frozen=True)
class State:
    collection: Collection
    snapshot: Snapshot
    source: str  # what the generation came from; see `source_of`
    covered: int  # how many of the collection's changes its basis was learnt after
    files: tuple[Stamp, ...]  # the generation's, if it has one, and then the tail's
    mapped: Mapping[Stamp, object] = field(default_factory=dict)  # the generation's files, which the next may share
    origins: Mapping[Batch, Stamp] = field(default_factory=dict)  # the file of each mapped batch of the tail
    paths: Mapping[Batch, Path] = field(default_factory=dict)  # of the generation's batches
    neural: NeuralIndex | None = None  # of this snapshot, once a view serves it

    @property
    def settings(self) -> Settings:
        return self.collection.settings

    @property
    def pending(self) -> int:
        """Changes since the basis was learnt. Unlike the tail's size, this is the same in every process."""
        return self.collection.changes - self.covered


def source_of(collection: Collection) -> str:
    """The name of the generation that should serve; before the first, the settings that make the empty one."""
    return collection.generation.name if collection.generation else collection.settings.of_model()


def empty_state(collection: Collection) -> State:
    """At revision 0, with keywords only."""
    start = replace(collection, revision=0, token="", changes=0)
    return State(start, Snapshot.of(empty_generation(collection.settings), 0), collection.settings.of_model(), 0, ())


def published_state(storage: Storage, collection: Collection, old: State | None, *, background: bool) -> State:
    """At the revision of the published generation, if there is one. Raises `Unavailable` if it cannot be read."""
    if collection.generation is None:
        return empty_state(collection)
    name, mapper = collection.generation.name, Mapper(old.mapped if old else None)
    shelf = storage.generations.shelf(collection, mapper, background=background)
    saved = shelf.load(name, Saved)
    snapshot = Snapshot.of(open_generation(name, saved.manifest, shelf), saved.revision)
    start = replace(collection, revision=saved.revision, token=saved.token, changes=saved.changes)
    folder, entries = mapper.files[name].stamp.path.parent, zip(snapshot.segments, saved.manifest.entries, strict=True)
    paths = {segment.batch: folder / entry.batch for segment, entry in entries}
    mapped = dict(mapper.files.values())
    return State(start, snapshot, name, saved.changes, tuple(mapped), mapped, paths=paths)


def extended(connection: Connection, storage: Storage, state: State, collection: Collection) -> State | None:
    """The state brought up to a record read in this transaction; None if it is no part of that record's past."""
    before = state.collection
    large = documents.continuation(connection, collection, before.revision, before.token)
    if before.id != collection.id or large is None:
        return None
    snapshot = state.snapshot.weighted(_searchable(collection.settings, state.snapshot))
    if before.revision == collection.revision:
        return replace(state, collection=collection, snapshot=snapshot)
    history = History(connection, storage.segments, collection, Mapper(), dict(state.origins))
    tail = history.segments(before.revision, large, state.snapshot.model)
    snapshot = snapshot.extended(tail, collection.revision)
    origins = {each.batch: history.origins[each.batch] for each in snapshot.segments if each.batch in history.origins}
    # What was copied from a file that has been written over may be damaged, so such a file is not forgotten.
    unused = {stamp for stamp in {*history.origins.values()} - {*origins.values()} if not stamp.is_overwritten()}
    if unused:
        needed = {
            storage.segments.path(collection, write) for write in documents.large_since(connection, collection, 0)
        }
        storage.segments.remove({stamp.path for stamp in unused} - needed)
    files = tuple(stamp for stamp in (*state.files, *history.mapper.stamps()) if stamp not in unused)
    return replace(state, collection=collection, snapshot=snapshot, files=files, origins=origins)


def _searchable(settings: Settings, snapshot: Snapshot) -> Searchable:
    """The setting's weights apply at once. Automatic ones are the model's."""
    learnt = snapshot.model.lexicon.searchable
    if settings.searchable is None or (not learnt.automatic and learnt.weights == settings.searchable):
        return learnt
    return Searchable(settings.searchable, automatic=False, title=learnt.title)
