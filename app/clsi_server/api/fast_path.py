"""The fast path: searches answered without FastAPI, whose routing and dependencies take longer than most searches.

`api.protocol` calls `Search.attempt` straight from the HTTP parser. If the search has to wait, or fails, the
middleware awaits `Search.finish`, which goes on from where the attempt stopped.
"""

import re
from collections.abc import Callable
from typing import Any

from starlette.responses import Response
from starlette.types import Scope

from clsi_server.api.access import admit, admit_without_waiting, keep_to_own_machine
from clsi_server.api.call import Call, Process
from clsi_server.api.encoding import encode, json_response
from clsi_server.api.inputs import QueryReader, check_lengths, parse_body, read_body, refuse_body, require_json
from clsi_server.budget import Budget, OverBudget
from clsi_server.search.filter.parser import Filter
from clsi_server.search.request import SearchRequest, SimilarRequest, SuggestRequest
from clsi_server.service import State, names, queries
from clsi_server.validation import Parameters

Find = Callable[[State, Any, Filter | None], object]

_LOOP_NANOSECONDS = 15_000_000
_URL = re.compile(rb"(?:/collections/([\w-]+))?(/\w+)(?:\?([^#]*))?")
# By method and path: the function, the reader of the query string, and the model of the body.
_ROUTES: dict[bytes, tuple[Find, QueryReader, type[Parameters] | None]] = {
    b"GET /search": (queries.search, QueryReader(SearchRequest), None),
    b"POST /search": (queries.search, QueryReader(Parameters), SearchRequest),
    b"GET /similar": (queries.similar, QueryReader(SimilarRequest), None),
    b"POST /similar": (queries.similar, QueryReader(Parameters), SimilarRequest),
    b"GET /suggest": (queries.suggest, QueryReader(SuggestRequest), None),
}


def match_search(process: Process, scope: Scope, method: bytes, url: bytes) -> "Search | None":
    if (parts := _URL.fullmatch(url)) and (route := b"%b %b" % (method, parts[2])) in _ROUTES:
        return Search(Call(process, scope), route, parts[1], parts[3] or b"")
    return None


class Search:
    """One search, and how far it has come."""

    _request: Any = None  # set once the caller is admitted and the parameters are read
    _error: Exception | None = None
    _tried_on_loop = False

    def __init__(self, call: Call, route: bytes, collection: bytes | None, query_string: bytes) -> None:
        self.call, self._route, self._collection, self._query_string = call, route, collection, query_string
        self._find, self._query, self._body_model = _ROUTES[route]

    def attempt(self, body: bytes) -> bytes | None:
        """The answer as JSON, or None if `finish` is needed. A web page's search always needs it, for CORS."""
        call = self.call
        if b"origin" in call.headers or len(body) > call.limits.request_bytes:
            return None
        try:
            self._begin()
            if not admit_without_waiting(call, "confined"):
                return None
            request = self._read_query()
            if self._body_model:
                require_json(call)
                request = parse_body(call, self._body_model, body, call.limits.request_bytes)
            check_lengths(request.__dict__, call.limits)
            self._request = request
            if state := call.service.current(call.name, request.__dict__.get("min_revision")):
                self._tried_on_loop = True
                if answer := _on_loop(call, self._find, state, request):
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
        self.call.route = self._route.decode()
        self.call.collection = self._collection.decode() if self._collection else names.DEFAULT

    def _read_query(self) -> Any:
        query = self._query.validate(self._query.parse(self._query_string))
        if not self._body_model:
            refuse_body(self.call)
        return query


async def run_search(call: Call, find: Find, request: Parameters, *, try_on_loop: bool = True) -> Response:
    """Most searches end sooner than a thread would take them up, so each is first tried on the event loop."""
    state = await call.state(request.__dict__.get("min_revision"))
    if try_on_loop and (answer := _on_loop(call, find, state, request)):
        return json_response(answer)
    return await call.respond("slow", find, state, request, call.confine)


def _on_loop(call: Call, find: Find, state: State, request: object) -> object:
    """None if the search does not fit in the time that the event loop can spare."""
    try:
        with Budget(_LOOP_NANOSECONDS, call.limits.answer_bytes):
            return find(state, request, call.confine)
    except OverBudget:
        return None
