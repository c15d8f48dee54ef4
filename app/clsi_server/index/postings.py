"""Postings, packed in blocks, and the two ways to read them: `read_block` in order, and `probe` for chosen rows.

All of a segment's lists lie end to end, so a list is a range of postings, and a rare term costs no block of its own.
A posting is the gap from the row before it in its list, and a code. A block keeps each as bit planes,
as many as its largest needs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels import planes
from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import bit_length, bits_equal, galloping_search, lowest_bit, wide
from clsi_server.arrays import Ints, Offsets

Counts = NDArray[np.uint16]
Forms = NDArray[np.uint16]

BLOCK = 64
# A block's header: its first word of `data`; the row before its first posting, or 0 if a list starts with
# it; and in one number, the bits of its codes and above them its best fit, in 255ths.
WORD, BASE, SHAPE = range(3)


class Postings(NamedTuple):
    data: Offsets
    headers: Ints  # (blocks + 1, 3)
    counts: Counts  # of each code: weighted by field, in sixteenths; 0 if it is only in fields that are not searched
    forms: Forms  # of each code: the bits of the term's words that the row holds
    has_hidden: bool  # some count is 0. Readers pass over those postings.


class Block(NamedTuple):
    """Room for at least BLOCK postings, all of which `read_block` overwrites."""

    rows: Ints
    codes: Ints


@kernel
def pack_blocks(entries: Offsets, offsets: Ints) -> tuple[Offsets, Ints]:
    """`data` and `headers`, with the best fits at 1. List i is entries[offsets[i]:offsets[i + 1]].

    An entry is its row × 2³² + its code. Their rows are overwritten with gaps.
    """
    blocks = (len(entries) + BLOCK - 1) // BLOCK
    headers = np.zeros((blocks + 1, 3), np.int32)
    for i in range(len(offsets) - 1):
        start, end = offsets[i], offsets[i + 1]
        for block in range(start // BLOCK + 1, (end + BLOCK - 1) // BLOCK):
            headers[block, BASE] = entries[block * BLOCK - 1] >> 32
        previous = 0
        for at in range(np.uint64(start), np.uint64(end)):
            entries[at], previous = entries[at] - previous, entries[at] >> 32 << 32
    for block in range(blocks):
        seen = 0
        for entry in entries[block * BLOCK : (block + 1) * BLOCK]:
            seen |= entry
        split = bit_length(seen & 0xFFFFFFFF)
        headers[block, SHAPE] = split | 255 << 8
        headers[block + 1, WORD] = headers[block, WORD] + split + bit_length(seen >> 32)
    data, (gaps, codes) = np.empty(headers[blocks, WORD], np.int64), new_block()
    for block in range(blocks):
        word, middle, end = _layout(headers, block)
        own = entries[block * BLOCK : (block + 1) * BLOCK]
        for i in range(len(own)):
            gaps[i], codes[i] = own[i] >> 32, own[i] & 0xFFFFFFFF
        gaps[len(own) :] = codes[len(own) :] = 0
        for at in range(word, end):
            data[at] = planes.plane(codes, at - word) if at < middle else planes.plane(gaps, at - middle)
    return data, headers


@leaf
def _layout(headers: Ints, block: int) -> tuple[int, int, int]:
    """Where a block's codes start in `data`, where its gaps do, and where those end."""
    at = np.uint64(block)
    word = wide(headers[at, WORD])
    return word, word + (headers[at, SHAPE] & 255), wide(headers[at + np.uint64(1), WORD])


@inlined
def new_block() -> Block:
    return Block(np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32))


@leaf
def next_block(posting: int) -> int:
    return (posting | BLOCK - 1) + 1


@leaf
def best_fit(postings: Postings, posting: int) -> int:
    """Of the block that holds a posting, in 255ths."""
    return int(postings.headers[np.uint64(posting // BLOCK), SHAPE] >> 8)


@leaf
def read_block(postings: Postings, posting: int, end: int, block: Block) -> int:
    """Unpack from a list's or a block's first posting to the end of either. Returns how many postings that gave."""
    data, headers, counts, _, has_hidden = postings
    rows, codes = block
    word, middle, last = _layout(headers, posting >> 6)
    skipped = posting & (BLOCK - 1)
    count, base = min(BLOCK - skipped, end - posting), 0 if skipped else headers[np.uint64(posting >> 6), BASE]
    planes.unpack(data, word, middle - word, skipped, codes)
    planes.unpack_sums(data, middle, last - middle, skipped, base, rows)
    if has_hidden:
        unpacked, count = count, 0
        for j in range(unpacked):
            rows[count], codes[count] = rows[j], codes[j]
            count += counts[np.uint32(codes[j])] > 0
    return count


@leaf
def _ends_before(headers: Ints, block: int, row: int) -> bool:
    return bool(headers[np.uint64(block + 1), BASE] < row)


_block_with = galloping_search(_ends_before)


@leaf
def probe(postings: Postings, posting: int, end: int, wanted: Ints, first: int, found: Ints, block: Block) -> None:
    """Set found[i] to the code of row wanted[i] - first in a list, or to -1. The wanted rows ascend."""
    headers, last, (rows, codes), i = postings.headers, (end - 1) >> 6, block, 0
    while i < len(wanted) and posting < end:
        number = _block_with(headers, posting >> 6, last, wanted[np.uint64(i)] - first)
        posting = max(posting, number * BLOCK)
        count = read_block(postings, posting, end, block)
        unpacked = (1 << count) - 1 if count < BLOCK else -1
        highest = headers[np.uint64(number + 1), BASE] if number < last else 2**31
        while i < len(wanted) and wanted[np.uint64(i)] - first <= highest:
            bits = bits_equal(rows, 0, np.int32(wanted[np.uint64(i)] - first)) & unpacked
            found[np.uint64(i)], i = codes[np.uint64(lowest_bit(bits | -(2**63)))] | -int(bits == 0), i + 1
        posting = next_block(posting)
    for at in range(i, len(wanted)):
        found[at] = -1


@kernel
def read_list(postings: Postings, posting: int, end: int) -> Block:
    """A whole list, unpacked."""
    rows, codes, filled = np.empty(end - posting + BLOCK, np.int32), np.empty(end - posting + BLOCK, np.int32), 0
    while posting < end:
        filled += read_block(postings, posting, end, Block(rows[filled:], codes[filled:]))
        posting = next_block(posting)
    return Block(rows[:filled], codes[:filled])
