"""Opening index files: a lock while one is made, mapping it, and noticing if it is overwritten while mapped."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import filelock

from clsi_server.errors import UnreadableIndex
from clsi_server.index import files
from clsi_server.service.memory import is_shortage

Value = TypeVar("Value")

_LOCK_SECONDS = 30


class Stamp(NamedTuple):
    """A file's inode and modification time. The checksum is read only on opening, so this detects later writes."""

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
        """Whether the file was changed in place. Replacing or removing it, as we do, does not harm a mapping."""
        now = Stamp.of(self.path)
        return now.inode == self.inode and now != self


class Mapped(NamedTuple):
    stamp: Stamp
    value: Any


class Mapper:
    """Maps files for one piece of work, and keeps their stamps. Those in `mapped` are reused, if unchanged."""

    def __init__(self, mapped: Mapping[Stamp, Any] | None = None) -> None:
        self.files: dict[str, Mapped] = {}  # by name, as each was last loaded
        self._mapped = mapped or {}

    def load(self, path: Path, kind: type[Value]) -> Value:
        stamp = Stamp.of(path)
        try:
            value: Value = self._mapped.get(stamp) or files.load(path, kind)
        except UnreadableIndex as error:
            if is_shortage(error):  # The file may be sound, and making it again would take more memory still.
                raise MemoryError from error
            raise
        self.files[path.name] = Mapped(stamp, value)
        return value

    def stamps(self) -> list[Stamp]:
        return [stamp for stamp, _ in list(self.files.values())]  # Other threads may be loading.


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Lock a path, so that one process makes or downloads the file while the others wait.

    The lock only avoids duplicate work. If the disk is full or its holder hangs, the block runs without it.
    """
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(f"{path}.lock").acquire(_LOCK_SECONDS, poll_interval=0.002))
        yield
