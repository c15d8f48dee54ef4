"""Reading what was written since a revision: large writes from their files, and the rest from the database."""

from collections.abc import Iterator, Sequence
from itertools import chain

from sqlalchemy import Connection

from clsi_server.index import Batch, Segment, build_batch, build_segment
from clsi_server.index.model import Model
from clsi_server.service.claims import claim
from clsi_server.service.segments import Segments
from clsi_server.store import documents
from clsi_server.store.collections import Collection
from clsi_server.store.documents import Rows, Write


def segments_since(
    connection: Connection, kept: Segments, collection: Collection, after: int, large: Sequence[Write], model: Model
) -> Iterator[Segment]:
    """Oldest first, under one model."""
    for piece in _pieces(connection, collection, after, large):
        if isinstance(piece, Rows):
            yield build_segment(build_batch(*piece), model)
        elif segment := _shared_segment(connection, kept, collection, piece, model):
            yield segment


def batches_since(
    connection: Connection, kept: Segments, collection: Collection, after: int, large: Sequence[Write]
) -> Iterator[Batch | Rows]:
    """Oldest first: a batch where a file has it, and otherwise the rows to make it from."""
    for piece in _pieces(connection, collection, after, large):
        if isinstance(piece, Rows):
            yield piece
            continue
        with claim(kept.path(collection, piece)):
            segment = kept.load(collection, piece)
        yield from [segment.batch] if segment else _rows(connection, collection, piece)


def _pieces(
    connection: Connection, collection: Collection, after: int, large: Sequence[Write]
) -> Iterator[Rows | Write]:
    for write in large:
        yield from documents.changed(connection, collection, after, write.revision - 1)
        yield write
        after = write.revision
    yield from documents.changed(connection, collection, after, collection.revision)


def _rows(connection: Connection, collection: Collection, write: Write) -> Iterator[Rows]:
    return documents.changed(connection, collection, write.revision - 1, write.revision)


def _shared_segment(
    connection: Connection, kept: Segments, collection: Collection, write: Write, model: Model
) -> Segment | None:
    """Map the write's file, making it first if it is missing or of another model. None if nothing is left of it."""
    with claim(kept.path(collection, write)):
        segment = kept.load(collection, write)
        if segment and segment.model_id == model.id:
            return segment
        batch = segment.batch if segment else _batch(list(_rows(connection, collection, write)))
        if not len(batch):
            return None
        segment = build_segment(batch, model)
        # Rows that later writes took are missing, so a reader that has not seen those writes must not get this.
        if len(batch) < write.documents:
            return segment
        kept.save(collection, write, segment)
        mapped = kept.load(collection, write)
        return mapped if mapped and mapped.model_id == model.id else segment


def _batch(parts: Sequence[Rows]) -> Batch:
    ids, bodies = (part.ids for part in parts), (part.bodies for part in parts)
    return build_batch(list(chain.from_iterable(ids)), list(chain.from_iterable(bodies)))
