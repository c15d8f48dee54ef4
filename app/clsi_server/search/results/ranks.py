"""Kernels that read the values of some rows, and rank them across the segments of a field."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import bisect, count_bits, gallop, lowest_bit, read_only, wide
from clsi_server.arrays import Bytes, Ints, Offsets
from clsi_server.index.column_kernels import Codes, PackedColumn, PackedField
from clsi_server.index.sort_keys import NUMBER, number_key
from clsi_server.index.tables import merge_runs
from clsi_server.strings import Table

LAST = 2**31 - 1  # the standing of a row with no value
# Codes are numbered through a bitmap of them all, unless it has this many times more bits than there are codes.
_SPARSE = 1024
# Numbers are merged by looking at the next one of every segment, which pays only while segments are few.
_MOST_SCANNED = 32
_NUMBER, _NUMBER_BYTES = NUMBER[0], len(number_key(0))


@kernel
def segment_cuts(field: PackedField, rows: Ints) -> Ints:
    """Offsets that split ascending rows by segment."""
    cuts = np.zeros(len(field.starts), np.int32)
    for at in range(1, len(cuts)):
        cuts[at] = bisect(rows, wide(cuts[at - 1]), len(rows), field.starts[at])
    return cuts


@inlined
def _take_from(source: Codes, places: Ints, shift: int, codes: Ints) -> None:
    if len(source):
        for i in range(len(places)):
            codes[i] = source[np.uint32(places[i] - shift)]


@kernel
def take_codes(column: PackedColumn, places: Ints, shift: int, codes: Ints) -> None:
    """Fill `codes` with the column's at these places less the shift."""
    _take_from(column.narrow, places, shift, codes)
    _take_from(column.medium, places, shift, codes)
    _take_from(column.wide, places, shift, codes)


@kernel
def entries_of(column: PackedColumn, rows: Ints, start: int) -> tuple[Ints, Ints]:
    """The code of each entry of the ascending rows, and its row's index among them. `start` is the segment's first."""
    if column.by_row:
        codes = np.empty(len(rows), np.int32)
        take_codes(column, rows, start, codes)
        return codes, np.arange(len(rows), dtype=np.int32)
    held, offsets = column.rows, column.row_offsets
    firsts, lasts = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    count = last = 0
    for i in range(len(rows)):
        row = rows[i] - start
        if len(offsets):
            first, last = wide(offsets[row]), wide(offsets[row + 1])
        else:
            first = gallop(held, last, len(held), row)
            last = gallop(held, first, len(held), row + 1)
        firsts[i], lasts[i] = first, last
        count += last - first
    places, owners, codes = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    count = 0
    for i in range(len(rows)):
        for place in range(firsts[i], lasts[i]):
            places[count], owners[count] = place, i
            count += 1
    take_codes(column, read_only(places), 0, codes)
    return codes, owners


