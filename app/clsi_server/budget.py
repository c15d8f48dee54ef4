"""The time that a request may take on the thread where it runs, and the size that its answer may reach.

A search starts on the event loop, where it may take a few milliseconds. Before each step whose size the caller or
the data decide, it calls `spend` with a bound on that step's time. If the step does not fit, `spend` raises and the
search starts again on a thread. There `spend` raises once the caller has left. Steps must therefore change nothing.
"""

import math
import threading
from time import perf_counter_ns

from clsi_server.errors import TooLarge


class OverBudget(BaseException):
    """The work must not go on here. Like a cancellation, this passes through `except Exception`."""


class Budget:
    """Applies to the calling thread inside a `with` block."""

    __slots__ = ("answer_bytes", "deadline", "most_bytes")

    def __init__(self, nanoseconds: float = math.inf, most_bytes: float = math.inf) -> None:
        self.deadline = perf_counter_ns() + nanoseconds
        self.most_bytes, self.answer_bytes = most_bytes, 0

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


def steps_left(nanoseconds: float) -> int:
    """How many steps of this length fit. For a kernel that learns only as it runs how much there is to do: it stops
    at that number, and its caller then raises `OverBudget`."""
    return int(min(max(_current.budget.deadline - perf_counter_ns(), 0), 2**62) / nanoseconds)


def add_to_answer(size: int) -> None:
    """Count bytes that will go into the answer, and the time to encode them."""
    budget = _current.budget
    budget.answer_bytes += size
    if budget.answer_bytes > budget.most_bytes:
        raise TooLarge(
            "answer_too_large",
            f"The answer would be over {budget.most_bytes:,} bytes. Ask for fewer documents or facet values at a time, "
            "or name only the `fields` that you need.",
        )
    spend(4 * size)
