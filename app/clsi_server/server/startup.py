"""What a server or a worker does once, before its work. The order matters: numpy and numba read the environment
when they are first imported."""

import ctypes
import gc
import logging
import os
import socket
import tempfile
from functools import partial
from pathlib import Path

from clsi_server.atomic import atomic_write
from clsi_server.config import Config, read_config
from clsi_server.errors import Misconfigured
from clsi_server.logs import start_logging
from clsi_server.server.supervisor import Child

log = logging.getLogger(__name__)

_M_ARENA_MAX = -8
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def configure() -> Config:
    """Read the configuration, and set up logging and the numeric libraries' environment."""
    config = read_config()
    start_logging(config.log_level)
    # Processes and a rebuild's own tasks already fill the cores.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # glibc gives each thread a heap of its own, and what one has freed no other can use.
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 2)
    try:
        config.index_dir.mkdir(parents=True, exist_ok=True)
        _choose_kernel_cache(config.index_dir / ".kernels")
    except OSError as error:
        raise Misconfigured(
            "unwritable_data_dir", f"Cannot write to the data folder: {error}. Set CLSI_DATA_DIR to a writable one."
        ) from None
    return config


def prepare(config: Config, listeners: list[socket.socket], *, with_worker: bool) -> list[Child]:
    """Migrate and load the kernels. Returns the processes to run: an API for each listener, and the worker."""
    from clsi_server import service
    from clsi_server.api import Api
    from clsi_server.worker import work

    api = Api(config, len(listeners))
    service.migrate(config)
    load_kernels()
    children = [Child("api", partial(api.serve, number, own), own) for number, own in enumerate(listeners)]
    return [*children, Child("worker", partial(work, config))] if with_worker else children


def load_kernels() -> None:
    """Load every kernel, compiling those that are not in the cache."""
    from numba.core import event

    from clsi_server.service import warm_up

    class FirstCompilation(event.Listener):
        """Report the first compilation only; later ones would repeat the message."""

        reported = False

        def on_start(self, event: event.Event) -> None:
            if not self.reported:
                self.reported = True
                log.info("compiling the search kernels; only the first start does this, and it may take two minutes")

        def on_end(self, event: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", FirstCompilation()):
        warm_up()
    # These objects are never freed. Scanning them would take time, and copy their pages in each forked process.
    gc.collect()
    gc.freeze()


def _choose_kernel_cache(in_data_dir: Path) -> None:
    """numba reads only a cache that it can write to, so under a read-only root the cache is in the data folder.

    The image's compiled kernels are copied there. Otherwise each new replica would spend minutes compiling.
    """
    named = os.environ.get("NUMBA_CACHE_DIR")
    usual = Path(named) if named else Path(__file__).parent
    if os.access(next(folder for folder in (usual, *usual.parents) if folder.exists()), os.W_OK):
        return
    in_data_dir.mkdir(exist_ok=True)
    tempfile.TemporaryFile(dir=in_data_dir).close()  # numba's own error would not name the cause
    for source in usual.glob("*/*.nb?") if named else ():
        target = in_data_dir / source.relative_to(usual)
        if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
            target.parent.mkdir(exist_ok=True)
            with atomic_write(target) as file:
                file.write(source.read_bytes())
    os.environ["NUMBA_CACHE_DIR"] = str(in_data_dir)
