"""Handing freed memory back to the system."""

import ctypes

# glibc keeps what large arrays freed, in case it is wanted again. Other C libraries have no such call, or need.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def give_back() -> None:
    if _trim:
        _trim(0)
