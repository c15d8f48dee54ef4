"""A field across the segments of a snapshot: whether it exists, and one order for its values."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask
from clsi_server.errors import InvalidInput, did_you_mean
from clsi_server.index.column import Column
from clsi_server.index.keys import LONGEST_WHOLE
from clsi_server.index.leaves import flatten
from clsi_server.index.snapshot import Snapshot
from clsi_server.strings import Strings

# Looking for the nearest name is slow, so only the commonest fields are tried.
_MOST_SUGGESTED = 2000


def require_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None, use: str) -> None:
    """Raise `invalid_<use>` for a field that no live, visible document has, unless there is no such document."""
    for name in names:
        if not has_entries(snapshot, name, visible) and allowed_rows(snapshot, visible).any():
            nearest = did_you_mean(name, commonest_fields(snapshot, visible)[:_MOST_SUGGESTED])
            raise InvalidInput(f"invalid_{use}", f"Invalid {use}: no document has the field {name[:200]!r}.{nearest}")


def require_values(snapshot: Snapshot, names: Iterable[str], visible: Mask | None, use: str) -> None:
    """Likewise, and also for a field that holds only objects, since a field within them must have been meant."""
    for name in names:
        if has_entries(snapshot, name, visible, scalars=True):
            continue
        require_fields(snapshot, [name], visible, use)
        for inner in commonest_fields(snapshot, visible):
            if inner.startswith(f"{name}."):
                advice = f"Name a field within them, such as {inner!r}."
                raise InvalidInput(f"invalid_{use}", f"Invalid {use}: {name[:200]!r} holds only objects. {advice}")


def allowed_rows(snapshot: Snapshot, visible: Mask | None, rows: int | slice | Ints = slice(None)) -> Mask:
    return snapshot.live[rows] if visible is None else snapshot.live[rows] & visible[rows]


def has_entries(snapshot: Snapshot, name: str, visible: Mask | None, count: int = 1, scalars: bool = False) -> bool:
    """Whether the live, visible documents have at least `count` entries in a field. It reads no more than it must."""
    for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
        if (column := segment.batch.columns.get(name)) is None:
            continue
        at, step = column.first_scalar if scalars else 0, max(count, 256)
        if count == 1 and at < len(column.rows) and allowed_rows(snapshot, visible, start + column.rows.item(at)):
            return True
        while at < len(column.rows):
            count -= int(np.count_nonzero(allowed_rows(snapshot, visible, start + column.rows[at : at + step])))
            if count <= 0:
                return True
            at, step = at + step, 4 * step
    return False


def commonest_fields(snapshot: Snapshot, visible: Mask | None) -> list[str]:
    """The fields of the live, visible documents: those with the most values first, then by name."""
    totals: Counter[str] = Counter()
    for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
        columns = segment.batch.columns
        allowed = allowed_rows(snapshot, visible, slice(start, start + columns.size))
        counts = np.add.reduceat(allowed[columns.rows], columns.value_offsets[columns.field_offsets[:-1]], dtype=int)
        totals.update(dict(zip(columns.names.tolist(), counts.tolist(), strict=True)))
    return sorted(+totals, key=lambda name: (-totals[name], name))


def common_ranks(parts: Sequence[tuple[Column, Ints]]) -> list[Ints]:
    """Each column's codes as ranks that compare across the columns. The code -1 keeps the rank -1.

    The largest part is only shifted, to make room for the values that it lacks.
    """
    if len(parts) == 1:
        return [parts[0][1]]
    largest = max(range(len(parts)), key=lambda i: len(parts[i][1]))
    base = parts[largest][0]
    used = [_used_codes(column, codes) for i, (column, codes) in enumerate(parts) if i != largest]
    others, places = Strings.concat([keys for keys, _ in used]).unique()
    bounds = base.locate(others)
    lacking = base.locate(others, after=True) == bounds
    # One more rank at the end, which the code -1 picks.
    ranks = np.append((bounds + np.cumsum(lacking, dtype=np.int32) - lacking)[places], np.int32(-1))
    result, start = [], 0
    for keys, inverse in used:
        result.append(ranks[np.where(inverse < 0, -1, inverse + start)])
        start += len(keys)
    result.insert(largest, _shifted(parts[largest][1], bounds[lacking], len(base.values)))
    return result


def _used_codes(column: Column, codes: Ints) -> tuple[Strings, Ints]:
    """Keys, and each code's place among them; all of the column's keys if that is the shorter list."""
    if len(column.values) <= len(codes):
        return column.keys_of(slice(None)), codes
    return column.keys_of(codes), np.where(codes < 0, codes, np.arange(len(codes), dtype=np.int32))


def _shifted(codes: Ints, inserted: Ints, count: int) -> Ints:
    """Codes below `count`, after new values have gone in before the codes `inserted` (ascending)."""
    if not len(inserted):
        return codes
    if len(codes) < count // 8:
        return codes + np.searchsorted(inserted, codes, side="right").astype(np.int32)
    shifts = np.cumsum(np.bincount(inserted, minlength=count + 1), dtype=np.int32)
    shifts[-1] = 0
    return codes + shifts[codes]


def cut_texts(body: memoryview, name: str) -> list[str]:
    """The texts of a document's field that are too long for a column to keep whole."""
    values = flatten([msgspec.json.decode(body)])[name].values
    return [value for value in values if isinstance(value, str) and len(value) > LONGEST_WHOLE]
