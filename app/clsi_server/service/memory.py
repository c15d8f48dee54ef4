"""Recognising a shortage of memory, working on through one, and handing freed memory back to the system."""

import ctypes
import errno
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

from clsi_server.errors import OutOfMemory

# What Python says when there is no room for a thread's stack, for a lock, or for a library that it imports late.
_SHORTAGES = ("can't start new thread", "can't allocate lock", "failed to map segment")

# glibc keeps what large arrays freed, in case it is wanted again. Other C libraries have no such call, or need.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def is_shortage(error: BaseException | None) -> bool:
    """Whether the error, or one that caused it, means that memory ran out."""
    if error is None:
        return False
    return (
        isinstance(error, MemoryError | OutOfMemory)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError | ImportError) and any(words in str(error) for words in _SHORTAGES))
        or is_shortage(error.__cause__)
    )


def trim_heap() -> None:
    """Return freed memory to the operating system."""
    if _trim:
        _trim(0)


def free_in_background(value: object) -> None:
    """Keep a reference to the value for half a second, so that a background thread frees it and not a request.

    Unmapping a large file that has been removed can take most of a second.
    """
    held = [value]

    def free() -> None:
        held.clear()
        trim_heap()

    timer = threading.Timer(0.5, free)
    timer.daemon = True
    with suppress(RuntimeError):  # With no room for a thread, its last user frees it.
        timer.start()


class Pool(ThreadPoolExecutor):
    """The first thread starts at once. If memory is too short for another, work waits for the threads that exist."""

    def __init__(self, threads: int, name: str) -> None:
        super().__init__(threads, name)
        super().submit(lambda: None)

    def submit(
        self, fn: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Result]:
        outcome: Future[Result] = Future()

        def run() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    outcome.set_exception(error)

        try:
            super().submit(run)
        except RuntimeError as error:
            # The executor queues the work before it starts a thread, so the work still runs, and sets `outcome`.
            if not is_shortage(error):
                raise
        return outcome
