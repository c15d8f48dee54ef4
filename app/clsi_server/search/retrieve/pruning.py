"""Finding the rows whose BM25 passes a floor, without scoring the others.

A row's score is at most its mark / (1 + K), where K = k1·(1 - b + b·length/mean) and the mark is a sum over its
postings that needs no length. So a segment's lists are first added up as marks, a byte a row, and only the rows whose
marks are high enough are scored. Two kinds of posting are not even read: blocks whose best fit cannot pass the floor
with all that the other lists could add, and long lists that cannot pass it alone (MaxScore, by Turtle and Flood).
"""

import math
from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.ordering import top
from clsi_server.arrays import Bytes, Floats, Ints, Mask
from clsi_server.index.packed import Packed
from clsi_server.index.postings import BLOCK, Block, Postings, best_fit, new_block, next_block, read_block
from clsi_server.index.saturation import COUNT_UNIT, K1, B, fit_bound
from clsi_server.search.retrieve.bm25 import Scored, Scoring, keep_above, score_rows
from clsi_server.search.retrieve.lists import END, MERGED, START, Lists, postings_of
from clsi_server.search.retrieve.masks import count_above, list_above
from clsi_server.search.retrieve.postings import mask_in

# The mark of a row that holds every column once. A mark of _FULL may stand for any higher one.
_WHOLE_MARK, _FULL = 170, 255
_COUNTS = 16  # from this many up, counts share one gain
_SHORTEST = 1 + K1 * (1 - B)  # 1 + K, for a document of no length
# Scoring a row costs about as much as reading this many postings, and an unread list lets more rows be scored.
_SCORING_COST = 60
_SURE = 0.9999  # against rounding


class Cut(NamedTuple):
    """Which rows `score_union` leaves out."""

    depth: int  # perhaps those that are not among this many best
    floor: float  # those that score no more
    share: float  # those that score no more than this share of the best
    counted: bool  # they are still matches, and count in the total


