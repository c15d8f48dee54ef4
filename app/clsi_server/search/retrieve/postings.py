"""Which documents hold terms. A term is its place in a segment, or -1 if it is absent."""

from collections.abc import Sequence

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import gallop, lowest_bit
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve.masks import bits_of

# A step of galloping, with its mispredicted branches, costs as much as reading this many postings straight through.
GALLOP_COST = 16


def flattened(clauses: Sequence[Sequence[int]]) -> Ints:
    """Each clause as its size and then its terms."""
    flat: list[int] = []
    for clause in clauses:
        flat += len(clause), *clause
    return np.array(flat, np.int32)


@kernel
def count_in(offsets: Offsets, rows: Ints, terms: Ints, allowed: Mask, masked: bool, totals: Offsets) -> None:
    """Add to `totals` how many rows hold each term: of all, or if `masked` of the allowed ones."""
    for i in range(len(terms)):
        if terms[i] < 0:
            continue
        start, end = offsets[terms[i]], offsets[terms[i] + 1]
        count = end - start
        if masked:
            count = 0
            for at in range(start, end):
                count += allowed[np.uint32(rows[np.uint64(at)])]
        totals[i] += count


@kernel
def of_all(packed: Packed, places: Ints, clauses: Ints, allowed: Mask) -> Ints:
    """The allowed rows, ascending, that hold a term of every `flattened` clause. `places` is as in `Terms`."""
    starts, found, total = packed.starts, [], 0
    for at, part in enumerate(packed.parts):
        found.append(of_all_in(part.offsets, part.rows, places[at], clauses, allowed[starts[at] : starts[at + 1]]))
        total += len(found[at])
    if total == len(found[0]):
        return found[0]
    rows, filled = np.empty(total, np.int32), 0
    for at in range(len(found)):
        for row in found[at]:
            rows[filled] = starts[at] + row
            filled += 1
    return rows


@kernel
def of_all_in(offsets: Offsets, rows: Ints, terms: Ints, clauses: Ints, allowed: Mask) -> Ints:
    """The same in one segment. The rarest clause gives the candidates, and the others thin them out in turn."""
    starts, rarities = np.empty(len(clauses), np.int32), np.empty(len(clauses), np.float32)
    clause = size = 0
    while clause < len(clauses):
        starts[size], rarities[size] = clause, -_postings(offsets, terms, clauses, clause)
        clause, size = clause + 1 + clauses[clause], size + 1
    order = top(starts[:size], rarities[:size], size)
    clause = starts[order[0]]
    found = np.empty(min(_postings(offsets, terms, clauses, clause), len(allowed)) + 1, np.int32)
    marks, count = np.zeros(len(allowed) // 64 + 1, np.int64), 0
    if clauses[clause] == 1 and len(found) > 1:
        for at in range(offsets[terms[clauses[clause + 1]]], offsets[terms[clauses[clause + 1]] + 1]):
            found[np.uint64(count)] = rows[np.uint64(at)]
            count += allowed[np.uint32(rows[np.uint64(at)])]
    elif len(found) > 1:
        _mark(offsets, rows, terms, clauses, clause, marks)
        for block in range(len(marks)):
            bits, marks[block] = marks[block] & bits_of(allowed, 64 * block), 0
            while bits:
                found[count] = 64 * block + lowest_bit(bits)
                count, bits = count + 1, bits & (bits - 1)
    for turn in range(1, size):
        clause = starts[order[turn]]
        # Marks left by an earlier clause are cleared only where they could still be read.
        for j in range(count):
            marks[found[j] >> 6] = 0
        if _postings(offsets, terms, clauses, clause) < GALLOP_COST * count * clauses[clause]:
            _mark(offsets, rows, terms, clauses, clause, marks)
        else:
            for member in range(clause + 1, clause + 1 + clauses[clause]):
                term = terms[clauses[member]]
                at, end = (offsets[term], offsets[term + 1]) if term >= 0 else (0, 0)
                for j in range(count):
                    at = gallop(rows, at, end, found[j])
                    if at == end:
                        break
                    marks[found[j] >> 6] |= (rows[at] == found[j]) << (found[j] & 63)
        kept = 0
        for j in range(count):
            row = np.uint32(found[j])
            found[np.uint64(kept)] = row
            kept += (marks[row >> 6] >> (row & 63)) & 1
        count = kept
    return found[:count]


@inlined
def _postings(offsets: Offsets, terms: Ints, clauses: Ints, clause: int) -> int:
    total = 0
    for member in range(clause + 1, clause + 1 + clauses[clause]):
        term = terms[clauses[member]]
        total += offsets[term + 1] - offsets[term] if term >= 0 else 0
    return total


@inlined
def _mark(offsets: Offsets, rows: Ints, terms: Ints, clauses: Ints, clause: int, marks: Offsets) -> None:
    for member in range(clause + 1, clause + 1 + clauses[clause]):
        term = terms[clauses[member]]
        for at in range(offsets[term], offsets[term + 1] if term >= 0 else 0):
            row = np.uint32(rows[np.uint64(at)])
            marks[row >> 6] |= 1 << (row & 63)
