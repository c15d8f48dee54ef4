"""Cutting a stored document down to the fields that a request asks for."""

from bisect import bisect_right
from collections.abc import Sequence

import msgspec
from msgspec import Raw

from clsi_server.budget import spend
from clsi_server.index.bodies import raw_items, raw_members
from clsi_server.index.hiding import HiddenFields
from clsi_server.index.originals import NS_A_PARSED_BYTE


def projection_of(fields: Sequence[str] | None, vector_field: str | None) -> "Projection | None":
    """What a hit shows of its document; None for all of it. A vector is left out unless it is named."""
    if vector_field and vector_field not in (fields or ()):
        return Projection(["*"] if fields is None else fields, but=vector_field)
    return None if fields is None else Projection(fields)


class Projection:
    """Keeps some paths and what is nested in them, in the document's own order. `*` is every field."""

    def __init__(self, fields: Sequence[str], but: str | None = None) -> None:
        self._left_out = HiddenFields([but]) if but else None
        self._everything = "*" in fields
        # Sorted, each ending in a dot, and none within another, so that one bisection finds a path's parent or child.
        self._wanted: list[str] = []
        for path in sorted(f"{field}." for field in fields):
            if not (self._wanted and path.startswith(self._wanted[-1])):
                self._wanted.append(path)

    def of(self, body: memoryview) -> bytes | memoryview:
        if self._left_out:
            body = memoryview(self._left_out.strip(body))
        return body if self._everything else msgspec.json.encode(_object(body, "", self._wanted))


def _object(source: memoryview | Raw, prefix: str, wanted: list[str]) -> dict[str, object]:
    spend(NS_A_PARSED_BYTE * len(source))
    kept: dict[str, object] = {}
    for name, value in raw_members(source).items():
        path = f"{prefix}{name}."
        at = bisect_right(wanted, path)
        if at and path.startswith(wanted[at - 1]):
            kept[name] = value
        elif at < len(wanted) and wanted[at].startswith(path) and (inner := _within(value, path, wanted)):
            kept[name] = inner
    return kept


def _within(value: Raw, prefix: str, wanted: list[str]) -> object:
    """What is wanted of an object, or of the objects in an array. It is empty or None if nothing is."""
    opening = chr(memoryview(value)[0])
    if opening == "{":
        return _object(value, prefix, wanted)
    if opening == "[":
        return [inner for item in raw_items(value) if (inner := _within(item, prefix, wanted))]
    return None
