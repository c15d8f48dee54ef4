"""Generations' files: mapped from the data folder, and carried between hosts by the store at CLSI_INDEX_URL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import fsspec

from clsi_server.atomic import atomic_write
from clsi_server.errors import Unavailable, UnreadableIndex
from clsi_server.index import Generation, files
from clsi_server.service.files.mapping import Mapper, claim
from clsi_server.service.files.object_store import ObjectStore
from clsi_server.service.memory import is_shortage
from clsi_server.store.collections import Collection


@dataclass(frozen=True)
class Saved:
    """A generation, with the last write that it covers."""

    name: str
    revision: int
    token: str
    changes: int
    generation: Generation


@dataclass(frozen=True)
class Location:
    """A folder, on any file system, with a folder for each collection."""

    system: fsspec.AbstractFileSystem | ObjectStore
    root: str


class Generations:
    def __init__(self, root: Path, url: str | None) -> None:
        self._root = root
        self.local = Location(fsspec.filesystem("file"), str(root.absolute()))
        self._store = ObjectStore(url) if url else None
        self.remote = Location(self._store, self._store.root) if self._store else None

    def _path(self, collection: Collection, name: str) -> Path:
        return self._root / collection.id / name

    def save(self, collection: Collection, saved: Saved) -> None:
        """Nothing reads the file until the database names it, so the upload need not be atomic."""
        path = self._path(collection, saved.name)
        with storage_errors("The data folder"):
            path.parent.mkdir(parents=True, exist_ok=True)
            files.save(path, saved)
        if self._store:
            with storage_errors("The store at CLSI_INDEX_URL"):
                self._store.upload(path, f"{collection.id}/{saved.name}")

    def load(self, collection: Collection, name: str, mapper: Mapper, *, background: bool) -> Saved:
        """Raises `UnreadableIndex` if no good copy exists, and `Unavailable` if one may.

        `background` is for work that no request waits for, and gives the store longer to answer.
        """
        path, stored = self._path(collection, name), f"{collection.id}/{name}"
        if self._store is None:
            return _load_checked(path, mapper)
        with suppress(UnreadableIndex):
            return _load_checked(path, mapper)
        # Asked before taking the lock, so that processes wait for an unresponsive store in parallel.
        size = _size(self._store, stored, background)
        with claim(path):
            with suppress(UnreadableIndex):
                return _load_checked(path, mapper)
            with storage_errors("The store at CLSI_INDEX_URL, or the data folder,"), atomic_write(path) as file:
                self._store.download(stored, size, file, background=background)
        return _load_checked(path, mapper)


def _load_checked(path: Path, mapper: Mapper) -> Saved:
    saved = mapper.load(path, Saved)
    if saved.name != path.name:
        raise UnreadableIndex("unreadable_index", f"The index file {path.name} holds another generation.")
    return saved


def _size(store: ObjectStore, name: str, background: bool) -> int:
    with storage_errors("The store at CLSI_INDEX_URL"):
        try:
            return store.size(name, background=background)
        except FileNotFoundError as error:
            raise UnreadableIndex("unreadable_index", f"The store at CLSI_INDEX_URL has no file {name}.") from error


@contextmanager
def storage_errors(what: str) -> Iterator[None]:
    """Turn any error into `Unavailable`: each of fsspec's back ends raises its own kinds, with no common base."""
    try:
        yield
    except UnreadableIndex:
        raise
    except Exception as error:
        if is_shortage(error):
            raise
        raise Unavailable("index_store_unavailable", f"{what} failed: {str(error) or type(error).__name__}") from error
