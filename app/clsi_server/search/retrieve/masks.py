"""Masks over rows, read 64 entries at a time."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, count_bits, lowest_bit, read_only
from clsi_server.arrays import Ints, Mask


@inlined
def bits_of(mask: Mask, start: int) -> int:
    """64 entries of a mask as bits; those past its end are 0."""
    if start + 64 <= len(mask):
        return bits_above(mask, start, False)
    bits = 0
    for at in range(start, len(mask)):
        bits |= mask[at] << (at - start)
    return bits


@kernel
def rows_of(mask: Mask, most: int) -> Ints:
    """The first `most` places where the mask is true."""
    rows, filled = np.empty(min(most, len(mask)), np.int32), 0
    for start in range(0, len(mask), 64):
        bits = bits_of(mask, start)
        while bits and filled < len(rows):
            rows[np.uint64(filled)] = start + lowest_bit(bits)
            filled, bits = filled + 1, bits & (bits - 1)
        if filled == len(rows):
            break
    return rows[:filled]


@kernel
def count_true(mask: Mask) -> int:
    count = 0
    for start in range(0, len(mask), 64):
        count += count_bits(bits_of(mask, start))
    return count


@kernel
def mask_of(rows: Ints, size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    for row in rows:
        mask[np.uint32(row)] = True
    return read_only(mask)
