"""One request, as a route sees it."""

import asyncio
import io
import itertools
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter

from starlette.types import Message, Receive, Scope

from clsi_server.api.errors import TooSlow
from clsi_server.api.lanes import Lanes
from clsi_server.api.metrics import OTHER_ROUTE, Metrics
from clsi_server.config import Config
from clsi_server.errors import Busy, InvalidInput
from clsi_server.formats import body_too_large
from clsi_server.search.filter_syntax import Filter
from clsi_server.service import Service, State, names
from clsi_server.service.keys import Key

_SILENT_SECONDS = 60
_REQUEST_ID = re.compile(rb"[\w.:=-]{1,100}")


def _request_ids() -> Iterator[bytes]:
    return map((os.urandom(6).hex().encode() + b"-%x").__mod__, itertools.count(1))


@dataclass(frozen=True)
class Process:
    """What the requests of one API process share."""

    config: Config
    service: Service
    lanes: Lanes
    metrics: Metrics
    stopping: threading.Event
    request_ids: Iterator[bytes] = field(default_factory=_request_ids)


class Call:
    """A request: who makes it, on which collection, and what became of it."""

    name = names.DEFAULT  # the collection that a collection's route acts on
    names_collection = False
    key: Key | None = None  # stays None for the owner of a keyless service
    confine: Filter | None = None  # the key's filter
    route = OTHER_ROUTE
    changes = False  # whether the route is one that changes something
    status = 0
    held_bytes = 0

    def __init__(self, process: Process, scope: Scope, receive: Receive) -> None:
        self.started = perf_counter()
        self.process = process
        self.service = process.service
        self.scope = scope
        self.receive = receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.request_id = given if given and _REQUEST_ID.fullmatch(given) else next(process.request_ids)

    @property
    def reach(self) -> list[str] | None:
        """The only collections that the caller's key may use; None is all of them."""
        return self.key.collections if self.key else None

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    async def state(self, min_revision: int | None = None) -> State:
        """The collection's snapshot and settings, with every write that this host has acknowledged."""
        if state := self.service.current(self.name, min_revision):
            return state
        lanes = self.process.lanes
        # A caller may name a revision that never comes.
        lane = lanes.slow if min_revision else lanes.ordinary
        return await lane.run(self.service.catch_up, self.name, min_revision)

    async def body(self, most_bytes: int) -> bytes:
        """The body as it was sent. One that is too large is refused before it is all here."""
        if int(self.headers.get(b"content-length", 0)) > most_bytes:
            raise body_too_large(most_bytes)
        body = io.BytesIO()
        more = _append(body, await self.receive())
        while True:
            if body.tell() > most_bytes:
                raise body_too_large(most_bytes)
            if body.tell() > self.process.config.limits.request_bytes:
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

    def _hold(self, count: int) -> None:
        """Take room for bytes that have come, not for those announced: a client that stalls then holds little."""
        lanes = self.process.lanes
        if count > lanes.free_bytes:
            raise Busy("busy", "Too many large uploads are under way. Try again in a second.")
        lanes.free_bytes -= count
        self.held_bytes += count


def _append(body: io.BytesIO, message: Message) -> bool:
    if message["type"] == "http.disconnect":
        raise InvalidInput("body_cut_short", "The connection closed before the whole body had come.")
    body.write(message["body"])
    return bool(message["more_body"])
