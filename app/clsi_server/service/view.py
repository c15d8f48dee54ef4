"""One process's hold on one collection: keeping its snapshot up to date, and swapping in new generations."""

import logging
import threading
import time
from dataclasses import dataclass

from sqlalchemy import Connection

from clsi_server.errors import Unavailable, UnreadableIndex
from clsi_server.service.mapping import Stamp
from clsi_server.service.memory import let_go_soon
from clsi_server.service.signals import slot_of
from clsi_server.service.state import State, empty_state, extended, published_state, source_of
from clsi_server.service.storage import Storage
from clsi_server.store import collections
from clsi_server.store.collections import Collection

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


@dataclass(frozen=True)
class Trouble:
    """A generation that could not be loaded. Meanwhile the one before it serves, or else keywords alone."""

    source: str
    cause: str
    retry_at: float
    lost: frozenset[str]  # the generations, since the last good one, of which no good copy existed


class View:
    """It follows a name, so after a swap of names or a drop it holds another collection, or none."""

    def __init__(self, storage: Storage, name: str) -> None:
        self.name = name
        self.state: State | None = None
        self.trouble: Trouble | None = None
        self.used = True
        self._storage = storage
        self._signals, self._slot = storage.signals.values, slot_of(name)
        self._seen: int | None = None  # the signal that `state` answers; always set after it
        self._removed: str | None = None  # a generation that still serves, though its file has gone
        self._swapping = threading.Lock()  # taken before `_extending`, never after
        self._extending = threading.Lock()

    def current(self) -> State | None:
        """The state, if no process of this host has changed the collection since. Takes no lock and does no I/O."""
        return self.state if self._seen == self._signals[self._slot] else None

    def catch_up(self) -> State:
        """The state after every write acknowledged on this host; while the database is down, the last one."""
        signal = self._signals[self._slot]
        try:
            return self.refresh(trust_signal=True)
        except Unavailable as error:
            with self._extending:
                # A database that is only busy has newer writes, which a retry will get.
                if self.state is None or error.code == "database_busy":
                    raise
                self._seen = signal
                return self.state

    def refresh(self, *, trust_signal: bool = False) -> State:
        """The state after every committed write."""
        while True:
            with self._extending:
                state = (trust_signal and self.current()) or self._extend(self.state)
            if state:
                return state
            self.swap()

    def wants_swap(self) -> bool:
        return self.state is None or self._wants(self.state, self.state.collection)

    def swap(self) -> None:
        """Load the published generation and make the tail anew under it. Requests meanwhile use the old one."""
        with self._swapping:
            old = self.state
            if (state := self._prepare()) is None:
                return
            if state.collection.generation and state.source == state.collection.generation.name:
                self._storage.signals.announce(self.name, state.source)
            with self._extending:
                self._extend(state)
        if old is not None:
            let_go_soon(old)

    def check_files(self) -> None:
        """Stop serving from a file that was written over, and look again for a generation that was removed."""
        if (state := self.state) is None:
            return
        for stamp in state.files:
            if stamp.is_overwritten():
                with self._extending:
                    if self.state and stamp in self.state.files:
                        self.state = None
            elif stamp.path.name == state.source and Stamp.of(stamp.path) != stamp:
                self._removed = state.source

    def _prepare(self) -> State | None:
        """The state to swap in, if there is a better one than ours."""
        with self._storage.database.reading() as connection:
            collection = self._record(connection)
        if (old := self.state) and not self._wants(old, collection):
            return None
        if (start := self._load(collection) or (None if old else empty_state(collection))) is None:
            return None
        with self._storage.database.reading() as connection:
            return extended(connection, self._storage, start, self._record(connection))

    def _extend(self, state: State | None) -> State | None:
        """None where a swap must come first."""
        if state is None:
            return None
        signal = self._signals[self._slot]
        with self._storage.database.reading() as connection:
            collection = self._record(connection)
            if collection.id == state.collection.id and self._must_swap(state, collection):
                return None
            self.state = state = extended(connection, self._storage, state, collection)
        self._seen = signal
        return state

    def _wants(self, state: State, collection: Collection) -> bool:
        source, trouble = source_of(collection), self.trouble
        resting = trouble is not None and trouble.source == source and time.monotonic() < trouble.retry_at
        return (state.source != source or self._removed == source) and not resting

    def _must_swap(self, state: State, collection: Collection) -> bool:
        """A request waits for a generation only if it is empty, or if another process already serves from it."""
        source, trouble = source_of(collection), self.trouble
        if state.source == source or (trouble and trouble.source == source):
            return False
        return collection.generation is None or self._storage.signals.is_announced(source)

    def _record(self, connection: Connection) -> Collection:
        if (collection := collections.find(connection, self.name)) is None:
            self.state = self.trouble = None
            raise collections.missing(self.name)
        return collection

    def _load(self, collection: Collection) -> State | None:
        started, source, before = time.monotonic(), source_of(collection), self.trouble
        try:
            state = published_state(self._storage, collection)
        except Unavailable as error:
            lost = before.lost if before else frozenset()
            if isinstance(error, UnreadableIndex):
                lost |= {source}
            pause = _RETRY_SECONDS + min(10 * (time.monotonic() - started), 10)
            self.trouble = Trouble(source, error.message, time.monotonic() + pause, lost)
            if before is None or before.source != source:
                log.warning("generation not loaded", extra={"collection": self.name, "cause": error.message})
            return None
        self.trouble = self._removed = None
        return state
