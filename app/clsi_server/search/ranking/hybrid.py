"""`keyword` and `hybrid`: the retrievers and then the reranker, in one call from Python."""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import bisect
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index.leaders import best
from clsi_server.index.packed import Packed
from clsi_server.index.saturation import LONGEST
from clsi_server.search.rerank.constants import (
    COSINE_FLOOR,
    LONG,
    LONG_POOLED,
    LONG_READ,
    NEIGHBOURS,
    POOL,
    TITLES,
    TITLES_WITHIN,
    Recipe,
)
from clsi_server.search.rerank.reranker import features_of, rerank
from clsi_server.search.rerank.weights import column_weights
from clsi_server.search.retrieve.bm25 import UNCAPPED, Scored, Scoring, keep_above, score_rows
from clsi_server.search.retrieve.keywords import LEAST_SHARE, best_of, good_matches, overlaid
from clsi_server.search.retrieve.links import basis_terms_of, has_any
from clsi_server.search.retrieve.lists import Asked, Lists
from clsi_server.search.retrieve.pruning import Cut, score_union
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.search.retrieve.titles import rows_of_titles
from clsi_server.search.retrieve.vectors import scan

# What a match must hold.
ANY, AUTO, ALL = range(3)
# Only the document that the query names by its id scores 1.
BELOW_NAMED = np.float32(0.9999)
_TITLES_SCORED = 200
_LINKING = 16  # of the best matches
_TELLING = 0.25  # of the best BM25


class Wanted(NamedTuple):
    match: int
    share: float  # for AUTO: of the best score with every word, what a document must pass that lacks one
    depth: int  # only this many of the best matches will be looked at
    named: int  # a row that comes first, or -1
    hybrid: bool
    probes: int  # the vector lists to read for close neighbours
    semantic_weight: float
    most_tokens: int  # that the reranker may read


class Ranked(NamedTuple):
    rows: Ints  # ascending
    scores: Floats
    total: int  # -1 if the reranker would have read too many tokens
    pool: Ints


@kernel
def rank(
    packed: Packed,
    lists: Lists,
    asked: Asked,
    allowed: Mask,
    eligible: Mask,
    full: Ints,
    wanted: Wanted,
    recipe: Recipe,
) -> Ranked:
    """Keyword matches come from the `eligible` rows, of which `full` hold every word, and others from the `allowed`."""
    weights = column_weights(packed, lists, asked, wanted.hybrid, recipe)
    scoring = Scoring(LONGEST if wanted.hybrid else UNCAPPED, asked.inflected)
    pooled = (POOL + (LONG_READ if packed.most_tokens > LONG else 0)) * wanted.hybrid
    depth = max(pooled + wanted.depth, 1)
    if wanted.match == ALL:
        matches = best_of(packed, lists, weights, scoring, full, depth)
    elif wanted.match == AUTO:
        matches = good_matches(packed, lists, weights, scoring, eligible, full, wanted.share, depth)
    else:
        matches = score_union(packed, lists, weights, scoring, eligible, Cut(depth, 0.0, 0.0, True))

    leaders = _rows_at(matches.rows, best(packed, matches.rows, matches.scores, pooled))
    long = _long_among(packed, leaders[POOL:])
    others, total = _others(packed, lists, asked, weights, scoring, allowed, eligible, full, matches, leaders, wanted)
    if wanted.hybrid and tokens_in(packed, _union(_union(leaders[:POOL], others), long)) * 2 > wanted.most_tokens:
        return Ranked(matches.rows, matches.scores, -1, others)
    pool = _union(_union(leaders[:POOL], others), _best_passages(packed, lists, asked, weights, long, recipe))
    scores, scale = _bm25_of(packed, lists, weights, scoring, matches, pool), 1.0
    if wanted.hybrid and len(pool):
        blended = rerank(packed, lists, asked, weights, pool, scores, wanted.semantic_weight, recipe).blended
        scores, scale = blended.scores, blended.least_ratio
    rows, scores = overlaid(matches.rows, matches.scores, scale, pool, scores)
    for i in range(len(scores)):
        scores[i] = np.float32(1) if rows[i] == wanted.named else min(scores[i], BELOW_NAMED)
    return Ranked(rows, scores, total, pool)


