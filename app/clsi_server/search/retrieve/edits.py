"""The strings of a sorted table that lie within a few edits of a typed one."""

import numpy as np

from clsi.kernels.compiled import kernel, leaf
from clsi_server.arrays import Bytes, Ints
from clsi_server.budget import OverBudget, steps_left
from clsi_server.strings import Strings, compare_piece, prefix_bound

_NS_A_STATE = 300
_FIRST_LETTER, _LAST_ASCII_LETTER, _SPACE = b"az "


def near(table: Strings, typed: str, *, edits: int, trusted: int, unfinished: bool) -> list[tuple[int, int]]:
    """Ranges of the table, which may overlap. The first `trusted` letters are right, and `unfinished` text may go on.

    An edit inserts, deletes or replaces a letter or a space, or swaps two. Digits and signs are never edited.
    """
    wanted = np.frombuffer(typed.encode(), np.uint8), len(typed[:trusted].encode()), edits, unfinished
    ranges, finished = _walk(table.data, table.offsets, *wanted, steps_left(_NS_A_STATE))
    if not finished:
        raise OverBudget
    return ranges


@kernel
def _walk(
    data: Bytes, offsets: Ints, typed: Bytes, trusted: int, edits: int, unfinished: bool, most: int
) -> tuple[list[tuple[int, int]], bool]:
    """The table is walked as a trie. A state is the range of strings that share `depth` bytes, how many typed bytes
    these account for, and the edits left. Also returns whether the walk ended within `most` states.
    """
    found = []
    low, high = _narrow(data, offsets, 0, len(offsets) - 1, 0, typed, 0, trusted)
    states = [(low, high, trusted, trusted, edits)]
    while 0 < len(states) <= most:
        low, high, depth, at, left = states.pop()
        most -= 1
        if low == high:
            continue
        if left == 0 or at == len(typed):
            first = prefix_bound(data, offsets, low, high, depth, typed, at, len(typed), False)
            if first < high and compare_piece(data, offsets, first, depth, typed, at, len(typed)) == 0:
                if unfinished:
                    found.append((first, prefix_bound(data, offsets, first, high, depth, typed, at, len(typed), True)))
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
            first, last = _narrow(data, offsets, low, high, depth, typed, after, end)
            first, last = _narrow(data, offsets, first, last, depth + end - after, typed, at, after)
            states.append((first, last, depth + end - at, end, left - 1))
        low += offsets[low + 1] - offsets[low] == depth
        while low < high:
            letter = offsets[low] + depth
            width = _width(data[letter])
            last = prefix_bound(data, offsets, low, high, depth, data, letter, letter + width, True)
            if after > at and compare_piece(data, offsets, low, depth, typed, at, after) == 0:
                states.append((low, last, depth + width, after, left))
            elif editable and _is_editable(data[letter]):
                states.append((low, last, depth + width, after, left - 1))
            if _is_editable(data[letter]):
                states.append((low, last, depth + width, at, left - 1))
            low = last
    return found, len(states) == 0


@leaf
def _is_editable(byte: int) -> bool:
    return byte >= 0xC0 or _FIRST_LETTER <= byte <= _LAST_ASCII_LETTER or byte == _SPACE


@leaf
def _width(byte: int) -> int:
    """How many bytes the UTF-8 character that starts with this one has."""
    return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)


@leaf
def _narrow(
    data: Bytes, offsets: Ints, low: int, high: int, depth: int, piece: Bytes, start: int, end: int
) -> tuple[int, int]:
    low = prefix_bound(data, offsets, low, high, depth, piece, start, end, False)
    return low, prefix_bound(data, offsets, low, high, depth, piece, start, end, True)
