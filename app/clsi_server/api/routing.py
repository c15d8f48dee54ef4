"""The route class and the dependencies that every router uses."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Query, Request, Response, params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, BeforeValidator

from clsi_server.api.access import Role, admit
from clsi_server.api.call import Call
from clsi_server.api.encoding import pydantic_type
from clsi_server.api.inputs import QueryReader, check_lengths, read_body, refuse_body, split_lists
from clsi_server.errors import ServiceError
from clsi_server.service import names
from clsi_server.validation import Parameters, refusal_of

_Model = TypeVar("_Model", bound=BaseModel)
_BEARER = HTTPBearer(scheme_name="key", description="CLSI_ADMIN_KEY, or an API key.", auto_error=False)


async def _current_call(request: Request) -> Any:
    return request.scope["call"]


CurrentCall = Annotated[Call, Depends(_current_call)]
InQuery = Annotated[_Model, Query(), BeforeValidator(split_lists)]
# The service checks the pattern, after the key and with its own message.
CollectionName = Annotated[
    str, Path(description="The collection's name.", json_schema_extra={"pattern": f"^{names.PATTERN.pattern}$"})
]


def requires(role: Role) -> params.Security:
    """Declares the least role that may use a route. Every route has exactly one, and `Route` enforces it."""
    return params.Security(_current_call if role == "anyone" else _BEARER, scopes=[role])


class Route(APIRoute):
    """Checks the key and the names in the query string, and reads a JSON body, before FastAPI's handler runs.

    Dependencies cannot do that: before it solves them, FastAPI reads the whole body and parses it on the event loop.
    """

    per_collection = False

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if isinstance(response_model := options.get("response_model"), type):
            options["response_model"] = pydantic_type(response_model)
        super().__init__(path, endpoint, **options)
        roles: list[Any] = [role for each in self.dependencies for role in getattr(each, "scopes", ())]
        queries: list[Any] = [each.field_info.annotation for each in self.dependant.query_params] or [Parameters]
        if len(roles) != 1:
            raise TypeError(f"{self.name} must have exactly one `requires(role)` among its dependencies.")
        if not inspect.iscoroutinefunction(endpoint):
            raise TypeError(f"{self.name} must be async, and give blocking work to `call.run` or `call.respond`.")
        if len(queries) > 1 or not hasattr(queries[0], "model_fields"):
            raise TypeError(f"{self.name} must take its query parameters as one `InQuery[model]`.")
        method, self._role, self._query = ",".join(self.methods or ()), roles[0], QueryReader(queries[0])
        self.label = f"{method} {self.path_format}"  # in logs and metrics
        self._changes = method != "GET" and self._role in ("write", "admin")
        if self._role != "anyone":
            self.openapi_extra = (self.openapi_extra or {}) | {"x-role": self._role}

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def checked_handler(request: Request) -> Response:
            try:
                return await handler(await self._checked(request))
            except RequestValidationError as error:
                faults = [fault | {"loc": fault["loc"][1:]} for fault in error.errors()]  # without "query"
                raise refusal_of(faults, (), "parameter") from None

        return checked_handler

    async def _checked(self, request: Request) -> Request:
        call: Call = request.scope["call"]
        call.route, call.changes = self.label, self._changes
        call.collection = request.path_params.get("name", names.DEFAULT if self.per_collection else None)
        await admit(call, self._role)
        given = query = self._query.parse(request.scope["query_string"])
        try:
            if self.body_field:
                model: Any = self.body_field.field_info.annotation
                body = await read_body(call, model, trusted=self._role in ("write", "admin"))
                request, given = _ParsedRequest(request, body), vars(body)
            elif "requestBody" not in (self.openapi_extra or ()):  # An upload reads its own body.
                refuse_body(call)
            check_lengths(given, call.limits)
        except ServiceError:
            self._query.validate(query)  # A bad value in the URL is reported first.
            raise
        return request


class CollectionRoute(Route):
    """Acts on `default`, and is served for any other collection under `/collections/{name}`."""

    per_collection = True


class _ParsedRequest(Request):
    """Hands FastAPI a body that is already a model, which it passes on to the route as it is."""

    def __init__(self, request: Request, body: BaseModel) -> None:
        super().__init__(request.scope, request.receive)
        self._parsed = body

    async def body(self) -> bytes:
        return b"{}"  # FastAPI calls `json` only if this is not empty.

    async def json(self) -> BaseModel:
        return self._parsed
