"""The HTTP client of the commands that call a running service."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ssl import SSLEOFError
from typing import Annotated, Any
from urllib.parse import quote, urlencode, urlsplit

import typer

from clsi_server.cli.terminal import remark
from clsi_server.errors import InvalidInput, ServiceError, Unavailable

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_COLLECTION = "default"

Url = Annotated[str, typer.Option("--url", envvar="CLSI_URL", help="The service's address.")]
Key = Annotated[str | None, typer.Option("--key", envvar="CLSI_KEY", help="A key, if the service needs one.")]
Collection = Annotated[str, typer.Option("--collection", "-c", help="The collection's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_TIMEOUT_SECONDS = 900
_PAUSES = (0.5, 1, 2, 4, 8, 15, 30)  # a minute in all: long enough for the service to restart
_RETRIED_STATUSES = (429, 502, 503, 504)


class Refused(ServiceError):
    """The service answered with an error."""

    def __init__(self, answer: HTTPResponse, url: str) -> None:
        self.status = answer.status
        wait = answer.headers.get("Retry-After", "")
        self.retry_after = min(int(wait), _PAUSES[-1]) if wait.isdecimal() else 0
        try:
            error = json.load(answer)["error"]
            super().__init__(error["code"], error["message"])
        except (ValueError, LookupError, TypeError):
            moved = f", pointing to {answer.headers['Location']}" if "Location" in answer.headers else ""
            message = f"{url} answered {answer.status} {answer.reason}{moved}. Check --url, and any proxy on the way."
            super().__init__("unexpected_answer", message)
        if self.status == 401:
            self.message += " Give a key with --key or CLSI_KEY."


class Client:
    """Calls one collection's routes. Every request that it makes can be repeated without harm."""

    def __init__(self, url: str, key: str | None, collection: str) -> None:
        self.url = _checked(url)
        self.collection = collection
        self._key = (key or "").strip()
        self._has_answered = False
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidInput("invalid_key", "The key holds a character that no key has. Check --key and CLSI_KEY.")

    def route(self, path: str) -> str:
        return f"/collections/{quote(self.collection, safe='', errors='replace')}{path}"

    def call(self, method: str, path: str, body: object = None, **parameters: object) -> Any:
        """Send JSON, and parse the answer."""
        return self.parse(self.send(method, path, None if body is None else json.dumps(body).encode(), parameters))

    def parse(self, answer: bytes) -> Any:
        try:
            return json.loads(answer)
        except ValueError:
            raise Unavailable("unexpected_answer", f"{self.url} did not answer with JSON. Check --url.") from None

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        parameters: Mapping[str, object],
        kind: str = "application/json",
    ) -> bytes:
        """The answer's body. Retries if the service is busy, or is unreachable after having answered before."""
        pauses = iter(_PAUSES)
        while True:
            try:
                with self.open(method, path, body, parameters, kind) as response:
                    return response.read()
            except (Refused, Unavailable) as error:
                is_transient = error.status in _RETRIED_STATUSES if isinstance(error, Refused) else self._has_answered
                pause = next(pauses, None)
                if not is_transient or pause is None:
                    raise
                pause = max(pause, error.retry_after) if isinstance(error, Refused) else pause
                remark(f"{error} Trying again in {pause:g} s.")
                time.sleep(pause)

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: bytes | None,
        parameters: Mapping[str, object],
        kind: str = "application/json",
    ) -> Iterator[HTTPResponse]:
        """One attempt, whose answer can be read as it arrives."""
        given = {name: value for name, value in parameters.items() if value is not None}
        query = urlencode(given, errors="surrogateescape")
        parts = urlsplit(self.url)
        headers = {"Content-Type": kind} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        try:
            with closing(connect(parts.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
                connection.connect()
                # A server may refuse, and hang up, before it has the whole body. Its answer says why.
                with suppress(ConnectionError, SSLEOFError):
                    connection.request(method, f"{parts.path}{path}{query and '?'}{query}", body, headers)
                response = connection.getresponse()
                self._has_answered = True
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise Refused(response, self.url)
                yield response
        except (OSError, HTTPException) as error:
            remedy = "" if self._has_answered else " Start it with `clsi serve`, or give its address with --url."
            raise Unavailable("no_answer", f"No answer from the service at {self.url}: {error}.{remedy}") from None

    def stream(self, path: str, **parameters: object) -> Iterator[bytes]:
        """A long answer, in runs of whole lines. One that breaks off raises, and does not just end."""
        with self.open("GET", path, None, parameters) as response:
            if warning := response.getheader("X-Warning"):
                remark(f"Warning: {self.parse(warning.encode())}")
            rest = b""
            while block := response.read(2**20):
                lines, end, rest = (rest + block).rpartition(b"\n")
                yield lines + end


def _checked(url: str) -> str:
    url = (url if "://" in url else f"http://{url}").strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and url.isascii()
            and "@" not in parts.netloc
        )
    except ValueError:
        valid = False
    if not valid:
        raise InvalidInput("invalid_url", f"{url!r} is not a service's address. Give one like {DEFAULT_URL}.")
    return url
