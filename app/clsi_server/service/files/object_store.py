"""The store at CLSI_INDEX_URL, with a deadline on every call.

fsspec has no timeout that all of its back ends honour, and some retry for minutes. So each call runs on a thread of
its own, which is abandoned if it misses the deadline.
"""

import time
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import fsspec

from clsi_server.errors import Misconfigured
from clsi_server.threads import in_background

_FOREGROUND_SECONDS = 3  # while a request waits
_BACKGROUND_SECONDS = 15
_SLOWEST_BYTES_A_SECOND = 500_000
_PIECE_BYTES = 8 << 20
_BACKOFF_SECONDS = 10
_MOST_LATE_CALLS = 16


class ObjectStore:
    """`ls` and `rm_file` are as in fsspec. A call that is late raises `TimeoutError`."""

    def __init__(self, url: str) -> None:
        try:
            # A cached listing would hide other hosts' files, and a cached client does not survive a fork.
            options = {"auto_mkdir": True} if fsspec.utils.get_protocol(url) == "file" else {}
            self._system, root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True, **options)
        except (ImportError, ValueError) as error:
            raise Misconfigured("invalid_index_url", f"CLSI_INDEX_URL cannot be used: {error}") from error
        self.root: str = root.rstrip("/")
        self._late: set[Future[Any]] = set()
        self._backoff_until = 0.0

    def ls(self, folder: str, *, detail: bool) -> Any:
        return self._call(_BACKGROUND_SECONDS, "ls", folder, detail=detail)

    def rm_file(self, path: str) -> None:
        self._call(_BACKGROUND_SECONDS, "rm_file", path)

    def upload(self, source: Path, name: str) -> None:
        seconds = _BACKGROUND_SECONDS + source.stat().st_size / _SLOWEST_BYTES_A_SECOND
        self._call(seconds, "put_file", str(source), f"{self.root}/{name}")

    def size(self, name: str, *, background: bool) -> int:
        """For a while after a timeout this fails at once, so that each collection need not time out in turn."""
        if time.monotonic() < self._backoff_until:
            raise TimeoutError("it gave no answer a moment ago")
        seconds = _BACKGROUND_SECONDS if background else _FOREGROUND_SECONDS
        return int(self._call(seconds, "info", f"{self.root}/{name}")["size"])

    def download(self, name: str, size: int, file: BinaryIO, *, background: bool) -> None:
        """In pieces, so that a store which stops halfway is noticed as soon for a large file as for a small one."""
        latency = _BACKGROUND_SECONDS if background else _FOREGROUND_SECONDS
        for start in range(0, size, _PIECE_BYTES):
            end = min(start + _PIECE_BYTES, size)
            seconds = latency + (end - start) / _SLOWEST_BYTES_A_SECOND
            file.write(self._call(seconds, "cat_file", f"{self.root}/{name}", start=start, end=end))

    def _call(self, seconds: float, method: str, *arguments: object, **options: object) -> Any:
        if len(self._late) >= _MOST_LATE_CALLS:
            raise TimeoutError(f"it gave no answer to {_MOST_LATE_CALLS} earlier calls")
        if self._system.async_impl:
            options["timeout"] = seconds + 1  # These back ends can cancel a call, which frees its thread.
        outcome = in_background(partial(getattr(self._system, method), *arguments, **options), "object store")
        if not wait([outcome], seconds).done:
            self._backoff_until = time.monotonic() + _BACKOFF_SECONDS
            self._late.add(outcome)
            outcome.add_done_callback(self._late.discard)
            raise TimeoutError(f"it gave no answer in {seconds:.0f} s")
        return outcome.result()
