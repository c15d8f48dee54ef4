"""The documents whose titles are, or begin with, a whole query."""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import read_only
from clsi_server.arrays import Bytes, Ints, Mask, Offsets
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve.lists import unpack_strings
from clsi_server.strings import compare, compare_piece, prefix_bound, span_of

# The gain of a title that puts its document before all others.
LEADS = 0.5
_SPACE = ord(" ")


class Titled(NamedTuple):
    rows: Ints  # in no order, and perhaps repeated
    alone: bool  # they all have the same title
    more: bool  # there are further rows than were asked for


@kernel
def title_ranges(packed: Packed, key: bytes, whole: bool) -> Offsets:
    """(ranges, 3): a segment, and the range of its titles that begin with the key, or with `whole` that equal it."""
    return _ranges(packed, unpack_strings(key, 1)[0], whole)


@kernel
def _ranges(packed: Packed, data: Bytes, whole: bool) -> Offsets:
    ranges, count = np.empty((len(packed.parts), 3), np.int64), 0
    for at, part in enumerate(packed.parts):
        keys, offsets = part.titles, part.title_offsets
        low, end = span_of(part.title_heads, len(offsets) - 1, data, 0, len(data))
        low = prefix_bound(keys, offsets, low, end, 0, data, 0, len(data), False)
        end = min(low + 1, end) if whole else end
        high = prefix_bound(keys, offsets, low, end, 0, data, 0, len(data), True)
        ranges[count, 0], ranges[count, 1], ranges[count, 2] = at, low, high
        count += low < high and not (whole and offsets[low + 1] - offsets[low] > len(data))
    return ranges[:count]


@kernel
def titles_less_a_space(packed: Packed, key: bytes) -> Offsets:
    """Ranges as above, of the titles that are the key without one of its spaces."""
    data, _ = unpack_strings(key, 1)
    shorter, ranges = data[1:].copy(), np.empty((0, 3), np.int64)
    for at, byte in enumerate(data[:-1]):
        if byte == _SPACE:
            found = _ranges(packed, read_only(shorter), True)
            ranges = np.concatenate((ranges, found)) if len(found) else ranges
        shorter[at] = byte
    return ranges


@kernel
def titles_within(packed: Packed, key: bytes) -> Offsets:
    """Ranges as above, of the titles that are some of the key's words in a row."""
    data, _ = unpack_strings(key, 1)
    ranges, count = np.empty((len(packed.parts) * len(data), 3), np.int64), 0
    for at, part in enumerate(packed.parts):
        keys, offsets = part.titles, part.title_offsets
        for start in range(len(data)):
            if start and data[start - 1] != _SPACE:
                continue
            low, high, read = 0, len(offsets) - 1, start
            for end in range(start + 1, len(data) + 1):
                if low == high or (end < len(data) and data[end] != _SPACE):
                    continue
                if read == start:
                    low, high = span_of(part.title_heads, high, data, start, end)
                low = prefix_bound(keys, offsets, low, high, read - start, data, read, end, False)
                if low == high or compare_piece(keys, offsets, low, read - start, data, read, end):
                    break
                if offsets[low + 1] - offsets[low] == end - start and count < len(ranges):
                    ranges[count, 0], ranges[count, 1], ranges[count, 2], count = at, low, low + 1, count + 1
                high, read = prefix_bound(keys, offsets, low, high, read - start, data, read, end, True), end
    return ranges[:count]


@kernel
def count_titled(packed: Packed, ranges: Offsets) -> int:
    """How many rows have a title in these ranges, allowed or not."""
    count = 0
    for i in range(len(ranges)):
        offsets = packed.parts[ranges[i, 0]].title_row_offsets
        count += offsets[ranges[i, 2]] - offsets[ranges[i, 1]]
    return count


@kernel
def rows_of_titles(packed: Packed, ranges: Offsets, allowed: Mask, most: int) -> Titled:
    """The first `most` allowed rows that have a title in these ranges."""
    rows, count, alone = np.empty(most, np.int32), 0, True
    first_part, first_title = packed.parts[0], -1
    for i in range(len(ranges)):
        part, start = packed.parts[ranges[i, 0]], packed.starts[ranges[i, 0]]
        for title in range(ranges[i, 1], ranges[i, 2]):
            before = count
            for at in range(part.title_row_offsets[title], part.title_row_offsets[title + 1]):
                if allowed[start + part.title_rows[at]]:
                    if count == most:
                        return Titled(rows, False, True)
                    rows[count], count = start + part.title_rows[at], count + 1
            if count > before == 0:
                first_part, first_title = part, title
            elif count > before and alone:
                theirs = first_part.titles, first_part.title_offsets, first_title
                alone = compare(part.titles, part.title_offsets, title, *theirs) == 0
    return Titled(rows[:count], alone, False)
