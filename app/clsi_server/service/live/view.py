"""One collection as one process has it open: keeping its snapshot up to date, and swapping in new generations."""

import logging
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from clsi_server.errors import NotFound, OutOfMemory, Unavailable, UnreadableIndex
from clsi_server.service.files.generations import writer_of
from clsi_server.service.files.mapping import Stamp
from clsi_server.service.live.neural import NeuralFollower
from clsi_server.service.live.state import State, empty_state, extended, published_state, source_of
from clsi_server.service.memory import free_in_background, is_shortage, trim_heap
from clsi_server.service.signals import slot_of
from clsi_server.service.storage import Storage
from clsi_server.store import collections
from clsi_server.store.collections import Collection

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
# Work that ran out of memory, or met a bug, will probably do so again. It waits 20 times as long as it took.
_BACKOFF_FACTOR, _LONGEST_BACKOFF_SECONDS = 20, 60
_TOO_LARGE = (
    "This process ran out of memory while loading a collection. Nothing is lost: give the service more memory, or "
    "export the collection, delete documents from it by id, or drop it."
)


@dataclass(frozen=True)
class LoadFailure:
    """A generation that could not be loaded. Meanwhile the one before it serves, or else keywords alone."""

    source: str
    cause: str
    retry_at: float
    lost: frozenset[str]  # the generations, since the last good one, of which no good copy existed


@dataclass(frozen=True)
class _CatchUpFailure:
    """The last attempt to catch up, where it failed."""

    error: Unavailable | None  # what requests are told meanwhile; with None they try for themselves
    version: int  # the view's, when the attempt began
    retry_at: float


