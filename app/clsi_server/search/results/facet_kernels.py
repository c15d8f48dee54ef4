"""The kernels that narrow a match set, count a facet's ranges and groups, and search among its values."""

import numpy as np

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import bisect, read_only, wide
from clsi_server.arrays import Bytes, Ints, Mask
from clsi_server.index.column_kernels import PackedField, bounds
from clsi_server.index.counting_sort import stable_order
from clsi_server.search.results.ranks import common_ranks, entries_of, segment_cuts

SEVERAL = 255
# Up to this many bounds, comparing every code with each span is quicker than a bisection.
_MOST_COMPARED = 32
_ZERO, _NINE, _A, _Z = b"09az"


@kernel
def holding(field: PackedField, keys: Bytes, key_offsets: Ints, rows: Ints) -> Mask:
    """Which of the ascending rows have a value in any of the spans of keys, given by their starts and ends."""
    cuts, held = segment_cuts(field, rows), np.zeros(len(rows), np.bool_)
    for at, column in enumerate(field.columns):
        spans = bounds(column.keys, column.key_offsets, keys, key_offsets, False)
        codes, owners = entries_of(column, rows[cuts[at] : cuts[at + 1]], wide(field.starts[at]))
        own = held[cuts[at] : cuts[at + 1]]
        wanted = own if column.by_row else np.zeros(len(codes), np.bool_)
        if len(spans) <= _MOST_COMPARED:
            for span in range(0, len(spans), 2):
                low, high = spans[span], spans[span + 1]
                for i in range(len(codes)):
                    wanted[i] |= (codes[i] >= low) & (codes[i] < high)
        else:
            for i in range(len(codes)):
                wanted[i] = bisect(spans, 0, len(spans), codes[i] + 1) & 1
        for i in range(0 if column.by_row else len(codes)):
            own[np.uint32(owners[i])] |= wanted[i]
    return held


@kernel
def count_between(field: PackedField, keys: Bytes, key_offsets: Ints, rows: Ints) -> Ints:
    """How many of the ascending rows have a value from each of the ascending keys up to, but without, the next.

    There may be at most 255 keys.
    """
    # The first place is for the values before all the keys, and the last for those after them.
    cuts, counts = segment_cuts(field, rows), np.zeros(len(key_offsets), np.int32)
    for at, column in enumerate(field.columns):
        edges = bounds(column.keys, column.key_offsets, keys, key_offsets, False)
        codes, owners = entries_of(column, rows[cuts[at] : cuts[at + 1]], wide(field.starts[at]))
        places, lasts = np.zeros(len(codes), np.uint8), np.full(len(counts), -1, np.int32)
        for edge in edges:
            for i in range(len(codes)):
                places[i] += np.uint8(codes[i] >= edge)
        for i in range(len(codes)):
            counts[places[i]] += lasts[places[i]] != owners[i]
            lasts[places[i]] = owners[i]
    return counts[1:-1]


@kernel
def note_misses(missed: Bytes, held: Mask, number: int) -> None:
    """`missed` has for each row the number of the one condition that it fails: 0 for none, `SEVERAL` for more."""
    for i in range(len(missed)):
        failed = np.uint8(SEVERAL) if missed[i] else np.uint8(number)
        missed[i] = missed[i] if held[i] else failed


@kernel
def missing_at_most(missed: Bytes, number: int, rows: Ints) -> tuple[Ints, Ints]:
    """The indices of the rows that fail no condition but this one, and those rows."""
    indices, count = np.empty(len(rows) + 1, np.int32), 0
    for i in range(len(rows)):
        indices[np.uint64(count)] = i
        count += (missed[i] == 0) | (missed[i] == number)
    kept = np.empty(count, np.int32)
    for i in range(count):
        kept[i] = rows[np.uint32(indices[i])]
    return indices[:count], read_only(kept)


@kernel
def count_groups(field: PackedField, rows: Ints, groups: Ints) -> Ints:
    """For each number and text of the ascending rows, in the order of keys, how many groups have a row with it."""
    cuts, starts = segment_cuts(field, rows), field.starts
    parts = [
        entries_of(column, rows[cuts[at] : cuts[at + 1]], wide(starts[at])) for at, column in enumerate(field.columns)
    ]
    ends = np.zeros(len(cuts), np.int32)
    for at, part in enumerate(parts):
        ends[at + 1] = ends[at] + len(part[0])
    codes, owners, limit = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.int32), 0
    for at, part in enumerate(parts):
        own, indices = part
        first, last = field.columns[at].first_scalar, field.columns[at].count
        for i in range(len(own)):
            codes[ends[at] + i] = own[i] if first <= own[i] < last else -1
            owners[ends[at] + i] = groups[cuts[at] + indices[i]]
            limit = max(limit, owners[ends[at] + i] + 1)
    ranks, count = common_ranks(field, ends, codes)
    counts, lasts = np.zeros(count, np.int32), np.full(count, -1, np.int32)
    for entry in stable_order(owners, limit):
        rank = ranks[entry]
        if rank >= 0 and lasts[rank] != owners[entry]:
            lasts[rank] = owners[entry]
            counts[rank] += 1
    return read_only(counts)


@leaf
def _is_accent(text: Bytes, at: int, end: int) -> bool:
    """U+0300 to U+036F, in UTF-8."""
    return bool(at + 1 < end and (text[at] == 0xCC or (text[at] == 0xCD and text[at + 1] < 0xB0)))


@leaf
def _starts_word(text: Bytes, start: int, at: int) -> bool:
    """After a space or punctuation, or at any character of U+3000 to U+9FFF, whose scripts have no spaces."""
    if at == start or 0xE3 <= text[at] <= 0xE9:
        return True
    before = text[at - 1]
    if before < 0x80:
        return not (_ZERO <= before <= _NINE or _A <= before <= _Z)
    return bool(text[at - 2] == 0xC2 or (at - 3 >= start and 0xE2 <= text[at - 3] <= 0xE9))


@leaf
def _goes_on_with(text: Bytes, at: int, end: int, prefix: Bytes) -> bool:
    for i in range(len(prefix)):
        while _is_accent(text, at, end):
            at += 2
        if at >= end or text[at] != prefix[i]:
            return False
        at += 1
    return True


@kernel
def beginning_with(field: PackedField, segments: Ints, codes: Ints, prefix: Bytes) -> Mask:
    """Which of these values are texts that go on from the start of a word with the prefix: folded, with no accents."""
    found = np.zeros(len(codes), np.bool_)
    for segment, column in enumerate(field.columns):
        keys, offsets, first_text = column.keys, column.key_offsets, column.first_text
        for i in range(len(codes)):
            if segments[i] != segment or codes[i] < first_text:
                continue
            start, end = offsets[codes[i]] + 1, wide(offsets[codes[i] + 1])
            for at in range(start, end):
                if keys[at] == 0xFE:  # the hash of a cut text follows
                    break
                if _goes_on_with(keys, at, end, prefix) and _starts_word(keys, start, at):
                    found[i] = True
                    break
    return found
