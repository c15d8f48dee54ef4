"""What an API process does in the background, so that requests need not: catching up, swapping and closing."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from clsi_server.errors import NotFound, Unavailable
from clsi_server.service.cleanup import remove_unused
from clsi_server.service.live.keyring import Keyring
from clsi_server.service.live.state import State, source_of
from clsi_server.service.live.view import View
from clsi_server.service.memory import Pool, is_shortage, trim_heap
from clsi_server.service.storage import Storage
from clsi_server.store import collections
from clsi_server.store.collections import Collection

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_POLL_SECONDS = 0.5
_CLEANUP_SECONDS = 30
_BACKOFF_SECONDS = 0.5
# New documents on the same subjects score 0.6 to 0.95, so less means other subjects.
_DRIFTED = 0.5
_DRIFTED_SHARE = 0.01


@dataclass
class _Watch:
    used_at: float = field(default_factory=time.monotonic)
    lost_at: float = 0  # when we last asked for an unreadable generation to be replaced
    record: Collection | None = None  # as the last poll read it
    awaited: Collection | None = None  # that record, if the view was behind it
    catching_up: Future[bool] | None = None
    swapping: Future[bool] | None = None
    loading_vectors: Future[bool] | None = None


class Watcher:
    def __init__(self, storage: Storage, views: dict[str, View], keyring: Keyring) -> None:
        self._storage, self._views, self._keyring = storage, views, keyring
        self._watches: dict[View, _Watch] = {}
        self._database_up = True
        # Two pools, so that a slow download holds up no catching up.
        self._catch_up_pool, self._swap_pool = Pool(2, "catch-up"), Pool(2, "swap")
        self._polled_at = self._cleaned_at = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        for pool in (self._catch_up_pool, self._swap_pool):
            pool.shutdown(cancel_futures=True)

    def _run(self) -> None:
        while not self._stop.wait(_TICK_SECONDS):
            if not _try(self._round):
                self._stop.wait(_BACKOFF_SECONDS)

    def _round(self) -> None:
        self._watches = {view: self._watches.get(view) or _Watch() for view in list(self._views.values())}
        if time.monotonic() - self._polled_at >= _POLL_SECONDS - _TICK_SECONDS:
            self._polled_at = time.monotonic()
            self._poll()
        self._tick()
        if time.monotonic() - self._cleaned_at >= _CLEANUP_SECONDS:
            self._cleaned_at = time.monotonic()
            self._swap_pool.submit(_try, partial(remove_unused, self._storage, self._storage.generations.local))

    def _tick(self) -> None:
        for view, watch in self._watches.items():
            if view.state and self._database_up:
                if view.current() is None:
                    self._catch_up(view, watch)
                if view.wants_swap() and _idle(watch.swapping) and not view.is_backing_off():
                    watch.swapping = self._swap_pool.submit(_try, partial(view.swap, background=True))
                if view.wants_vectors() and _idle(watch.loading_vectors):
                    watch.loading_vectors = self._swap_pool.submit(_try, view.load_vectors)

    def _catch_up(self, view: View, watch: _Watch) -> None:
        if _idle(watch.catching_up) and not view.is_backing_off():
            watch.catching_up = self._catch_up_pool.submit(_try, view.refresh)

    def _poll(self) -> None:
        """Read the database for changes that send no signal: other hosts', and those of a process that died."""
        # A view has from one poll to the next to catch up in the background. After that, requests wait for it or fail.
        for view, watch in self._watches.items():
            if watch.awaited and view.is_behind(watch.awaited):
                view.invalidate()
            watch.awaited = None
        if (records := self._read()) is None:
            return  # and close nothing, since nothing could be opened again
        for view, watch in self._watches.items():
            if (record := records.get(view.name)) is None:
                view.invalidate()
            elif record != watch.record and view.is_behind(record):
                watch.awaited = record
            watch.record = record
            view.check_files()
        for view, watch in self._watches.items():
            state = view.state
            if state is None or state.collection != watch.record:
                self._catch_up(view, watch)
            if state and not state.collection.stale and (_has_drifted(state) or self._is_lost(view, state, watch)):
                self._swap_pool.submit(_try, partial(self._mark_stale, state.collection))
        self._close_unused(records)

    def _read(self) -> dict[str, Collection] | None:
        try:
            with self._storage.database.reading(urgent=True) as connection:
                self._keyring.check(connection)
                records = collections.listing(connection, [view.name for view in self._watches])
        except Exception as error:
            if not isinstance(error, Unavailable) or error.code in ("database_busy", "out_of_memory"):
                # The database is up, so other hosts may be deleting documents and revoking keys.
                self._keyring.invalidate()
                for view in self._watches:
                    view.invalidate()
                raise
            if self._database_up:
                log.error("database down", extra={"cause": str(error.__cause__ or error)})
            self._database_up = False
            return None
        if not self._database_up:
            log.info("database back")
        self._database_up = True
        return {record.name: record for record in records}

    def _is_lost(self, view: View, state: State, watch: _Watch) -> bool:
        """Whether to ask for a rebuild because the generation is unreadable. Each repeat waits twice as long."""
        load_failure = view.load_failure
        if load_failure is None or source_of(state.collection) not in load_failure.lost:
            return False
        if len(load_failure.lost) > 1 and time.monotonic() - watch.lost_at < 5 * 2 ** (len(load_failure.lost) - 1):
            return False
        watch.lost_at = time.monotonic()
        return True

    def _mark_stale(self, seen: Collection) -> None:
        with self._storage.changing(seen.name) as connection:
            collection = collections.numbered(connection, seen.number, lock=True)
            if collection and collection.generation == seen.generation:
                collections.update(connection, collection, stale=True)

    def _close_unused(self, records: dict[str, Collection]) -> None:
        """Close idle views. One whose generation failed to load stays open, so that /ready goes on reporting it."""
        config, now = self._storage.config, time.monotonic()
        for view, watch in self._watches.items():
            if view.used:
                view.used, watch.used_at = False, now
        recent_first = sorted(self._watches.items(), key=lambda item: -item[1].used_at)
        closed = False
        for place, (view, watch) in enumerate(recent_first):
            unused = place >= config.open_collections or now - watch.used_at > config.idle_seconds
            if (unused and view.load_failure is None) or (view.state is None and view.name not in records):
                self._views.pop(view.name, None)
                del self._watches[view]
                closed = closed or view.state is not None
        if closed:
            self._swap_pool.submit(trim_heap)


def _has_drifted(state: State) -> bool:
    collection, snapshot = state.collection, state.snapshot
    if not collection.settings.auto_reindex or collection.generation is None or state.source != source_of(collection):
        return False
    if not snapshot.model.documents and collection.generation.documents:
        return False  # it was merged during a first upload, whose rebuild is due anyway
    return state.pending >= _DRIFTED_SHARE * snapshot.documents and snapshot.drift < _DRIFTED


def _idle(task: Future[bool] | None) -> bool:
    return task is None or task.done()


def _try(task: Callable[[], object]) -> bool:
    """Run the task, and return whether it succeeded. Outages and dropped collections are left for the poll."""
    try:
        task()
    except (NotFound, Unavailable):
        return False
    except Exception as error:
        log.error("background work failed", exc_info=not is_shortage(error), extra={"cause": repr(error)})
        return False
    return True
