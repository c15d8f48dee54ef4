"""Postings, packed in blocks, and the two ways to read them: `read_block` in order, and `probe` for chosen rows.

All of a segment's lists lie end to end, so a list is a range of postings, and a rare term costs no block of its own.
A posting is the gap from the row before it in its list, and a code. Each takes the bits of its block's largest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bit_length, bits_above, count_bits, galloping_search, load_word, store_word
from clsi_server.arrays import Bytes, Ints, Offsets

Counts = NDArray[np.uint16]

BLOCK = 64
# A block's header: where its bits start, in words of 64; the row before its first posting, or 0 if a list starts with
# it; and in one number, the bits of its codes and above them its best fit, in 255ths.
WORD, BASE, SHAPE = range(3)


class Postings(NamedTuple):
    data: Bytes
    headers: Ints  # (blocks + 1, 3)
    counts: Counts  # of each code: weighted by field, in sixteenths; 0 if it is only in fields that are not searched
    forms: Bytes  # of each code: the bits of the term's words that the row holds
    has_hidden: bool  # some count is 0. Readers pass over those postings.


class Block(NamedTuple):
    rows: Ints
    codes: Ints


@kernel
def pack_blocks(entries: Offsets, offsets: Ints) -> tuple[Bytes, Ints]:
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
    data = np.zeros(8 * (np.int64(headers[blocks, WORD]) + 1), np.uint8)
    for block in range(blocks):
        byte, width, split = _layout(headers, block)
        held = used = 0
        for entry in entries[block * BLOCK : (block + 1) * BLOCK]:
            held |= (entry >> 32 << split | entry & 0xFFFFFFFF) << used
            store_word(data, byte, held)
            used += width
            byte, held, used = byte + (used >> 3), held >> (used & ~7), used & 7
    return data, headers


@inlined
def _layout(headers: Ints, block: int) -> tuple[int, int, int]:
    """A block's first byte, the bits of a posting, and the bits of its code."""
    at = np.uint64(block)
    word = np.int64(headers[at, WORD])
    return int(8 * word), int(headers[at + np.uint64(1), WORD] - word), headers[at, SHAPE] & 255


@inlined
def new_block() -> Block:
    return Block(np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32))


@inlined
def next_block(posting: int) -> int:
    return (posting | BLOCK - 1) + 1


@inlined
def best_fit(postings: Postings, posting: int) -> int:
    """Of the block that holds a posting, in 255ths."""
    return int(postings.headers[np.uint64(posting // BLOCK), SHAPE] >> 8)


@inlined
def read_block(postings: Postings, posting: int, end: int, block: Block) -> int:
    """Unpack from a list's or a block's first posting to the end of either. Returns how many postings that gave."""
    data, headers, counts, _, has_hidden = postings
    rows, codes = block
    byte, width, split = _layout(headers, posting >> 6)
    skipped = posting & (BLOCK - 1)
    count, bit = min(BLOCK - skipped, end - posting), 8 * byte + skipped * width
    row = 0 if skipped else np.int64(headers[np.uint64(posting >> 6), BASE])
    whole, low = (1 << width) - 1, (1 << split) - 1
    for i in range(np.uint64(count)):
        value = load_word(data, bit >> 3) >> (bit & 7) & whole
        row, bit = row + (value >> split), bit + width
        rows[i], codes[i] = row, value & low
    if has_hidden:
        unpacked, count = count, 0
        for j in range(unpacked):
            rows[count], codes[count] = rows[j], codes[j]
            count += counts[np.uint32(codes[j])] > 0
    return count


@inlined
def _ends_before(headers: Ints, block: int, row: int) -> bool:
    return bool(headers[np.uint64(block + 1), BASE] < row)


_block_with = galloping_search(_ends_before)


@kernel
def probe(postings: Postings, posting: int, end: int, wanted: Ints, first: int, found: Ints) -> None:
    """Set found[i] to the code of row wanted[i] - first in a list, or to -1. The wanted rows ascend."""
    block, headers, last, i = new_block(), postings.headers, (end - 1) >> 6, 0
    rows, codes = block
    while i < len(wanted) and posting < end:
        number = _block_with(headers, posting >> 6, last, wanted[i] - first)
        posting = max(posting, number * BLOCK)
        count = read_block(postings, posting, end, block)
        for j in range(count, BLOCK):
            rows[j] = 2**31 - 1
        highest = headers[number + 1, BASE] if number < last else 2**31 - 2
        while i < len(wanted) and wanted[np.uint64(i)] - first <= highest:
            row = np.int32(wanted[np.uint64(i)] - first)
            at = np.uint64(max(BLOCK - 1 - count_bits(bits_above(rows, 0, row)), 0))
            found[np.uint64(i)], i = codes[at] | -np.int32(rows[at] != row), i + 1
        posting = next_block(posting)
    found[i : len(wanted)] = -1


@kernel
def read_list(postings: Postings, posting: int, end: int) -> Block:
    """A whole list, unpacked."""
    rows, codes, filled = np.empty(end - posting, np.int32), np.empty(end - posting, np.int32), 0
    while posting < end:
        filled += read_block(postings, posting, end, Block(rows[filled:], codes[filled:]))
        posting = next_block(posting)
    return Block(rows[:filled], codes[:filled])
