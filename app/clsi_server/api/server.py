"""The API as it runs in one process."""

import socket
import sys
import threading
from functools import partial
from typing import cast

import uvicorn
from fastapi.routing import iter_route_contexts
from starlette.types import ASGIApp

from clsi_server.api.app import create_app
from clsi_server.api.call import Process
from clsi_server.api.metrics import Metrics
from clsi_server.api.middleware import Cors, RequestMiddleware
from clsi_server.api.pools import Pools
from clsi_server.api.protocol import Protocol
from clsi_server.api.routing import Route
from clsi_server.config import Config
from clsi_server.errors import Misconfigured
from clsi_server.service import Service

# A search gives up the GIL in every kernel. By default, a busy thread could then keep it for 5 ms each time.
_SWITCH_SECONDS = 0.0002
# A proxy must be the one to close, or it may send a request as we do. Google Cloud's waits 600 s and cannot be changed.
_KEEP_ALIVE_SECONDS = 620
_DRAIN_SECONDS = 25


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
        config = uvicorn.Config(
            Cors(app, origins) if origins else app,
            http=cast(type[Protocol], partial(Protocol, process)),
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
