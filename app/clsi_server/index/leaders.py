"""The best of some scored rows, across segments. Equal scores go by id, so segments do not affect the order."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi_server.arrays import Floats, Ints
from clsi_server.index.packed import Packed, owner
from clsi_server.strings import compare

# Up to this many times as many ties as are wanted are simply all sorted.
_FEW_TIED = 4


@kernel
def best(packed: Packed, rows: Ints, scores: Floats, count: int) -> Ints:
    """Indices of the `count` highest scores, best first; ties go by id."""
    if len(packed.parts) == 1 or not count:
        return top(rows, scores, count)
    # Rows are in id order only within a part. So take all that tie with the last, and put each tie in order.
    leaders, starts = top(rows, scores, count + 1), packed.starts
    if len(leaders) > count and scores[leaders[count]] == scores[leaders[count - 1]]:
        last, tied = scores[leaders[count]], 0
        for score in scores:
            tied += int(score >= last)
        leaders = top(rows, scores, tied) if tied <= _FEW_TIED * count else _first_of_each(packed, rows, scores, count)
    low = 0
    while low < min(count, len(leaders)):
        high = low + 1
        while high < len(leaders) and scores[leaders[high]] == scores[leaders[low]]:
            high += 1
        if high - low > 1 and owner(starts, rows[leaders[low]]) != owner(starts, rows[leaders[high - 1]]):
            _sort_by_id(packed, rows, leaders[low:high], count - low)
        low = high
    return leaders[:count]


@inlined
def _first_of_each(packed: Packed, rows: Ints, scores: Floats, count: int) -> Ints:
    """Each part's `count` best, together in the order of `top`."""
    own_rows, own_scores, indices = np.empty_like(rows), np.empty(len(rows), np.float32), np.empty_like(rows)
    starts, bounds = packed.starts, np.zeros(len(packed.starts) + 1, np.int64)
    for row in rows:
        bounds[owner(starts, row) + 2] += 1
    for at in range(2, len(bounds)):
        bounds[at] += bounds[at - 1]
    for i, row in enumerate(rows):
        at = owner(starts, row) + 1
        own_rows[bounds[at]], own_scores[bounds[at]], indices[bounds[at]] = row, scores[i], i
        bounds[at] += 1
    kept, filled = np.empty(min(len(rows), count * len(starts)), np.int32), 0
    for at in range(len(starts) - 1):
        low, high = bounds[at], bounds[at + 1]
        for i in top(own_rows[low:high], own_scores[low:high], count):
            kept[filled], filled = indices[low + i], filled + 1
    for i in range(filled):
        own_rows[i], own_scores[i] = rows[kept[i]], scores[kept[i]]
    order = top(own_rows[:filled], own_scores[:filled], filled)
    for i in range(filled):
        order[i] = kept[order[i]]
    return order


@kernel
def _sort_by_id(packed: Packed, rows: Ints, tied: Ints, count: int) -> None:
    """Put the first `count` by id at the front of indices whose rows ascend, by merging each part's in turn."""
    starts, leaders, low = packed.starts, tied[:0].copy(), 0
    while low < len(tied):
        high, end = low, starts[owner(starts, rows[tied[low]]) + 1]
        while high < len(tied) and rows[tied[high]] < end:
            high += 1
        merged, a = np.empty(min(len(leaders) + high - low, count), np.int32), 0
        for position in range(len(merged)):
            if low == high or (a < len(leaders) and _before(packed, rows[leaders[a]], rows[tied[low]])):
                merged[position], a = leaders[a], a + 1
            else:
                merged[position], low = tied[low], low + 1
        leaders, low = merged, high
    for i, index in enumerate(leaders):
        tied[i] = index


@inlined
def _before(packed: Packed, row: int, other: int) -> bool:
    starts = packed.starts
    left, right = owner(starts, row), owner(starts, other)
    a, b = packed.parts[left], packed.parts[right]
    return compare(a.ids, a.id_offsets, row - starts[left], b.ids, b.id_offsets, other - starts[right]) < 0
