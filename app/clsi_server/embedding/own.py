"""The vectors that documents bring with them, in the field that the setting `vector_field` names."""

from collections.abc import Iterable

import msgspec

from clsi_server.arrays import NO_VECTOR, Floats
from clsi_server.errors import InvalidInput
from clsi_server.index.bodies import raw_members
from clsi_server.index.neural import unit
from clsi_server.settings import MOST_DIMENSIONS

_numbers = msgspec.json.Decoder(list[float] | None).decode


def vector_in(body: bytes | memoryview, field: str, dimensions: int | None) -> Floats:
    """At unit length. Empty if the document has none, or was stored with a wrong one before the setting was made."""
    try:
        values = _values(body, field)
    except msgspec.ValidationError:
        return NO_VECTOR
    return unit(values) if values and len(values) == dimensions else NO_VECTOR


def checked_length(documents: Iterable[tuple[str, bytes]], field: str, dimensions: int | None) -> int | None:
    """The length of all their vectors: `dimensions`, or else the first one's. A document may have no vector."""
    for id, body in documents:
        try:
            values = _values(body, field)
        except msgspec.ValidationError:
            raise _refusal(id, field, "is not an array of numbers (in SQL, cast a pgvector column to real[])") from None
        if values is None:
            continue
        if dimensions and len(values) != dimensions:
            raise _refusal(id, field, f"has {len(values):,} numbers, and the collection's vectors have {dimensions:,}")
        if not 0 < len(values) <= MOST_DIMENSIONS:
            raise _refusal(id, field, f"has {len(values):,} numbers, and a vector may have 1 to {MOST_DIMENSIONS:,}")
        dimensions = len(values)
    return dimensions


def _values(body: bytes | memoryview | msgspec.Raw, path: str) -> list[float] | None:
    members = raw_members(body)
    if path in members:
        return _numbers(members[path])
    for name, value in members.items():
        if path.startswith(f"{name}.") and memoryview(value)[0] == ord("{"):
            return _values(value, path[len(name) + 1 :])
    return None


def _refusal(id: str, field: str, cause: str) -> InvalidInput:
    return InvalidInput("invalid_vector", f"The field {field[:100]!r} of the document {id[:600]!r} {cause}.")
