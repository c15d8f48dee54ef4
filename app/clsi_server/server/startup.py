"""What a server or a worker does once, before its work. The order matters: numpy and numba read the environment
when they are first imported."""

import gc
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from clsi_server.config import Config, read_config
from clsi_server.errors import Misconfigured
from clsi_server.logs import start_logging

log = logging.getLogger(__name__)

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def configure() -> Config:
    """Read the configuration, and set up logging and the numeric libraries' environment."""
    config = read_config()
    start_logging(config.log_level)
    # Processes and a rebuild's own tasks already fill the cores.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    try:
        config.index_dir.mkdir(parents=True, exist_ok=True)
        _choose_kernel_cache(config.index_dir / ".kernels")
    except OSError as error:
        raise Misconfigured(
            "unwritable_data_dir", f"Cannot write to the data folder: {error}. Set CLSI_DATA_DIR to a writable one."
        ) from None
    return config


def load_kernels() -> None:
    """Load every kernel, compiling those that are not in the cache."""
    from numba.core import event

    from clsi_server.service import warm_up

    class OnCacheMiss(event.Listener):
        met = False

        def on_start(self, event: event.Event) -> None:
            if not self.met:
                self.met = True
                _fill_kernel_cache()

        def on_end(self, event: event.Event) -> None:
            """Only the start is news."""

    with event.install_listener("numba:compile", OnCacheMiss()):
        warm_up()
    # What is loaded by now lives for ever. The collector would spend time on it, and unshare its pages after a fork.
    gc.collect()
    gc.freeze()


def _fill_kernel_cache() -> None:
    """In another process, since the compiler never frees its 200 MB. Should that fail, ours compiles what is left."""
    log.info("compiling the search kernels; only the first start does this, and it may take a minute")
    script = "from clsi_server.service import warm_up; warm_up()"
    subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, check=False)


def _choose_kernel_cache(own: Path) -> None:
    """numba must be able to write to a cache even to read it. Failing that, use our own, seeded from a named one."""
    named = os.environ.get("NUMBA_CACHE_DIR")
    usual = Path(named) if named else Path(__file__).parent
    if os.access(next(folder for folder in (usual, *usual.parents) if folder.exists()), os.W_OK):
        return
    if named:
        for source in usual.glob("*/*.nb?"):
            target = own / source.relative_to(usual)
            if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
                _copy(source, target)
    os.environ["NUMBA_CACHE_DIR"] = str(own)


def _copy(source: Path, target: Path) -> None:
    """Atomically, since other services may share the data folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target.with_suffix(f".{os.urandom(8).hex()}")).replace(target)
