"""Where a job's parallel steps run."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec

from clsi_server.errors import Misconfigured, Unavailable

_CONNECT_SECONDS = 10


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
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client.wait_for_workers(1, _CONNECT_SECONDS)
        except TimeoutError as error:
            raise Unavailable("dask_unavailable", "The cluster at CLSI_DASK_ADDRESS has no workers.") from error
        # A pure task would have its arguments hashed, only to share results that we never ask for twice.
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
