"""The strings of a sorted table that lie within a few edits of a typed one."""

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import bisect, gallop
from clsi_server.arrays import Bytes, Ints, Offsets, frozen
from clsi_server.budget import OverBudget, steps_left
from clsi_server.index.packed import Packed
from clsi_server.strings import STRIDE, Strings, compare_piece, head, prefix_bound

_NS_A_STATE = 300
_FIRST_LETTER, _LAST_ASCII_LETTER, _SPACE = b"az "
_NO_HEADS = frozen(np.empty(0, np.uint64))

# A sorted table's data and offsets, and its `heads` if it has them.
_Table = tuple[Bytes, Ints, NDArray[np.uint64]]


def near(table: Strings, typed: str, *, edits: int, trusted: int, unfinished: bool) -> list[tuple[int, int]]:
    """Ranges of the table, which may overlap. The first `trusted` letters are right, and `unfinished` text may go on.

    An edit inserts, deletes or replaces a letter or a space, or swaps two. Digits and signs are never edited.
    """
    ranges, left = _walk((table.data, table.offsets, _NO_HEADS), *_sought(typed, edits, trusted, unfinished))
    if left < 0:
        raise OverBudget
    return ranges


def near_in_segments(
    packed: Packed, typed: str, *, titles: bool, edits: int, trusted: int, unfinished: bool
) -> Offsets:
    """As `near`, among each segment's words or titles. (ranges, 3): a segment, and a range of its table."""
    ranges, left = _walk_segments(packed, titles, *_sought(typed, edits, trusted, unfinished))
    if left < 0:
        raise OverBudget
    return ranges


def _sought(typed: str, edits: int, trusted: int, unfinished: bool) -> tuple[Bytes, int, int, bool, int]:
    data = np.frombuffer(typed.encode(), np.uint8)
    return data, len(typed[:trusted].encode()), edits, unfinished, steps_left(_NS_A_STATE)


@kernel
def _walk_segments(
    packed: Packed, titles: bool, typed: Bytes, trusted: int, edits: int, unfinished: bool, most: int
) -> tuple[Offsets, int]:
    found = []
    for at, part in enumerate(packed.parts):
        words = part.words, part.word_offsets, part.title_heads[:0]
        table = (part.titles, part.title_offsets, part.title_heads) if titles else words
        own, most = _walk(table, typed, trusted, edits, unfinished, most)
        for low, high in own:
            found.append((at, low, high))
    ranges = np.empty((len(found), 3), np.int64)
    for i in range(len(found)):
        ranges[i, 0], ranges[i, 1], ranges[i, 2] = found[i]
    return ranges, most


@kernel
def _walk(
    table: _Table, typed: Bytes, trusted: int, edits: int, unfinished: bool, most: int
) -> tuple[list[tuple[int, int]], int]:
    """The table is walked as a trie. A state is the range of strings that share `depth` bytes, how many typed bytes
    these account for, and the edits left. Also returns what is left of `most` states, or -1 if they ran out.
    """
    found, (data, offsets, _) = [], table
    low, high = _narrow(table, 0, len(offsets) - 1, 0, typed, 0, trusted)
    states = [(low, high, trusted, trusted, edits)]
    while 0 < len(states) <= most:
        low, high, depth, at, left = states.pop()
        most -= 1
        if low == high:
            continue
        if left == 0 or at == len(typed):
            first = _bound(table, low, high, depth, typed, at, len(typed), False)
            if first < high and compare_piece(data, offsets, first, depth, typed, at, len(typed)) == 0:
                if unfinished:
                    found.append((first, _bound(table, first, high, depth, typed, at, len(typed), True)))
                elif offsets[first + 1] - offsets[first] == depth + len(typed) - at:
                    found.append((first, first + 1))
            if left == 0 or unfinished:
                continue
        after = at + _width(typed[at]) if at < len(typed) else at
        editable = after > at and _is_editable(typed[at])
        if editable:
            states.append((low, high, depth, after, left - 1))
        if editable and after < len(typed) and _is_editable(typed[after]):
            end = after + _width(typed[after])
            first, last = _narrow(table, low, high, depth, typed, after, end)
            first, last = _narrow(table, first, last, depth + end - after, typed, at, after)
            states.append((first, last, depth + end - at, end, left - 1))
        low += offsets[low + 1] - offsets[low] == depth
        while low < high:
            letter = offsets[low] + depth
            width = _width(data[letter])
            last = _bound(table, low, high, depth, data, letter, letter + width, True)
            if after > at and compare_piece(data, offsets, low, depth, typed, at, after) == 0:
                states.append((low, last, depth + width, after, left))
            elif editable and _is_editable(data[letter]):
                states.append((low, last, depth + width, after, left - 1))
            if _is_editable(data[letter]):
                states.append((low, last, depth + width, at, left - 1))
            low = last
    return found, -1 if len(states) else most


@leaf
def _is_editable(byte: int) -> bool:
    return byte >= 0xC0 or _FIRST_LETTER <= byte <= _LAST_ASCII_LETTER or byte == _SPACE


@leaf
def _width(byte: int) -> int:
    """How many bytes the UTF-8 character that starts with this one has."""
    return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)


@leaf
def _narrow(table: _Table, low: int, high: int, depth: int, piece: Bytes, start: int, end: int) -> tuple[int, int]:
    low = _bound(table, low, high, depth, piece, start, end, False)
    return low, _bound(table, low, high, depth, piece, start, end, True)


@leaf
def _bound(table: _Table, low: int, high: int, depth: int, piece: Bytes, start: int, end: int, past: bool) -> int:
    """`prefix_bound`. A long range is first narrowed by the heads, which miss the cache far less often."""
    data, offsets, heads = table
    if len(heads) and high - low > 4 * STRIDE and depth < 8 and start < end:
        key = head(data, offsets[low], offsets[low] + depth) | head(piece, start, end) >> np.uint64(8 * depth)
        spare, stop = 8 - (depth + end - start), (high + STRIDE - 1) // STRIDE
        if past and spare >= 0:
            key += np.uint64(1) << np.uint64(8 * spare)
        first = last = bisect(heads, (low + STRIDE - 1) // STRIDE, stop, key)
        if spare < 0 and first < stop and heads[first] == key:
            last = gallop(heads, first, stop, key + np.uint64(1))
        low, high = max(low, (first - 1) * STRIDE), min(high, last * STRIDE)
    return prefix_bound(data, offsets, low, high, depth, piece, start, end, past)
