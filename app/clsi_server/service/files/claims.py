"""One process at a time makes or fetches an index file; the others wait, and then map it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

_PATIENCE_SECONDS = 30


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """This only saves work, so where the disk is full or the holder hangs, we go ahead without it."""
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(f"{path}.lock").acquire(_PATIENCE_SECONDS, poll_interval=0.002))
        yield
