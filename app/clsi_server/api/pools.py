"""Thread pools for blocking work. Each kind of work has its own, so that none can starve another."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Hashable
from typing import Literal, TypeVar

from clsi_server.budget import Budget
from clsi_server.config import Config
from clsi_server.errors import Busy
from clsi_server.service.memory import Pool

Result = TypeVar("Result")
PoolName = Literal["ordinary", "slow", "writes"]

_PLACES_A_THREAD = 32  # how many requests one caller may have running or waiting, for each thread
_SPARE_THREADS = 32  # for callers that have nothing running
_FULL_QUEUES = 8  # all callers together may queue this many times as much as one
_ORDINARY_THREADS = 16


class FairPool:
    """A pool of threads that callers share fairly. Only the event loop's thread may use it.

    A caller with nothing running starts at once, on a spare thread if need be. Its further work waits until fewer
    than `threads` are busy, and callers that wait take turns.
    """

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._threads = name, threads
        self._executor = Pool(threads + _SPARE_THREADS, name)
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}  # the caller whose turn is next comes first

    async def run(self, caller: Hashable, budget: Budget, work: Callable[[], Result]) -> Result:
        """If this is cancelled, the work ends at its next call of `spend`."""
        await self._take_turn(caller)
        try:
            running = asyncio.get_running_loop().run_in_executor(self._executor, _within, budget, [work])
        except BaseException:
            self._release(caller)
            raise

        def ended(_: object) -> None:
            running.exception()  # Nobody may be left to read it, and asyncio would log that.
            self._release(caller)

        running.add_done_callback(ended)
        try:
            return await asyncio.shield(running)
        finally:
            budget.cancel()

    async def _take_turn(self, caller: Hashable) -> None:
        if not self._waiting and self._running.total() < self._threads:
            self._running[caller] += 1
            return
        places = self._threads * _PLACES_A_THREAD
        if (
            self._running[caller] + len(self._waiting.get(caller, ())) >= places
            or sum(map(len, self._waiting.values())) >= _FULL_QUEUES * places
        ):
            raise Busy("busy", f"Too many {self._name} are under way. Try again in a second.")
        turn = asyncio.get_running_loop().create_future()
        queue = self._waiting.setdefault(caller, deque())
        queue.append(turn)
        self._start_next()
        try:
            await asyncio.shield(turn)
        except asyncio.CancelledError:
            if turn.done():
                self._release(caller)
            else:
                queue.remove(turn)
                if not queue:
                    del self._waiting[caller]
            raise

    def _release(self, caller: Hashable) -> None:
        self._running[caller] -= 1
        if not self._running[caller]:
            del self._running[caller]
        self._start_next()

    def _start_next(self) -> None:
        while self._waiting:
            caller = min(self._waiting, key=self._running.__getitem__)
            if self._running.total() >= self._threads + (0 if self._running[caller] else _SPARE_THREADS):
                return
            queue = self._waiting.pop(caller)
            queue.popleft().set_result(None)
            self._running[caller] += 1
            if queue:
                self._waiting[caller] = queue


def _within(budget: Budget, work: list[Callable[[], Result]]) -> Result:
    """Takes the work out of its list. After an error, a reference cycle keeps the executor's arguments alive."""
    with budget:
        return work.pop()()


class Pools:
    """One process's pools, and how many more bytes of large request bodies it may hold in memory."""

    def __init__(self, config: Config) -> None:
        self.ordinary = FairPool("requests", _ORDINARY_THREADS)
        self.slow = FairPool("slow searches", config.slow_searches)
        self.writes = FairPool("writes", config.concurrent_uploads)
        self.free_bytes = config.concurrent_uploads * config.limits.body_bytes
