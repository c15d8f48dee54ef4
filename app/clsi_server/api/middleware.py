"""ASGI middleware around every request: its id, errors, metrics and the log, and CORS."""

import logging
import traceback
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clsi_server.api.access import keep_to_own_machine
from clsi_server.api.call import Call, Process
from clsi_server.api.errors import error_response
from clsi_server.api.fast_path import match_search, match_upload, plain_upload
from clsi_server.api.routes.multi_search import plain_multi_search
from clsi_server.errors import Forbidden, OutOfMemory, ServiceError
from clsi_server.service.memory import is_shortage

log = logging.getLogger(__name__)


class RequestMiddleware:
    """Sends a request down the fast path or to FastAPI, and turns any exception into an answer."""

    def __init__(self, app: ASGIApp, process: Process) -> None:
        self._app, self._process = app, process

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # `api.protocol` leaves in the scope a search that it began and could not finish.
        search = scope.pop("search", None) or match_search(
            self._process, scope, scope["method"].encode(), b"%b?%b" % (scope["raw_path"], scope["query_string"])
        )
        call, status, code = search.call if search else Call(self._process, scope), 0, None
        call.receive = receive

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", call.request_id)]
            await send(message)

        try:
            if search:
                await (await search.finish())(scope, receive, send_with_id)
            else:
                # Any page may import the client, whose errors can then say why its calls are refused.
                if scope["path"] != "/client.js":
                    keep_to_own_machine(call)
                scope["call"] = call
                await (await self._app_for(call, scope))(scope, receive, send_with_id)
        except Exception as error:
            if status:
                raise  # The answer has begun: only a broken connection can tell the client that it is incomplete.
            error = _as_service_error(error, call.request_id.decode())
            code = error.code
            await error_response(error)(scope, receive, send_with_id)
        finally:
            call.end(status, code)

    async def _app_for(self, call: Call, scope: Scope) -> ASGIApp:
        if name := match_upload(scope):
            return await plain_upload(call, name)
        if (scope["method"], scope["raw_path"], scope["query_string"]) == ("POST", b"/multi-search", b""):
            return await plain_multi_search(call)
        return self._app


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
        self.header_lines = lru_cache(maxsize=64)(self._header_lines)

    def _header_lines(self, origin: bytes | None) -> bytes:
        """What this middleware would add, for an answer that the fast path writes itself."""
        headers = {"Vary": "Origin"} | ({} if origin is None else self.simple_headers)
        if origin and not self.allow_all_origins and self.is_allowed_origin(name := origin.decode("latin-1")):
            headers["Access-Control-Allow-Origin"] = name
        return "".join(f"{name.lower()}: {value}\r\n" for name, value in headers.items()).encode("latin-1")

    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        return error_response(Forbidden("foreign_origin", "CLSI_CORS_ORIGINS does not allow this origin or method."))


def _as_service_error(error: Exception, request_id: str) -> ServiceError:
    _forget_frames(error)
    if is_shortage(error) and not isinstance(error, OutOfMemory):
        return OutOfMemory()
    if isinstance(error, ServiceError):
        return error
    log.error("request failed", exc_info=error, extra={"request_id": request_id})
    return ServiceError("internal_error", f"The service failed. Its log has the cause, under the id {request_id}.")


def _forget_frames(error: BaseException | None) -> None:
    """A traceback's frames may hold an upload, in a cycle that would keep it until the collector next runs."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
