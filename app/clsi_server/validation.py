"""Checking parameters with pydantic, and putting its faults into the service's words."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails, from_json

from clsi_server.errors import InvalidInput, did_you_mean

_MOST_FAULTS = 3
_MOST_CHARACTERS = 80
_QUERY_NAMES = {"query", "search", "text"}
# Where a value fits no member of a union, pydantic puts the member in the fault's path.
_TYPE_NAMES = {"str", "int", "float", "bool"}


class Parameters(BaseModel):
    """The base of what a request may say, in its query string or its body."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def read_json(given: object) -> object:
    """For a parameter that holds objects, which travel in a URL as JSON."""
    try:
        return from_json(given) if isinstance(given, str) else given
    except ValueError as cause:
        raise ValueError(f"It is not JSON ({cause})") from None


def refusal(error: ValidationError, known: Iterable[str], noun: str) -> InvalidInput:
    """The error for the first name at fault. `noun` says what the names are: parameter, setting."""
    return refusal_of(error.errors(include_url=False, include_context=False), known, noun)


def refusal_of(faults: Sequence[ErrorDetails], known: Iterable[str], noun: str) -> InvalidInput:
    """`refusal`, from a list of pydantic's faults, which is how FastAPI reports them."""
    # A misspelt name also makes the right one go missing, and is the better thing to report.
    first = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    if first["type"] == "json_invalid":
        return InvalidInput("invalid_json", f"The body cannot be read. {first['msg']}.")
    if not first["loc"]:
        return InvalidInput(f"invalid_{noun}", f"{_reason(first)}.")
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
        return unknown_name(name, known, noun)
    if first["type"] == "missing" and len(first["loc"]) == 1:
        return InvalidInput(f"missing_{noun}", f"The {noun} {name!r} is required.")
    # A value that fits no member of a union has one fault for each.
    own = [fault for fault in faults if fault["loc"][:1] == (name,)]
    reasons = dict.fromkeys(map(_reason, own[:_MOST_FAULTS]))
    message = f"The {noun} {name!r} cannot hold {_value(first)}. {'; or: '.join(reasons)}"
    return InvalidInput(f"invalid_{noun}", message if message.endswith("?") else f"{message}.")


def unknown_name(name: str, known: Iterable[str], noun: str) -> InvalidInput:
    known = list(known)
    # No likeness of letters leads from what other services call the query to `q`.
    meant = "q" if name.lower() in _QUERY_NAMES and "q" in known else name
    advice = did_you_mean(meant, known) or " This route takes none in its URL. If it takes a JSON body, put it there."
    return InvalidInput(f"unknown_{noun}", f"There is no {noun} {name[:_MOST_CHARACTERS]!r}.{advice}")


def _reason(fault: ErrorDetails) -> str:
    reason = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    match fault["loc"][1:]:
        case (int(entry), str(name), *_) if name.isidentifier() and name not in _TYPE_NAMES:
            return f"In entry {entry + 1}, `{name[:_MOST_CHARACTERS]}`: {reason}"
    return reason


def _value(fault: ErrorDetails) -> str:
    shown = repr(fault["input"])
    return shown if len(shown) <= _MOST_CHARACTERS else f"{shown[:_MOST_CHARACTERS]}…"
