"""The FastAPI application, and the server that runs it in each API process."""

import socket
import sys
import threading
from functools import partial
from importlib.metadata import version
from typing import NoReturn, cast

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from clsi_server.api.call import Process
from clsi_server.api.encoding import pydantic_type
from clsi_server.api.errors import WrongMethod
from clsi_server.api.metrics import Metrics
from clsi_server.api.middleware import Cors, RequestMiddleware
from clsi_server.api.pools import Pools
from clsi_server.api.protocol import Protocol
from clsi_server.api.routes import (
    collections,
    documents,
    exploring,
    jobs,
    keys,
    multi_search,
    operation,
    pages,
    search,
    settings,
)
from clsi_server.api.routing import CollectionName, CollectionRoute, Route
from clsi_server.config import Config
from clsi_server.errors import Misconfigured, NotFound, did_you_mean
from clsi_server.responses import Failure
from clsi_server.service import Service

_ROUTERS = [
    ("Documents", documents.router),
    ("Search", search.router),
    ("Search", multi_search.router),
    ("Exploring", exploring.router),
    ("Settings", settings.router),
    ("Jobs", jobs.rebuilding),
    ("Jobs", jobs.router),
    ("Judging", jobs.judging),
    ("Collections", collections.router),
    ("Keys", keys.router),
    ("Keys", keys.signing),
    ("Operation", operation.router),
    ("Pages", pages.router),
]
_DESCRIPTION = """\
A search service that learns a collection's own semantics. Post documents, then search them.

A route that belongs to a collection acts on `default`, and on any other under `/collections/{name}`.
Every error is `{"error": {"code", "message"}}`; 429 and 503 come with `Retry-After`."""

# A search gives up the GIL in every kernel. By default, a busy thread could then keep it for 5 ms each time.
_SWITCH_SECONDS = 0.0002
# A proxy must be the one to close, or it may send a request as we do. Google Cloud's waits 600 s and cannot be changed.
_KEEP_ALIVE_SECONDS = 620
_DRAIN_SECONDS = 25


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


class Api:
    """What the API processes have in common. It is made once, before they start."""

    def __init__(self, config: Config, processes: int) -> None:
        if "*" in config.cors_origins and not config.admin_key:
            raise Misconfigured(
                "admin_key_required",
                "CLSI_CORS_ORIGINS=* would let any web page read and change everything. "
                "Set CLSI_ADMIN_KEY, or name the origins.",
            )
        self._config, self._app = config, create_app()
        labels = {cast(Route, each.original_route).label for each in iter_route_contexts(self._app.routes)}
        self._metrics = Metrics(sorted(labels), processes)

    def serve(self, number: int, listener: socket.socket, stop: threading.Event) -> None:
        """Answer on the socket as process `number`. Once `stop` is set, finish the requests under way and return."""
        config = self._config
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._metrics.count_as(number)
        with Service(config) as service:
            _Server(self._app, Process(config, service, Pools(config), self._metrics, stop)).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, process: Process) -> None:
        app, origins = RequestMiddleware(app, process), process.config.cors_origins
        cors = Cors(app, origins) if origins else None
        config = uvicorn.Config(
            cors or app,
            http=cast(type[Protocol], partial(Protocol, process, cors)),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)
        self._stop = process.stopping

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()
