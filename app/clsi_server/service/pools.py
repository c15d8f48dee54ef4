"""Pools of threads that go on working when memory is too short to start another thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from clsi_server.service.memory import is_shortage

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Pool(ThreadPoolExecutor):
    """The first thread starts at once. If no more can be started, work waits for the threads that exist."""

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
