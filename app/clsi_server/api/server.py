"""The API as it runs in one process."""

import socket
import sys
import threading

import uvicorn

from clsi_server.api.app import create_app, routes
from clsi_server.api.call import Process
from clsi_server.api.gate import Cors, Gate
from clsi_server.api.lanes import Lanes
from clsi_server.api.metrics import Metrics
from clsi_server.api.protocol import ServerConfig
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
        self._config = config
        self._metrics = Metrics(sorted({route.served.label for route in routes()}), processes)

    def serve(self, number: int, listener: socket.socket, stop: threading.Event) -> None:
        """Answer on the socket as process `number`. Once `stop` is set, finish the requests under way and return."""
        config = self._config
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._metrics.count_as(number)
        with Service(config) as service:
            gate = Gate(create_app(), Process(config, service, Lanes(config), self._metrics, stop))
            _Server(gate, config.cors_origins, stop).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, gate: Gate, origins: list[str], stop: threading.Event) -> None:
        config = ServerConfig(
            Cors(gate, origins) if origins else gate,
            gate,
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
        self._stop = stop

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()
