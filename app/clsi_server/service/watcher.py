"""What an API process does in the background, so that requests need not: catching up, swapping and closing."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from clsi_server.errors import NotFound, Unavailable
from clsi_server.service import sweeping
from clsi_server.service.keyring import Keyring
from clsi_server.service.memory import give_back
from clsi_server.service.state import State, source_of
from clsi_server.service.storage import Storage
from clsi_server.service.view import View
from clsi_server.store import collections
from clsi_server.store.collections import Collection

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_POLL_SECONDS = 0.5
_SWEEP_SECONDS = 30
# New documents on the same subjects score 0.6 to 0.95, so less means other subjects.
_DRIFTED = 0.5
_DRIFTED_SHARE = 0.01


@dataclass
class _Watch:
    used_at: float = field(default_factory=time.monotonic)
    lost_at: float = 0  # when we last asked for an unreadable generation to be replaced
    catching_up: Future[None] | None = None
    swapping: Future[None] | None = None


class Watcher:
    def __init__(self, storage: Storage, views: dict[str, View], keyring: Keyring) -> None:
        self._storage, self._views, self._keyring = storage, views, keyring
        self._watches: dict[View, _Watch] = {}
        self._database_up = True
        # Apart, so that a slow download holds up no catching up.
        self._catchers, self._swappers = ThreadPoolExecutor(2, "catch-up"), ThreadPoolExecutor(2, "swap")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        for pool in (self._catchers, self._swappers):
            pool.shutdown(cancel_futures=True)

    def _run(self) -> None:
        polled_at = swept_at = time.monotonic()
        while not self._stop.wait(_TICK_SECONDS):
            self._watches = {view: self._watches.get(view) or _Watch() for view in list(self._views.values())}
            _guarded(self._tick)
            if time.monotonic() - polled_at >= _POLL_SECONDS - _TICK_SECONDS:
                polled_at = time.monotonic()
                _guarded(self._poll)
            if time.monotonic() - swept_at >= _SWEEP_SECONDS:
                swept_at = time.monotonic()
                self._swappers.submit(_guarded, self._sweep)

    def _tick(self) -> None:
        for view, watch in self._watches.items():
            if view.state and self._database_up:
                if view.current() is None:
                    self._catch_up(view, watch)
                if view.wants_swap() and _idle(watch.swapping):
                    watch.swapping = self._swappers.submit(_guarded, view.swap)

    def _catch_up(self, view: View, watch: _Watch) -> None:
        if _idle(watch.catching_up):
            watch.catching_up = self._catchers.submit(_guarded, view.refresh)

    def _poll(self) -> None:
        """The database tells of what other hosts did, and of a write whose process died before it could signal."""
        if (records := self._read()) is None:
            return  # and close nothing, since nothing could be opened again
        for view, watch in self._watches.items():
            view.check_files()
            state = view.state
            if state is None or state.collection != records.get(view.name):
                self._catch_up(view, watch)
            if state and not state.collection.stale and (_has_drifted(state) or self._is_lost(view, state, watch)):
                self._swappers.submit(_guarded, partial(self._mark_stale, state.collection))
        self._close_unused(records)

    def _read(self) -> dict[str, Collection] | None:
        try:
            self._keyring.check()
            with self._storage.database.reading() as connection:
                records = collections.listing(connection, [view.name for view in self._watches])
        except Unavailable as error:
            if self._database_up:
                log.error("database down", extra={"cause": str(error.__cause__ or error)})
            self._database_up = False
            return None
        if not self._database_up:
            log.info("database back")
        self._database_up = True
        return {record.name: record for record in records}

    def _is_lost(self, view: View, state: State, watch: _Watch) -> bool:
        """Where one rebuild did not help, more seldom will, so each further one waits twice as long."""
        trouble = view.trouble
        if trouble is None or source_of(state.collection) not in trouble.lost:
            return False
        if len(trouble.lost) > 1 and time.monotonic() - watch.lost_at < 5 * 2 ** (len(trouble.lost) - 1):
            return False
        watch.lost_at = time.monotonic()
        return True

    def _mark_stale(self, seen: Collection) -> None:
        with self._storage.changing(seen.name) as connection:
            collection = collections.numbered(connection, seen.number, lock=True)
            if collection and collection.generation == seen.generation:
                collections.update(connection, collection, stale=True)

    def _close_unused(self, records: dict[str, Collection]) -> None:
        """A view in trouble stays, because it is why the process is not ready."""
        config, now = self._storage.config, time.monotonic()
        for view, watch in self._watches.items():
            if view.used:
                view.used, watch.used_at = False, now
        recent_first = sorted(self._watches.items(), key=lambda item: -item[1].used_at)
        closed = False
        for place, (view, watch) in enumerate(recent_first):
            unused = place >= config.open_collections or now - watch.used_at > config.idle_seconds
            if (unused and view.trouble is None) or (view.state is None and view.name not in records):
                self._views.pop(view.name, None)
                del self._watches[view]
                closed = closed or view.state is not None
        if closed:
            self._swappers.submit(give_back)

    def _sweep(self) -> None:
        sweeping.sweep(self._storage, self._storage.generations.local)


def _has_drifted(state: State) -> bool:
    collection, snapshot = state.collection, state.snapshot
    if not collection.settings.auto_reindex or collection.generation is None or state.source != source_of(collection):
        return False
    return state.pending >= _DRIFTED_SHARE * snapshot.documents and snapshot.drift < _DRIFTED


def _idle(task: Future[None] | None) -> bool:
    return task is None or task.done()


def _guarded(chore: Callable[[], object]) -> None:
    """Whatever fails is tried again at a later tick. The poll reports an outage, and closes a dropped collection."""
    try:
        with suppress(NotFound, Unavailable):
            chore()
    except Exception:
        log.exception("background work failed")
