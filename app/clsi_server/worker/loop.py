"""The worker's round: queue what is due, run a job, tidy up, wait."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing

from clsi_server.config import Config
from clsi_server.errors import Unavailable
from clsi_server.service.attempts import Attempt, next_attempt
from clsi_server.service.judging import tune
from clsi_server.service.memory import give_back
from clsi_server.service.rebuild import rebuild
from clsi_server.service.schedule import Scheduler
from clsi_server.service.signals import ANYTHING
from clsi_server.service.storage import Storage
from clsi_server.service.sweeping import tidy
from clsi_server.worker.executors import check_installed, executor_at

log = logging.getLogger(__name__)

# By a job's kind.
JOBS: dict[str, Callable[[Attempt], None]] = {"rebuild": rebuild, "tune": tune}

_NICENESS = 10
_TICK_SECONDS = 0.025
_POLL_SECONDS = 0.5
_TIDY_SECONDS = 60


def work(config: Config, stop: threading.Event) -> None:
    """Run jobs, at a lower priority than searches, until told to stop. A job under way is then handed back."""
    check_installed(config.dask_address)
    os.nice(_NICENESS)
    _ensure_scratch(config)
    with closing(Storage(config)) as storage:
        storage.check_schema()
        scheduler, tidy_at, trouble = Scheduler(storage), 0.0, None
        while not stop.is_set():
            signal, wait = storage.signals.values[ANYTHING], _POLL_SECONDS
            try:
                wait = min(wait, scheduler.queue_due() or wait)
                if attempt := next_attempt(storage, stop):
                    _run(attempt)
                    wait = 0
                elif time.monotonic() > tidy_at:
                    tidy_at = time.monotonic() + _TIDY_SECONDS
                    tidy(storage)
                trouble = None
            except Unavailable as error:
                if error.code != trouble:
                    log.warning("worker waiting", extra={"cause": str(error.__cause__ or error)})
                trouble = error.code
            _pause(storage, stop, signal, wait)


def _ensure_scratch(config: Config) -> None:
    """The language identifier unpacks itself into a temporary file, and the root file system may be read-only."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        tempfile.tempdir = str(config.data_dir)


def _run(attempt: Attempt) -> None:
    with attempt.running(), executor_at(attempt.storage.config.dask_address) as attempt.executor:
        JOBS[attempt.lease.kind](attempt)
    give_back()
    tidy(attempt.storage, attempt.lease.collection)


def _pause(storage: Storage, stop: threading.Event, signal: int, seconds: float) -> None:
    """Until the time is up, or a process of this host has changed something."""
    until = time.monotonic() + seconds
    while time.monotonic() < until and not stop.wait(_TICK_SECONDS) and storage.signals.values[ANYTHING] == signal:
        pass
