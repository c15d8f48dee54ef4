"""Reading what was written since a revision: large writes from their files, and the rest from the database."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from sqlalchemy import Connection

from clsi_server.index import Batch, Segment, build_segment, build_segments, files
from clsi_server.index.model import Model
from clsi_server.service.files.mapping import Mapper, Stamp, claim
from clsi_server.service.files.segments import Segments
from clsi_server.store import documents
from clsi_server.store.collections import Collection
from clsi_server.store.documents import Rows, Write

_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class History:
    """A collection's writes as one transaction sees them. `large` lists the large ones past the revision `after`."""

    connection: Connection
    segment_files: Segments
    collection: Collection
    mapper: Mapper
    origins: dict[Batch, Stamp] = field(default_factory=dict)  # the file of each batch that was mapped

    def segments(self, after: int, large: Sequence[Write], model: Model) -> Iterator[Segment]:
        """Oldest first, under one model."""
        for write in large:
            yield from self._built(after, write.revision - 1, model)
            yield from self._shared_segments(write, model)
            after = write.revision
        yield from self._built(after, self.collection.revision, model)

    def pieces(self, after: int, large: Sequence[Write]) -> Iterator[str | Rows]:
        """Oldest first: the name of a large write's file where it is sound, and otherwise rows."""
        for write in large:
            yield from self._rows(after, write.revision - 1)
            with claim(path := self.segment_files.path(self.collection, write)):
                segments = self.segment_files.load(self.collection, write, self.mapper)
            after = write.revision
            yield from [path.name] if segments else self._rows(after - 1, after)
        yield from self._rows(after, self.collection.revision)

    def save(self, write: Write, model: Model) -> bool:
        """Make a write's file from the database, unless later writes took rows that other readers may still need."""
        if documents.remaining(self.connection, self.collection, write) < write.documents:
            return False
        return self.segment_files.save(self.collection, write, self._built(write.revision - 1, write.revision, model))

    def _shared_segments(self, write: Write, model: Model) -> Iterable[Segment]:
        """Map the write's file, making it first if it is missing or of another model. Failing that, use memory."""
        with claim(self.segment_files.path(self.collection, write)):
            found = self._mapped(write)
            if found and found[0].projected.model_id == model.id:
                return found
            if found:
                stamp = self.origins[found[0].batch]
                saved = self.segment_files.save(self.collection, write, _refolded(found, stamp, model))
            else:
                saved = self.save(write, model)
            if saved and (found := self._mapped(write)) and found[0].projected.model_id == model.id:
                return found
        return self._built(write.revision - 1, write.revision, model)

    def _mapped(self, write: Write) -> list[Segment]:
        segments = self.segment_files.load(self.collection, write, self.mapper) or []
        name = self.segment_files.path(self.collection, write).name
        self.origins.update((segment.batch, self.mapper.files[name].stamp) for segment in segments)
        return segments

    def _built(self, after: int, last: int, model: Model) -> Iterator[Segment]:
        parts = documents.changed(self.connection, self.collection, after, last, _READ_BYTES)
        return build_segments(chain.from_iterable(zip(*part, strict=True) for part in parts), model)

    def _rows(self, after: int, last: int) -> Iterator[Rows]:
        return documents.changed(self.connection, self.collection, after, last)


def _refolded(segments: Sequence[Segment], stamp: Stamp, model: Model) -> Iterator[Segment]:
    """A file's segments under another model."""
    for segment in segments:
        yield build_segment(segment.batch, model, segment.inverted)
        files.release(segment.batch.forward.data)
    if stamp.is_overwritten():
        raise OSError(errno.ESTALE, "The file was written over while it was read")
