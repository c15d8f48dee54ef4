"""Threads for the work that must leave the event loop. Each kind has its own, so that none can starve another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from clsi_server.config import Config
from clsi_server.errors import Busy

Result = TypeVar("Result")

_PLACES_A_THREAD = 32  # running or waiting
_ORDINARY_THREADS = 16


class Lane:
    """A pool of threads with a bounded queue. Only the event loop's thread may use it."""

    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._threads = ThreadPoolExecutor(threads, name)
        self._places = threads * _PLACES_A_THREAD

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        await asyncio.sleep(0)  # `Gate.attempt` gives up here, before anything has been started.
        if not self._places:
            raise Busy("busy", f"Too many {self._name} are under way. Try again in a second.")
        self._places -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        finally:
            self._places += 1


class Lanes:
    """One process's lanes, and its room for the bodies of requests."""

    def __init__(self, config: Config) -> None:
        self.ordinary = Lane("requests", _ORDINARY_THREADS)
        self.slow = Lane("slow searches", config.slow_searches)
        self.writes = Lane("writes", config.concurrent_uploads)
        self.free_bytes = config.concurrent_uploads * config.limits.body_bytes
