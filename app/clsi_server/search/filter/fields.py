"""A field across the segments of a snapshot: whether it exists, and one order for its values."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Ints, Mask, Scalar
from clsi_server.budget import spend
from clsi_server.index.column import Column
from clsi_server.index.flatten import flatten
from clsi_server.index.snapshot import Snapshot
from clsi_server.index.sort_keys import LONG_ARRAY, LONGEST_WHOLE
from clsi_server.strings import Strings

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
# A long name is shortened in the paths of the fields within it, but never to fewer characters than this.
_KEPT_OF_PARENT = 100
# `ufunc.at` holds the GIL, so it takes this many values at a time.
_GROUPED_AT_ONCE = 100_000


def allowed_rows(snapshot: Snapshot, visible: Mask | None, rows: int | slice | Ints = slice(None)) -> Mask:
    return snapshot.live[rows] if visible is None else snapshot.live[rows] & visible[rows]


def has_entries(snapshot: Snapshot, name: str, visible: Mask | None, scalars: bool = False) -> bool:
    """Whether a live, visible document has the field, or with `scalars` a number or text in it."""
    spend(5000 * len(snapshot.segments))
    for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
        if (column := segment.batch.columns.get(name)) is None:
            continue
        if first_allowed(column.rows[column.first_scalar if scalars else 0 :], start, snapshot, visible) >= 0:
            return True
    return False


def first_allowed(rows: Ints, start: int, snapshot: Snapshot, visible: Mask | None) -> int:
    """The index of the first live, visible one of a segment's rows, or -1. `start` is the segment's first row."""
    if len(rows) and allowed_rows(snapshot, visible, start + rows.item(0)):
        return 0
    at, step = 0, 256
    while at < len(rows):
        spend(8 * min(step, len(rows)))
        if len(found := np.flatnonzero(allowed_rows(snapshot, visible, start + rows[at : at + step]))):
            return at + int(found[0])
        at, step = at + step, 4 * step
    return -1


def long_array_rows(column: Column) -> Ints:
    """The rows that hold an array of numbers too long for the column to keep."""
    if not column.first_scalar:
        return column.rows[:0]
    first, last = column.offsets[column.locate(Strings.of_bytes([LONG_ARRAY, LONG_ARRAY + b"\0"]))]
    spend(8 * int(last - first))
    return column.rows[first:last]


def common_ranks(parts: Sequence[tuple[Column, Ints]]) -> list[Ints]:
    """Each column's codes as ranks that compare across the columns. The code -1 keeps the rank -1.

    The largest part's keys are not read: its codes are shifted up to make room for values that only others have.
    """
    if len(parts) == 1:
        return [parts[0][1]]
    largest = max(range(len(parts)), key=lambda i: len(parts[i][1]))
    base = parts[largest][0]
    used = [_used_codes(column, codes) for i, (column, codes) in enumerate(parts) if i != largest]
    spend(400 * sum(len(keys) for keys, _ in used) + 10 * sum(len(codes) for _, codes in parts))
    others, indices = Strings.concat([keys for keys, _ in used]).unique()
    bounds = base.locate(others)
    lacking = base.locate(others, after=True) == bounds
    # One more rank at the end, which the code -1 picks.
    ranks = np.append((bounds + np.cumsum(lacking, dtype=np.int32) - lacking)[indices], np.int32(-1))
    result, start = [], 0
    for keys, inverse in used:
        result.append(ranks[np.where(inverse < 0, -1, inverse + start)])
        start += len(keys)
    result.insert(largest, _shifted(parts[largest][1], bounds[lacking], len(base.values)))
    return result


def _used_codes(column: Column, codes: Ints) -> tuple[Strings, Ints]:
    """Keys, and each code's index among them; all of the column's keys if that is the shorter list."""
    if len(column.values) <= len(codes):
        return column.keys_of(slice(None)), codes
    return column.keys_of(codes), np.where(codes < 0, codes, np.arange(len(codes), dtype=np.int32))


def _shifted(codes: Ints, inserted: Ints, count: int) -> Ints:
    """Codes below `count`, after new values have gone in before the codes `inserted` (ascending)."""
    if not len(inserted):
        return codes
    spend(40 * len(codes) if len(codes) < count // 8 else 5 * (len(codes) + count))
    if len(codes) < count // 8:
        return codes + np.searchsorted(inserted, codes, side="right").astype(np.int32)
    shifts = np.cumsum(np.bincount(inserted, minlength=count + 1), dtype=np.int32)
    shifts[-1] = 0
    return codes + shifts[codes]


def lowest_by_group(groups: Ints, values: NDArray[Scalar]) -> NDArray[Scalar]:
    """The lowest value of each group, by its number. That of a number with no members is arbitrary."""
    spend(35 * len(groups))
    lowest = np.empty(groups.max(initial=0) + 1, values.dtype)
    lowest[groups] = values
    for at in range(0, len(groups), _GROUPED_AT_ONCE):
        np.minimum.at(lowest, groups[at : at + _GROUPED_AT_ONCE], values[at : at + _GROUPED_AT_ONCE])
    return lowest


def cut_texts(body: memoryview, name: str) -> list[str]:
    """The texts of a document's field that are too long for a column to keep whole."""
    spend(5000 + 30 * len(body))
    # Decoding holds the GIL, so only the members that can lead to the field are decoded.
    members = _MEMBERS.decode(body).items()
    leading = {key: msgspec.json.decode(raw) for key, raw in members if name.startswith(key[:_KEPT_OF_PARENT])}
    values = flatten([leading])[name].values
    return [value for value in values if isinstance(value, str) and len(value) > LONGEST_WHOLE]
