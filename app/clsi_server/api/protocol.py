"""uvicorn's HTTP/1.1, with a bound on a request's head, our error shape, and one write for each answer.

A search is held back from uvicorn and first tried straight from the parser. A task, a timer and the ASGI messages
would cost over a tenth of the rate of searches.
"""

import asyncio
import re
from string import punctuation
from typing import Any, cast
from urllib.parse import quote_from_bytes

import uvicorn
from starlette.types import ASGIApp, Message, Scope
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from clsi_server.api.errors import error_response
from clsi_server.api.gate import Direct, Gate, find_direct
from clsi_server.errors import InvalidInput, ServiceError, TooLarge

_MOST_URL_BYTES = 2**16 - 1  # the parser's own limit
_MOST_HEAD_BYTES = 2**20
_MOST_HELD_BYTES = 2**14
_ANSWER = (
    b"HTTP/1.1 200 OK\r\ndate: %b\r\ncontent-length: %d\r\ncontent-type: application/json\r\nx-request-id: %b\r\n\r\n%b"
)
_HEAD = re.compile(rb"([A-Z]+ )(\S+)( HTTP/1\.[01]\r\n(?:[^\r]++\r\n)*+)")


class Protocol(HttpToolsProtocol):
    _head_bytes = 0  # of a head that is not yet whole
    _heard = False  # whether any bytes have come since the last look
    _may_attempt = False
    _held: Direct | None = None  # a search that uvicorn has not been told of
    _held_body = b""

    def __init__(self, config: "ServerConfig", **arguments: Any) -> None:
        super().__init__(config, **arguments)
        self._gate = config.gate

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._write = transport.write
        self._joining = _JoiningTransport(transport)
        self.transport = cast(asyncio.Transport, self._joining)
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._heard = True
        self._may_attempt = between_requests = self.cycle is None or self.cycle.response_complete
        if between_requests and (not data.isascii() or data.find(b"h2c") > 0):
            data = _with_plain_head(data)
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MOST_HEAD_BYTES:
            self._refuse(TooLarge("head_too_large", f"The URL and headers are over {_MOST_HEAD_BYTES:,} bytes."))

    def on_headers_complete(self) -> None:
        self._head_bytes, parser = 0, self.parser
        if (
            self._may_attempt
            and self.server_state.default_headers  # The date, which is set a moment after the start.
            and parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
            and not (self.expect_100_continue or self.flow.write_paused)
            and len(self.url) <= _MOST_HELD_BYTES
        ):
            self._held = find_direct(parser.get_method(), self.url)
        # Requests pipelined behind this one take their turns with other connections.
        self._may_attempt = False
        if not self._held:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self._held:
            super().on_body(body)
            return
        self._held_body += body
        if len(self._held_body) > _MOST_HELD_BYTES:
            self._release()

    def on_message_complete(self) -> None:
        self._may_attempt = False
        if self._held:
            if answer := self._gate.attempt(self._held, cast(Scope, self.scope), self._receive_held):
                self._held, self._held_body = None, b""
                request_id, body = answer
                self._write(_ANSWER % (self.server_state.default_headers[0][1], len(body), request_id, body))
                return
            self._release()
        super().on_message_complete()

    async def _receive_held(self) -> Message:
        return {"type": "http.request", "body": self._held_body, "more_body": False}

    def _release(self) -> None:
        """Start the held request the ordinary way."""
        body, self._held, self._held_body = self._held_body, None, b""
        super().on_headers_complete()
        super().on_body(body)

    def _close_if_idle(self) -> None:
        """uvicorn times only the silence after its own answers; and one timer is cheaper than one for each search."""
        if self._heard or not (self.cycle is None or self.cycle.response_complete):
            self._heard = False
            self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        elif self.timeout_keep_alive_task is None:
            self.transport.close()

    def on_response_complete(self) -> None:
        self._joining.flush()  # The answer to HEAD has no body.
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        if self.scope is not None and len(self.url) > _MOST_URL_BYTES:
            advice = "Send a long query or filter in the JSON body of a POST."
            self._refuse(TooLarge("url_too_long", f"The URL is over {_MOST_URL_BYTES:,} bytes. {advice}"))
        else:
            advice = "Percent-encode any spaces in the URL, as `curl -G --data-urlencode` does."
            self._refuse(InvalidInput("invalid_http", f"The request is not valid HTTP/1.1. {advice}"))

    def _refuse(self, error: ServiceError) -> None:
        if self.transport.is_closing():
            return
        response = error_response(error)
        headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(STATUS_LINE[response.status_code] + headers + b"connection: close\r\n\r\n" + response.body)
        self.transport.close()


class ServerConfig(uvicorn.Config):
    """`app` is the gate, or a layer around it."""

    def __init__(self, app: ASGIApp, gate: Gate, **options: Any) -> None:
        super().__init__(app, http=Protocol, **options)
        self.gate = gate


def _with_plain_head(data: bytes) -> bytes:
    """Mends what two common clients send. The parser would refuse curl's `?q=café`, and would drop the body of a
    request that offers to upgrade to HTTP/2, as Java's client does by default."""
    if not (head := _HEAD.match(data)):
        return data
    method, url, rest = head.groups()
    url = quote_from_bytes(url, safe=punctuation).encode()
    return method + url + rest.replace(b"\r\nUpgrade: h2c\r\n", b"\r\n") + data[head.end() :]


class _JoiningTransport:
    """Holds a 200's head until its body comes. Two packets would cost both sides a second system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.writelines((self._head, data))
            self._head = b""
        elif data.startswith(STATUS_LINE[200]):
            self._head = data
        else:
            self._transport.write(data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        if not self.is_closing():
            self.flush()
        self._transport.close()
