"""The files that keep large writes' segments, so that their text is split once and processes share their pages."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clsi_server.errors import UnreadableIndex
from clsi_server.index import Segment, files
from clsi_server.service.files.mapping import Mapper
from clsi_server.store.collections import Collection
from clsi_server.store.documents import Write

log = logging.getLogger(__name__)

SUFFIX = ".segment"


@dataclass(frozen=True, eq=False)
class SavedSegments:
    token: str
    segments: list[Segment]


@dataclass(frozen=True)
class Segments:
    root: Path

    def path(self, collection: Collection, write: Write) -> Path:
        return self.root / collection.id / f"{write.token}.{write.revision}{SUFFIX}"

    def load(self, collection: Collection, write: Write, mapper: Mapper) -> list[Segment] | None:
        """None where the file is missing or damaged: the database has the same documents."""
        try:
            saved = mapper.load(self.path(collection, write), SavedSegments)
        except UnreadableIndex:
            return None
        return saved.segments if saved.token == write.token else None

    def save(self, collection: Collection, write: Write, segments: Iterator[Segment]) -> bool:
        """Each segment is freed once it is written. A failure costs only time, so it is logged and not raised."""
        try:
            files.save(self.path(collection, write), {"token": write.token, "segments": segments})
        except OSError as error:
            log.warning("segment not kept", extra={"collection": collection.name, "cause": error.strerror})
            return False
        return True

    def remove(self, paths: Iterable[Path]) -> None:
        """The periodic cleanup would remove them too, but a stream of large writes can fill a disk before it runs."""
        for path in paths:
            for name in (path, Path(f"{path}.lock")):
                with suppress(OSError):
                    name.unlink()