@inlined
def _others(
    packed: Packed,
    lists: Lists,
    asked: Asked,
    weights: Floats,
    scoring: Scoring,
    allowed: Mask,
    eligible: Mask,
    full: Ints,
    matches: Scored,
    leaders: Ints,
    wanted: Wanted,
) -> tuple[Ints, int]:
    """What joins the pool by its title, its id or its meaning, and the number of matches with those."""
    titled = np.empty(len(asked.title_rows) + 1, np.int32)
    gains, count = np.empty(len(titled), np.float32), 0
    for i, row in enumerate(asked.title_rows):
        titled[count], gains[count] = row, asked.title_gains[i]
        count += allowed[row] and (wanted.match != ALL or _has(full, row))
    if count > TITLES:
        for i, score in enumerate(score_rows(packed, lists, weights, scoring, titled[:count])):
            gains[i] = 4 * gains[i] + score
        titled, count = _rows_at(titled, best(packed, titled[:count], gains[:count], TITLES + 1)), TITLES
    titled[count] = wanted.named
    certain = near = _union(titled[: count + (wanted.named >= 0)], titled[:0])
    if len(asked.titles_within) and wanted.match != ALL:
        certain = near = _union(certain, _titled_within(packed, lists, asked, weights, scoring, allowed, matches))
    if wanted.probes and len(asked.vector):
        rows, cosines, _ = scan(packed, asked.vector, allowed, COSINE_FLOOR, wanted.probes)
        near = _union(certain, _rows_at(rows, best(packed, rows, cosines, NEIGHBOURS)))
    kept, total = 0, matches.total
    others, linked = np.empty(len(near), np.int32), np.empty(0, np.bool_)
    for i, score in enumerate(_bm25_of(packed, lists, weights, scoring, matches, near)):
        row = near[i]
        matched = score > 0 and eligible[row] if wanted.match == ANY else _has(matches.rows, row) or _has(full, row)
        if not (matched or _has(certain, row)):
            # A neighbour that has one word of a short query is near by that word, which has been found wanting.
            if score and wanted.share > LEAST_SHARE:
                continue
            # A small space puts unrelated documents together too. Those share no word with the best matches.
            if not score and len(leaders):
                linked = linked if len(linked) else basis_terms_of(packed, leaders[:_LINKING])
                if not has_any(packed, row, linked):
                    continue
        others[kept], kept, total = row, kept + 1, total + (not matched)
    return others[:kept], total


@inlined
def _titled_within(
    packed: Packed, lists: Lists, asked: Asked, weights: Floats, scoring: Scoring, allowed: Mask, matches: Scored
) -> Ints:
    """The best few documents whose whole title is a telling part of the query."""
    rows = rows_of_titles(packed, asked.titles_within, allowed, _TITLES_SCORED).rows
    rows, floor = _union(rows, rows[:0]), np.float32(0)
    scores = score_rows(packed, lists, weights, scoring, rows)
    for score in matches.scores:
        floor = max(floor, score * np.float32(_TELLING))
    kept = keep_above(rows, scores, floor)
    return _rows_at(rows, best(packed, rows[:kept], scores[:kept], TITLES_WITHIN))


@kernel
def _bm25_of(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, matches: Scored, rows: Ints) -> Floats:
    """Most of the rows were scored as matches already."""
    scores, missing, count = np.zeros(len(rows), np.float32), np.empty(len(rows), np.int32), 0
    for i, row in enumerate(rows):
        at = bisect(matches.rows, 0, len(matches.rows), row)
        if at < len(matches.rows) and matches.rows[at] == row:
            scores[i] = matches.scores[at]
        else:
            missing[count], count = row, count + 1
    if not count:
        return scores
    return overlaid(rows, scores, 1.0, missing[:count], score_rows(packed, lists, weights, scoring, missing[:count]))[1]


@inlined
def _long_among(packed: Packed, rows: Ints) -> Ints:
    long, count = np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):
        long[count] = rows[i]
        count += tokens_in(packed, rows[i : i + 1]) > LONG
    return _union(long[:count], long[:0])


@inlined
def _best_passages(packed: Packed, lists: Lists, asked: Asked, weights: Floats, long: Ints, recipe: Recipe) -> Ints:
    """BM25 cannot tell which long document has the words together, so they are read to choose among them."""
    if len(long) <= LONG_POOLED:
        return long
    fits, scores = features_of(packed, lists, asked, weights, long, recipe).fits, np.zeros(len(long), np.float32)
    for i in range(len(long)):
        for column in range(fits.shape[1]):
            scores[i] += fits[i, column] * (weights[column] if column < len(weights) else 1)
    return _rows_at(long, best(packed, long, scores, LONG_POOLED))


@leaf
def _has(rows: Ints, row: int) -> bool:
    at = bisect(rows, 0, len(rows), row)
    return bool(at < len(rows) and rows[at] == row)


@kernel
def _rows_at(rows: Ints, indices: Ints) -> Ints:
    for i in range(len(indices)):
        indices[i] = rows[indices[i]]
    return indices


@kernel
def _union(some: Ints, more: Ints) -> Ints:
    """Of a few rows in any order, ascending."""
    rows = np.empty(len(some) + len(more), np.int32)
    for i in range(len(rows)):
        rows[i] = some[i] if i < len(some) else more[i - len(some)]
    # Each gets the place that counting the smaller ones gives it, which equal rows share.
    placed, kept = np.full(len(rows), -1, np.int32), 0
    for row in rows:
        smaller = 0
        for j in range(len(rows)):
            smaller += int(rows[j] < row)
        placed[smaller] = row
    for row in placed:
        rows[kept] = row
        kept += int(row >= 0)
    return rows[:kept]
