"""The keyword retriever: which documents match by their words, and their BM25."""

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve.bm25 import Scored, Scoring, score_rows
from clsi_server.search.retrieve.lists import Lists
from clsi_server.search.retrieve.pruning import Cut, score_union

# With `match=auto`, a document that lacks a word must score this share of the best.
LEAST_SHARE = 0.4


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
    rows, scores, _ = score_union(
        packed, lists, weights, scoring, allowed, Cut(len(allowed), floor, LEAST_SHARE, False)
    )
    rows, scores = overlaid(full, full_scores, 1.0, rows, scores)
    return Scored(rows, scores, len(rows))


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
