"""One request, as a route sees it."""

import asyncio
import io
import threading
from contextlib import suppress
from dataclasses import dataclass

from starlette.types import Message, Receive, Scope, Send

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


@dataclass(frozen=True)
class Process:
    """What the requests of one API process share."""

    config: Config
    service: Service
    lanes: Lanes
    metrics: Metrics
    stopping: threading.Event


class Call:
    """A request: who makes it, on which collection, and what became of it."""

    collection: str | None = None
    key: Key | None = None  # stays None for the owner of a keyless service
    route = OTHER_ROUTE
    changes = False  # whether the route is one that changes something
    status = 0
    held_bytes = 0

    def __init__(self, process: Process, request_id: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        self.process = process
        self.service = process.service
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.request_id = request_id
        self._receive = receive
        self._send = send

    @property
    def name(self) -> str:
        """The collection that a collection's route acts on."""
        return names.DEFAULT if self.collection is None else self.collection

    @property
    def confine(self) -> Filter | None:
        """The filter that the caller's key is confined to."""
        return self.key.filter if self.key else None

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
        more = _append(body, await self._receive())
        while True:
            if body.tell() > most_bytes:
                raise body_too_large(most_bytes)
            if body.tell() > self.process.config.limits.request_bytes:
                self._hold(body.tell() - self.held_bytes)
            if not more:
                return body.getvalue()
            try:
                async with asyncio.timeout(_SILENT_SECONDS):
                    more = _append(body, await self._receive())
            except TimeoutError:
                raise TooSlow(
                    "body_stalled", f"No more of the body came for {_SILENT_SECONDS} s. Send it again."
                ) from None

    async def pause(self, seconds: float) -> bool:
        """Wait a little. False means that waiting on is pointless: the client has hung up, or we are stopping."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return bool((await self._receive())["type"] != "http.disconnect")
        return not self.process.stopping.is_set()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.request_id)]
        await self._send(message)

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
