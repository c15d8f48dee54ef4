"""Masks over rows, read 64 entries at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import bits_above, count_bits, lowest_bit, read_only
from clsi_server.arrays import Ints, Mask


@leaf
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


@leaf
def _allowed_above(values: NDArray[Any], start: int, allowed: Mask, least: int) -> int:
    bits = bits_above(values, start, least)
    return bits & bits_of(allowed, start) if len(allowed) else bits


@leaf
def count_above(values: NDArray[Any], size: int, allowed: Mask, least: int) -> int:
    """How many of the first `size` values are allowed and above `least`. 64 zeros must follow them.

    An empty mask allows all.
    """
    total = 0
    for start in range(0, size, 64):
        total += count_bits(_allowed_above(values, start, allowed, least))
    return total


@kernel
def list_above(values: NDArray[Any], size: int, allowed: Mask, least: int, first: int, rows: Ints) -> int:
    """Like `count_above`, and `rows` gets their places plus `first`. It needs room for two more."""
    starts, words, held, filled = np.empty(size // 64 + 2, np.int32), np.empty(size // 64 + 2, np.int64), 0, 0
    for start in range(0, size, 64):
        bits = _allowed_above(values, start, allowed, least)
        starts[np.uint64(held)], words[np.uint64(held)], held = first + start, bits, held + (bits != 0)
    # Most words have a bit or two. Writing three rows of each, whether it has them or not, spares a branch on that.
    for i in range(held):
        start, bits = starts[i], words[i]
        at, filled = filled, filled + count_bits(bits)
        while at < filled:
            for step in range(3):
                rows[np.uint64(at + step)], bits = start + lowest_bit(bits | -(2**63)), bits & (bits - 1)
            at += 3
    return filled
