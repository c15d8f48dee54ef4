"""Pools of threads that go on working when memory is too short to start another thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from clsi_server.service.live.memory import is_shortage

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Pool(ThreadPoolExecutor):
    """It starts its first thread at once. Work for which no further one can start waits for those that it has."""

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
            # The work is queued before a thread is started for it, so only its future is lost, and we have our own.
            if not is_shortage(error):
                raise
        return outcome
