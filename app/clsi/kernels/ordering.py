"""Top-k selection: the highest scores, in order."""

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Floats, Ints
from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import bits_above, lowest_bit

LAST_KEY = 2**63 - 1
_RUN = 256


@kernel
def top(rows: Ints, scores: Floats, count: int) -> Ints:
    """Indices of the `count` highest scores, best first; of equal scores, the lowest row first."""
    bits = scores.view(np.int32)
    # Deal the entries into at least `count` groups. The worst of the groups' best keys is a bound on the top `count`.
    bests = np.full(min(-(-count // 32) * 32, len(rows)), LAST_KEY)
    for start in range(0, len(rows) if count else 0, max(len(bests), 1)):
        some_bits, some_rows = bits[start : start + len(bests)], rows[start : start + len(bests)]
        for i in range(len(some_rows)):
            bests[i] = min(bests[i], sort_key(some_bits[i], some_rows[i]))
    bound = -LAST_KEY
    for best in bests:
        bound = max(bound, best)
    keys, indices, kept = np.empty(len(rows), np.int64), np.empty(len(rows), np.int32), 0
    within = np.zeros(64, np.bool_)
    for start in range(0, len(rows) if count else 0, 64):
        some_bits, some_rows = bits[start : start + 64], rows[start : start + 64]
        for i in range(len(some_rows)):
            within[i] = sort_key(some_bits[i], some_rows[i]) <= bound
        found = bits_above(within, 0, False) & ~(-2 << len(some_rows) - 1)
        while found:
            i, found = start + lowest_bit(found), found & (found - 1)
            keys[kept], indices[kept] = sort_key(bits[i], rows[i]), i
            kept += 1
    return _sorted_by(keys[:kept], indices[:kept])[:count]


@inlined
def _sorted_by(keys: NDArray[np.int64], items: Ints) -> Ints:
    """The items in the order of their distinct keys. Both arrays are overwritten."""
    size = len(keys)
    spare_keys, spare = np.empty(size, np.int64), np.empty(size, np.int32)
    # Runs are sorted by counting smaller keys, which vectorises and has no branch to mispredict, and then merged.
    for start in range(0, size, _RUN):
        run = keys[start : start + _RUN]
        for i in range(len(run)):
            key, position = run[i], start
            for j in range(len(run)):
                position += run[j] < key
            spare_keys[np.uintp(position)], spare[np.uintp(position)] = key, items[start + i]
    width = _RUN
    while width < size:
        keys, items, spare_keys, spare = spare_keys, spare, keys, items
        for start in range(0, size, 2 * width):
            middle, end = min(start + width, size), min(start + 2 * width, size)
            a, b = start, middle
            for at in range(start, end):
                left = b == end or (a < middle and keys[a] < keys[b])
                source = a if left else b
                spare_keys[at], spare[at] = keys[source], items[source]
                a, b = a + left, b + (not left)
        width *= 2
    return spare


@leaf
def sort_key(score_bits: int, number: int) -> int:
    """An integer that falls as the float32 with these bits rises, and then rises with the number."""
    return ~(score_bits ^ ((score_bits >> 31) & 0x7FFFFFFF)) << 32 | number
