"""Making tables of strings from others: chosen ones, or the distinct ones in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import (
    load_word,
    prefetch,
    read_only,
    store_word,
    wide,
)
from clsi_server.arrays import Bytes, Ints, Offsets, copy_bytes
from clsi_server.strings.search import Table, compare, head

_FEW_TO_SORT = 32
_AHEAD = 16


@leaf
def append_bytes(source: Bytes, start: int, target: Bytes, place: int, size: int) -> None:
    """Like `copy_bytes`, but quicker for short strings, because it may write over what follows in the target."""
    if size <= 16 and start + 16 <= len(source) and place + 16 <= len(target):
        store_word(target, place, load_word(source, start))
        store_word(target, place + 8, load_word(source, start + 8))
    else:
        copy_bytes(source, start, target, place, size)


@kernel
def take(data: Bytes, offsets: Ints, indices: Offsets) -> tuple[Bytes, Ints]:
    """Overwrites the indices."""
    count, size, ends = len(offsets) - 1, 0, np.zeros(len(indices) + 1, np.int32)
    for i, index in enumerate(indices):
        if not -count <= index < count:
            raise IndexError("the table has no such string")
        at = np.uint64(index + count * (index < 0))
        size += offsets[at + np.uint64(1)] - offsets[at]
        indices[i], ends[i + 1] = offsets[at], size
    if size >= 2**31:
        raise OverflowError("an array of a segment has more than 2³¹ items")
    taken = np.empty(size, np.uint8)
    for i, start in enumerate(indices):
        append_bytes(data, start, taken, wide(ends[i]), ends[i + 1] - ends[i])
    return read_only(taken), read_only(ends)


@kernel
def unique(data: Bytes, offsets: Ints, seed: int) -> tuple[Bytes, Ints, Ints]:
    ids, firsts = _group(Table(data, offsets), seed)
    distinct, ends = take(data, offsets, firsts.astype(np.int64))
    order = _sort(Table(distinct, ends))
    for rank, group in enumerate(order):
        firsts[np.uint32(group)] = rank
    for i, group in enumerate(ids):
        ids[i] = firsts[np.uint32(group)]
    distinct, ends = take(distinct, ends, order.astype(np.int64))
    return distinct, ends, ids


class _Groups(NamedTuple):
    ids: Ints  # each string's group
    firsts: Ints  # each group's first string


@kernel
def _group(table: Table, seed: int) -> _Groups:
    """Group equal strings, in a hash table with open addressing."""
    data, offsets = table
    size, count, capacity = len(offsets) - 1, 0, 1
    while capacity <= 2 * size:
        capacity *= 2
    ids, firsts, slots = np.empty(size, np.int32), np.empty(size, np.int32), np.full(capacity, -1, np.int32)
    for i in range(size):
        digest = np.uint64(seed)
        for at in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            digest = (digest ^ np.uint64(data[at])) * np.uint64(0x9E3779B97F4A7C15)
        ids[i] = (digest ^ (digest >> np.uint64(32))) & np.uint64(capacity - 1)  # its slot, for now
    for i in range(size):
        prefetch(slots, ids[min(i + _AHEAD, size - 1)], 1)
        slot = wide(ids[i])
        while slots[slot] >= 0 and compare(data, offsets, firsts[slots[slot]], data, offsets, i) != 0:
            slot = (slot + 1) & (capacity - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count] = count, i
            count += 1
        ids[i] = slots[slot]
    return _Groups(ids, firsts[:count])


@kernel
def _sort(table: Table) -> Ints:
    """A radix sort from the first byte on. It leaves short ranges to an insertion sort."""
    data, offsets = table
    size = len(offsets) - 1
    order, moved, digits = np.arange(size, dtype=np.int32), np.empty(size, np.int32), np.empty(size, np.uint16)
    ends, keys = np.empty(257, np.int64), np.empty(_FEW_TO_SORT, np.uint64)
    # Ranges of `order` that are still to be sorted, and how many bytes the strings of each share.
    ranges, waiting = np.empty((size // 2 + 1, 3), np.int32), 1
    ranges[0, 0], ranges[0, 1], ranges[0, 2] = 0, size, 0
    while waiting:
        waiting -= 1
        low, high, depth = wide(ranges[waiting, 0]), wide(ranges[waiting, 1]), wide(ranges[waiting, 2])
        if high - low <= _FEW_TO_SORT:
            _insertion_sort(table, order, low, high, depth, keys)
            continue
        for digit in range(len(ends)):
            ends[digit] = 0
        for i in range(np.uint64(low), np.uint64(high)):
            string = np.uint64(order[i])
            at = offsets[string] + depth
            digits[i] = data[np.uint64(at)] + 1 if at < offsets[string + np.uint64(1)] else 0
            moved[i] = string
            ends[digits[i]] += 1
        start = low
        for digit in range(len(ends)):
            count, ends[digit] = ends[digit], start
            if count > 1 and digit:
                ranges[waiting, 0], ranges[waiting, 1], ranges[waiting, 2] = start, start + count, depth + 1
                waiting += 1
            start += count
        for i in range(np.uint64(low), np.uint64(high)):
            order[np.uint64(ends[digits[i]])] = moved[i]
            ends[digits[i]] += 1
    return order


@leaf
def _insertion_sort(table: Table, order: Ints, low: int, high: int, depth: int, keys: NDArray[np.uint64]) -> None:
    """The eight bytes after the `depth` that the strings share settle most comparisons."""
    data, offsets = table
    for i in range(high - low):
        string, at = order[low + i], i
        key = head(data, offsets[string] + depth, offsets[string + 1])
        while at > 0 and keys[at - 1] >= key:
            other = order[np.uint64(low + at - 1)]
            if keys[at - 1] == key and compare(data, offsets, other, data, offsets, string) <= 0:
                break
            keys[at], order[np.uint64(low + at)] = keys[at - 1], other
            at -= 1
        keys[at], order[low + at] = key, string
