"""Noticing a range that cannot mean what it says, such as a date against Unix times, or a number against `$4.50`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clsi_server.arrays import Ints, Mask
from clsi_server.budget import spend
from clsi_server.index import sort_keys
from clsi_server.index.column import Column
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter.conditions import each_code, is_date
from clsi_server.search.filter.fields import allowed_rows
from clsi_server.search.filter.parser import Bound

_FIRST_STEP = 256


class Mismatch(NamedTuple):
    field: str
    message: str
    compared_as_text: bool  # and so may pass documents, as `day < now` passes every date


def mismatches(snapshot: Snapshot, bounds: dict[Bound, str], visible: Mask | None) -> Iterator[Mismatch]:
    """The bounds of another kind than all that the live, visible documents have in their fields."""
    if not bounds:
        return
    allowed = allowed_rows(snapshot, visible)
    for (name, kind), text in bounds.items():
        held = set()
        for found in _kinds_held(snapshot, name, allowed):
            if found == kind:
                break
            held.add(found)
        else:
            if advice := _advice(kind, held):
                message = f"{text[:80]!r} cannot be compared with {name[:200]!r}, {advice}."
                yield Mismatch(name, message, kind == "text" and held == {"date"})


def _advice(kind: str, held: set[str]) -> str | None:
    if held == {"number"}:
        return "which holds only numbers. Give a number, and for a Unix time one in the field's own unit"
    if held == {"date"}:
        return "which holds only dates. Give a whole ISO date, such as 2024-03-09, or use STARTS WITH 2024-03"
    if held and kind == "number":
        return "which holds no numbers. Upload its values as plain numbers, with no unit or currency sign"
    return None


def _kinds_held(snapshot: Snapshot, name: str, allowed: Mask) -> Iterator[str]:
    """The kinds of each segment's lowest and highest values, and `number` if a text spells a number."""
    for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
        spend(10_000)
        column = segment.batch.columns.get(name)
        if column is None:
            continue
        mask, rows = allowed[start : start + column.size], column.rows[column.first_scalar :]
        if (lowest := _first_allowed(rows, mask)) < 0:
            continue
        yield _kind_at(column, column.first_scalar + lowest)
        yield _kind_at(column, len(column.rows) - 1 - _first_allowed(rows[::-1], mask))
        if len(codes := column.numeric_texts[1]):
            spend(column.size + 10 * len(codes))
            spelling = np.zeros(column.size, np.bool_)
            column.mark(each_code(codes), spelling)
            if (spelling & mask).any():
                yield "number"


def _kind_at(column: Column, entry: int) -> str:
    key = column.key(int(column.offsets.searchsorted(entry, "right")) - 1)
    if key.startswith(sort_keys.NUMBER):
        return "number"
    return "date" if is_date(key[1:].decode("latin-1")) else "text"


def _first_allowed(rows: Ints, mask: Mask) -> int:
    """The first place whose row is in the mask, or -1. It reads no more than it must."""
    if len(rows) and mask[rows.item(0)]:
        return 0
    at, step = 0, _FIRST_STEP
    while at < len(rows):
        spend(4 * min(step, len(rows)))
        if len(found := np.flatnonzero(mask[rows[at : at + step]])):
            return at + int(found[0])
        at, step = at + step, 4 * step
    return -1
