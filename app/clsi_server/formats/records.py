"""Parsing uploaded documents of any format, checking them against the limits, and applying patches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from clsi_server.errors import InvalidInput, TooLarge
from clsi_server.limits import Limits

Value = dict[str, Any]

_BRACKET, _BRACE = b"[{"  # A byte is found far sooner by its number than as a string.

parse_body = msgspec.json.Decoder(Value).decode


@dataclass(frozen=True)
class Records:
    """Documents as one-line JSON and as parsed values. `place(i)` says where one stood, such as `line 900`."""

    bodies: list[bytes]
    values: list[Value]
    place: Callable[[int], str]


def read_records(bodies: list[bytes], place: Callable[[int], str], limits: Limits) -> Records:
    """Parse bodies that follow JSON's grammar, and hold each to the limits."""
    values: list[Value] = []
    for index, body in enumerate(bodies):
        if len(body) > limits.document_bytes:
            raise document_too_large(place(index), limits)
        try:
            value = parse_body(body)
        except RecursionError:
            raise too_deep(place(index), limits) from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InvalidInput("invalid_json", f"The document at {place(index)} {_fault(body, error)}.") from None
        # Searching for a bracket is far quicker than counting them, and that than walking the value.
        nested = _BRACKET in body or body.rfind(_BRACE) > 0
        if nested and body.count(b"{") + body.count(b"[") > limits.nesting and _depth(value) > limits.nesting:
            raise too_deep(place(index), limits)
        values.append(value)
    return Records(bodies, values, place)


def body_too_large(limit: int, unit: str = "bytes after decompression") -> TooLarge:
    return TooLarge(
        "body_too_large",
        f"The body is over the limit of {limit:,} {unit}. Send less at a time; `clsi import` sends a file in pieces.",
    )


def document_too_large(place: str, limits: Limits) -> TooLarge:
    return TooLarge(
        "document_too_large",
        f"The document at {place} is over the limit of {limits.document_bytes:,} bytes. Split it into several.",
    )


def too_deep(place: str, limits: Limits) -> InvalidInput:
    return InvalidInput(
        "nesting_too_deep",
        f"The document at {place} has nesting deeper than the limit of {limits.nesting} levels. Flatten it.",
    )


def shown(value: object) -> str:
    """A user's value for a message: as JSON, so that control characters are escaped, and short."""
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= 60 else f"{text[:60]}…"


def _depth(value: Value) -> int:
    depth = 0
    level: list[Any] = [value]
    while level:
        depth += 1
        children = (child for node in level for child in (node.values() if type(node) is dict else node))
        level = [child for child in children if type(child) in (dict, list)]
    return depth


def _fault(body: bytes, error: Exception) -> str:
    if not body.startswith(b"{"):
        return "is not a JSON object. Write each document as {…}"
    if isinstance(error, msgspec.ValidationError):
        return "holds a number that is too large. Send it as a string"
    if isinstance(error, UnicodeError) or "UTF-8" in str(error):
        return "is not valid UTF-8. Send UTF-8, or name the charset in Content-Type"
    return "holds a lone surrogate (\\ud800 to \\udfff), which is half of a character. Remove it, or send the pair"


# Raw keeps each value as it was written: `1.10` and long integers pass through untouched.
_parse_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def merge_fields(document_id: str, stored: bytes | None, patch: bytes, limits: Limits) -> bytes:
    """The stored body with the patch's top-level fields in place of its own, or after them."""
    return patch if stored is None else merge_patches(document_id, stored, [patch], limits)


def merge_patches(document_id: str, stored: bytes, patches: Iterable[bytes], limits: Limits) -> bytes:
    """Apply several patches in turn. The document is parsed and written once, however many there are."""
    fields = _parse_fields(stored)
    for patch in patches:
        changes = _parse_fields(patch)
        changes.pop("_id", None)  # it says which document to change
        fields |= changes
    merged = msgspec.json.encode(fields)
    if len(merged) > limits.document_bytes:
        raise document_too_large(f"id {shown(document_id)}, once merged,", limits)
    return merged
