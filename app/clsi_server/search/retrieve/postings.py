"""The rows that hold some columns: how many hold each, and which hold all."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.ordering import top
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.index.packed import LONG_LIST, Packed
from clsi_server.index.postings import BLOCK, Block, Postings, new_block, next_block, probe, read_block
from clsi_server.search.retrieve.lists import END, MERGED, START, Lists, postings_of

ALL = 2**62
# Probing for a row costs as much as marking this many postings.
_DENSE = 8


@leaf
def read_allowed(postings: Postings, posting: int, end: int, block: Block, allowed: Mask) -> int:
    """`read_block`, less the rows that a segment's mask leaves out. An empty mask allows all."""
    count = read_block(postings, posting, end, block)
    if len(allowed):
        (rows, codes), unpacked, count = block, count, 0
        for i in range(np.uint64(unpacked)):
            row = rows[i]
            rows[np.uint64(count)], codes[np.uint64(count)] = row, codes[i]
            count += allowed[np.uint32(row)]
    return count


@inlined
def mask_in(packed: Packed, at: int, allowed: Mask) -> Mask:
    """A segment's part of a mask; empty where only tombstones, which have no postings or vectors, are left out."""
    is_open = allowed.ctypes.data == packed.live.ctypes.data and not packed.shadowed[at]
    return allowed[packed.starts[at] : packed.starts[at + (not is_open)]]


@kernel
def count_rows(packed: Packed, lists: Lists, allowed: Mask, most: int, steps: int) -> tuple[Offsets, bool]:
    """How many allowed rows hold each column, up to `most`; and whether that took at most so many postings."""
    totals, block = np.zeros(lists.table.shape[1], np.int64), new_block()
    is_live = allowed.ctypes.data == packed.live.ctypes.data
    for at, part in enumerate(packed.parts):
        mask, known, version = mask_in(packed, at, allowed), part.frequencies, packed.versions[at] + 1
        for column in range(len(totals)):
            start, end, merged = (
                lists.table[at, column, START],
                lists.table[at, column, END],
                lists.table[at, column, MERGED],
            )
            if start == end or totals[column] >= most:
                continue
            postings, posting, count = postings_of(packed, part, lists, merged), start, 0
            is_kept = is_live and not merged and end - start >= LONG_LIST
            kept = known[start // LONG_LIST] if is_kept else 0
            if not (len(mask) or postings.has_hidden):
                count, posting = end - start, end
            elif kept >> 32 == version:
                count, posting = kept & 0xFFFFFFFF, end
            while posting < end and totals[column] + count < most and steps > 0:
                count += read_allowed(postings, posting, end, block, mask)
                posting, steps = next_block(posting), steps - BLOCK
            if is_kept and posting >= end:
                known[start // LONG_LIST] = version << 32 | count
            totals[column] = min(totals[column] + count, most)
    return totals, steps > 0


@kernel
def intersect(packed: Packed, lists: Lists, columns: Ints, allowed: Mask) -> Ints:
    """The allowed rows, ascending. In each segment the shortest list gives them, and the others thin them out."""
    table, rarities, size, most = lists.table, np.empty((len(packed.parts), len(columns)), np.float32), 0, 0
    for at in range(len(packed.parts)):
        shortest = len(allowed)
        for i, column in enumerate(columns):
            rarities[at, i] = table[at, column, START] - table[at, column, END]
            shortest = min(shortest, table[at, column, END] - table[at, column, START])
        size, most = size + shortest, max(most, shortest)
    found, codes, filled = np.empty(size + BLOCK, np.int32), np.empty(most + BLOCK, np.int32), 0
    block = new_block()
    for at, part in enumerate(packed.parts):
        if not len(columns) or rarities[at].max() == 0:
            continue
        first, own, count, mask = packed.starts[at], found[filled:], 0, mask_in(packed, at, allowed)
        for turn, i in enumerate(top(columns, rarities[at], len(columns))):
            posting, end = table[at, columns[i], START], table[at, columns[i], END]
            postings = postings_of(packed, part, lists, table[at, columns[i], MERGED])
            if turn:
                count = _thinned(postings, posting, end, own[:count], codes, block, len(part.shapes))
            while not turn and posting < end:
                count += read_allowed(postings, posting, end, Block(own[count:], codes), mask)
                posting = next_block(posting)
            if not count:
                break
        for i in range(count if first else 0):
            own[i] += first
        filled += count
    return found[:filled]


@inlined
def _thinned(postings: Postings, posting: int, end: int, rows: Ints, codes: Ints, block: Block, size: int) -> int:
    """Keep those of a segment's rows that a list has. Returns their number."""
    kept = 0
    if _DENSE * len(rows) < max(end - posting, size // _DENSE):
        probe(postings, posting, end, rows, 0, codes, block)
        for i in range(len(rows)):
            rows[np.uint64(kept)] = rows[i]
            kept += codes[i] >= 0
        return kept
    held, unpacked = np.zeros(size, np.uint8), block.rows
    while posting < end:
        for i in range(read_block(postings, posting, end, block)):
            held[np.uint32(unpacked[i])] = 1
        posting = next_block(posting)
    for i in range(len(rows)):
        rows[np.uint64(kept)] = row = rows[i]
        kept += held[np.uint32(row)]
    return kept
