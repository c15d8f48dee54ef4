"""Handing freed memory back to the system."""

import ctypes
import threading

# glibc keeps what large arrays freed, in case it is wanted again. Other C libraries have no such call, or need.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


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
    timer.start()
