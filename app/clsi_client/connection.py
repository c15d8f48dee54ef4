"""Requests to one service: retries, and failures as named errors."""

import logging
import random
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from itertools import chain
from typing import TypeVar

import httpx
import msgspec

from clsi_client.encoding import encode, query_string
from clsi_client.errors import BY_STATUS, Busy, ClsiError, InvalidInput, NoAnswer, Unavailable, UnexpectedAnswer

T = TypeVar("T")

log = logging.getLogger("clsi_client")

DEFAULT_URL = "http://127.0.0.1:8000"
JSON, NDJSON = "application/json", "application/x-ndjson"

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15
_CONNECT_SECONDS = 10
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class _Fault(msgspec.Struct):
    code: str
    message: str


class Failure(msgspec.Struct):
    error: _Fault | None = None


class Connection:
    """A pool of connections, and the key to send. Threads may share it."""

    def __init__(
        self,
        url: str,
        key: str | None,
        timeout: float | None,
        retry_seconds: float,
        transport: httpx.BaseTransport | None,
    ) -> None:
        self.url = _checked(url)
        self.retry_seconds = retry_seconds
        self.has_answered = False
        self.use_key(key)
        # Loading the system's certificates takes longer than a search, and plain HTTP has no use for them.
        verify = ssl.create_default_context() if self.url.startswith("https:") else False
        timeouts = httpx.Timeout(timeout, connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS))
        self._http = httpx.Client(timeout=timeouts, verify=verify, transport=transport, trust_env=False)

    def use_key(self, key: str | None) -> None:
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("invalid_key", "The key holds a character that no key has.")
        self._authorization = {"Authorization": f"Bearer {key}"} if key else {}

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        answer: type[T],
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, object] = {},
        *,
        once: bool = False,
    ) -> T:
        """Send JSON, and parse the answer."""
        return self.parse(answer, self.send(method, path, None if body is None else encode(body), query, once=once))

    def member(
        self, name: str, kind: type[T], method: str, path: str, body: object = None, query: Mapping[str, object] = {}
    ) -> T:
        """`call`, for an answer that is an object around one value."""
        return self.parse(kind, self.call(dict[str, msgspec.Raw], method, path, body, query).get(name, b"null"))

    def parse(self, answer: type[T], content: bytes | msgspec.Raw) -> T:
        try:
            return msgspec.json.decode(content, type=answer)
        except msgspec.DecodeError as error:
            raise self._unexpected(error) from None

    def parse_lines(self, answer: type[T], blocks: Iterator[bytes]) -> Iterator[T]:
        try:
            yield from chain.from_iterable(map(msgspec.json.Decoder(answer).decode_lines, blocks))
        except msgspec.DecodeError as error:
            raise self._unexpected(error) from None

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        query: Mapping[str, object] = {},
        kind: str = JSON,
        *,
        once: bool = False,
    ) -> bytes:
        """The answer's body. `once` marks a request that must not take effect twice."""
        return self._retried(lambda: self.attempt(method, path, body, query, kind), once).content

    def lines(self, path: str, query: Mapping[str, object] = {}) -> Iterator[bytes]:
        """A long answer, in runs of whole lines. One that breaks off raises, and does not just end."""
        response = self._retried(lambda: self.attempt("GET", path, None, query, stream=True), once=False)
        with closing(response), self._network_errors():
            if warning := response.headers.get("X-Warning"):
                log.warning("Warning: %s", self.parse(str, warning.encode()))
            rest = b""
            for block in response.iter_bytes(2**20):
                lines, end, rest = (rest + block).rpartition(b"\n")
                yield lines + end
        if rest:
            raise NoAnswer("no_answer", f"The answer from {self.url} broke off in the middle of a line.")

    def _retried(self, attempt: Callable[[], httpx.Response], once: bool) -> httpx.Response:
        waited, backoff = 0.0, _FIRST_PAUSE
        while True:
            try:
                return attempt()
            except (Busy, Unavailable) as error:
                # The random part keeps clients that were refused together from coming back together.
                pause = max(backoff * random.uniform(1, 1.25), error.retry_after)
                if waited + pause > self.retry_seconds or not self._may_repeat(error, once):
                    raise
                log.warning("%s Trying again in %.1f s.", error, pause)
                time.sleep(pause)
                waited, backoff = waited + pause, min(2 * backoff, _LONGEST_PAUSE)

    def _may_repeat(self, error: ClsiError, once: bool) -> bool:
        if isinstance(error, Busy):
            return True
        if isinstance(error.__cause__, _NOT_SENT):
            return self.has_answered  # An address that has never answered is more likely wrong than restarting.
        # After a timeout the service may still be at work on it, and the caller has waited as long as it wanted to.
        return not once and not isinstance(error.__cause__, httpx.TimeoutException)

    def attempt(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        query: Mapping[str, object] = {},
        kind: str = JSON,
        *,
        stream: bool = False,
    ) -> httpx.Response:
        headers = {"Content-Type": kind, **self._authorization}
        if body is not None:
            headers["Content-Length"] = str(len(body))
        # httpx's responses are freed only by the cycle collector. Given bytes, they would keep many batches until then.
        content = None if body is None else iter([body])
        with self._network_errors():
            request = self._http.build_request(
                method, self.url + path + query_string(query), content=content, headers=headers
            )
            response = self._http.send(request, stream=stream)
            self.has_answered = True
            if not response.is_success:
                response.read()
                raise self._refusal(response)
        return response

    @contextmanager
    def _network_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.InvalidURL as error:
            raise InvalidInput("invalid_url", f"The request does not fit in a URL: {error}.") from None
        except httpx.RequestError as error:
            remedy = "" if self.has_answered else " Start it with `clsi serve`, or check the address."
            cause = str(error).rstrip(".") or type(error).__name__
            raise NoAnswer("no_answer", f"No answer from the service at {self.url}: {cause}.{remedy}") from error

    def _unexpected(self, error: msgspec.DecodeError) -> UnexpectedAnswer:
        message = f"{self.url} did not answer as the service does ({error}). Check the address."
        return UnexpectedAnswer("unexpected_answer", message)

    def _refusal(self, response: httpx.Response) -> ClsiError:
        status, wait = response.status_code, _seconds(response.headers.get("Retry-After", ""))
        kind = BY_STATUS.get(status, ClsiError)
        fault = None
        with suppress(msgspec.DecodeError):
            fault = msgspec.json.decode(response.content, type=Failure).error
        if fault is None:
            moved = f", pointing to {response.headers['Location']}" if "Location" in response.headers else ""
            message = f"{self.url} answered {status} {response.reason_phrase}{moved}. Check the address, and any proxy."
            # A proxy's limits and outages mean what the service's do. Its 404 does not mean that a document is absent.
            kind = kind if status in (413, 429, 502, 503, 504) else UnexpectedAnswer
            return kind("unexpected_answer", message, status, wait)
        return kind(fault.code, fault.message, status, wait)


def _seconds(retry_after: str) -> float:
    """Retry-After is a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if date else 0


def _checked(url: str) -> str:
    url = (url if "://" in url else f"http://{url}").strip().rstrip("/")
    if "@" in url:
        raise InvalidInput("invalid_url", "A service's address cannot hold a user or a password. Give a key instead.")
    try:
        parts = httpx.URL(url)
        is_plain = not (parts.query or parts.fragment) and (parts.port is None or 0 < parts.port < 2**16)
        if parts.scheme in ("http", "https") and parts.host and is_plain:
            return str(parts)
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise InvalidInput("invalid_url", f"{url!r} is not a service's address. Give one like {DEFAULT_URL}.")
