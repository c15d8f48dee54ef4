"""The context of one request: its caller, its collection, its body, and the pools that run its blocking work."""

import asyncio
import io
import itertools
import logging
import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

from starlette.responses import Response
from starlette.types import Message, Receive, Scope

from clsi_server.api.encoding import PIECE_BYTES, json_response, large_response
from clsi_server.api.errors import CallerLeft, TooSlow
from clsi_server.api.metrics import OTHER_ROUTE, Metrics
from clsi_server.api.pools import PoolName, Pools, Result
from clsi_server.budget import Budget
from clsi_server.config import Config
from clsi_server.errors import Busy, Conflict, InvalidInput
from clsi_server.formats.records import body_too_large
from clsi_server.search.filter.confinement import Confinement
from clsi_server.service import Service, State, names
from clsi_server.service.keys import Key

log = logging.getLogger(__name__)

_SILENT_SECONDS = 60
_SLOW_SECONDS = 1
_REVISION_WAIT_SECONDS, _REVISION_POLL_SECONDS = 2, 0.05
_REQUEST_ID = re.compile(rb"[\w.:=-]{1,100}")


def _request_ids() -> Iterator[bytes]:
    return map((os.urandom(6).hex().encode() + b"-%x").__mod__, itertools.count(1))


@dataclass(frozen=True)
class Process:
    """What the requests of one API process share."""

    config: Config
    service: Service
    pools: Pools
    metrics: Metrics
    stopping: threading.Event
    request_ids: Iterator[bytes] = field(default_factory=_request_ids)


class Call:
    """A request: who makes it, on which collection, and what became of it."""

    receive: Receive  # set by the middleware
    collection: str | None = None  # stays None for a route that acts on no one collection
    key: Key | None = None  # stays None for the owner of a keyless service
    confine: Confinement = ()  # what the key or token may see
    route = OTHER_ROUTE
    changes = False  # whether the route is one that changes something
    held_bytes = 0

    def __init__(self, process: Process, scope: Scope) -> None:
        self.started = perf_counter()
        self.process, self.service, self.limits = process, process.service, process.config.limits
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.request_id = given if given and _REQUEST_ID.fullmatch(given) else next(process.request_ids)

    @property
    def name(self) -> str:
        """The name of the collection that the route acts on."""
        return self.collection or names.DEFAULT

    @property
    def allowed_collections(self) -> list[str] | None:
        """The only collections that the caller's key may use; None is all of them."""
        return self.key.collections if self.key else None

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    async def state(self, min_revision: int | None = None) -> State:
        """The collection's snapshot and settings, with every write that this host has acknowledged."""
        deadline = self.started + _REVISION_WAIT_SECONDS
        while not (state := self.service.current(self.name, min_revision)):
            try:
                return await self.run("ordinary", self.service.catch_up, self.name, min_revision)
            except Conflict:
                if perf_counter() > deadline:
                    raise
            await self._while_connected(self._await_revision(min_revision, deadline))
        return state

    async def run(self, pool: PoolName, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run a blocking function in a pool. In `slow`, it is cancelled if the caller hangs up."""
        return await self._run(pool, Budget(), partial(function, *arguments))

    async def respond(self, pool: PoolName, function: Callable[..., object], *arguments: Any) -> Response:
        """Like `run`, and encode the result as JSON on the same thread, within the limit on an answer's size."""
        budget = Budget(most_bytes=self.limits.answer_bytes)
        return await self._run(pool, budget, partial(_encoded, budget, function, *arguments))

    async def _run(self, pool: PoolName, budget: Budget, work: Callable[[], Result]) -> Result:
        # Each key has its own turn in each collection.
        caller = self.collection, self.key and self.key.id
        running: Awaitable[Result] = getattr(self.process.pools, pool).run(caller, budget, work)
        # Slow work only reads, so nothing is lost if it ends half done.
        return await (self._while_connected(running) if pool == "slow" else running)

    async def body(self, most_bytes: int) -> bytes:
        """The body as it was sent. One that is too large is refused before it is all here."""
        if int(self.headers.get(b"content-length", 0)) > most_bytes:
            raise body_too_large(most_bytes)
        body = io.BytesIO()
        more = _append(body, await self.receive())
        while True:
            if body.tell() > most_bytes:
                raise body_too_large(most_bytes)
            if body.tell() > self.limits.request_bytes:
                self._hold(body.tell() - self.held_bytes)
            if not more:
                return body.getvalue()
            try:
                async with asyncio.timeout(_SILENT_SECONDS):
                    more = _append(body, await self.receive())
            except TimeoutError:
                raise TooSlow(
                    "body_stalled", f"No more of the body came for {_SILENT_SECONDS} s. Send it again."
                ) from None

    async def pause(self, seconds: float) -> bool:
        """Wait a little. False means that waiting on is pointless: the client has hung up, or we are stopping."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return bool((await self.receive())["type"] != "http.disconnect")
        return not self.process.stopping.is_set()

    def end(self, status: int, code: str | None = None) -> None:
        """Free the memory reserved for the body, count the request in the metrics, and log it."""
        seconds = perf_counter() - self.started
        self.process.pools.free_bytes += self.held_bytes
        self.process.metrics.observe(self.route, status, seconds)
        notable = code or self.changes or seconds > _SLOW_SECONDS
        level = logging.ERROR if status >= 500 else logging.INFO if notable else logging.DEBUG
        if log.isEnabledFor(level):
            # The route's pattern, not its path: ids are the users' data. So are the messages of errors.
            facts = {
                "request_id": self.request_id.decode(),
                "route": self.route,
                "collection": self.collection and self.collection[:64],
                "key_id": self.key and self.key.id,
                "status": status,
                "code": code,
                "ms": round(seconds * 1000, 2),
            }
            log.log(level, "request", extra=facts)

    async def _await_revision(self, revision: int | None, deadline: float) -> None:
        """The process follows the database in the background, so waiting needs neither a thread nor a query."""
        while perf_counter() <= deadline and not self.service.current(self.name, revision):
            await asyncio.sleep(_REVISION_POLL_SECONDS)

    async def _while_connected(self, work: Awaitable[Result]) -> Result:
        """The work's result. If the client hangs up first, the work is cancelled."""
        working, listening = asyncio.ensure_future(work), asyncio.ensure_future(self._hang_up())
        try:
            await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise CallerLeft("caller_left", "The connection closed before the answer was ready.")
            return working.result()
        finally:
            working.cancel()
            listening.cancel()

    async def _hang_up(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    def _hold(self, count: int) -> None:
        """Reserve memory as bytes arrive, not by Content-Length, so that a client that stalls reserves little."""
        pools = self.process.pools
        if count > pools.free_bytes:
            raise Busy("busy", "Too many large uploads are under way. Try again in a second.")
        pools.free_bytes -= count
        self.held_bytes += count


def _encoded(budget: Budget, function: Callable[..., object], *arguments: Any) -> Response:
    """Not a closure: the traceback of a refusal would keep its arguments, perhaps an upload, even once cleared."""
    result = function(*arguments)
    if isinstance(result, Response):
        return result
    return large_response(result) if budget.answer_bytes > PIECE_BYTES else json_response(result)


def _append(body: io.BytesIO, message: Message) -> bool:
    if message["type"] == "http.disconnect":
        raise InvalidInput("body_cut_short", "The connection closed before the whole body had come.")
    body.write(message["body"])
    return bool(message["more_body"])
