"""The worker's loop: queue the rebuilds that are due, start the jobs that fit, clean up, wait."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from joblib import cpu_count

from clsi_server.config import Config
from clsi_server.embedding.embedder import Embedder
from clsi_server.errors import Unavailable
from clsi_server.service.cleanup import clean_up
from clsi_server.service.jobs.attempts import Attempt, next_attempt
from clsi_server.service.jobs.embedding import BacklogEmbedder
from clsi_server.service.jobs.rebuild import rebuild
from clsi_server.service.jobs.schedule import Scheduler
from clsi_server.service.jobs.tuning import tune
from clsi_server.service.memory import is_shortage, trim_heap
from clsi_server.service.signals import ANYTHING
from clsi_server.service.storage import Storage
from clsi_server.worker.executors import check_installed, executor_at
from clsi_server.worker.slots import Slots

log = logging.getLogger(__name__)

# By a job's kind.
JOBS: dict[str, Callable[[Attempt], None]] = {"rebuild": rebuild, "tune": tune}

_NICENESS = 10
_TICK_SECONDS = 0.025
_POLL_SECONDS = 0.5
_CLEANUP_SECONDS = 60


def work(config: Config, stop: threading.Event) -> None:
    """Run jobs, at a lower priority than searches, until told to stop. Jobs under way are then handed back."""
    check_installed(config.dask_address)
    os.nice(_NICENESS)
    _ensure_temp_dir(config)
    with closing(Storage(config)) as storage, closing(Slots()) as slots:
        storage.check_schema()
        scheduler, cleanup_at, transient = Scheduler(storage), 0.0, _TransientErrors()
        if config.embedder:
            threading.Thread(target=_embed, args=(storage, stop), name="embed", daemon=True).start()
        try:
            while not stop.is_set():
                signal, wait = storage.signals.values[ANYTHING], _POLL_SECONDS
                with transient.suppressed():
                    wait = min(wait, scheduler.queue_due() or wait)
                    if attempt := next_attempt(storage, stop, slots.has_room):
                        _start(attempt, slots)
                        wait = 0
                    elif time.monotonic() > cleanup_at:
                        cleanup_at = time.monotonic() + _CLEANUP_SECONDS
                        _start_cleanup(storage)
                _pause(storage, stop, slots, signal, wait)
        finally:
            stop.set()


def _embed(storage: Storage, stop: threading.Event) -> None:
    """The worker does not wait for this thread when it stops: the embedder may take minutes to answer."""
    backlog, transient = BacklogEmbedder(storage, Embedder(storage.config, cpu_count())), _TransientErrors()
    while not stop.is_set():
        signal, until = storage.signals.values[ANYTHING], time.monotonic() + _POLL_SECONDS
        try:
            with transient.suppressed():
                if backlog.round():
                    continue
        except Exception:
            if not stop.is_set():
                log.exception("embedding failed")
            stop.wait(_CLEANUP_SECONDS)
        while time.monotonic() < until and not stop.wait(_TICK_SECONDS) and storage.signals.values[ANYTHING] == signal:
            pass


class _TransientErrors:
    """Suppresses database outages and memory shortages, and logs each once, when it begins."""

    def __init__(self) -> None:
        self._last: str | None = None

    @contextmanager
    def suppressed(self) -> Iterator[None]:
        try:
            yield
            self._last = None
        except Exception as error:
            if not (isinstance(error, Unavailable) or is_shortage(error)):
                raise
            code = error.code if isinstance(error, Unavailable) else "out_of_memory"
            if code != self._last:
                log.warning("worker waiting", extra={"cause": str(error.__cause__ or error) or code})
            self._last = code


def _ensure_temp_dir(config: Config) -> None:
    """The language identifier unpacks itself into a temporary file, and the root file system may be read-only."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        tempfile.tempdir = str(config.data_dir)


def _start(attempt: Attempt, slots: Slots) -> None:
    try:
        slots.start(attempt.work, partial(_run, attempt))
    except RuntimeError as error:  # no room for a thread
        attempt.fail(error)


def _run(attempt: Attempt) -> None:
    with _TransientErrors().suppressed():
        try:
            with attempt.running(), executor_at(attempt.storage.config.dask_address) as attempt.executor:
                JOBS[attempt.lease.kind](attempt)
        except RuntimeError as error:  # no room for the thread that keeps the lease
            attempt.fail(error)
        trim_heap()
        _start_cleanup(attempt.storage, attempt.lease.collection)


def _start_cleanup(storage: Storage, collection: int | None = None) -> None:
    """Clean up on another thread, since the object store may be slow."""

    def run() -> None:
        with _TransientErrors().suppressed():
            clean_up(storage, collection)

    threading.Thread(target=run, name="cleanup", daemon=True).start()


def _pause(storage: Storage, stop: threading.Event, slots: Slots, signal: int, seconds: float) -> None:
    """Wait until the time is up, a job has ended, or a process of this host has changed something."""
    until = time.monotonic() + seconds
    while time.monotonic() < until and not slots.reap(_TICK_SECONDS):
        if stop.is_set() or storage.signals.values[ANYTHING] != signal:
            return
