"""Generations' files: mapped from the data folder, and carried between hosts by the store at CLSI_INDEX_URL."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar

import fsspec

from clsi_server.atomic import atomic_write
from clsi_server.errors import Unavailable, UnreadableIndex
from clsi_server.index import Batch, files
from clsi_server.index.generation import Manifest
from clsi_server.service.files.mapping import Mapper, Stamp, claim
from clsi_server.service.files.object_store import ObjectStore
from clsi_server.service.files.segments import SUFFIX, SavedSegments
from clsi_server.service.memory import is_shortage
from clsi_server.store.collections import Collection

Value = TypeVar("Value")


@dataclass(frozen=True)
class Saved:
    """A generation's manifest, with the last write that it covers."""

    revision: int
    token: str
    changes: int  # those that its basis was learnt after
    manifest: Manifest


@dataclass(frozen=True)
class Location:
    """A folder, on any file system, with a folder for each collection."""

    system: fsspec.AbstractFileSystem | ObjectStore
    root: str


class Generations:
    def __init__(self, root: Path, url: str | None) -> None:
        self._root, self._url = root.absolute(), url
        self.local = Location(fsspec.filesystem("file"), str(self._root))
        self._store = ObjectStore(url) if url else None
        self.remote = Location(self._store, self._store.root) if self._store else None

    def shelf(
        self, collection: Collection, mapper: Mapper, *, background: bool, token: str = "", on_cluster: bool = False
    ) -> "Files":
        """`background` is for work that no request waits for, and gives the store longer to answer."""
        return Files(self._root / collection.id, self._store, mapper, _Writer(token, self._url, on_cluster), background)


@dataclass(frozen=True)
class _Writer:
    token: str  # of its lease, with which the names of its files start
    url: str | None
    on_cluster: bool  # its steps run on other machines, which need even its scratch files


class Files:
    """One collection's files, as a `Shelf`. Nothing reads one until the database names it, so uploads are not atomic.

    Sent to a Dask worker, it uses the store through a temporary folder there; with no store, the same data folder.
    """

    def __init__(
        self, folder: Path, store: ObjectStore | None, mapper: Mapper, writer: _Writer, background: bool
    ) -> None:
        self.mapper = mapper
        self._folder, self._store, self._writer, self._background = folder, store, writer, background
        self._is_at_home = True
        self._temporary: tempfile.TemporaryDirectory[str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_at_home:  # Dask pickles its copies again, on machines that may not share the folder.
            self._folder.mkdir(parents=True, exist_ok=True)
        return Files._elsewhere, (self._folder, self._writer)

    @staticmethod
    def _elsewhere(folder: Path, writer: _Writer) -> "Files":
        if writer.url is None:
            shelf = Files(folder, None, Mapper(), writer, True)
            shelf._is_at_home = False
            return shelf
        temporary = tempfile.TemporaryDirectory(prefix="clsi-")
        shelf = Files(Path(temporary.name, folder.name), ObjectStore(writer.url), Mapper(), writer, True)
        shelf._temporary = temporary
        return shelf

    def save(self, kind: str, value: object, *, scratch: bool = False) -> str:
        name = f"{self._writer.token}.{secrets.token_hex(4)}.{kind}"
        with storage_errors("The data folder"):
            # A Dask worker that lacks the folder does not share it, and must fail rather than make its own.
            if self._is_at_home:
                self._folder.mkdir(parents=True, exist_ok=True)
            files.save(self._folder / name, {"name": name, "value": value})
        if self._writer.on_cluster or not scratch:
            self._upload(name)
        return name

    def load(self, name: str, kind: type[Value]) -> Value:
        """Raises `UnreadableIndex` if no good copy exists, and `Unavailable` if one may."""
        found: _Named[Value] = self._fetch(self._folder / name, _Named[kind])  # type: ignore[valid-type]
        return found.value

    def batches(self, name: str) -> list[Batch]:
        if name.endswith(SUFFIX):
            return [segment.batch for segment in self._fetch(self._folder / name, SavedSegments).segments]
        return [self.load(name, Batch)]

    def check(self) -> None:
        if any(map(Stamp.is_overwritten, self.mapper.stamps())):
            raise UnreadableIndex("unreadable_index", "An index file was written over while it was being read.")

    def share(self, name: str) -> None:
        """Let the steps of a rebuild read a large write's file."""
        if self._writer.on_cluster:
            self._upload(name)

    def keep(self, kinds: dict[str, type], *, doubted: bool) -> None:
        """Make sure that other processes can still read these files of an earlier generation.

        The store is sent those that it lacks, or with `doubted` all, since its copies may be damaged.
        """
        if self._store is None:
            if missing := [name for name in kinds if not (self._folder / name).exists()]:
                raise _removed(missing[0])
            return
        stored = set() if doubted or not kinds else self._stored(self._store)
        for name in kinds.keys() - stored:
            self.load(name, kinds[name])
            self._upload(name)
        self.check()

    def _stored(self, store: ObjectStore) -> set[str]:
        with storage_errors("The store at CLSI_INDEX_URL"), suppress(FileNotFoundError):
            return {PurePosixPath(name).name for name in store.ls(f"{store.root}/{self._folder.name}", detail=False)}
        return set()

    def _upload(self, name: str) -> None:
        if self._store:
            if not (self._folder / name).exists():
                raise _removed(name)
            with storage_errors("The store at CLSI_INDEX_URL"):
                self._store.upload(self._folder / name, f"{self._folder.name}/{name}")

    def _fetch(self, path: Path, kind: type[Value]) -> Value:
        if self._store is None:
            return self._map(path, kind)
        with suppress(UnreadableIndex):
            return self._map(path, kind)
        # Asked before taking the lock, so that processes wait for an unresponsive store in parallel.
        stored = f"{self._folder.name}/{path.name}"
        size = _size(self._store, stored, self._background)
        with claim(path):
            with suppress(UnreadableIndex):
                return self._map(path, kind)
            with storage_errors("The store at CLSI_INDEX_URL, or the data folder,"), atomic_write(path) as file:
                self._store.download(stored, size, file, background=self._background)
        return self._map(path, kind)

    def _map(self, path: Path, kind: type[Value]) -> Value:
        # A large write's file goes once later writes have replaced it, but a rebuild that has mapped it can go on.
        mapped = self.mapper.files.get(path.name)
        found: Value = mapped.value if mapped else self.mapper.load(path, kind)
        if isinstance(found, _Named) and found.name != path.name:
            del self.mapper.files[path.name]
            raise UnreadableIndex("unreadable_index", f"The index file {path.name} holds another.", path.name)
        return found


@dataclass(frozen=True, eq=False)
class _Named(Generic[Value]):
    name: str
    value: Value


def writer_of(name: str) -> str:
    """The lease token of the job that saved a file."""
    return name.partition(".")[0]


def _removed(name: str) -> UnreadableIndex:
    return UnreadableIndex("unreadable_index", f"The index file {name} has been removed.", name)


def _size(store: ObjectStore, name: str, background: bool) -> int:
    with storage_errors("The store at CLSI_INDEX_URL"):
        try:
            return store.size(name, background=background)
        except FileNotFoundError as error:
            message = f"The store at CLSI_INDEX_URL has no file {name}."
            raise UnreadableIndex("unreadable_index", message, PurePosixPath(name).name) from error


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
