"""The FastAPI application."""

from importlib.metadata import version
from typing import NoReturn

from fastapi import Depends, FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from clsi_server.api.encoding import pydantic_type
from clsi_server.api.errors import WrongMethod
from clsi_server.api.routes import collections, documents, exploring, jobs, keys, operation, pages, search, settings
from clsi_server.api.routing import CollectionName, CollectionRoute
from clsi_server.errors import NotFound, did_you_mean
from clsi_server.responses import Failure

_ROUTERS = [
    ("Documents", documents.router),
    ("Search", search.router),
    ("Exploring", exploring.router),
    ("Settings", settings.router),
    ("Jobs", jobs.rebuilding),
    ("Jobs", jobs.router),
    ("Judging", jobs.judging),
    ("Collections", collections.router),
    ("Keys", keys.router),
    ("Operation", operation.router),
    ("Pages", pages.router),
]
_DESCRIPTION = """\
A search service that learns a collection's own semantics. Post documents, then search them.

A route that belongs to a collection acts on `default`, and on any other under `/collections/{name}`.
Every error is `{"error": {"code", "message"}}`; 429 and 503 come with `Retry-After`."""


def create_app() -> FastAPI:
    app = FastAPI(
        title="CLSI Search",
        version=version("clsi-search"),
        description=_DESCRIPTION,
        openapi_url=None,  # `routes.pages` serves it, since FastAPI would build it on the event loop.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": pydantic_type(Failure), "description": "The request was refused, and changed nothing."},
            503: {"model": pydantic_type(Failure), "description": "Something that the service needs is down or full."},
        },
        exception_handlers={HTTPException: _no_route, Exception: _leave_to_middleware},
    )
    for tag, router in _ROUTERS:
        app.include_router(router, tags=[tag])
    for tag, router in _ROUTERS:
        if router.route_class is CollectionRoute:
            app.include_router(
                router,
                prefix="/collections/{name}",
                tags=[f"{tag}, in a named collection"],
                dependencies=[Depends(_named)],
                generate_unique_id_function=lambda route: f"{route.name}_in_collection",
            )
    return app


async def _named(name: CollectionName) -> None:
    """Declares the prefix's parameter. Routes read it as `call.name`."""


async def _no_route(request: Request, _: Exception) -> NoReturn:
    path, routes = request.scope["path"], list(iter_route_contexts(request.app.routes))
    if allowed := sorted({method for each in routes if each.path_regex.match(path) for method in each.methods or ()}):
        raise WrongMethod(request.method, allowed)
    advice = did_you_mean(path, (str(route.path_format) for route in routes if route.include_in_schema))
    raise NotFound("route_not_found", f"There is no route {path[:200]!r}.{advice} /docs lists them all.")


async def _leave_to_middleware(_: Request, error: Exception) -> NoReturn:
    """Keeps Starlette from sending its plain-text 500."""
    raise error
