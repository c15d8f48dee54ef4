"""uvicorn's HTTP/1.1, with a bound on a request's head, our error shape, and one write for each answer."""

import asyncio
import re
from string import punctuation
from typing import Any, cast
from urllib.parse import quote_from_bytes

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from clsi_server.api.errors import error_response
from clsi_server.errors import InvalidInput, ServiceError, TooLarge

_MOST_URL_BYTES = 2**16 - 1  # the parser's own limit
_MOST_HEAD_BYTES = 2**20
_HEAD = re.compile(rb"([A-Z]+ )(\S+)( HTTP/1\.[01]\r\n(?:[^\r]++\r\n)*+)")


class Protocol(HttpToolsProtocol):
    _head_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._joining = _JoiningTransport(transport)
        self.transport = cast(asyncio.Transport, self._joining)

    def data_received(self, data: bytes) -> None:
        if (self.cycle is None or self.cycle.response_complete) and (b"h2c" in data or not data.isascii()):
            data = _with_plain_head(data)
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:
            self._head_bytes = 0
            return
        self._head_bytes += len(data)
        if self._head_bytes > _MOST_HEAD_BYTES:
            self._refuse(TooLarge("head_too_large", f"The URL and headers are over {_MOST_HEAD_BYTES:,} bytes."))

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
