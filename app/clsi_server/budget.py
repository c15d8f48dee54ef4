"""The time that a request may take on the thread where it runs.

A search starts on the event loop, where it may take a few milliseconds. Before each step whose size the caller or
the data decide, it calls `spend` with a bound on that step's time. If the step does not fit, `spend` raises and the
search starts again on a thread. There `spend` raises once the caller has left. Steps must therefore change nothing.
"""

import math
import threading
from time import perf_counter_ns


class OverBudget(BaseException):
    """The work must not go on here. Like a cancellation, this passes through `except Exception`."""


class Budget:
    """Applies to the calling thread inside a `with` block."""

    __slots__ = ("deadline",)

    def __init__(self, nanoseconds: float = math.inf) -> None:
        self.deadline = perf_counter_ns() + nanoseconds

    def __enter__(self) -> None:
        _current.budget = self

    def __exit__(self, *_: object) -> None:
        _current.budget = _UNLIMITED

    def cancel(self) -> None:
        """End the work at its next step. Any thread may call this."""
        self.deadline = -math.inf


_UNLIMITED = Budget()


class _Current(threading.local):
    budget = _UNLIMITED


_current = _Current()


def spend(nanoseconds: float = 0) -> None:
    """Raise `OverBudget` unless a step of at most this length fits in what is left."""
    if perf_counter_ns() + nanoseconds > _current.budget.deadline:
        raise OverBudget
