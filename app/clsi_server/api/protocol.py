"""uvicorn's HTTP/1.1, with a bound on a request's head, our error shape, and one write for each answer.

A search is held back from uvicorn and given to the fast path straight from the parser: a task, a timer and the ASGI
messages would cost over a tenth of the rate of searches. This relies on private parts of uvicorn, so its version is
capped, and `test_uvicorn.py` fails when they change.
"""

import asyncio
import re
from string import punctuation
from typing import Any, cast
from urllib.parse import quote_from_bytes

import httptools
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from clsi_server.api.call import Process
from clsi_server.api.errors import TooSlow, error_response
from clsi_server.api.fast_path import Search, match_search
from clsi_server.api.middleware import Cors
from clsi_server.errors import InvalidInput, ServiceError, TooLarge

_MOST_URL_BYTES = 2**16 - 1  # the parser's own limit
_MOST_HEAD_BYTES = 2**20
_MOST_HELD_BYTES = 2**14
# Headers and pipelined requests are parsed on the event loop, however small and many they are.
_MOST_HEADERS = 1000
_MOST_PIPELINED = 1000
_CHECK_SECONDS = 10
_STALLED_HEAD_SECONDS = 60
_ANSWER = (
    b"HTTP/1.1 200 OK\r\ndate: %b\r\ncontent-length: %d\r\ncontent-type: application/json\r\n"
    b"x-request-id: %b\r\n%b\r\n%b"
)
_REQUEST_LINE = re.compile(rb"([A-Z]+ )(\S+)(?= HTTP/1\.[01]\r\n)")


class Protocol(HttpToolsProtocol):
    _head_bytes = 0  # of a head that is not yet whole
    _silent_seconds = 0  # since bytes last came, counted up at each check
    _in_head = False
    _stopping = False
    _pipeline_full = False
    _offers_upgrade = False
    _may_attempt = False
    _held: Search | None = None  # a search that uvicorn has not been told of
    _held_body = b""

    def __init__(self, process: Process, cors: Cors | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._process, self._cors = process, cors

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._write = transport.write
        self._joining = _JoiningTransport(transport)
        self.transport = cast(asyncio.Transport, self._joining)
        self._silence_timer = self.loop.call_later(_CHECK_SECONDS, self._check_silence)

    def connection_lost(self, exc: Exception | None) -> None:
        self._silence_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._pipeline_full:
            return
        self._silent_seconds = 0
        self._unset_keepalive_if_required()
        self._may_attempt = between_requests = self.cycle is None or self.cycle.response_complete
        if between_requests and not data.isascii():
            data = _with_ascii_url(data)
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError as error:
            if self._pipeline_full:
                return
            self.send_400_response(str(error))
        if self._in_head and len(self.headers) > _MOST_HEADERS:
            self._refuse(_too_many_headers())
        if self._head_bytes > _MOST_HEAD_BYTES:
            self._refuse(TooLarge("head_too_large", f"The URL and headers are over {_MOST_HEAD_BYTES:,} bytes."))

    def _parse(self, data: bytes | memoryview) -> None:
        """The parser skips the body of a request that offers another protocol, as Java's client offers HTTP/2. Such a
        request is parsed again without the offer, which a server may ignore (RFC 9110, section 7.8)."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                if not self._offers_upgrade:  # CONNECT, which no route takes
                    return None
                data = memoryview(data)[upgrade.args[0] :]
            line = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
            headers = b"".join(b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets it
            self.parser.feed_data(line + headers + b"\r\n")

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= _MOST_PIPELINED:
            # The last answer closes the connection, which tells the client to send the rest again (RFC 9112, 9.3.2).
            self._pipeline_full, self.cycle.keep_alive = True, False
            raise httptools.HttpParserError("too many pipelined requests")
        self._in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.headers) > _MOST_HEADERS:
            self._refuse(_too_many_headers())
            raise httptools.HttpParserError("too many headers")
        self._head_bytes, self._in_head, parser = 0, False, self.parser
        self._offers_upgrade = parser.should_upgrade() and parser.get_method() != b"CONNECT"
        if self._offers_upgrade:
            return
        if (
            self._may_attempt
            and self.server_state.default_headers  # The date, which is set a moment after the start.
            and parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
            and not (self.expect_100_continue or self.flow.write_paused or self._stopping)
            and len(self.url) <= _MOST_HELD_BYTES
        ):
            self._held = match_search(self._process, cast(Scope, self.scope), parser.get_method(), self.url)
        # Requests pipelined behind this one take their turns with other connections.
        self._may_attempt = False
        if not self._held:
            super().on_headers_complete()
            if self._stopping:
                super().shutdown()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self._held:
            super().on_body(body)
            return
        self._held_body += body
        if len(self._held_body) > _MOST_HELD_BYTES:
            self._release()

    def on_message_complete(self) -> None:
        if self._offers_upgrade:
            return
        self._may_attempt = False
        if self._held:
            if body := self._held.attempt(self._held_body):
                call, self._held, self._held_body = self._held.call, None, b""
                call.end(200)
                cors = self._cors.header_lines(call.headers.get(b"origin")) if self._cors else b""
                self._write(_ANSWER % (self.server_state.default_headers[0][1], len(body), call.request_id, cors, body))
                return
            self._release()
        super().on_message_complete()

    def _release(self) -> None:
        """Pass the held search on to uvicorn, so that the middleware finishes it."""
        cast(Scope, self.scope)["search"] = self._held
        body, self._held, self._held_body = self._held_body, None, b""
        super().on_headers_complete()
        super().on_body(body)

    def _check_silence(self) -> None:
        """Close a connection that is idle or stalled. uvicorn's timer does not see the fast path's answers."""
        self._silence_timer = self.loop.call_later(_CHECK_SECONDS, self._check_silence)
        silent = self._silent_seconds
        self._silent_seconds += _CHECK_SECONDS
        if self._held:
            self._release()  # `Call.body` gives up on a body that stalls.
        elif not (self.cycle is None or self.cycle.response_complete):
            self._silent_seconds = 0
        elif self._in_head and silent >= _STALLED_HEAD_SECONDS:
            self._refuse(TooSlow("head_stalled", f"No more of the headers came for {silent} s. Send them again."))
        elif silent >= self.timeout_keep_alive:
            self.transport.close()

    def shutdown(self) -> None:
        """uvicorn would close at once unless it has started a request. Also finish one that is still arriving."""
        self._stopping = True
        if self._held:
            self._release()
        if not self._in_head:
            super().shutdown()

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


def _too_many_headers() -> TooLarge:
    return TooLarge("head_too_large", f"The request has over {_MOST_HEADERS:,} headers.")


def _with_ascii_url(data: bytes) -> bytes:
    """Percent-encode the URL of a request's first line. The parser would refuse curl's `?q=café`."""
    if not (line := _REQUEST_LINE.match(data)):
        return data
    return line[1] + quote_from_bytes(line[2], safe=punctuation).encode() + data[line.end() :]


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
