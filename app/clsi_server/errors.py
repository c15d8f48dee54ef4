"""Every error that the service reports. The class gives the kind; `code` is the stable name that clients see."""

from collections.abc import Iterable
from difflib import get_close_matches
from heapq import nlargest
from itertools import islice, pairwise

NEAR = 0.6  # the share of their characters that two names have in common, in order
_LONGEST_CHOICES = 800  # characters: room for the languages
# difflib is slow. It sees the starts of a few names: those that share the most pairs of letters with the wanted one.
_MOST_KNOWN, _MOST_COMPARED, _LONGEST_COMPARED = 5000, 8, 64


class ServiceError(Exception):
    """A failure with a stable code, and a message that names the cause, the place and the way out."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidInput(ServiceError):
    """The request is malformed or makes no sense."""


class Unauthenticated(ServiceError):
    """The key is missing, unknown, revoked or expired."""


class Forbidden(ServiceError):
    """The caller may not do this."""


class NotFound(ServiceError):
    """No such document, collection, job or key."""


class Conflict(ServiceError):
    """The request cannot be met in the present state."""


class Gone(ServiceError):
    """The thing named belonged to an earlier generation."""


class TooLarge(ServiceError):
    """The input is past a limit of size."""


class UnsupportedMedia(ServiceError):
    """The body's type or encoding is not one that we read."""


class Busy(ServiceError):
    """Too much work of this kind is under way; trying again later will help."""


class Unavailable(ServiceError):
    """Something that the service depends on is down or full."""


class UnreadableIndex(Unavailable):
    """An index file is missing, damaged or of another format version."""

    def __init__(self, code: str, message: str, file: str = "") -> None:
        super().__init__(code, message)
        self.file = file  # its name, where that is known


class OutOfMemory(Unavailable):
    """This process cannot get the memory that the work needs."""

    def __init__(self, code: str = "out_of_memory", message: str = "") -> None:
        super().__init__(code, message or "The service ran out of memory. Ask for less at once, or give it more.")


class Misconfigured(ServiceError):
    """The service cannot start as it is set up."""


def no_document(id: str) -> NotFound:
    return NotFound("document_not_found", f"There is no document with the id {id[:600]!r}.")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all if none is near, after a space. Empty if none is known."""
    names = sorted(each[:200] for each in islice(known, _MOST_KNOWN))
    by_folded = {each[:_LONGEST_COMPARED].casefold(): each for each in names}
    choices = ", ".join(map(repr, by_folded.values()))
    cutoff = NEAR if len(choices) <= _LONGEST_CHOICES else 0
    wanted = name[:_LONGEST_COMPARED].casefold()
    pairs = set(pairwise(f" {wanted} "))

    def shared(other: str) -> float:
        return len(pairs.intersection(pairwise(f" {other} "))) / (len(pairs) + len(other))

    if nearest := get_close_matches(wanted, nlargest(_MOST_COMPARED, by_folded, key=shared), n=1, cutoff=cutoff):
        return f" Did you mean {by_folded[nearest[0]]!r}?"
    return f" Choose from {choices}." if choices else ""
