"""Mapping index files, and noticing later that one has changed under its mapping, which no checksum would see."""

from pathlib import Path
from typing import NamedTuple, TypeVar

from clsi_server.errors import UnreadableIndex
from clsi_server.index import files
from clsi_server.service.live.memory import is_shortage

Value = TypeVar("Value")


class Stamp(NamedTuple):
    """A file as it was at one time."""

    path: Path
    inode: int | None  # None if there was no such file
    modified: int

    @staticmethod
    def of(path: Path) -> "Stamp":
        try:
            status = path.stat()
        except OSError:
            return Stamp(path, None, 0)
        return Stamp(path, status.st_ino, status.st_mtime_ns)

    def is_overwritten(self) -> bool:
        """We only ever replace or remove a file, and that leaves its mappings whole."""
        now = Stamp.of(self.path)
        return now.inode == self.inode and now != self


class Mapper:
    """Maps files for one piece of work, and keeps their stamps."""

    def __init__(self) -> None:
        self.stamps: list[Stamp] = []

    def load(self, path: Path, kind: type[Value]) -> Value:
        stamp = Stamp.of(path)
        try:
            value = files.load(path, kind)
        except UnreadableIndex as error:
            if is_shortage(error):  # The file may be sound, and making it again would take more memory still.
                raise MemoryError from error
            raise
        self.stamps.append(stamp)
        return value