@kernel
def _number(values: Ints, limit: int) -> Ints:
    """Replace each value below `limit` by its index among the distinct ones, and return those in order. -1 stays."""
    distinct, count = np.empty(min(len(values), limit), np.int32), 0
    if limit > _SPARSE * len(values):
        for i in np.argsort(values):
            if values[i] >= 0:
                if not count or distinct[count - 1] != values[i]:
                    distinct[count] = values[i]
                    count += 1
                values[i] = count - 1
        return distinct[:count]
    # A value's index is the number of bits before its own.
    words, before = np.zeros(limit // 64 + 1, np.int64), np.empty(limit // 64 + 1, np.int32)
    for value in values:
        if value >= 0:
            words[np.uint32(value >> 6)] |= 1 << (value & 63)
    for at in range(len(words)):
        bits, before[at] = words[at], count
        while bits:
            distinct[np.uint64(count)] = 64 * at + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    for i in range(len(values)):
        if values[i] >= 0:
            word = np.uint32(values[i] >> 6)
            values[i] = before[word] + count_bits(words[word] & ~(-1 << (values[i] & 63)))
    return distinct[:count]


@leaf
def number_bits(keys: Bytes, start: int, end: int) -> np.uint64:
    """The bits of a key's double, in the order of the numbers. 0 unless the key is a number that a double holds."""
    bits = np.uint64(0)
    if end - start == _NUMBER_BYTES and keys[np.uint64(start)] == _NUMBER:
        for at in range(1, 9):
            bits = bits << np.uint64(8) | np.uint64(keys[np.uint64(start + at)])
    return bits


@kernel
def _merge_numbers(field: PackedField, runs: Offsets, used: Ints) -> int:
    """Like `_merge_keys`, for keys that are all doubles, which compare as integers. Otherwise -1."""
    size, spent = len(runs) - 1, ~np.uint64(0)
    # Each run is followed by a number that is greater than all.
    numbers, heads = np.full(runs[-1] + size, spent), runs[:-1] + np.arange(size)
    for at, column in enumerate(field.columns):
        keys, offsets = column.keys, column.key_offsets
        for i in range(runs[at], runs[at + 1]):
            code = np.uint32(used[i])
            numbers[i + at] = number_bits(keys, offsets[code], offsets[code + np.uint32(1)])
            if not numbers[i + at]:
                return -1
    ranks, count = np.empty(len(numbers), np.int32), -1
    lowest = np.uint64(0)
    while lowest != spent:
        following = spent
        for at in range(size):
            head = np.uint64(heads[at])
            ranks[head] = count
            head += np.uint64(numbers[head] == lowest)
            heads[at], following = head, min(following, numbers[head])
        lowest, count = following, count + 1
    for at in range(size):
        for i in range(runs[at], runs[at + 1]):
            used[i] = ranks[i + at]
    return count


@kernel
def _merge_keys(field: PackedField, runs: Offsets, used: Ints) -> int:
    """Replace each segment's run of ascending codes by their keys' ranks among all of them, and count the ranks."""
    size = 0
    for at, column in enumerate(field.columns):
        offsets = column.key_offsets
        for i in range(runs[at], runs[at + 1]):
            size += offsets[used[i] + 1] - offsets[used[i]]
    data, ends, size = np.empty(size, np.uint8), np.zeros(runs[-1] + 1, np.int32), 0
    for at, column in enumerate(field.columns):
        keys, offsets = column.keys, column.key_offsets
        for i in range(runs[at], runs[at + 1]):
            for byte in range(offsets[used[i]], offsets[used[i] + 1]):
                data[np.uint64(size)] = keys[np.uint32(byte)]
                size += 1
            ends[i + 1] = size
    merged = Table(np.empty(size, np.uint8), np.zeros(len(ends), np.int32))
    return merge_runs(Table(read_only(data), read_only(ends)), read_only(runs), merged, used[: runs[-1]])


@kernel
def common_ranks(field: PackedField, cuts: Ints, codes: Ints) -> tuple[Ints, int]:
    """Number the values of the codes in order, across the segments that `cuts` split them into, and count them.

    The code -1 gets the rank -1. Only the keys that occur are read, so nothing need be kept for a snapshot.
    """
    ranks, used = codes.copy(), np.empty(len(codes), np.int32)
    runs = np.zeros(len(cuts), np.int64)
    for at, column in enumerate(field.columns):
        own, order, offsets = ranks[cuts[at] : cuts[at + 1]], column.ranks, column.key_offsets
        for i in range(len(own) if len(order) else 0):
            own[i] = order[own[i]] if own[i] >= 0 else -1
        distinct = _number(own, len(offsets) - 1)
        if len(own) == len(codes):
            return ranks, len(distinct)
        runs[at + 1] = runs[at] + len(distinct)
        for i in range(len(distinct)):
            used[runs[at] + i] = distinct[i]
    count = _merge_numbers(field, runs, used) if len(runs) <= _MOST_SCANNED else -1
    if count < 0:
        count = _merge_keys(field, runs, used)
    for at in range(len(cuts) - 1):
        for i in range(cuts[at], cuts[at + 1]):
            if ranks[i] >= 0:
                ranks[i] = used[runs[at] + ranks[i]]
    return ranks, count


@kernel
def _extremes(column: PackedColumn, rows: Ints, start: int, highest: bool) -> tuple[Ints, Ints]:
    """Each row's lowest or highest code of a number or text, or -1; and its standing in the segment, lowest first."""
    order, first, count = column.ranks, column.first_scalar, column.count
    codes, standings = np.full(len(rows), -1, np.int32), np.full(len(rows), LAST, np.int32)
    if column.by_row and not len(order):
        take_codes(column, rows, start, codes)
        for i in range(len(rows)):
            code = codes[i]
            held = (code >= first) & (code < count)
            codes[i], standings[i] = code if held else -1, (-code if highest else code) if held else LAST
        return codes, standings
    found, owners = entries_of(column, rows, start)
    for entry in range(len(found)):
        code, i = found[entry], owners[entry]
        if first <= code < count:
            rank = order[code] if len(order) else code
            if (standing := -rank if highest else rank) < standings[i]:
                codes[i], standings[i] = code, standing
    return codes, standings


@kernel
def _threshold(values: Ints, count: int) -> int:
    """The count-th lowest value, found with a heap of the lowest so far, or `LAST` if there are no more than those."""
    if count >= len(values):
        return LAST
    heap, worst = np.full(count, LAST, np.int32), LAST
    for i in range(len(values)):
        if values[i] < worst:
            at, child = 0, 1
            while child < count:
                if child + 1 < count and heap[child + 1] > heap[child]:
                    child += 1
                if heap[child] <= values[i]:
                    break
                heap[at] = heap[child]
                at, child = child, 2 * child + 1
            heap[at] = values[i]
            worst = heap[0]
    return worst


@kernel
def leading(field: PackedField, rows: Ints, descending: bool, count: int) -> tuple[Ints, Ints]:
    """Which of the ascending rows come no later than the count-th by their values, and a standing for each of those."""
    cuts, kept_cuts = segment_cuts(field, rows), np.zeros(len(field.starts), np.int32)
    indices, codes, kept = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), 0
    for at, column in enumerate(field.columns):
        low = cuts[at]
        own, standings = _extremes(column, rows[low : cuts[at + 1]], wide(field.starts[at]), descending)
        last = _threshold(standings, count)
        for i in range(len(own)):
            if standings[i] <= last:
                indices[kept], codes[kept] = low + i, own[i]
                kept += 1
        kept_cuts[at + 1] = kept
    standings, _ = common_ranks(field, kept_cuts, codes[:kept])
    for i in range(kept):
        standings[i] = LAST if standings[i] < 0 else -standings[i] if descending else standings[i]
    last, kept = _threshold(standings, count), 0
    for i in range(len(standings)):
        if standings[i] <= last:
            indices[kept], standings[kept] = indices[i], standings[i]
            kept += 1
    return indices[:kept], standings[:kept]


@kernel
def groups(field: PackedField, ordered: PackedField, rows: Ints) -> Ints:
    """The rank in `field` of each ascending row's value that is lowest in `ordered`; -1 where it has none."""
    cuts, codes = segment_cuts(field, rows), np.empty(len(rows), np.int32)
    for at, column in enumerate(ordered.columns):
        low = cuts[at]
        own, _ = _extremes(column, rows[low : cuts[at + 1]], wide(field.starts[at]), False)
        for i in range(len(own)):
            codes[low + i] = own[i]
    return common_ranks(field, cuts, codes)[0]
