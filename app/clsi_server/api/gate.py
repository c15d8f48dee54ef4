"""The one layer around every request: its id, the guards, errors, metrics and the log."""

import logging
import re
import traceback
from functools import partial
from time import perf_counter

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clsi_server.api.access import keep_to_own_machine
from clsi_server.api.app import COLLECTIONS
from clsi_server.api.call import Call, Process
from clsi_server.api.encoding import encode
from clsi_server.api.errors import error_response
from clsi_server.api.routes import ENDPOINTS
from clsi_server.api.routing import Endpoint
from clsi_server.errors import Forbidden, OutOfMemory, ServiceError
from clsi_server.service.live.memory import is_shortage

log = logging.getLogger(__name__)

_DIRECT = {(each.method.encode(), each.path.encode()): each for each in ENDPOINTS if each.router.direct}
_URL = re.compile(rb"(?:%b([\w-]+))?(/\w+)(?:\?([^#]*))?" % COLLECTIONS.encode())
_SLOW_SECONDS = 1

Direct = tuple[Endpoint, dict[str, str], bytes]
"""An endpoint that is reached without FastAPI, with the path's values and the query string."""


def find_direct(method: bytes, url: bytes) -> Direct | None:
    if parts := _URL.fullmatch(url):
        name, path, query_string = parts.groups(b"")
        if endpoint := _DIRECT.get((method, path)):
            return endpoint, {"name": name.decode()} if name else {}, query_string
    return None


class Gate:
    """An ASGI application. It answers searches itself, and passes other requests on to FastAPI."""

    def __init__(self, app: ASGIApp, process: Process) -> None:
        self._app = app
        self._process = process
        self._keyless = not process.config.admin_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, code = Call(self._process, scope, receive), None
        send = partial(_send, call, send)
        try:
            if self._keyless:
                keep_to_own_machine(call)
            if direct := find_direct(scope["method"].encode(), scope["raw_path"]):
                response = await direct[0].answer(call, direct[1])
                await response(scope, receive, send)
            else:
                scope["call"] = call
                await self._app(scope, receive, send)
        except Exception as error:
            if call.status:
                raise  # The answer has begun: only a broken connection can tell the client that it is incomplete.
            code = await _refuse(call, error, send)
        finally:
            self._process.lanes.free_bytes += call.held_bytes
            self._record(call, code)

    def attempt(self, direct: Direct, scope: Scope, receive: Receive) -> tuple[bytes, bytes] | None:
        """Answer a search at once, with no task: its request id and its JSON.

        None where it would have to wait, fails, or comes from a web page. It has then had no effect, and must be made
        the ordinary way, which alone knows of threads, errors and CORS.
        """
        endpoint, path_values, scope["query_string"] = direct
        call = Call(self._process, scope, receive)
        if b"origin" in call.headers:
            return None
        try:
            if self._keyless:
                keep_to_own_machine(call)
            endpoint.result(call, path_values).send(None)
        except StopIteration as finished:
            body, call.status = encode(finished.value), 200
            self._record(call, None)
            return call.request_id, body
        except Exception:
            return None
        return None

    def _record(self, call: Call, code: str | None) -> None:
        seconds = perf_counter() - call.started
        self._process.metrics.observe(call.route, call.status, seconds)
        if call.status >= 500:
            level = logging.ERROR
        elif code or call.changes or seconds > _SLOW_SECONDS:
            level = logging.INFO
        else:
            level = logging.DEBUG
        if log.isEnabledFor(level):
            # The route's pattern, not its path: ids are the users' data. So are the messages of errors.
            facts = {
                "request_id": call.request_id.decode(),
                "route": call.route,
                "collection": call.name[:64] if call.names_collection else None,
                "key_id": call.key and call.key.id,
                "status": call.status,
                "code": code,
                "ms": round(seconds * 1000, 2),
            }
            log.log(level, "request", extra=facts)


class Cors(CORSMiddleware):
    """Lets pages of the given origins call the service."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        super().__init__(
            app,
            allow_origins=origins,
            allow_methods=["GET", "POST", "PATCH", "DELETE"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Location", "Retry-After", "X-Request-Id", "X-Warning"],
            max_age=7200,
        )

    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        return error_response(Forbidden("foreign_origin", "CLSI_CORS_ORIGINS does not allow this origin or method."))


async def _send(call: Call, send: Send, message: Message) -> None:
    if message["type"] == "http.response.start":
        call.status = message["status"]
        message["headers"] = [*message["headers"], (b"x-request-id", call.request_id)]
    await send(message)


async def _refuse(call: Call, error: Exception, send: Send) -> str:
    """Answer with the error, and return its code."""
    _forget_frames(error)
    if is_shortage(error) and not isinstance(error, OutOfMemory):
        error = OutOfMemory()
    elif not isinstance(error, ServiceError):
        request_id = call.request_id.decode()
        log.error("request failed", exc_info=error, extra={"request_id": request_id})
        error = ServiceError("internal_error", f"The service failed. Its log has the cause, under the id {request_id}.")
    await error_response(error)(call.scope, call.receive, send)
    return error.code


def _forget_frames(error: BaseException | None) -> None:
    """A traceback's frames may hold an upload, in a cycle that would keep it until the collector next runs."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