@kernel
def score_union(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, allowed: Mask, cut: Cut) -> Scored:
    """The allowed rows that hold a column of positive weight and are not cut, with their BM25."""
    marks, scale = np.zeros(packed.most_rows + 64, np.uint8), _WHOLE_MARK / max(weights.sum(), 1e-30)
    gains, hopeful = _gains(weights, scale, scoring), np.empty(packed.most_rows + 64, np.int32)
    rows, scores, floor, filled, total = np.empty(0, np.int32), np.empty(0, np.float32), float(cut.floor), 0, 0
    for at, part in enumerate(packed.parts):
        first, mask, size = packed.starts[at], mask_in(packed, at, allowed), len(part.shapes)
        unread, matches = _mark(packed, at, lists, weights, gains, floor, cut.counted, mask, marks)
        total += matches
        if unread < 0:
            continue
        if not floor and (cut.share or cut.depth < size):
            # The rows with the highest marks show what the others must reach.
            count = _leading(marks, size, mask, 1 if cut.share else cut.depth, first, hopeful)
            floor = _raised(floor, score_rows(packed, lists, weights, scoring, hopeful[:count]), cut)
        needed, unit = max(_SURE * scale * (floor - unread), 0.0), part.length_unit / packed.mean_length
        _sift(marks, part.coarse_lengths, needed * _SHORTEST, needed * K1 * B * unit, scoring.longest / unit)
        count = _taken(marks, hopeful[: list_above(marks, size, mask[:0], 0, 0, hopeful)], mask, first)
        found = score_rows(packed, lists, weights, scoring, hopeful[:count])
        if filled + count > len(rows):
            rows = np.concatenate((rows[:filled], np.empty(count + filled // 2, np.int32)))
            scores = np.concatenate((scores[:filled], np.empty(count + filled // 2, np.float32)))
        for i in range(count):
            rows[np.uint64(filled)], scores[np.uint64(filled)] = hopeful[i], found[i]
            filled += found[i] > np.float32(floor)
        floor = _raised(floor, scores[:filled] if cut.depth < filled else found, cut)
    kept = keep_above(rows[:filled], scores[:filled], np.float32(floor))
    return Scored(rows[:kept], scores[:kept], total if cut.counted else kept)


@inlined
def _gains(weights: Floats, scale: float, scoring: Scoring) -> Bytes:
    """(columns, _COUNTS + 1) what a posting adds to a mark, by its count: weight × the most of tf·(1 + K)/(tf + K)."""
    gains, most = np.zeros((len(weights), _COUNTS + 1), np.uint8), K1 * (1 - B + B * scoring.longest)
    for column, weight in enumerate(weights):
        for count in range(1, _COUNTS + 1 if weight > 0 else 0):
            factor = count * (1 + most) / (count + most) if count < _COUNTS else 1 + most
            gains[column, count] = math.ceil(min(scale * weight * factor, _FULL))
    return gains


@kernel
def _mark(
    packed: Packed,
    at: int,
    lists: Lists,
    weights: Floats,
    gains: Bytes,
    floor: float,
    counted: bool,
    allowed: Mask,
    marks: Bytes,
) -> tuple[float, int]:
    """Add up a segment's marks. Returns the most that unread lists add to a score, or -1 if no row can pass the floor;
    and if `counted`, the number of allowed rows that hold any column."""
    part, table, block = packed.parts[at], lists.table[at], new_block()
    stretch = part.raised * max(part.lowered * packed.mean_length / part.first_mean_length, 1.0)
    bounds, sizes, held, left = np.zeros(len(weights)), np.zeros(len(weights), np.float32), 0, 0
    for column, weight in enumerate(weights):
        start, end = table[column, START], table[column, END]
        if weight > 0 and start < end:
            best = _best_fit(postings_of(packed, part, lists, table[column, MERGED]), start, end)
            bounds[column], sizes[column] = weight * fit_bound(best, stretch), end - start
            held, left = held + 1, left + end - start
    by_marks = counted and (held > 1 or len(allowed) > 0 or part.postings.has_hidden)
    most, unread, total = bounds.sum(), 0.0, left
    if not held or (most <= floor and not by_marks):
        return -1.0, total
    for column in top(np.arange(len(weights), dtype=np.int32), sizes, held):
        start, end = table[column, START], table[column, END]
        slack = (unread + bounds[column]) / floor if floor and not by_marks else 2.0
        if slack <= 1 and end - start > _SCORING_COST * slack * slack * (left - (end - start)):
            unread, left = unread + bounds[column], left - (end - start)
            continue
        needed = 0.0 if by_marks else (floor - most + bounds[column]) / weights[column]
        postings = postings_of(packed, part, lists, table[column, MERGED])
        _add_marks(postings, start, end, gains[column], needed, stretch, marks, block)
    return unread, count_above(marks, len(part.shapes), allowed, 0) if by_marks else total


@leaf
def _best_fit(postings: Postings, start: int, end: int) -> int:
    best = 0
    for posting in range(start & -BLOCK, end, BLOCK):
        best = max(best, best_fit(postings, posting))
    return best


@leaf
def _add_marks(
    postings: Postings, posting: int, end: int, gains: Bytes, needed: float, stretch: float, marks: Bytes, block: Block
) -> None:
    """Of the blocks in which a fit may be above `needed`."""
    counts, (rows, codes) = postings.counts, block
    while posting < end:
        if needed <= 0 or fit_bound(best_fit(postings, posting), stretch) > needed:
            for i in range(np.uint64(read_block(postings, posting, end, block))):
                count, row = (counts[np.uint32(codes[i])] + COUNT_UNIT - 1) >> 4, np.uint32(rows[i])
                marks[row] = min(marks[row] + gains[np.uint64(min(count, _COUNTS))], _FULL)
        posting = next_block(posting)


@inlined
def _leading(marks: Bytes, size: int, allowed: Mask, wanted: int, first: int, rows: Ints) -> int:
    """List at least so many of the allowed rows with the highest marks, if there are, and return their number."""
    least = _FULL * 3 // 4
    while least and count_above(marks, size, allowed, least) < wanted:
        least = least * 3 // 4
    return min(list_above(marks, size, allowed, least, first, rows), 4 * wanted + 200)


@leaf
def _sift(marks: Bytes, lengths: Bytes, base: float, slope: float, longest: float) -> None:
    """Leave 1 for a mark above base + slope × length, else 0. In 16 bits, this runs in vectors."""
    start, step = np.uint16(min(base, _FULL - 1) * 64), np.uint16(min(slope * 64, 190))
    cap, most = np.uint8(min(longest, 255)), np.uint16((_FULL - 1) * 64)
    for i in range(len(lengths)):
        needed = min(np.uint16(start + np.uint16(step * np.uint16(min(lengths[i], cap)))), most)
        marks[i] = np.uint16(np.uint16(marks[i]) * np.uint16(64)) > needed


@leaf
def _taken(marks: Bytes, rows: Ints, allowed: Mask, first: int) -> int:
    """Clear these rows' marks, and keep the allowed ones as rows of the snapshot. Returns their number."""
    kept = 0
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        marks[row], rows[np.uint64(kept)] = 0, first + row
        kept += allowed[row] if len(allowed) else 1
    return kept


@kernel
def _raised(floor: float, scores: Floats, cut: Cut) -> float:
    """The floor, now that some distinct rows are known to have these scores."""
    highest = np.float32(0)
    for score in scores:
        highest = max(highest, score)
    floor = max(floor, float(highest * np.float32(cut.share)))
    if 0 < cut.depth <= len(scores):
        floor = max(floor, _SURE * scores[top(np.arange(len(scores), dtype=np.int32), scores, cut.depth)[-1]])
    return floor
