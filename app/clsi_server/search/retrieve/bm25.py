"""BM25 from a query's posting lists.

Columns are added heaviest first, and every posting is scored by one kernel. So a document's score is the same to the
bit however it is reached, and whichever segment it lies in.
"""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import count_bits, lowest_bit
from clsi_server.arrays import Floats, Ints, Mask, Offsets
from clsi_server.index.packed import Packed, Part, cuts
from clsi_server.index.postings import BLOCK, Block, Postings, best_fit, new_block, next_block, probe
from clsi_server.index.saturation import fit_bound, saturation
from clsi_server.search.retrieve.lists import ANY_FORM, END, FORMS, MERGED, START, Lists, postings_of
from clsi_server.search.retrieve.postings import mask_in, read_allowed

# As `longest`, this leaves every document its own length.
UNCAPPED = 1e12
# Scores, which lie in [0, 1], are tallied in this many bins, to learn as they come what the best must reach.
_BINS = 512
_LOW_BIN, _ABOVE = _BINS + 1, _BINS + 2  # after the bins: the lowest that is needed, and the rows from there up


class Scoring(NamedTuple):
    longest: float  # no document counts as more than this many times the mean length
    inflected: float  # the factor for a document that holds a column only in other forms than the typed one


class Cut(NamedTuple):
    """Which rows `score_union` may leave out."""

    depth: int  # those that are not among this many best
    floor: float  # those that score no more
    share: float  # those that score no more than this share of the best
    counted: bool  # they are still matches, and count in the total


class Scored(NamedTuple):
    rows: Ints  # ascending
    scores: Floats
    total: int  # the number of matches, of which `rows` may be only the best


class _Column(NamedTuple):
    """A column's list in one segment, and how its postings score."""

    start: int
    end: int
    weight: np.float32
    other_weight: np.float32  # of a posting that lacks the typed form
    typed: int
    mean: float
    longest: float


class _Sums(NamedTuple):
    """A segment's scores so far. Only the rows that have been seen have one, so they need no clearing."""

    scores: Floats
    seen: Offsets  # bits
    hopeful: Offsets  # bits: the rows that may yet pass the floor


@inlined
def _column(packed: Packed, entry: Offsets, weight: np.float32, scoring: Scoring) -> _Column:
    other = np.float32(weight * scoring.inflected)
    return _Column(entry[START], entry[END], weight, other, entry[FORMS], packed.mean_length, scoring.longest)


@kernel
def _score(
    postings: Postings, shapes: Ints, lengths: Floats, column: _Column, block: Block, count: int, scores: Floats
) -> None:
    counts, forms, (rows, codes) = postings.counts, postings.forms, block
    for i in range(np.uint64(count)):
        code, length = np.uint32(codes[i]), lengths[np.uint32(shapes[np.uint32(rows[i])])]
        weight = column.weight if (forms[code] | ANY_FORM) & column.typed else column.other_weight
        scores[i] = weight * saturation(counts[code], length, column.mean, column.longest)


@inlined
def _heaviest_first(weights: Floats) -> Ints:
    count = 0
    for weight in weights:
        count += int(weight > 0)
    return top(np.arange(len(weights), dtype=np.int32), weights, count)


@kernel
def score_rows(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, wanted: Ints) -> Floats:
    """The BM25 of the wanted rows, which ascend."""
    scores, bounds, order = np.zeros(len(wanted), np.float32), cuts(packed.starts, wanted), _heaviest_first(weights)
    for at, part in enumerate(packed.parts):
        low, high = bounds[at], bounds[at + 1]
        for i in order[: len(order) if low < high else 0]:
            entry = lists.table[at, i]
            postings, column = (
                postings_of(packed, part, lists, entry[MERGED]),
                _column(packed, entry, weights[i], scoring),
            )
            _add_probed(postings, part, column, wanted[low:high], packed.starts[at], scores[low:high])
    return scores


@kernel
def _add_probed(postings: Postings, part: Part, column: _Column, wanted: Ints, first: int, scores: Floats) -> None:
    if column.start == column.end:
        return
    room, count = np.empty((4, len(wanted)), np.int32), 0
    rows, codes, indices, gains = room[0], room[1], room[2], room[3].view(np.float32)
    probe(postings, column.start, column.end, wanted, first, codes)
    for i in range(len(wanted)):
        code, to = codes[i], np.uint64(count)
        rows[to], codes[to], indices[to] = wanted[i] - first, code, i
        count += code >= 0
    _score(postings, part.shapes, part.lengths, column, Block(rows, codes), count, gains)
    for i in range(count):
        scores[np.uint32(indices[i])] += gains[i]


