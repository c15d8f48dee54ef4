"""BM25 from a query's posting lists."""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, count_bits, gallop, lowest_bit
from clsi_server.arrays import Bytes, Floats, Ints, Mask, Offsets
from clsi_server.index.counts import COUNT_UNIT
from clsi_server.index.packed import Packed, cuts
from clsi_server.index.postings import Counts
from clsi_server.search.retrieve.lists import ANY_FORM, END, FORMS, MERGED, START, Lists, postings_of
from clsi_server.search.retrieve.masks import bits_of

K1, B = 1.2, 0.75
# As `longest`, this leaves every document its own length.
UNCAPPED = 1e12
# Rows are scored a window at a time, so that the sums stay in the fastest cache.
_WINDOW = 4096
# Scores are tallied in this many bins, to learn as they come what the best must reach.
_BINS = 512


class Scoring(NamedTuple):
    longest: float  # no document counts as more than this many times the mean length
    inflected: float  # the factor for a document that holds a column only in other forms than the typed one


class Cut(NamedTuple):
    """Which rows `score_union` may leave out."""

    depth: int  # those that are not among this many best
    floor: float  # those that score less
    share: float  # those that score less than this share of the best


class Scored(NamedTuple):
    rows: Ints  # ascending
    scores: Floats
    total: int  # the number of matches, of which `rows` may be only the best


@inlined
def _saturation(count: int, length: float, mean: float, longest: float) -> np.float32:
    """tf / (tf + k1·(1 - b + b·length/mean)), for a count in sixteenths."""
    slope, capped = np.float32(COUNT_UNIT * K1 * B / mean), min(np.float32(length), np.float32(longest * mean))
    return np.float32(count) / (np.float32(count) + np.float32(COUNT_UNIT * K1 * (1 - B)) + slope * capped)


@inlined
def _weight(weight: np.float32, forms: int, typed: int, scoring: Scoring) -> np.float32:
    return weight if (forms | ANY_FORM) & typed else weight * np.float32(scoring.inflected)


@kernel
def score_union(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, allowed: Mask, cut: Cut) -> Scored:
    """The allowed rows that hold a column of positive weight, with their BM25. Those that are cut count in `total`."""
    table, postings, highest = lists.table, 0, 1e-30
    cursors = np.zeros(table.shape[:2], np.int64)
    for column in range(len(weights)):
        highest += weights[column]
        for at in range(len(table)):
            cursors[at, column] = table[at, column, START if weights[column] > 0 else END]
            postings += table[at, column, END] - cursors[at, column]
    size, mean = min(postings, len(allowed)), packed.mean_length
    found, scores = np.empty(size, np.int32), np.empty(size, np.float32)
    sums, tally = np.zeros(_WINDOW, np.float32), np.zeros(_BINS + 1, np.int32)
    filled = total = low_bin = above = 0  # `above` rows lie in the bins from `low_bin` up
    floor, to_bin = np.float32(cut.floor), _BINS / highest
    for at, part in enumerate(packed.parts):
        own, merged = (part.rows, part.counts, part.forms), (lists.rows, lists.counts, lists.forms)
        lengths, first = part.lengths, packed.starts[at]
        for low in range(0, len(lengths), _WINDOW):
            touched = False
            for column in range(len(weights)):
                start, end = cursors[at, column], table[at, column, END]
                of_column = weights[column], table[at, column, FORMS], start, end, low + _WINDOW
                if table[at, column, MERGED]:
                    cursors[at, column] = _add_window(sums, merged, of_column, lengths, mean, scoring)
                else:
                    cursors[at, column] = _add_window(sums, own, of_column, lengths, mean, scoring)
                touched |= cursors[at, column] > start
            span = min(_WINDOW, len(lengths) - low) if touched else 0
            for start in range(0, span, 64):
                passing = bits_of(allowed, first + low + start)
                total += count_bits(bits_above(sums, start, np.float32(0)) & passing)
                bits = bits_above(sums, start, floor) & passing
                while bits:
                    place = start + lowest_bit(bits)
                    score = sums[np.uint64(place)]
                    found[np.uint64(filled)], scores[np.uint64(filled)] = first + low + place, score
                    filled, bits, floor = filled + 1, bits & (bits - 1), max(floor, score * np.float32(cut.share))
                    if cut.depth < size:
                        tally[int(score * to_bin)] += 1
                        above += int(score * to_bin) >= low_bin
            for place in range(span):
                sums[place] = 0
            while above and above - tally[low_bin] >= cut.depth:
                above, low_bin = above - tally[low_bin], low_bin + 1
                floor = max(floor, np.float32(0.9999 * low_bin / to_bin))
    kept = keep_above(found[:filled], scores[:filled], floor)
    return Scored(found[:kept], scores[:kept], total)


@inlined
def _add_window(
    sums: Floats,
    postings: tuple[Ints, Counts, Bytes],
    of_column: tuple[np.float32, int, int, int, int],
    lengths: Floats,
    mean: float,
    scoring: Scoring,
) -> int:
    """Add a column's postings up to a row. Returns the first posting that is left."""
    rows, counts, forms = postings
    weight, typed, start, end, end_row = of_column
    at = np.uint64(start)
    while at < np.uint64(end) and rows[at] < end_row:
        row = np.uint32(rows[at])
        fit = _saturation(counts[at], lengths[row], mean, scoring.longest)
        sums[row & (_WINDOW - 1)] += _weight(weight, forms[at], typed, scoring) * fit
        at += np.uint64(1)
    return int(np.int64(at))


@kernel
def keep_above(rows: Ints, scores: Floats, floor: np.float32) -> int:
    """Move the rows that score more than the floor to the front, and return how many they are."""
    kept = 0
    for i in range(len(rows)):
        score = scores[i]
        rows[np.uint64(kept)], scores[np.uint64(kept)] = rows[i], score
        kept += score > floor
    return kept


@kernel
def score_rows(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, wanted: Ints) -> Floats:
    """The BM25 of the wanted rows, which ascend."""
    scores, bounds, mean = np.zeros(len(wanted), np.float32), cuts(packed.starts, wanted), packed.mean_length
    table: Offsets = lists.table
    for at, part in enumerate(packed.parts):
        lengths, first = part.lengths, packed.starts[at]
        for column in range(len(weights) if bounds[at] < bounds[at + 1] else 0):
            if weights[column] <= 0:
                continue
            rows, counts, forms = postings_of(part, lists, table[at, column, MERGED])
            posting, end, typed = table[at, column, START], table[at, column, END], table[at, column, FORMS]
            for i in range(bounds[at], bounds[at + 1]):
                row = wanted[i] - first
                posting = gallop(rows, posting, end, row)
                if posting == end:
                    break
                if rows[posting] == row:
                    fit = _saturation(counts[posting], lengths[row], mean, scoring.longest)
                    scores[i] += _weight(weights[column], forms[posting], typed, scoring) * fit
    return scores