class View:
    """The latest state of the collection with this name. After a swap of names or a drop, that is another, or none.

    The view's version changes with each signal for the name, and when the watcher invalidates it. A state is served
    only at the version that it was read at. After that, the view catches up with the database, or raises.
    """

    def __init__(self, storage: Storage, name: str) -> None:
        self.name = name
        self.state: State | None = None
        self.load_failure: LoadFailure | None = None
        self.used = True
        self._storage = storage
        self._signals, self._slot = storage.signals.values, slot_of(name)
        self._invalidations = 0  # changes that the watcher found by polling
        self._seen: int | None = None  # the version at which `state` was read; always set after it
        self._failure: _CatchUpFailure | None = None
        self._removed: str | None = None  # a generation that still serves, though a file of it has gone
        self._neural, self._vectors_at = NeuralFollower(storage), 0.0
        self._swapping = threading.Lock()  # taken before `_extending`, never after
        self._extending = threading.Lock()

    def current(self) -> State | None:
        """The state, if nothing has changed since it was read. Takes no lock and does no I/O."""
        return self.state if self._seen == self._version() else None

    def invalidate(self) -> None:
        """Serve nothing more until the database has been read again. Only the watcher's thread may call this."""
        self._invalidations += 1

    def is_behind(self, record: Collection) -> bool:
        """Whether the record has writes or settings that the state lacks."""
        if (state := self.state) is None or state.collection.id != record.id:
            return True
        ours = state.collection
        return record.revision >= ours.revision and (record.token, record.settings) != (ours.token, ours.settings)

    def is_backing_off(self) -> bool:
        """Whether catching up failed a moment ago, so that the background should leave it to requests.

        A new write ends the back-off, except after running out of memory: each such try endangers the whole process.
        """
        failure, now = self._failure, time.monotonic()
        return bool(failure and now < failure.retry_at and (self.shortage() or failure.version == self._version()))

    def shortage(self) -> OutOfMemory | None:
        """The error that requests get, if the collection does not fit in memory."""
        failure = self._failure
        if failure and isinstance(failure.error, OutOfMemory) and self.current() is None:
            return OutOfMemory(message=failure.error.message)
        return None

    def refresh(self, *, trust_signal: bool = False) -> State:
        """The state after every committed write, or with `trust_signal` those that this process has heard of."""
        asked_at = time.monotonic()
        while True:
            with self._extending:
                if trust_signal and (state := self.current()):
                    return state
                with self._attempt(asked_at):
                    state = self._extend(self.state)
            if state:
                return state
            self.swap()

    def wants_swap(self) -> bool:
        return self.state is None or self._wants(self.state, self.state.collection)

    def swap(self, *, background: bool = False) -> None:
        """Load the published generation and make the tail anew under it. Requests meanwhile use the old one."""
        asked_at = time.monotonic()
        with self._swapping, self._attempt(asked_at):
            old = self.state
            if (state := self._prepare(background)) is None:
                return
            if state.collection.generation and state.source == state.collection.generation.name:
                self._storage.signals.announce(self.name, state.source)
            with self._extending:
                self._extend(state)
        if old is not None:
            free_in_background(old)

    def wants_vectors(self) -> bool:
        return self._neural.is_behind and time.monotonic() >= self._vectors_at

    def load_vectors(self) -> None:
        """Take in the neural vectors that were too many for a request to wait for. It uses a fifth of the time."""
        started = time.monotonic()
        try:
            if state := self.state:
                self._neural.complete(state)
            self.refresh()
        except BaseException:
            self._vectors_at = _backoff_end(started)
            raise
        self._vectors_at = started + 5 * (time.monotonic() - started)

    def check_files(self) -> None:
        """Stop serving from a file that was written over, and look again for a generation that was removed."""
        if (state := self.state) is None:
            return
        for stamp in state.files:
            if stamp.is_overwritten():
                with self._extending:
                    if self.state and stamp in self.state.files:
                        self.state = None
            elif stamp in state.mapped and Stamp.of(stamp.path) != stamp:
                self._removed = state.source

    def _version(self) -> int:
        return self._signals[self._slot] + self._invalidations

    @contextmanager
    def _attempt(self, asked_at: float) -> Iterator[None]:
        """Record how the block fails. Callers that were waiting for it, or come during its back-off, get its error."""
        failure, version, started = self._failure, self._version(), time.monotonic()
        if failure and failure.error and failure.version == version and asked_at < failure.retry_at:
            raise type(failure.error)(failure.error.code, failure.error.message)
        try:
            yield
        except NotFound:
            self._failure = None
            raise
        except Exception as error:
            if is_shortage(error):
                if self.shortage() is None:
                    log.error("out of memory", extra={"collection": self.name})
                self._failure = _CatchUpFailure(OutOfMemory(message=_TOO_LARGE), version, _backoff_end(started))
                traceback.clear_frames(error.__traceback__)  # They hold what was half made.
                trim_heap()
                raise OutOfMemory(message=_TOO_LARGE) from None
            if isinstance(error, Unavailable):
                self._failure = _CatchUpFailure(Unavailable(error.code, error.message), version, time.monotonic())
            else:
                self._failure = _CatchUpFailure(None, version, _backoff_end(started))
            raise

    def _prepare(self, background: bool) -> State | None:
        """The state to swap in, if there is a better one than ours."""
        started = time.monotonic()
        with self._storage.database.reading() as connection:
            collection = self._record(connection)
        if (old := self.state) and not self._wants(old, collection):
            return None
        try:
            if (start := self._load(collection, background) or (None if old else empty_state(collection))) is None:
                return None
            with self._storage.database.reading() as connection:
                state = extended(connection, self._storage, start, self._record(connection))
            if state and old and old.neural:
                self._neural.complete(state)  # so that no document loses its vector in the swap
            return state
        except Exception as error:
            if old is None or not is_shortage(error):
                raise
            self._note_load_failure(source_of(collection), OutOfMemory(), _backoff_end(started))
            return None

    def _extend(self, state: State | None) -> State | None:
        """Add the latest writes to the state, and serve it. Returns None if a generation must be swapped in first."""
        if state is None:
            return None
        version = self._version()
        with self._storage.database.reading() as connection:
            collection = self._record(connection)
            if collection.id == state.collection.id and self._must_swap(state, collection):
                return None
            try:
                state = extended(connection, self._storage, state, collection)
                self.state = state = state and self._neural.attach(connection, state)
            except Exception as error:
                self._seen = None
                if is_shortage(error):
                    self.state = None  # It cannot serve, and a later generation may fit where its tail does not.
                raise
        self._seen, self._failure = version, None
        return state

    def _wants(self, state: State, collection: Collection) -> bool:
        source, failure = source_of(collection), self.load_failure
        backing_off = failure is not None and failure.source == source and time.monotonic() < failure.retry_at
        return (state.source != source or self._removed == source) and not backing_off

    def _must_swap(self, state: State, collection: Collection) -> bool:
        """A request waits for a generation only if it is empty, or if another process already serves from it."""
        source, load_failure = source_of(collection), self.load_failure
        if state.source == source or (load_failure and load_failure.source == source):
            return False
        return collection.generation is None or self._storage.signals.is_announced(source)

    def _record(self, connection: Connection) -> Collection:
        if (collection := collections.find(connection, self.name)) is None:
            self.state = self.load_failure = None
            raise collections.missing(self.name)
        return collection

    def _load(self, collection: Collection, background: bool) -> State | None:
        started = time.monotonic()
        try:
            state = published_state(self._storage, collection, self.state, background=background)
        except Unavailable as error:
            pause = _RETRY_SECONDS + min(10 * (time.monotonic() - started), 10)
            self._note_load_failure(source_of(collection), error, time.monotonic() + pause)
            return None
        self.load_failure = self._removed = None
        return state

    def _note_load_failure(self, source: str, error: Unavailable, retry_at: float) -> None:
        before = self.load_failure
        lost = before.lost if before else frozenset()
        if isinstance(error, UnreadableIndex):
            # A file that an earlier job wrote says nothing of whether this process can read what the worker writes now.
            is_own = writer_of(error.file) == writer_of(source)
            lost = (lost if is_own else frozenset()) | {source}
        self.load_failure = LoadFailure(source, error.message, retry_at, lost)
        if before is None or before.source != source:
            log.warning("generation not loaded", extra={"collection": self.name, "cause": error.message})


def _backoff_end(started: float) -> float:
    now = time.monotonic()
    return now + min(_RETRY_SECONDS + _BACKOFF_FACTOR * (now - started), _LONGEST_BACKOFF_SECONDS)
