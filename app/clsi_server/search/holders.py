"""Which documents hold terms. A term is its place in a segment, or -1 if it is absent."""

from collections.abc import Sequence

import numpy as np

from clsi.compiled import inlined, kernel
from clsi.neighbours import top
from clsi.primitives import bits_above, gallop, lowest_bit, prefetch
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.index.packed import Packed
from clsi_server.search.masks import bits_of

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
    rows = np.empty(0, np.int32)
    for at, part in enumerate(packed.parts):
        first = packed.starts[at]
        found = of_all_in(part.offsets, part.rows, places[at], clauses, allowed[first : packed.starts[at + 1]])
        if not first:
            rows = found
        elif len(found):
            before, rows = rows, np.empty(len(rows) + len(found), np.int32)
            for i in range(len(rows)):
                rows[i] = before[i] if i < len(before) else first + found[i - len(before)]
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


@kernel
def of_phrase(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    term_words: Ints,
    phrase: Ints,
    candidates: Ints,
) -> Ints:
    """The candidates that have the phrase's terms, two or more, side by side in one searched text."""
    found = np.empty(len(candidates), np.int32)
    first, second = term_words[phrase[0]], term_words[phrase[1]]
    filled = 0
    for j in range(len(candidates)):
        # Three loads hang on each other, so each is started a few rows before the next needs it.
        if j + 12 < len(candidates):
            prefetch(row_offsets, candidates[j + 12], 1)
            prefetch(text_offsets, row_offsets[candidates[j + 8]], 1)
            prefetch(tokens, text_offsets[row_offsets[candidates[j + 4]]], 96)
        text, end = row_offsets[candidates[j]], text_offsets[row_offsets[candidates[j] + 1]]
        start, held = text_offsets[text], False
        while start < end and not held:
            # Comparing word numbers, 64 at a time, leaves few places where the phrase could start.
            bits = -1
            if start + 65 <= len(tokens):
                follows = _bits_within(tokens, start + 1, second) | ~bits_above(tokens, start + 1, np.int32(joined - 1))
                bits = _bits_within(tokens, start, first) & follows
            bits &= ~(-2 << min(end - start - 1, 63))
            while bits and not held:
                at, bits = start + lowest_bit(bits), bits & (bits - 1)
                while text_offsets[text + 1] <= at:
                    text += 1
                searched = field_weights[text_fields[text]] > 0
                held = searched and phrase_at(tokens, at, text_offsets[text + 1], word_terms, joined, phrase)
            start += 64
        found[filled] = candidates[j]
        filled += held
    return found[:filled]


@inlined
def _bits_within(tokens: Ints, start: int, bounds: Ints) -> int:
    return bits_above(tokens, start, np.int32(bounds[0] - 1)) & ~bits_above(tokens, start, bounds[1])


@inlined
def phrase_at(tokens: Ints, start: int, end: int, word_terms: Ints, joined: int, phrase: Ints) -> bool:
    matched = 0
    for at in range(start, end):
        if tokens[at] >= joined:
            if word_terms[tokens[at]] != phrase[matched]:
                return False
            matched += 1
            if matched == len(phrase):
                return True
    return False
