"""The keyword retriever: which documents match by their words, and their BM25."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve.bm25 import Cut, Scored, Scoring, keep_above, score_rows, score_union
from clsi_server.search.retrieve.lists import END, START, Lists

# With `match=auto`, a document that lacks a word must score this share of the best.
LEAST_SHARE = 0.4
# A list is only probed, and not read through, if it is this many times as long as all that are read.
_PROBED = 4


@kernel
def good_matches(
    packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, allowed: Mask, full: Ints, share: float
) -> Scored:
    """The rows of `full`, which hold every word, and the others that score above `share` of the best of those."""
    full_scores, floor = score_rows(packed, lists, weights, scoring, full), 0.0
    for score in full_scores:
        floor = max(floor, share * score)
    lightest = np.inf
    for weight in weights:
        lightest = min(lightest, weight) if weight else lightest
    if weights.sum() - lightest <= floor:  # no row that lacks a word can pass
        return Scored(full, full_scores, len(full))
    read, rest = _essential(lists, weights, floor)
    if rest:
        rows = score_union(packed, lists, read, scoring, allowed, Cut(len(allowed), 0.9999 * (floor - rest), 0.0)).rows
        scores = score_rows(packed, lists, weights, scoring, rows)
        for score in scores:
            floor = max(floor, score * np.float32(LEAST_SHARE))
        kept = keep_above(rows, scores, np.float32(floor))
        rows, scores = rows[:kept], scores[:kept]
    else:
        rows, scores, _ = score_union(packed, lists, weights, scoring, allowed, Cut(len(allowed), floor, LEAST_SHARE))
    rows, scores = overlaid(full, full_scores, 1.0, rows, scores)
    return Scored(rows, scores, len(rows))


@inlined
def _essential(lists: Lists, weights: Floats, floor: float) -> tuple[Floats, float]:
    """MaxScore (Turtle and Flood): long lists that cannot reach the floor together need not be read to find matches.

    Returns the weights of the lists to read, and the sum of the others'.
    """
    sizes, total = np.zeros(len(weights), np.float32), 0.0
    for column in range(len(weights)):
        for at in range(len(lists.table) if weights[column] else 0):
            sizes[column] += lists.table[at, column, END] - lists.table[at, column, START]
        total += sizes[column]
    longest = top(np.arange(len(weights), dtype=np.int32), sizes, min(len(weights), 8))
    skipped, rest, weight, left = 0, 0.0, 0.0, total
    for i, column in enumerate(longest):
        weight, left = weight + weights[column], left - sizes[column]
        if weight >= floor:
            break
        if _PROBED * (i + 1) * left < total:
            skipped, rest = i + 1, weight
    read = weights.copy()
    for column in longest[:skipped]:
        read[column] = 0
    return read, rest


@kernel
def overlaid(rows: Ints, scores: Floats, scale: float, over: Ints, over_scores: Floats) -> tuple[Ints, Floats]:
    """Two ascending sets of scored rows as one. The first's scores are scaled, and give way to the second's."""
    merged, merged_scores = np.empty(len(rows) + len(over), np.int32), np.empty(len(rows) + len(over), np.float32)
    at = filled = 0
    for i in range(len(over) + 1):
        end = gallop(rows, at, len(rows), over[i]) if i < len(over) else len(rows)
        for step in range(end - at):
            source, target = np.uint64(at + step), np.uint64(filled + step)
            merged[target], merged_scores[target] = rows[source], scores[source] * np.float32(scale)
        filled += end - at
        if i < len(over):
            merged[filled], merged_scores[filled] = over[i], over_scores[i]
            filled, at = filled + 1, end + (end < len(rows) and rows[end] == over[i])
    return merged[:filled], merged_scores[:filled]
