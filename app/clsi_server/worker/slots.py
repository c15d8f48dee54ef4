"""Which jobs a worker runs side by side.

A job waits only for jobs of its own kind and class of size. So no long job holds up a short one, and the memory
that a worker needs is little more than that of its largest job of each kind.
"""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from clsi_server.service.jobs.attempts import Work

_CLASSES = (10_000, 200_000)  # documents
# A few long documents take as much time as many short ones, so time counts as size too.
_DOCUMENTS_A_SECOND = 2_000
_MOST_AT_ONCE = {"rebuild": 4, "tune": 2}


@dataclass(frozen=True)
class _Running:
    work: Work
    started: float
    thread: threading.Thread


class Slots:
    """Only the worker's main thread may use it."""

    def __init__(self) -> None:
        self._running: list[_Running] = []
        self._ended: SimpleQueue[threading.Thread] = SimpleQueue()

    def has_room(self, work: Work) -> bool:
        same_kind = [each for each in self._running if each.work.kind == work.kind]
        return len(same_kind) < _MOST_AT_ONCE[work.kind] and not any(
            each.work.collection == work.collection
            or _size_class(each.work, time.monotonic() - each.started) == _size_class(work, 0)
            for each in same_kind
        )

    def start(self, work: Work, run: Callable[[], None]) -> None:
        def run_and_report() -> None:
            try:
                run()
            finally:
                self._ended.put(threading.current_thread())

        thread = threading.Thread(target=run_and_report, name=work.kind)
        thread.start()
        self._running.append(_Running(work, time.monotonic(), thread))

    def reap(self, seconds: float) -> bool:
        """Wait up to `seconds` for a job to end, and free its slot. False if none did."""
        try:
            ended = self._ended.get(timeout=seconds)
        except Empty:
            return False
        self._running = [each for each in self._running if each.thread is not ended]
        return True

    def close(self) -> None:
        for each in self._running:
            each.thread.join()


def _size_class(work: Work, seconds_so_far: float) -> int:
    return bisect_right(_CLASSES, max(work.documents, max(work.seconds, seconds_so_far) * _DOCUMENTS_A_SECOND))
