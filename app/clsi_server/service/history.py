"""Reading what was written since a revision: large writes from their files, and the rest from the database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import Connection

from clsi_server.index import Batch, Segment, build_batch, build_segment
from clsi_server.index.model import Model
from clsi_server.service.claims import claim
from clsi_server.service.mapping import Mapper, Stamp
from clsi_server.service.segments import Segments
from clsi_server.store import documents
from clsi_server.store.collections import Collection
from clsi_server.store.documents import Rows, Write


@dataclass(frozen=True)
class History:
    """A collection's writes as one transaction sees them. `large` lists the large ones past the revision `after`."""

    connection: Connection
    kept: Segments
    collection: Collection
    mapper: Mapper

    def segments(self, after: int, large: Sequence[Write], model: Model) -> Iterator[Segment]:
        """Oldest first, under one model."""
        for piece in self._pieces(after, large):
            if isinstance(piece, Rows):
                yield build_segment(build_batch(*piece), model)
            elif segment := self._shared_segment(piece, model):
                yield segment

    def batches(self, after: int, large: Sequence[Write]) -> Iterator[Batch | Rows]:
        """Oldest first: a batch where a file has it, and otherwise the rows to make it from."""
        for piece in self._pieces(after, large):
            if isinstance(piece, Rows):
                yield piece
                continue
            with claim(self.kept.path(self.collection, piece)):
                segment = self.kept.load(self.collection, piece, self.mapper)
            yield from [segment.batch] if segment else self._rows(piece.revision - 1, piece.revision)

    def _pieces(self, after: int, large: Sequence[Write]) -> Iterator[Rows | Write]:
        for write in large:
            yield from self._rows(after, write.revision - 1)
            yield write
            after = write.revision
        yield from self._rows(after, self.collection.revision)

    def _rows(self, after: int, last: int) -> Iterator[Rows]:
        return documents.changed(self.connection, self.collection, after, last)

    def _shared_segment(self, write: Write, model: Model) -> Segment | None:
        """Map the write's file, making it first if it is missing or of another model. None if no row is left."""
        with claim(self.kept.path(self.collection, write)):
            segment = self.kept.load(self.collection, write, self.mapper)
            if segment and segment.model_id == model.id:
                return segment
            batch = segment.batch if segment else _batch(list(self._rows(write.revision - 1, write.revision)))
            if not len(batch):
                return None
            segment = build_segment(batch, model)
            # Rows that later writes took are missing, so a reader that has not seen those writes must not get this.
            if len(batch) < write.documents or any(map(Stamp.is_overwritten, self.mapper.stamps[-1:])):
                return segment
            self.kept.save(self.collection, write, segment)
            mapped = self.kept.load(self.collection, write, self.mapper)
            return mapped if mapped and mapped.model_id == model.id else segment


def _batch(parts: Sequence[Rows]) -> Batch:
    ids, bodies = (part.ids for part in parts), (part.bodies for part in parts)
    return build_batch(list(chain.from_iterable(ids)), list(chain.from_iterable(bodies)))
