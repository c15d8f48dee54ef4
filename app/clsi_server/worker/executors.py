"""Where a job's parallel steps run."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, ParamSpec, TypeVar

from joblib import cpu_count

from clsi_server.errors import Misconfigured, Unavailable

log = logging.getLogger(__name__)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_ABSENT_SECONDS = 10  # with no worker, or no answer from the scheduler
_STUCK_SECONDS = 300  # with no task finished
_CHECK_SECONDS = 1
_TASKS_AT_ONCE = 128


class Cluster(Executor):
    """Runs tasks on Dask until the cluster fails one or falls silent, and from then on here, with the same results."""

    def __init__(self, client: Any) -> None:
        self._client = client
        # A pure task would have its arguments hashed, only to share results that we never ask for twice.
        self._remote = client.get_executor(pure=False)
        self._threads = ThreadPoolExecutor(_TASKS_AT_ONCE, "dask task")
        self._cores = threading.Semaphore(cpu_count())
        self._given_up = False
        self._had_workers_at = self._finished_at = time.monotonic()

    def submit(
        self, fn: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Result]:
        return self._threads.submit(self._run, fn, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def _run(self, function: Callable[..., Result], arguments: tuple[Any, ...], options: dict[str, Any]) -> Result:
        if not self._given_up:
            try:
                task: Future[Result] = self._remote.submit(function, *arguments, **options)
                return self._await(task)
            except Exception as error:  # If the task itself is at fault, it will raise again here.
                if not self._given_up:
                    log.warning("going on without Dask", extra={"cause": repr(error)})
                self._given_up = True
        with self._cores:
            return function(*arguments, **options)

    def _await(self, task: Future[Result]) -> Result:
        started = time.monotonic()
        while not wait([task], _CHECK_SECONDS).done:
            if self._given_up or time.monotonic() - max(started, self._finished_at) > _STUCK_SECONDS:
                raise TimeoutError("the cluster has stopped finishing tasks")
            if time.monotonic() - self._had_workers_at > _CHECK_SECONDS:
                if self._client.nthreads(callback_timeout=_ABSENT_SECONDS):
                    self._had_workers_at = time.monotonic()
                elif time.monotonic() - max(started, self._had_workers_at) > _ABSENT_SECONDS:
                    raise TimeoutError("the cluster has no workers")
        self._finished_at = time.monotonic()
        return task.result()


def check_installed(dask_address: str | None) -> None:
    if dask_address and find_spec("distributed") is None:
        raise Misconfigured(
            "dask_missing", "CLSI_DASK_ADDRESS is set, but Dask is not installed: add the extra `dask`."
        )


@contextmanager
def executor_at(dask_address: str | None) -> Iterator[Executor | None]:
    """None is a thread a core. Each job has its own connection, so a cluster may restart between jobs."""
    if dask_address is None:
        yield None
        return
    import dask
    from distributed import Client

    try:
        client = Client(dask_address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise Unavailable("dask_unavailable", f"The cluster at CLSI_DASK_ADDRESS cannot be reached: {error}") from error
    # Our tasks carry their data, and the warning about that is not one that an operator can act on.
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
    try:
        _await_workers(client)
        with Cluster(client) as cluster:
            yield cluster
    finally:
        with suppress(TimeoutError):
            client.close(_CONNECT_SECONDS)  # type: ignore[no-untyped-call]


def _await_workers(client: Any) -> None:
    """The client's `wait_for_workers` would wait for ever for a scheduler that has gone silent."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    with suppress(OSError):
        while time.monotonic() < deadline:
            if client.nthreads(callback_timeout=_ABSENT_SECONDS):
                return
            time.sleep(0.1)
    raise Unavailable("dask_unavailable", "The cluster at CLSI_DASK_ADDRESS has no workers.")
