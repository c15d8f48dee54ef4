"""The one layer around every request: its id, the guards, errors, metrics and the log."""

import itertools
import logging
import os
import re
import traceback
from collections.abc import Awaitable
from time import perf_counter

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from clsi_server.api.access import keep_to_own_machine
from clsi_server.api.app import COLLECTIONS
from clsi_server.api.call import Call, Process
from clsi_server.api.errors import error_response
from clsi_server.api.routes import ENDPOINTS
from clsi_server.errors import Forbidden, ServiceError

log = logging.getLogger(__name__)

_DIRECT = {(endpoint.method, endpoint.path): endpoint for endpoint in ENDPOINTS if endpoint.router.direct}
_REQUEST_ID = re.compile(rb"[\w.:=-]{1,100}")
_SLOW_SECONDS = 1


class Gate:
    """An ASGI application. It answers searches itself, and passes other requests on to FastAPI."""

    def __init__(self, app: ASGIApp, process: Process) -> None:
        self._app = app
        self._process = process
        self._keyless = not process.config.admin_key
        self._id_format = os.urandom(6).hex().encode() + b"-%x"
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()
        call = Call(self._process, self._id_format % next(self._numbers), scope, receive, send)
        if (given := call.headers.get(b"x-request-id")) and _REQUEST_ID.fullmatch(given):
            call.request_id = given
        code = None
        try:
            if self._keyless:
                keep_to_own_machine(call)
            if direct := _direct_answer(call):
                await (await direct)(scope, receive, call.send)
            else:
                scope["call"] = call
                await self._app(scope, receive, call.send)
        except Exception as error:
            if call.status:
                raise  # The answer has begun: only a broken connection can tell the client that it is incomplete.
            code = await _refuse(call, error, receive)
        finally:
            self._process.lanes.free_bytes += call.held_bytes
            self._record(call, code, perf_counter() - started)

    def _record(self, call: Call, code: str | None, seconds: float) -> None:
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
                "collection": call.collection and call.collection[:64],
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
            expose_headers=["Location", "Retry-After", "X-Request-Id"],
            max_age=7200,
        )

    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        return error_response(Forbidden("foreign_origin", "CLSI_CORS_ORIGINS does not allow this origin or method."))


def _direct_answer(call: Call) -> Awaitable[Response] | None:
    path, values = call.scope["path"], {}
    if path.startswith(COLLECTIONS):
        values["name"], slash, rest = path.removeprefix(COLLECTIONS).partition("/")
        path = slash + rest
    endpoint = _DIRECT.get((call.scope["method"], path))
    return endpoint.answer(call, values) if endpoint else None


async def _refuse(call: Call, error: Exception, receive: Receive) -> str:
    """Answer with the error, and return its code."""
    _forget_frames(error)
    if not isinstance(error, ServiceError):
        request_id = call.request_id.decode()
        log.error("request failed", exc_info=error, extra={"request_id": request_id})
        error = ServiceError("internal_error", f"The service failed. Its log has the cause, under the id {request_id}.")
    await error_response(error)(call.scope, receive, call.send)
    return error.code


def _forget_frames(error: BaseException | None) -> None:
    """A traceback's frames may hold an upload, in a cycle that would keep it until the collector next runs."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
