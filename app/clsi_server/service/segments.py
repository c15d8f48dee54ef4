"""The files that keep large writes' segments, so that their text is split once and processes share their pages."""

import logging
from dataclasses import dataclass
from pathlib import Path

from clsi_server.errors import UnreadableIndex
from clsi_server.index import Segment, files
from clsi_server.service.mapping import Mapper
from clsi_server.store.collections import Collection
from clsi_server.store.documents import Write

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Kept:
    token: str
    segment: Segment


@dataclass(frozen=True)
class Segments:
    root: Path

    def path(self, collection: Collection, write: Write) -> Path:
        return self.root / collection.id / f"{write.token}.{write.revision}.segment"

    def load(self, collection: Collection, write: Write, mapper: Mapper) -> Segment | None:
        """None where the file is missing or damaged: the database has the same documents."""
        try:
            kept = mapper.load(self.path(collection, write), _Kept)
        except UnreadableIndex:
            return None
        return kept.segment if kept.token == write.token else None

    def save(self, collection: Collection, write: Write, segment: Segment) -> None:
        """A failure costs only time, and the write is already committed, so it is logged and not raised."""
        try:
            files.save(self.path(collection, write), _Kept(write.token, segment))
        except OSError as error:
            log.warning("segment not kept", extra={"collection": collection.name, "cause": error.strerror})
