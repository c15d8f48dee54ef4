"""Cutting a stored document down to the fields that a request asks for."""

from bisect import bisect_left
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
    return msgspec.json.encode(_object(body, "", tuple(sorted([f"{field}." for field in fields]))))


def _object(source: bytes | memoryview | Raw, prefix: str, wanted: tuple[str, ...]) -> dict[str, object]:
    """Each wanted path ends in a dot, as `prefix` does. They are sorted."""
    kept: dict[str, object] = {}
    for name, value in _members(source).items():
        path = f"{prefix}{name}."
        if path.startswith(wanted):
            kept[name] = value
            continue
        at = bisect_left(wanted, path)
        if at < len(wanted) and wanted[at].startswith(path) and (inner := _within(value, path, wanted)):
            kept[name] = inner
    return kept


def _within(value: Raw, prefix: str, wanted: tuple[str, ...]) -> object:
    """What is wanted of an object, or of the objects in an array. It is empty or None if nothing is."""
    opening = chr(memoryview(value)[0])
    if opening == "{":
        return _object(value, prefix, wanted)
    if opening == "[":
        return [inner for item in _items(value) if (inner := _within(item, prefix, wanted))]
    return None
