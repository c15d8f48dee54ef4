"""The fast path: searches answered without FastAPI, whose routing and dependencies take longer than most searches.

`api.protocol` calls `Search.attempt` straight from the HTTP parser. If the search has to wait, or fails, the
middleware awaits `Search.finish`, which goes on from where the attempt stopped.

An upload with no parameters skips FastAPI too, from the middleware: most single writes are such.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from starlette.responses import Response
from starlette.types import Scope

from clsi_server.api.access import admit, admit_without_waiting, keep_to_own_machine
from clsi_server.api.call import Call, Process
from clsi_server.api.encoding import encode, json_response
from clsi_server.api.inputs import QueryReader, check_lengths, parse_body, read_body, refuse_body, require_json
from clsi_server.budget import Budget, OverBudget
from clsi_server.formats.options import UploadOptions
from clsi_server.search.filter.confinement import Confinement
from clsi_server.search.request import SearchRequest, SimilarRequest, SuggestRequest
from clsi_server.service import State, names, queries, writes
from clsi_server.validation import Parameters

Find = Callable[[State, Any, Confinement], object]

_LOOP_NANOSECONDS = 15_000_000
_PATH = re.compile(rb"(?:/collections/([\w-]+))?(/\w+)")
_FRAGMENT = ord("#")
_NO_OPTIONS = UploadOptions()
# By method and path: the function, the reader of the query string, and the model of the body.
_ROUTES: dict[bytes, tuple[Find, QueryReader, type[Parameters] | None]] = {
    b"GET /search": (queries.search, QueryReader(SearchRequest), None),
    b"POST /search": (queries.search, QueryReader(Parameters), SearchRequest),
    b"GET /similar": (queries.similar, QueryReader(SimilarRequest), None),
    b"POST /similar": (queries.similar, QueryReader(Parameters), SimilarRequest),
    b"GET /suggest": (queries.suggest, QueryReader(SuggestRequest), None),
}


class _Target(NamedTuple):
    route: str
    collection: str
    find: Find
    query: QueryReader
    body_model: type[Parameters] | None


def match_search(process: Process, scope: Scope, method: bytes, url: bytes) -> "Search | None":
    path, _, query_string = url.partition(b"?")
    if (target := _target(method, path)) and _FRAGMENT not in query_string:
        return Search(Call(process, scope), target, query_string)
    return None


def _split_path(path: bytes) -> tuple[str, bytes] | None:
    """The collection and the route of a path such as /collections/books/search. None if it is any less plain."""
    if parts := _PATH.fullmatch(path):
        return parts[1].decode() if parts[1] else names.DEFAULT, parts[2]
    return None


@lru_cache(maxsize=64)
def _target(method: bytes, path: bytes) -> _Target | None:
    if (parts := _split_path(path)) and (route := b"%b %b" % (method, parts[1])) in _ROUTES:
        return _Target(route.decode(), parts[0], *_ROUTES[route])
    return None


class Search:
    """One search, and how far it has come."""

    _request: Any = None  # set once the caller is admitted and the parameters are read
    _error: Exception | None = None
    _tried_on_loop = False

    def __init__(self, call: Call, target: _Target, query_string: bytes) -> None:
        self.call, self._query_string = call, query_string
        self._route, self._collection, self._find, self._query, self._body_model = target

    def attempt(self, body: bytes) -> bytes | None:
        """The answer as JSON, or None if `finish` is needed."""
        call = self.call
        if len(body) > call.limits.request_bytes:
            return None
        try:
            self._begin()
            if not admit_without_waiting(call, "confined"):
                return None
            request = self._read_query()
            if self._body_model:
                require_json(call)
                request = parse_body(call, self._body_model, body, call.limits.request_bytes)
            parameters = request.__dict__
            check_lengths(parameters, call.limits)
            self._request = request
            if state := call.service.current(self._collection, parameters.get("min_revision")):
                self._tried_on_loop = True
                if answer := _on_loop(call, self._find, state, request, call.confine):
                    return encode(answer)
        except Exception as error:
            self._error = error
        return None

    async def finish(self) -> Response:
        call = self.call
        if self._error:
            raise self._error
        if self._request is None:
            self._begin()
            await admit(call, "confined")
            self._request = self._read_query()
            if self._body_model:
                self._request = await read_body(call, self._body_model)
            check_lengths(self._request.__dict__, call.limits)
        return await run_search(call, self._find, self._request, try_on_loop=not self._tried_on_loop)

    def _begin(self) -> None:
        keep_to_own_machine(self.call)
        self.call.route, self.call.collection = self._route, self._collection

    def _read_query(self) -> Any:
        query = self._query.validate(self._query.parse(self._query_string))
        if not self._body_model:
            refuse_body(self.call)
        return query


async def run_search(call: Call, find: Find, request: Parameters, *, try_on_loop: bool = True) -> Response:
    state = await call.state(request.__dict__.get("min_revision"))
    return await respond_soon(call, find, state, request, call.confine, try_on_loop=try_on_loop)


async def respond_soon(call: Call, find: Callable[..., object], *arguments: Any, try_on_loop: bool = True) -> Response:
    """Most searches end sooner than a thread would take them up, so each is first tried on the event loop."""
    if try_on_loop and (answer := _on_loop(call, find, *arguments)):
        return json_response(answer)
    return await call.respond("slow", find, *arguments)


def _on_loop(call: Call, find: Callable[..., object], *arguments: Any) -> object:
    """None if the search does not fit in the time that the event loop can spare."""
    try:
        with Budget(_LOOP_NANOSECONDS, call.limits.answer_bytes):
            return find(*arguments)
    except OverBudget:
        return None


def match_upload(scope: Scope) -> str | None:
    """The collection, if the request is a POST of documents with no parameters."""
    parts = _split_path(scope["raw_path"]) if scope["method"] == "POST" and not scope["query_string"] else None
    return parts[0] if parts and parts[1] == b"/documents" else None


async def plain_upload(call: Call, collection: str) -> Response:
    call.route, call.changes, call.collection = "POST /documents", True, collection
    await admit(call, "write")
    return await upload(call, _NO_OPTIONS)


async def upload(call: Call, options: UploadOptions) -> Response:
    body = await call.body(call.limits.body_bytes)
    kind, encoding = call.header(b"content-type"), call.header(b"content-encoding")
    return await call.respond("writes", writes.upload, call.service, call.name, body, kind, encoding, options)
