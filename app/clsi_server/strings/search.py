"""Comparing strings, and searching a sorted table of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import (
    binary_search,
    bisect,
    gallop,
    galloping_search,
)
from clsi_server.arrays import Bytes, Ints

STRIDE = 16


class Table(NamedTuple):
    """`Strings` as kernels take it."""

    data: Bytes
    offsets: Ints


@leaf
def compare(left: Bytes, left_offsets: Ints, i: int, right: Bytes, right_offsets: Ints, j: int) -> int:
    """Negative, zero or positive as string i on the left sorts before, with or after string j on the right."""
    a, b = left_offsets[i], right_offsets[j]
    left_size, right_size = left_offsets[i + 1] - a, right_offsets[j + 1] - b
    for step in range(min(left_size, right_size)):
        if left[a + step] != right[b + step]:
            return -1 if left[a + step] < right[b + step] else 1
    return int(left_size - right_size)


@leaf
def head(data: Bytes, start: int, end: int) -> np.uint64:
    """The first eight bytes of data[start:end] as one number that sorts as they do."""
    number = np.uint64(0)
    if end - start >= 8:
        for step in range(8):
            number = (number << np.uint64(8)) | np.uint64(data[np.uint64(start + step)])
    else:
        for at in range(start, start + 8):
            number = (number << np.uint64(8)) | np.uint64(data[at] if at < end else 0)
    return number


@leaf
def compare_piece(data: Bytes, offsets: Ints, index: int, depth: int, piece: Bytes, start: int, end: int) -> int:
    """0 if the string has piece[start:end] after `depth` bytes; else -1 or 1, as it sorts before or after such ones."""
    at, stop = np.uint64(offsets[np.uint64(index)] + depth), np.uint64(offsets[np.uint64(index + 1)])
    for step in range(start, end):
        if at == stop:
            return -1
        if data[at] != piece[np.uint64(step)]:
            return -1 if data[at] < piece[np.uint64(step)] else 1
        at += np.uint64(1)
    return 0


@leaf
def _is_before(table: Table, index: int, wanted: tuple[int, Bytes, int, int, bool]) -> bool:
    depth, piece, start, end, past = wanted
    return compare_piece(table.data, table.offsets, index, depth, piece, start, end) < past


_bisect, _gallop = binary_search(_is_before), galloping_search(_is_before)


@leaf
def prefix_bound(
    data: Bytes, offsets: Ints, low: int, high: int, depth: int, piece: Bytes, start: int, end: int, past: bool
) -> int:
    """Search the strings [low, high) of a sorted table, which share `depth` bytes, by the bytes that follow those.

    Returns the first that does not sort before piece[start:end]; with `past`, the first after all that begin with it.
    """
    return _bisect(Table(data, offsets), low, high, (depth, piece, start, end, past))


@leaf
def find_piece(data: Bytes, offsets: Ints, piece: Bytes, start: int, end: int) -> int:
    """The index of piece[start:end] in a sorted table, or -1."""
    at = prefix_bound(data, offsets, 0, len(offsets) - 1, 0, piece, start, end, False)
    fits = at < len(offsets) - 1 and offsets[at + 1] - offsets[at] == end - start
    return at if fits and compare_piece(data, offsets, at, 0, piece, start, end) == 0 else -1


@leaf
def span_of(heads: NDArray[np.uint64], size: int, piece: Bytes, start: int, end: int) -> tuple[int, int]:
    """From a table's `heads`, a short range of it that has all the strings that begin with piece[start:end]."""
    least = head(piece, start, end)
    most = least | (~np.uint64(0) >> np.uint64(8 * (end - start)) if end - start < 8 else np.uint64(0))
    low = bisect(heads, 0, len(heads), least)
    high = low
    if low < len(heads) and heads[low] <= most:
        high = gallop(heads, low, len(heads), most + np.uint64(1)) if ~most else len(heads)
    return max(low - 1, 0) * STRIDE, min(high * STRIDE, size)


@kernel
def sampled_heads(table: Table) -> NDArray[np.uint64]:
    data, offsets = table
    heads = np.empty((len(offsets) + STRIDE - 2) // STRIDE, np.uint64)
    for i in range(len(heads)):
        heads[i] = head(data, offsets[i * STRIDE], offsets[i * STRIDE + 1])
    return heads


@kernel
def locate(data: Bytes, offsets: Ints, wanted: Bytes, wanted_offsets: Ints, exact: bool) -> Ints:
    """How many strings of a sorted table come before each wanted one; if `exact`, -1 for one that is not there."""
    table, size = Table(data, offsets), len(offsets) - 1
    indices = np.empty(len(wanted_offsets) - 1, np.int32)
    ascending = low = 0
    for j in range(len(indices)):
        follows = j > 0 and compare(wanted, wanted_offsets, j - 1, wanted, wanted_offsets, j) <= 0
        ascending = ascending + 1 if follows else 0
        piece = 0, wanted, wanted_offsets[j], wanted_offsets[j + 1], False
        # Once the wanted strings seem sorted too, the next is likely to be near the last.
        low = _bisect(table, 0, size, piece) if ascending < 4 else _gallop(table, low, size, piece)
        absent = exact and (low == size or compare(data, offsets, low, wanted, wanted_offsets, j) != 0)
        indices[j] = -1 if absent else low
    return indices
