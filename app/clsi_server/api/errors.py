"""Every failure as an HTTP answer of one shape."""

from starlette.responses import Response

from clsi_server import errors
from clsi_server.api.encoding import json_response
from clsi_server.errors import ServiceError
from clsi_server.responses import Failure, Fault


class WrongMethod(ServiceError):
    """The path exists, but not with this method."""

    def __init__(self, method: str, allowed: list[str]) -> None:
        super().__init__("method_not_allowed", f"This path does not take {method}, only {', '.join(allowed)}.")
        self.allowed = allowed


class TooSlow(ServiceError):
    """The client stopped sending its request."""


class CallerLeft(ServiceError):
    """The client hung up, so only the log and the metrics see this."""


_STATUSES: dict[type, int] = {
    errors.InvalidInput: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    WrongMethod: 405,
    TooSlow: 408,
    errors.Conflict: 409,
    errors.Gone: 410,
    errors.TooLarge: 413,
    errors.UnsupportedMedia: 415,
    errors.Busy: 429,
    CallerLeft: 499,
    errors.Unavailable: 503,
    ServiceError: 500,
}


def error_response(error: ServiceError) -> Response:
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    # A message may quote bad input, and that may hold a lone surrogate.
    message = error.message.encode(errors="backslashreplace").decode()
    return json_response(Failure(Fault(error.code, message)), status, _headers(error))


def _headers(error: ServiceError) -> dict[str, str]:
    match error:
        case errors.Unauthenticated():
            return {"WWW-Authenticate": "Bearer"}
        case errors.Busy() | errors.Unavailable():
            return {"Retry-After": "1"}
        case WrongMethod():
            return {"Allow": ", ".join(error.allowed)}
    return {}
