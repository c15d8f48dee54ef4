"""Kernels over one segment's postings and forward list. A term is its place in the segment, or -1 if it is absent."""

import numpy as np
from numpy.typing import NDArray

from clsi.compiled import gallop, inlined, kernel, lowest_bit, prefetch
from clsi_server.arrays import Floats, Ints, Mask, Offsets

Counts = NDArray[np.uint16]

# Rows are scored a window at a time, so that the sums stay in the fastest cache.
_WINDOW = 4096


@inlined
def saturation(count: float, length: float, base: float, slope: float) -> float:
    """BM25's tf / (tf + k1·(1 - b + b·length/mean)), with the constants folded into `base` and `slope`."""
    return count / (count + base + slope * length)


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
    allowed: Mask,
) -> tuple[Ints, Floats]:
    """Every allowed row that holds a term of positive weight, ascending, and its BM25."""
    cursors, ends = np.zeros(len(terms), np.int64), np.zeros(len(terms), np.int64)
    remaining = 0
    for i in range(len(terms)):
        if terms[i] >= 0 and weights[i] > 0:
            cursors[i], ends[i] = offsets[terms[i]], offsets[terms[i] + 1]
            remaining += ends[i] - cursors[i]
    size = min(remaining, len(lengths)) + 1
    found, scores = np.empty(size, np.int32), np.empty(size, np.float32)
    sums, seen = np.zeros(_WINDOW, np.float32), np.zeros(_WINDOW // 64, np.int64)
    filled = 0
    for low in range(0, len(lengths), _WINDOW):
        for i in range(len(terms)):
            at, end, weight = np.uint64(cursors[i]), np.uint64(ends[i]), weights[i]
            while at < end and rows[at] < low + _WINDOW:
                row = np.uint32(rows[at])
                place = row & (_WINDOW - 1)
                sums[place] += weight * saturation(np.float32(counts[at]), lengths[row], base, slope)
                seen[place >> 6] |= 1 << (place & 63)
                at += np.uint64(1)
            cursors[i] = at
        for block in range(len(seen)):
            bits, seen[block] = seen[block], 0
            while bits:
                place = np.uint32(block * 64 + lowest_bit(bits))
                found[np.uint64(filled)], scores[np.uint64(filled)], sums[place] = low + place, sums[place], 0
                filled += allowed[np.uint64(low + place)]
                bits &= bits - 1
    return found[:filled], scores[:filled]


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
                scores[j] += weights[i] * saturation(np.float32(counts[at]), lengths[wanted[j]], base, slope)
    return scores


@kernel
def holders_of_all(offsets: Offsets, rows: Ints, terms: Ints, clauses: Ints, allowed: Mask) -> Ints:
    """The allowed rows, ascending, that hold a term of every clause.

    `clauses` gives each clause as its size and then its places in `terms`. The rarest should come first.
    """
    found = _union(offsets, rows, terms, clauses[1 : 1 + clauses[0]], len(allowed))
    count = 0
    for j in range(len(found)):
        found[count] = found[j]
        count += allowed[found[j]]
    held = np.zeros(count, np.bool_)
    start = 1 + clauses[0]
    while start < len(clauses) and count:
        for member in range(start + 1, start + 1 + clauses[start]):
            term = terms[clauses[member]]
            at, end = (offsets[term], offsets[term + 1]) if term >= 0 else (0, 0)
            for j in range(count):
                at = gallop(rows, at, end, found[j])
                if at == end:
                    break
                held[j] |= rows[at] == found[j]
        kept = 0
        for j in range(count):
            found[kept] = found[j]
            kept += held[j]
            held[j] = False
        count, start = kept, start + 1 + clauses[start]
    return found[:count]


@inlined
def _union(offsets: Offsets, rows: Ints, terms: Ints, members: Ints, size: int) -> Ints:
    total = 0
    for member in members:
        if terms[member] >= 0:
            total += offsets[terms[member] + 1] - offsets[terms[member]]
    found = np.empty(total, np.int32)
    if len(members) == 1 or total == 0:
        for j in range(total):
            found[j] = rows[offsets[terms[members[0]]] + j]
        return found
    seen = np.zeros(size // 64 + 1, np.int64)
    for member in members:
        if terms[member] >= 0:
            for at in range(offsets[terms[member]], offsets[terms[member] + 1]):
                seen[rows[at] >> 6] |= 1 << (rows[at] & 63)
    filled = 0
    for block in range(len(seen)):
        bits = seen[block]
        while bits:
            found[filled] = block * 64 + lowest_bit(bits)
            filled += 1
            bits &= bits - 1
    return found[:filled]


@kernel
def holders_of_phrase(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    phrase: Ints,
    candidates: Ints,
) -> Ints:
    """The candidates that have the phrase's terms side by side in one searched text."""
    found = np.empty(len(candidates), np.int32)
    filled = 0
    for j in range(len(candidates)):
        # Three loads hang on each other, so each is started a few rows before the next needs it.
        if j + 12 < len(candidates):
            prefetch(row_offsets, candidates[j + 12], 1)
            prefetch(text_offsets, row_offsets[candidates[j + 8]], 1)
            prefetch(tokens, text_offsets[row_offsets[candidates[j + 4]]], 64)
        row = candidates[j]
        for text in range(row_offsets[row], row_offsets[row + 1]):
            start, end = text_offsets[text], text_offsets[text + 1]
            if field_weights[text_fields[text]] and _has_phrase(tokens, start, end, word_terms, joined, phrase):
                found[filled] = row
                filled += 1
                break
    return found[:filled]


@inlined
def _has_phrase(tokens: Ints, start: int, end: int, word_terms: Ints, joined: int, phrase: Ints) -> bool:
    for first in range(start, end):
        word = np.uint32(tokens[np.uint64(first)])
        if word_terms[word] != phrase[0] or word < joined:
            continue
        matched = 1
        for at in range(first + 1, end):
            if matched == len(phrase) or (tokens[at] >= joined and word_terms[tokens[at]] != phrase[matched]):
                break
            matched += tokens[at] >= joined
        if matched == len(phrase):
            return True
    return False