@kernel
def score_union(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, allowed: Mask, cut: Cut) -> Scored:
    """The allowed rows that hold a column of positive weight and are not cut, with their BM25.

    This is MaxScore (Turtle and Flood). Once the lists that are left cannot lift a new row past the floor, they are
    only probed, for the rows that still could pass it.
    """
    order, words = _heaviest_first(weights), packed.most_rows // 64 + 1
    sums = _Sums(np.empty(packed.most_rows, np.float32), np.zeros(words, np.int64), np.zeros(words, np.int64))
    rows, scores, rests = np.empty(0, np.int32), np.empty(0, np.float32), np.zeros(len(order) + 1, np.float64)
    tallies = np.zeros((2, _ABOVE + 1 if cut.depth < len(allowed) else 0), np.int32)
    floor, filled, total = float(cut.floor), 0, 0
    for at, part in enumerate(packed.parts):
        table, first, mask = lists.table[at], packed.starts[at], mask_in(packed, at, allowed)
        stretch = part.raised * max(part.lowered * packed.mean_length / part.first_mean_length, 1.0)
        for turn in range(len(order) - 1, -1, -1):
            entry = table[order[turn]]
            best = _best_fit(postings_of(packed, part, lists, entry[MERGED]), entry[START], entry[END])
            rests[turn] = rests[turn + 1] + weights[order[turn]] * fit_bound(best, stretch)
        read = 0
        while read < len(order) and rests[read] > floor:
            entry = table[order[read]]
            postings, column = (
                postings_of(packed, part, lists, entry[MERGED]),
                _column(packed, entry, weights[order[read]], scoring),
            )
            # The first list's scores are a row's whole sum so far, so its blocks can be passed over, and it is tallied.
            tally, skipping = tallies[0, : 0 if read else tallies.shape[1]], stretch if read == 0 else 0.0
            floor = _add_list(postings, part, column, mask, sums, rests[read + 1], floor, cut, tally, skipping)
            read += 1
        if cut.counted:
            total += _count_matches(packed, at, lists, order, mask, sums.seen)
        if not read:
            continue
        rows, scores, count = _gather(sums, len(part.shapes) // 64 + 1, first, rows, scores, filled)
        own_rows, own_scores = rows[filled:], scores[filled:]
        for turn in range(read, len(order) + 1):
            count = keep_above(own_rows[:count], own_scores[:count], np.float32(floor - rests[turn]))
            if turn < len(order) and count:
                entry = table[order[turn]]
                postings, column = (
                    postings_of(packed, part, lists, entry[MERGED]),
                    _column(packed, entry, weights[order[turn]], scoring),
                )
                _add_probed(postings, part, column, own_rows[:count], first, own_scores[:count])
        floor, filled = _raised(floor, own_scores[:count], cut, tallies[1]), filled + count
    kept = keep_above(rows[:filled], scores[:filled], np.float32(floor))
    return Scored(rows[:kept], scores[:kept], total if cut.counted else kept)


@inlined
def _best_fit(postings: Postings, start: int, end: int) -> int:
    best = 0
    for posting in range(start & -BLOCK if start < end else end, end, BLOCK):
        best = max(best, best_fit(postings, posting))
    return best


@kernel
def _add_list(
    postings: Postings,
    part: Part,
    column: _Column,
    allowed: Mask,
    sums: _Sums,
    rest: float,
    floor: float,
    cut: Cut,
    tally: Ints,
    stretch: float,
) -> float:
    """Add a list's scores, of which later lists may add `rest` more. Returns the floor, which may have risen.

    With a `stretch`, blocks that cannot pass the floor are not read.
    """
    (scores, seen, hopeful), shapes, lengths = sums, part.shapes, part.lengths
    block, gains, posting = new_block(), np.empty(BLOCK, np.float32), column.start
    rows = block.rows
    while posting < column.end:
        if not stretch or column.weight * fit_bound(best_fit(postings, posting), stretch) + rest > floor:
            count, needed = read_allowed(postings, posting, column.end, block, allowed), np.float32(floor - rest)
            _score(postings, shapes, lengths, column, block, count, gains)
            for i in range(np.uint64(count)):
                row = np.uint64(np.uint32(rows[i]))
                word, bit = row >> np.uint64(6), np.int64(row) & 63
                before = scores[row]
                gains[i] = scores[row] = (before if seen[word] >> bit & 1 else np.float32(0)) + gains[i]
                seen[word] |= 1 << bit
                hopeful[word] |= int(gains[i] > needed) << bit
            floor = _raised(floor, gains[:count], cut, tally)
        posting = next_block(posting)
    return floor


@inlined
def _raised(floor: float, scores: Floats, cut: Cut, tally: Ints) -> float:
    """The floor, now that distinct rows are known to score at least these. An empty tally ignores `cut.depth`."""
    highest, bits = np.int32(0), scores.view(np.int32)  # whose order is the same, and whose maximum vectorises
    for i in range(len(bits)):
        highest = max(highest, bits[i])
    floor = max(floor, float(np.int32(highest).view(np.float32) * np.float32(cut.share)))
    for i in range(len(scores) if len(tally) else 0):
        if scores[i] > floor:
            tally[min(int(scores[i] * _BINS), _BINS)] += 1
            tally[_ABOVE] += int(scores[i] * _BINS) >= tally[_LOW_BIN]
    while len(tally) and tally[_ABOVE] and tally[_ABOVE] - tally[tally[_LOW_BIN]] >= cut.depth:
        tally[_ABOVE] -= tally[tally[_LOW_BIN]]
        tally[_LOW_BIN] += 1
        floor = max(floor, 0.9999 * tally[_LOW_BIN] / _BINS)
    return floor


@kernel
def _count_matches(packed: Packed, at: int, lists: Lists, order: Ints, allowed: Mask, seen: Offsets) -> int:
    """How many allowed rows of a segment hold any of the columns. This clears `seen`."""
    part, block, total = packed.parts[at], new_block(), 0
    for column in order:
        posting, end = lists.table[at, column, START], lists.table[at, column, END]
        postings, rows = postings_of(packed, part, lists, lists.table[at, column, MERGED]), block.rows
        if len(order) == 1 and not (len(allowed) or postings.has_hidden):
            return int(end - posting)
        while posting < end:
            for i in range(np.uint64(read_allowed(postings, posting, end, block, allowed))):
                seen[np.uint32(rows[i] >> 6)] |= 1 << (rows[i] & 63)
            posting = next_block(posting)
    for word in range(len(part.shapes) // 64 + 1):
        total, seen[word] = total + count_bits(seen[word]), 0
    return total


@kernel
def _gather(sums: _Sums, words: int, first: int, rows: Ints, scores: Floats, filled: int) -> tuple[Ints, Floats, int]:
    """Put the hopeful rows and their scores after the first `filled`, and clear the sums. Returns how many they are."""
    (own, seen, hopeful), count, held = sums, 0, 0
    places = np.empty(words + 1, np.uint32)
    for word in range(words):
        count, seen[word] = count + count_bits(hopeful[word]), 0
        places[np.uint64(held)], held = word, held + (hopeful[word] != 0)
    if filled + count > len(rows):
        more = count + filled // 2
        rows = np.concatenate((rows[:filled], np.empty(more, np.int32)))
        scores = np.concatenate((scores[:filled], np.empty(more, np.float32)))
    # One row a turn, with no inner loop, whose length would be mispredicted.
    place = 0
    for at in range(np.uint64(filled), np.uint64(filled + count)):
        word = places[np.uint64(place)]
        bits = hopeful[word]
        row = 64 * np.int64(word) + lowest_bit(bits)
        rows[at], scores[at], hopeful[word] = first + row, own[np.uint64(row)], bits & (bits - 1)
        place += bits & (bits - 1) == 0
    return rows, scores, count


@kernel
def keep_above(rows: Ints, scores: Floats, floor: np.float32) -> int:
    """Move the rows that score more than the floor to the front, and return how many they are."""
    kept = 0
    for i in range(len(rows)):
        score = scores[i]
        rows[np.uint64(kept)], scores[np.uint64(kept)] = rows[i], score
        kept += score > floor
    return kept
