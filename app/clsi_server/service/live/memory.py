"""Recognising a shortage of memory, and handing freed memory back to the system."""

import ctypes
import errno
import threading
from contextlib import suppress

from clsi_server.errors import OutOfMemory

# What Python says when there is no room for a thread's stack, for a lock, or for a library that it imports late.
_SHORTAGES = ("can't start new thread", "can't allocate lock", "failed to map segment")

# glibc keeps what large arrays freed, in case it is wanted again. Other C libraries have no such call, or need.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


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


def give_back() -> None:
    if _trim:
        _trim(0)


def let_go_soon(value: object) -> None:
    """Hold on to a value until requests have done with it, and free it on a thread of its own.

    Unmapping a large file that has been removed takes whoever held it last most of a second.
    """
    held = [value]

    def let_go() -> None:
        held.clear()
        give_back()

    timer = threading.Timer(0.5, let_go)
    timer.daemon = True
    with suppress(RuntimeError):  # With no room for a thread, its last user frees it.
        timer.start()
