"""Running tasks through an Executor, with results that do not depend on it.

Work is always cut into the same tasks, and each task runs BLAS on one thread, so sums keep their order.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


class _Serial(Executor):
    """Marks work that stays on the calling thread: it is small, or already inside a task."""


SERIAL = _Serial()

_lock = threading.Lock()
_callers: list[None] = []
_limit = ExitStack()
_controller = cache(ThreadpoolController)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit applies to the whole process, so the last caller to leave lifts it."""
    with _lock:
        if not _callers:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers.append(None)
    try:
        yield
    finally:
        with _lock:
            _callers.pop()
            if not _callers:
                _limit.close()


def run(task: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], executor: Executor | None) -> list[Result]:
    """`spread`, for tasks that use BLAS."""
    return spread(_call, [(task, *each) for each in arguments], executor)


def spread(
    task: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], executor: Executor | None
) -> list[Result]:
    """task(*each) for each tuple of arguments, in order. With no executor, tasks run on one thread a core."""
    if len(arguments) <= 1 or isinstance(executor, _Serial):
        return [task(*each) for each in arguments]
    if executor is None:
        # Unlike os.cpu_count, joblib's honours CPU affinity and a container's quota.
        with ThreadPoolExecutor(cpu_count()) as threads:
            return spread(task, arguments, threads)
    futures = [executor.submit(task, *each) for each in arguments]
    return [future.result() for future in futures]


def shares_memory(executor: Executor | None) -> bool:
    """Whether tasks can write into the caller's arrays."""
    return executor is None or isinstance(executor, ThreadPoolExecutor | _Serial)


def threads_of(executor: Executor | None) -> Executor | None:
    """For work that takes less time than sending its data away: the executor if it is local, else our own threads."""
    return executor if shares_memory(executor) else None


def spans(total: int, size: int) -> list[slice]:
    """range(total) cut into the fewest nearly equal slices of at most `size`."""
    count = -(-total // size)
    return [slice(total * part // count, total * (part + 1) // count) for part in range(count)]


def _call(task: Callable[..., Result], *arguments: Any) -> Result:
    with serial_blas():
        return task(*arguments)
