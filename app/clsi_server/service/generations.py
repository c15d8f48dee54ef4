"""Generations' files: mapped from the data folder, and carried between hosts by the store at CLSI_INDEX_URL."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import fsspec

from clsi_server.errors import Misconfigured, Unavailable, UnreadableIndex
from clsi_server.index import Generation, files
from clsi_server.service.claims import claim
from clsi_server.service.mapping import Mapper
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
class Place:
    """A folder, on any file system, with a folder for each collection."""

    system: fsspec.AbstractFileSystem
    root: str


class Generations:
    def __init__(self, root: Path, url: str | None) -> None:
        self._root = root
        self.local = Place(fsspec.filesystem("file"), str(root.absolute()))
        self.remote = _connect(url) if url else None

    def _path(self, collection: Collection, name: str) -> Path:
        return self._root / collection.id / name

    def save(self, collection: Collection, saved: Saved) -> None:
        """Nothing reads the file until the database names it, so neither copy need appear at once."""
        path = self._path(collection, saved.name)
        with reaching("The data folder"):
            path.parent.mkdir(parents=True, exist_ok=True)
            files.save(path, saved)
        if self.remote:
            with reaching("The store at CLSI_INDEX_URL"):
                self.remote.system.put_file(str(path), f"{self.remote.root}/{collection.id}/{saved.name}")

    def load(self, collection: Collection, name: str, mapper: Mapper) -> Saved:
        """Raises `UnreadableIndex` if no good copy exists, and `Unavailable` if one may."""
        path = self._path(collection, name)
        if self.remote is None:
            return _checked(path, mapper)
        with suppress(UnreadableIndex):
            return _checked(path, mapper)
        with claim(path):
            with suppress(UnreadableIndex):
                return _checked(path, mapper)
            _download(self.remote, f"{collection.id}/{name}", path)
        return _checked(path, mapper)


def _checked(path: Path, mapper: Mapper) -> Saved:
    saved = mapper.load(path, Saved)
    if saved.name != path.name:
        raise UnreadableIndex("unreadable_index", f"The index file {path.name} holds another generation.")
    return saved


def _download(remote: Place, name: str, path: Path) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with reaching("The store at CLSI_INDEX_URL, or the data folder,"):
        try:
            remote.system.get_file(f"{remote.root}/{name}", str(partial))
            partial.replace(path)
        except FileNotFoundError as error:
            if remote.system.exists(f"{remote.root}/{name}"):
                raise
            raise UnreadableIndex("unreadable_index", f"The store at CLSI_INDEX_URL has no file {name}.") from error
        finally:
            partial.unlink(missing_ok=True)


def _connect(url: str) -> Place:
    try:
        # A cached listing would hide other hosts' files, and a cached client does not survive a fork.
        options = {"auto_mkdir": True} if fsspec.utils.get_protocol(url) == "file" else {}
        system, root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True, **options)
    except (ImportError, ValueError) as error:
        raise Misconfigured("invalid_index_url", f"CLSI_INDEX_URL cannot be used: {error}") from error
    return Place(system, root.rstrip("/"))


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Each of fsspec's back ends raises its own client's errors, which have no common base."""
    try:
        yield
    except UnreadableIndex:
        raise
    except Exception as error:
        raise Unavailable("index_store_unavailable", f"{what} failed: {str(error) or type(error).__name__}") from error
