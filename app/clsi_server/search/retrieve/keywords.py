"""The keyword retriever: which documents match by their words, and their BM25."""

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import gallop, read_only
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve.bm25 import Scored, Scoring, score_rows
from clsi_server.search.retrieve.lists import Lists
from clsi_server.search.retrieve.masks import mask_of
from clsi_server.search.retrieve.pruning import Cut, score_union

# With `match=auto`, a document that lacks a word must score this share of the best.
LEAST_SHARE = 0.4
# Pruning pays for rows that are this many times as many as are wanted, and at least one in this many of all.
_MANY = 32


@kernel
def best_of(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, rows: Ints, depth: int) -> Scored:
    """These rows, which all match, with their scores; or of very many, at least the `depth` best."""
    if len(rows) < _MANY * depth or len(rows) < len(packed.live) // _MANY or weights.max() <= 0:
        return Scored(rows, score_rows(packed, lists, weights, scoring, rows), len(rows))
    best = score_union(packed, lists, weights, scoring, mask_of(rows, len(packed.live)), Cut(depth, 0.0, 0.0, False))
    # A row may match by a phrase of words that do not score.
    if len(best.rows) < depth:
        return Scored(rows, score_rows(packed, lists, weights, scoring, rows), len(rows))
    return Scored(best.rows, best.scores, len(rows))


@kernel
def good_matches(
    packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, allowed: Mask, full: Ints, share: float, depth: int
) -> Scored:
    """The rows of `full`, which hold every word, and the others that score above `share` of the best of those."""
    whole, floor, lightest = best_of(packed, lists, weights, scoring, full, depth), 0.0, np.inf
    for score in whole.scores:
        floor = max(floor, share * score)
    for weight in weights:
        lightest = min(lightest, weight) if weight else lightest
    if weights.sum() - lightest <= floor:  # no row that lacks a word can pass
        return whole
    if len(whole.rows) < len(full):
        others = allowed.copy()
        for row in full:
            others[np.uint32(row)] = False
        allowed = read_only(others)
    rows, scores, _ = score_union(
        packed, lists, weights, scoring, allowed, Cut(len(allowed), floor, LEAST_SHARE, False)
    )
    rows, scores = overlaid(whole.rows, whole.scores, 1.0, rows, scores)
    return Scored(rows, scores, len(rows) + len(full) - len(whole.rows))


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
