"""The rows that hold all of some columns."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve.lists import END, MERGED, START, Lists, postings_of

# A step of galloping, with its mispredicted branches, costs as much as reading this many postings straight through.
GALLOP_COST = 16


@kernel
def intersect(packed: Packed, lists: Lists, columns: Ints, allowed: Mask) -> Ints:
    """The allowed rows, ascending. In each segment the shortest list gives them, and the others thin them out."""
    table, rarities, size = lists.table, np.empty((len(packed.parts), len(columns)), np.float32), 0
    for at in range(len(packed.parts)):
        shortest = len(allowed)
        for i, column in enumerate(columns):
            rarities[at, i] = table[at, column, START] - table[at, column, END]
            shortest = min(shortest, table[at, column, END] - table[at, column, START])
        size += shortest
    found, filled = np.empty(size + 1, np.int32), 0
    for at, part in enumerate(packed.parts):
        first, own, count = packed.starts[at], found[filled:], 0
        for turn, i in enumerate(top(columns, rarities[at], len(columns))):
            entry = table[at, columns[i]]
            rows = postings_of(part, lists, entry[MERGED])[0]
            if turn:
                count = _thin_out(own, count, rows, entry)
            for posting in range(np.uint64(entry[START]), np.uint64(0 if turn else entry[END])):
                own[np.uint64(count)] = rows[posting]
                count += allowed[np.uint64(first + rows[posting])]
            if not count:
                break
        for i in range(count if first else 0):
            own[i] += first
        filled += count
    return found[:filled]


@inlined
def _thin_out(found: Ints, count: int, rows: Ints, entry: Offsets) -> int:
    """Keep those of the first `count` found rows that the postings have. Returns how many."""
    posting, end, kept = entry[START], entry[END], 0
    if end - posting < GALLOP_COST * count:
        marks = np.zeros(max(rows[end - 1], found[count - 1]) // 64 + 1, np.int64)
        for at in range(np.uint64(posting), np.uint64(end)):
            row = np.uint32(rows[at])
            marks[row >> 6] |= 1 << (row & 63)
        for i in range(count):
            row = np.uint32(found[i])
            found[np.uint64(kept)] = row
            kept += (marks[row >> 6] >> (row & 63)) & 1
        return kept
    for i in range(count):
        posting = gallop(rows, posting, end, found[i])
        if posting == end:
            break
        found[np.uint64(kept)] = found[i]
        kept += rows[posting] == found[i]
    return kept
