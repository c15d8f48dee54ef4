"""One attempt at a job: taking it, keeping its lease, and recording how it ended."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from clsi_server.errors import InvalidInput, ServiceError, Unavailable
from clsi_server.responses import Proposal, Rebuilt
from clsi_server.service.memory import is_shortage
from clsi_server.service.storage import Storage
from clsi_server.store import collections, jobs
from clsi_server.store.collections import Collection
from clsi_server.store.jobs import Lease, Work

__all__ = ["MERGE", "Attempt", "Interrupted", "Work", "next_attempt"]

log = logging.getLogger(__name__)

_REPORT_SECONDS = 0.25
# The input of a rebuild that keeps the basis, and only merges the tail into the generation.
MERGE: dict[str, object] = {"merge": True}


class Interrupted(Exception):
    """The job was cancelled or has passed to another worker, or this worker is stopping."""


class Attempt:
    """What a job's function works with. It ends by calling `succeed`, in the transaction that stores its outcome."""

    def __init__(self, storage: Storage, lease: Lease, work: Work, stop: threading.Event) -> None:
        self.storage, self.lease, self.work = storage, lease, work
        self.executor: Executor | None = None  # None is a thread a core
        self._stop = stop
        self._done, self._lost = threading.Event(), threading.Event()
        self._stage = "starting", 0.0

    def progress(self, stage: str, fraction: float) -> None:
        """Record the progress. Raises `Interrupted` if the lease is lost or the worker is stopping."""
        self._stage = stage, fraction
        if self._lost.is_set() or self._stop.is_set():
            raise Interrupted

    def collection(self, connection: Connection, *, lock: bool = False) -> Collection:
        if (collection := collections.numbered(connection, self.lease.collection, lock=lock)) is None:
            raise Interrupted
        return collection

    def succeed(self, connection: Connection, result: Rebuilt | Proposal) -> None:
        """Raises, and so undoes the transaction, unless the lease is still ours."""
        if not jobs.succeed(connection, self.lease, result):
            raise Interrupted

    def fail(self, error: Exception) -> None:
        """Record the error as the attempt's end."""
        traceback.clear_frames(error.__traceback__)  # They hold the job's arrays, and recording takes memory too.
        expected = isinstance(error, ServiceError) or is_shortage(error)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        if is_shortage(error):
            cause = (
                f"The worker ran out of memory during the stage {self._stage[0]!r}. "
                "Give it more, or make the collection smaller."
            )
        log.error("job failed", extra=self._log_fields() | {"cause": cause}, exc_info=None if expected else error)
        with self.storage.database.writing() as connection:
            jobs.fail(connection, self.lease, cause, retry=not isinstance(error, InvalidInput))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the lease during the block, and record whatever it raises."""
        log.info("job started", extra=self._log_fields())
        started, heartbeat = time.monotonic(), threading.Thread(target=self._renew_lease, name="lease")
        heartbeat.start()
        try:
            yield
            log.info("job succeeded", extra=self._log_fields() | {"seconds": round(time.monotonic() - started, 3)})
        except Interrupted:
            log.info("job interrupted", extra=self._log_fields())
            with self.storage.database.writing() as connection:
                jobs.release(connection, self.lease)
        except Exception as error:
            self.fail(error)
        finally:
            self._done.set()
            heartbeat.join()

    def _log_fields(self) -> dict[str, object]:
        fields = {"job": self.lease.job, "kind": self.lease.kind, "attempt": self.lease.attempt}
        return fields | MERGE if self.lease.input == MERGE else fields

    def _renew_lease(self) -> None:
        seconds = self.storage.config.lease_seconds
        reported, renewed_at = self._stage, time.monotonic()
        while not self._done.wait(_REPORT_SECONDS):
            if self._stage != reported or time.monotonic() - renewed_at > seconds / 4:
                # While the database is down nobody else can take the job either.
                with suppress(Unavailable, MemoryError), self.storage.database.writing() as connection:
                    reported, renewed_at = self._stage, time.monotonic()
                    if not jobs.renew(connection, self.lease, seconds, *reported):
                        self._lost.set()


def next_attempt(
    storage: Storage, stop: threading.Event, fits: Callable[[Work], bool] = lambda _: True
) -> Attempt | None:
    # Read first, so that an idle worker never takes the write lock.
    with storage.database.reading() as connection:
        if not (free := jobs.free(connection, fits)):
            return None
    with storage.database.writing() as connection:
        lease = jobs.claim(connection, free, storage.config.lease_seconds)
    return Attempt(storage, lease, free[lease.job], stop) if lease else None
