"""Every error that the client raises. The class gives the kind, and `code` is the service's stable name for it."""


class ClsiError(Exception):
    """`status` is the HTTP status, if there was an answer, and `retry_after` the seconds that it asked us to wait."""

    def __init__(self, code: str, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(code, message, status, retry_after)
        self.code = code
        self.message = message
        self.status = status
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message


class InvalidInput(ClsiError):
    """The request is malformed or makes no sense."""


class Unauthenticated(ClsiError):
    """The key is missing, unknown, revoked or expired."""


class Forbidden(ClsiError):
    """The key may not do this."""


class NotFound(ClsiError):
    """No such document, collection, job or key."""


class Conflict(ClsiError):
    """The request cannot be met in the present state."""


class Gone(ClsiError):
    """The topic belonged to an earlier rebuild."""


class TooLarge(ClsiError):
    """The input is past a limit of size."""


class Busy(ClsiError):
    """The service has too much work of this kind. It did nothing."""


class Unavailable(ClsiError):
    """The service, or something that it depends on, is down or full."""


class NoAnswer(Unavailable):
    """The service could not be reached, or its answer was lost. A write may have taken place."""


class UnexpectedAnswer(ClsiError):
    """What answered is not the service: a proxy, or another program at that address."""


class JobFailed(ClsiError):
    """A job that was waited for failed or was cancelled."""


BY_STATUS: dict[int, type[ClsiError]] = {
    400: InvalidInput,
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Gone,
    413: TooLarge,
    415: InvalidInput,
    429: Busy,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}
