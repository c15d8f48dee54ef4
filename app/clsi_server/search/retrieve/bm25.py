"""BM25 from the postings. `places` is (segments, terms), as in `Terms`."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, count_bits, gallop, lowest_bit
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index.counts import COUNT_UNIT
from clsi_server.index.packed import Packed, cuts
from clsi_server.search.retrieve.masks import bits_of

K1, B = 1.2, 0.75

# As `longest`, this leaves every document its own length.
UNCAPPED = 1e12

# Rows are scored a window at a time, so that the sums stay in the fastest cache.
_WINDOW = 4096

# Scores are tallied in this many bins, to learn as they come what the best must reach.
_BINS = 512


@inlined
def _saturation(count: int, length: float, mean: float, longest: float) -> np.float32:
    """tf / (tf + k1·(1 - b + b·length/mean)), for a count in sixteenths. No length counts past `longest` means."""
    slope, capped = np.float32(COUNT_UNIT * K1 * B / mean), min(np.float32(length), np.float32(longest * mean))
    return np.float32(count) / (np.float32(count) + np.float32(COUNT_UNIT * K1 * (1 - B)) + slope * capped)


@kernel
def score_holders(
    packed: Packed, places: Ints, weights: Floats, longest: float, allowed: Mask, depth: int
) -> tuple[Ints, Floats, int]:
    """The allowed rows that hold a term of positive weight, ascending; their BM25; and how many there are.

    Rows that cannot be among the `depth` best are counted, but may be left out.
    """
    cursors, ends = np.zeros(places.shape, np.int64), np.zeros(places.shape, np.int64)
    postings, highest = 0, 1e-30
    for i in range(len(weights)):
        highest += weights[i]
        for p, part in enumerate(packed.parts):
            if places[p, i] >= 0 and weights[i] > 0:
                cursors[p, i], ends[p, i] = part.offsets[places[p, i]], part.offsets[places[p, i] + 1]
                postings += ends[p, i] - cursors[p, i]
    size, mean = min(postings, len(allowed)), packed.mean_length
    found, scores = np.empty(size, np.int32), np.empty(size, np.float32)
    sums, tally = np.zeros(_WINDOW, np.float32), np.zeros(_BINS + 1, np.int32)
    filled = total = low_bin = above = 0  # `above` rows lie in the bins from `low_bin` up
    floor, to_bin = np.float32(0), _BINS / highest
    for p, part in enumerate(packed.parts):
        rows, counts, lengths, first = part.rows, part.counts, part.lengths, packed.starts[p]
        for low in range(0, len(lengths), _WINDOW):
            touched = False
            for i in range(len(weights)):
                at, end, weight = np.uint64(cursors[p, i]), np.uint64(ends[p, i]), weights[i]
                while at < end and rows[at] < low + _WINDOW:
                    row = np.uint32(rows[at])
                    sums[row & (_WINDOW - 1)] += weight * _saturation(counts[at], lengths[row], mean, longest)
                    at, touched = at + np.uint64(1), True
                cursors[p, i] = at
            span = min(_WINDOW, len(lengths) - low) if touched else 0
            for start in range(0, span, 64):
                passing = bits_of(allowed, first + low + start)
                total += count_bits(bits_above(sums, start, np.float32(0)) & passing)
                bits = bits_above(sums, start, floor) & passing
                while bits:
                    place = start + lowest_bit(bits)
                    score = sums[np.uint64(place)]
                    found[np.uint64(filled)], scores[np.uint64(filled)] = first + low + place, score
                    filled, bits = filled + 1, bits & (bits - 1)
                    if depth < size:
                        tally[int(score * to_bin)] += 1
                        above += int(score * to_bin) >= low_bin
            for place in range(span):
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


@kernel
def score_rows(packed: Packed, places: Ints, weights: Floats, longest: float, wanted: Ints) -> Floats:
    """The BM25 of the wanted rows, which ascend."""
    scores, bounds, mean = np.zeros(len(wanted), np.float32), cuts(packed.starts, wanted), packed.mean_length
    for p, part in enumerate(packed.parts):
        rows, counts, lengths, first = part.rows, part.counts, part.lengths, packed.starts[p]
        for i in range(len(weights) if bounds[p] < bounds[p + 1] else 0):
            if places[p, i] < 0 or weights[i] <= 0:
                continue
            at, end = part.offsets[places[p, i]], part.offsets[places[p, i] + 1]
            for j in range(bounds[p], bounds[p + 1]):
                row = wanted[j] - first
                at = gallop(rows, at, end, row)
                if at == end:
                    break
                if rows[at] == row:
                    scores[j] += weights[i] * _saturation(counts[at], lengths[row], mean, longest)
    return scores
