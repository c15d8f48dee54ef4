"""The reranker of `hybrid`: it reads the pool's documents for their features, and blends those. See docs/ranking.md."""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Floats, Ints
from clsi_server.index.packed import Packed, cuts
from clsi_server.index.saturation import LONGEST
from clsi_server.search.rerank.blend import Blended, Pool, blend
from clsi_server.search.rerank.constants import Recipe
from clsi_server.search.rerank.features import Features, read_features
from clsi_server.search.rerank.vectors import vectors_of
from clsi_server.search.retrieve.bm25 import Scoring, score_rows
from clsi_server.search.retrieve.lists import Asked, Lists
from clsi_server.search.retrieve.titles import LEADS

# Reading costs tokens times columns, so of a longer query only the heaviest columns rank the pool.
_MOST_COLUMNS = 64


class Reranked(NamedTuple):
    blended: Blended
    fits: Floats


def reading_time(asked: Asked) -> int:
    """A bound on the nanoseconds that `rerank` takes for each token of the pool."""
    compared = min(len(asked.counts), _MOST_COLUMNS) + int(asked.alternatives.shape[1])
    return 10 + 2 * compared + len(asked.sequence) // 32


@kernel
def rerank(
    packed: Packed,
    lists: Lists,
    asked: Asked,
    weights: Floats,
    rows: Ints,
    bm25: Floats,
    semantic_weight: float,
    recipe: Recipe,
) -> Reranked:
    """Score the pool's rows, which ascend, given their BM25 under `weights`."""
    weights = _heaviest(weights)
    fits, passage_ends = features_of(packed, lists, asked, weights, rows, recipe)
    leads, title = np.zeros(len(rows), np.bool_), 0
    for i, row in enumerate(rows):
        title = gallop(asked.title_rows, title, len(asked.title_rows), row)
        if title < len(asked.title_rows) and asked.title_rows[title] == row:
            leads[i], fits[i, -1] = asked.title_gains[title] >= LEADS, max(fits[i, -1], asked.title_gains[title])
    pool = Pool(bm25, fits, leads, vectors_of(packed, rows, passage_ends))
    return Reranked(blend(pool, weights, packed.basis, asked, semantic_weight, recipe), fits)


@kernel
def features_of(packed: Packed, lists: Lists, asked: Asked, weights: Floats, rows: Ints, recipe: Recipe) -> Features:
    weights = _heaviest(weights)
    fits, bounds = np.zeros((len(rows), len(weights) + 2), np.float32), cuts(packed.starts, rows)
    ends = np.zeros(len(rows), np.int64)
    for at in range(len(packed.parts)):
        low, high = bounds[at], bounds[at + 1]
        if low < high:
            read_features(
                packed, at, lists, asked, weights, rows[low:high], recipe, Features(fits[low:high], ends[low:high])
            )
    # A synonym's phrase, a collocation or a split word is in the column's postings, but in no single token.
    for column in asked.listed:
        if weights[column]:
            only = np.zeros(len(weights), np.float32)
            only[column] = 1
            for i, fit in enumerate(score_rows(packed, lists, only, Scoring(LONGEST, asked.inflected), rows)):
                fits[i, column] = max(fits[i, column], fit)
    return Features(fits, ends)


@inlined
def _heaviest(weights: Floats) -> Floats:
    """With 0 for all but the heaviest."""
    if len(weights) <= _MOST_COLUMNS:
        return weights
    kept = np.zeros(len(weights), np.float32)
    for column in top(np.arange(len(weights), dtype=np.int32), weights, _MOST_COLUMNS):
        kept[column] = weights[column]
    return kept
