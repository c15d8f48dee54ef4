"""The FastAPI application: every endpoint under each of its paths."""

import inspect
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Annotated, Any, NoReturn

from fastapi import FastAPI, Path, Query
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from clsi_server.api.errors import WrongMethod
from clsi_server.api.routes import ENDPOINTS
from clsi_server.api.routing import Endpoint
from clsi_server.errors import NotFound, did_you_mean
from clsi_server.service import names

COLLECTIONS = "/collections/"
_NAME = Annotated[str, Path(pattern=f"^{names.PATTERN.pattern}$", description="The collection's name.")]


class Route(APIRoute):
    """An endpoint under one of its paths."""

    def __init__(self, served: Endpoint, prefix: str) -> None:
        self.served = served
        name, tag = served.function.__name__, served.router.tag
        super().__init__(
            prefix + served.path,
            _declaration(served, prefix),
            methods=[served.method],
            name=name,
            operation_id=f"{name}_in_collection" if prefix else name,
            description=inspect.getdoc(served.function),
            tags=[f"{tag}, in a named collection" if prefix else tag],
            include_in_schema=not served.options.get("hidden"),
        )

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self._answer

    async def _answer(self, request: Request) -> Response:
        return await self.served.answer(request.scope["call"], request.path_params)


@cache
def routes() -> list[Route]:
    plain = [Route(endpoint, "") for endpoint in ENDPOINTS]
    return plain + [Route(endpoint, COLLECTIONS + "{name}") for endpoint in ENDPOINTS if endpoint.router.per_collection]


def create_app() -> FastAPI:
    """It serves endpoints and nothing else, so there is no way in that lacks a role."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.router.routes.extend(routes())
    app.add_exception_handler(HTTPException, _no_route)
    app.add_exception_handler(Exception, _leave_to_the_gate)
    return app


def _declaration(endpoint: Endpoint, prefix: str) -> Callable[[], None]:
    """A function with the signature from which FastAPI learns an endpoint's parameters."""
    annotations: dict[str, Any] = {"name": _NAME} if prefix or "{name}" in endpoint.path else {}
    for name, annotation in endpoint.wants.items():
        if name not in ("call", "state", "name"):
            annotations[name] = Annotated[annotation, Query()] if name == "query" else annotation

    def declared() -> None: ...

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword, annotation=annotation) for name, annotation in annotations.items()]
    vars(declared)["__signature__"] = inspect.Signature(parameters)
    return declared


async def _no_route(request: Request, _: Exception) -> NoReturn:
    path = request.scope["path"]
    if allowed := sorted({route.served.method for route in routes() if route.path_regex.match(path)}):
        raise WrongMethod(request.method, allowed)
    advice = did_you_mean(path, (route.path_format for route in routes() if route.include_in_schema))
    raise NotFound("route_not_found", f"There is no route {path[:200]!r}.{advice} /docs lists them all.")


async def _leave_to_the_gate(_: Request, error: Exception) -> NoReturn:
    raise error
