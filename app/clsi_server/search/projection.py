"""Cutting a stored document down to the fields that a request asks for."""

from collections.abc import Sequence

import msgspec
from msgspec import Raw

# Values stay as the bytes that were sent, so `1.10` and large integers come back unchanged.
_members = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode


def project_fields(body: bytes | memoryview, fields: Sequence[str]) -> bytes:
    """The document with only these paths and what is nested in them, in its own order. `*` is every field."""
    if "*" in fields:
        return bytes(body)
    return msgspec.json.encode(_object(body, "", frozenset(fields)))


def _object(source: bytes | memoryview | Raw, prefix: str, fields: frozenset[str]) -> dict[str, object]:
    nested = [field for field in fields if "." in field]
    kept: dict[str, object] = {}
    for name, value in _members(source).items():
        path = prefix + name
        if path in fields or ("." in name and any(path.startswith(f"{field}.") for field in fields)):
            kept[name] = value
        elif (
            nested
            and any(field.startswith(f"{path}.") for field in nested)
            and (inner := _within(value, f"{path}.", fields))
        ):
            kept[name] = inner
    return kept


def _within(value: Raw, prefix: str, fields: frozenset[str]) -> object:
    """What is wanted of an object, or of the objects in an array. It is empty or None if nothing is."""
    opening = chr(memoryview(value)[0])
    if opening == "{":
        return _object(value, prefix, fields)
    if opening == "[":
        return [inner for item in _items(value) if (inner := _within(item, prefix, fields))]
    return None
