"""How a route is declared, and what happens around each call of it.

    router = Router("Exploring", per_collection=True)

    @router.get("/topics", "search", lane="slow")
    def topics(state: State, query: TopicsQuery) -> Topics: ...

A route must say what it `Needs`. Its function asks for what it uses, by name: `call`, `state`, `query` and `body`
(each a pydantic model), and the parameters in its path. A plain function runs on a lane, an `async` one on the event
loop. It returns anything that msgspec encodes, or a `Response`.

FastAPI matches paths and describes routes. Arguments are resolved here, since its injection takes longer than a search.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack

from starlette.responses import Response

from clsi_server.api.access import Needs, admit
from clsi_server.api.call import Call
from clsi_server.api.encoding import json_response
from clsi_server.api.inputs import QueryReader, check_lengths, read_body, refuse_body
from clsi_server.api.lanes import LaneName
from clsi_server.validation import Parameters

Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    lane: LaneName
    answers: dict[int, Any]  # for OpenAPI, where the return type does not say: by status, a type or {media type: type}
    takes: dict[str, Any]  # declares a body that the function reads itself: {media type: JSON schema}
    hidden: bool  # from OpenAPI
    any_query: bool  # for pages, whose query string is the browser's business


class Endpoint:
    """One method and path, with the function that answers it."""

    def __init__(
        self, router: "Router", method: str, path: str, needs: Needs, function: Callable[..., Any], options: Options
    ) -> None:
        self.router, self.method, self.path, self.needs = router, method, path, needs
        self.function, self.options = function, options
        self.label = f"{method} {path.replace(':path}', '}')}"
        signature = inspect.signature(function)
        self.returns = signature.return_annotation
        self.wants = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        self.query = QueryReader(self.wants.get("query", Parameters))
        self._is_async = inspect.iscoroutinefunction(function)
        self._names_collection = router.per_collection or "{name}" in path
        self._changes = method != "GET" and needs in ("write", "admin")

    async def answer(self, call: Call, path_values: dict[str, str]) -> Response:
        return _as_response(await self.result(call, path_values))

    async def result(self, call: Call, path_values: dict[str, str]) -> object:
        """Admit the caller, read the arguments, and run the function."""
        call.route, call.changes = self.label, self._changes
        call.name, call.names_collection = path_values.get("name", call.name), self._names_collection
        await admit(call, self.needs)
        limits = call.process.config.limits
        given = self.query.read(b"" if "any_query" in self.options else call.scope["query_string"])
        found: dict[str, Any] = {"call": call, "query": given, **path_values}
        if "body" in self.wants:
            # Search keys are often public, so their holders get far less room.
            most_bytes = limits.body_bytes if self.needs in ("write", "admin") else limits.request_bytes
            given = found["body"] = await read_body(call, self.wants["body"], most_bytes)
        elif b"content-length" in call.headers and "takes" not in self.options:
            refuse_body(call)
        check_lengths(given.__dict__, limits)
        if "state" in self.wants:
            found["state"] = await call.state(given.__dict__.get("min_revision"))
        arguments = map(found.__getitem__, self.wants)
        if self._is_async:
            return await self.function(*arguments)
        return await call.respond(self.options.get("lane", "ordinary"), self.function, *arguments)


def _as_response(result: object) -> Response:
    return result if isinstance(result, Response) else json_response(result)


class Router:
    """The routes on one subject.

    Those `per_collection` act on `default`, and on any other collection under its prefix.
    Those that are `direct` are also reached without FastAPI, and are first tried by `Gate.attempt`: they must change
    nothing, return no `Response`, and have no parameters in their paths.
    """

    def __init__(self, tag: str, *, per_collection: bool = False, direct: bool = False) -> None:
        self.tag, self.per_collection, self.direct = tag, per_collection, direct
        self.endpoints: list[Endpoint] = []

    def get(self, path: str, needs: Needs, **options: Unpack[Options]) -> Callable[[Function], Function]:
        return partial(self._add, "GET", path, needs, options)

    def post(self, path: str, needs: Needs, **options: Unpack[Options]) -> Callable[[Function], Function]:
        return partial(self._add, "POST", path, needs, options)

    def patch(self, path: str, needs: Needs, **options: Unpack[Options]) -> Callable[[Function], Function]:
        return partial(self._add, "PATCH", path, needs, options)

    def delete(self, path: str, needs: Needs, **options: Unpack[Options]) -> Callable[[Function], Function]:
        return partial(self._add, "DELETE", path, needs, options)

    def _add(self, method: str, path: str, needs: Needs, options: Options, function: Function) -> Function:
        self.endpoints.append(Endpoint(self, method, path, needs, function, options))
        return function
