"""Kernels over one segment's postings and forward list. A term is its place in the segment, or -1 if it is absent."""

import numpy as np
from numpy.typing import NDArray

from clsi.compiled import bits_above, count_bits, gallop, inlined, kernel, lowest_bit, prefetch
from clsi_server.arrays import Floats, Ints, Mask, Offsets

Counts = NDArray[np.uint16]

# Rows are scored a window at a time, so that the sums stay in the fastest cache.
_WINDOW = 4096

# Scores are tallied in this many bins, to learn as they come what the best must reach.
_BINS = 512

# A step of galloping, with its mispredicted branches, costs as much as reading this many postings straight through.
GALLOP_COST = 16


@inlined
def saturation(count: float, length: float, base: float, slope: float, longest: float) -> float:
    """BM25's tf / (tf + k1·(1 - b + b·length/mean)), with the constants folded into `base` and `slope`."""
    return count / (count + base + slope * min(length, longest))


@kernel
def count_holders(offsets: Offsets, rows: Ints, terms: Ints, allowed: Mask, masked: bool, totals: Offsets) -> None:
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
def score_holders(
    offsets: Offsets,
    rows: Ints,
    counts: Counts,
    lengths: Floats,
    terms: Ints,
    weights: Floats,
    base: np.float32,
    slope: np.float32,
    longest: np.float32,
    allowed: Mask,
    depth: int,
) -> tuple[Ints, Floats, int]:
    """The allowed rows that hold a term of positive weight, ascending; their BM25; and how many there are.

    Rows that cannot be among the `depth` best are counted, but may be left out.
    """
    cursors, ends = np.zeros(len(terms), np.int64), np.zeros(len(terms), np.int64)
    postings, highest = 0, 1e-30
    for i in range(len(terms)):
        if terms[i] >= 0 and weights[i] > 0:
            cursors[i], ends[i] = offsets[terms[i]], offsets[terms[i] + 1]
            postings, highest = postings + ends[i] - cursors[i], highest + weights[i]
    size = min(postings, len(lengths))
    found, scores = np.empty(size, np.int32), np.empty(size, np.float32)
    sums, tally = np.zeros(_WINDOW, np.float32), np.zeros(_BINS + 1, np.int32)
    filled = total = low_bin = above = 0  # `above` rows lie in the bins from `low_bin` up
    floor, to_bin = np.float32(0), _BINS / highest
    for low in range(0, len(lengths), _WINDOW):
        touched = False
        for i in range(len(terms)):
            at, end, weight = np.uint64(cursors[i]), np.uint64(ends[i]), weights[i]
            while at < end and rows[at] < low + _WINDOW:
                row = np.uint32(rows[at])
                fit = saturation(np.float32(counts[at]), lengths[row], base, slope, longest)
                sums[row & (_WINDOW - 1)] += weight * fit
                at, touched = at + np.uint64(1), True
            cursors[i] = at
        for start in range(0, min(_WINDOW, len(lengths) - low) if touched else 0, 64):
            passing = _bits_of(allowed, low + start)
            total += count_bits(bits_above(sums, start, np.float32(0)) & passing)
            bits = bits_above(sums, start, floor) & passing
            while bits:
                place = np.uint64(start + lowest_bit(bits))
                found[np.uint64(filled)], scores[np.uint64(filled)] = low + np.int64(place), sums[place]
                filled, bits = filled + 1, bits & (bits - 1)
                if depth < size:
                    at_bin = int(sums[place] * to_bin)
                    tally[at_bin] += 1
                    above += at_bin >= low_bin
        for place in range(_WINDOW if touched else 0):
            sums[place] = 0
        while above and above - tally[low_bin] >= depth:
            above, low_bin = above - tally[low_bin], low_bin + 1
            floor = np.float32(0.9999 * low_bin / to_bin)
    kept = 0
    for j in range(filled):
        score = scores[j]
        found[np.uint64(kept)], scores[np.uint64(kept)] = found[j], score
        kept += score > floor
    return found[:kept], scores[:kept], total


@inlined
def _bits_of(mask: Mask, start: int) -> int:
    """64 entries of a mask as bits; those past its end are 0."""
    if start + 64 <= len(mask):
        return bits_above(mask, start, False)
    bits = 0
    for at in range(start, len(mask)):
        bits |= mask[at] << (at - start)
    return bits


@kernel
def score_rows(
    offsets: Offsets,
    rows: Ints,
    counts: Counts,
    lengths: Floats,
    terms: Ints,
    weights: Floats,
    base: np.float32,
    slope: np.float32,
    longest: np.float32,
    wanted: Ints,
) -> Floats:
    """The BM25 of the wanted rows, which ascend."""
    scores = np.zeros(len(wanted), np.float32)
    for i in range(len(terms)):
        if terms[i] < 0 or weights[i] <= 0:
            continue
        at, end = offsets[terms[i]], offsets[terms[i] + 1]
        for j in range(len(wanted)):
            at = gallop(rows, at, end, wanted[j])
            if at == end:
                break
            if rows[at] == wanted[j]:
                scores[j] += weights[i] * saturation(np.float32(counts[at]), lengths[wanted[j]], base, slope, longest)
    return scores


@kernel
def holders_of_all(offsets: Offsets, rows: Ints, terms: Ints, clauses: Ints, allowed: Mask) -> Ints:
    """The allowed rows, ascending, that hold a term of every clause.

    `clauses` gives each clause as its size and then its places in `terms`. The rarest should come first.
    """
    found = np.empty(min(_postings(offsets, terms, clauses, 0), len(allowed)) + 1, np.int32)
    marks, count = np.zeros(len(allowed) // 64 + 1, np.int64), 0
    if clauses[0] == 1 and len(found) > 1:
        for at in range(offsets[terms[clauses[1]]], offsets[terms[clauses[1]] + 1]):
            found[np.uint64(count)] = rows[np.uint64(at)]
            count += allowed[np.uint32(rows[np.uint64(at)])]
    elif len(found) > 1:
        _mark(offsets, rows, terms, clauses, 0, marks)
        for block in range(len(marks)):
            bits, marks[block] = marks[block] & _bits_of(allowed, 64 * block), 0
            while bits:
                found[count] = 64 * block + lowest_bit(bits)
                count, bits = count + 1, bits & (bits - 1)
    clause = 1 + clauses[0]
    while clause < len(clauses) and count:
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
        count, clause = kept, clause + 1 + clauses[clause]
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
def holders_of_phrase(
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


@kernel
def rows_of(mask: Mask, most: int) -> Ints:
    """The first `most` places where the mask is true."""
    rows, filled = np.empty(min(most, len(mask)), np.int32), 0
    for start in range(0, len(mask), 64):
        bits = _bits_of(mask, start)
        while bits and filled < len(rows):
            rows[np.uint64(filled)] = start + lowest_bit(bits)
            filled, bits = filled + 1, bits & (bits - 1)
        if filled == len(rows):
            break
    return rows[:filled]
