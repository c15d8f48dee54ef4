"""What a request reads: a collection's record and its snapshot, at one revision."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from clsi_server.index import Segment, Snapshot, empty_generation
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
    covered: int  # how many of the collection's changes the generation holds
    files: tuple[Stamp, ...]  # the generation's, if it has one, and then the tail's
    origins: Mapping[Segment, Stamp] = field(default_factory=dict)  # the file of each mapped segment of the tail

    @property
    def settings(self) -> Settings:
        return self.collection.settings

    @property
    def pending(self) -> int:
        """Changes since the generation. Unlike the tail's size, this is the same in every process."""
        return self.collection.changes - self.covered


def source_of(collection: Collection) -> str:
    """The name of the generation that should serve; before the first, the settings that make the empty one."""
    return collection.generation.name if collection.generation else collection.settings.of_model()


def empty_state(collection: Collection) -> State:
    """At revision 0, with keywords only."""
    start = replace(collection, revision=0, token="", changes=0)
    return State(start, Snapshot.of(empty_generation(collection.settings), 0), collection.settings.of_model(), 0, ())


def published_state(storage: Storage, collection: Collection, *, background: bool) -> State:
    """At the revision of the published generation, if there is one. Raises `Unavailable` if it cannot be read."""
    if collection.generation is None:
        return empty_state(collection)
    mapper = Mapper()
    saved = storage.generations.load(collection, collection.generation.name, mapper, background=background)
    start = replace(collection, revision=saved.revision, token=saved.token, changes=saved.changes)
    return State(start, Snapshot.of(saved.generation, saved.revision), saved.name, saved.changes, tuple(mapper.stamps))


def extended(connection: Connection, storage: Storage, state: State, collection: Collection) -> State | None:
    """The state brought up to a record read in this transaction; None if it is no part of that record's past."""
    before = state.collection
    large = documents.continuation(connection, collection, before.revision, before.token)
    if before.id != collection.id or large is None:
        return None
    if before.revision == collection.revision:
        return replace(state, collection=collection)
    history = History(connection, storage.segments, collection, Mapper(), dict(state.origins))
    tail = history.segments(before.revision, large, state.snapshot.model)
    snapshot = state.snapshot.extended(tail, collection.revision)
    origins = {segment: history.origins[segment] for segment in snapshot.segments if segment in history.origins}
    # What was copied from a file that has been written over may be damaged, so such a file is not forgotten.
    unused = {stamp for stamp in {*history.origins.values()} - {*origins.values()} if not stamp.is_overwritten()}
    if unused:
        needed = {
            storage.segments.path(collection, write) for write in documents.large_since(connection, collection, 0)
        }
        storage.segments.remove({stamp.path for stamp in unused} - needed)
    files = tuple(stamp for stamp in (*state.files, *history.mapper.stamps) if stamp not in unused)
    return replace(state, collection=collection, snapshot=snapshot, files=files, origins=origins)
