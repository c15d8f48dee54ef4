"""The scores of `keyword` and `hybrid`."""

import math
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Floats, Ints
from clsi_server.search.query import Query
from clsi_server.search.semantic import cosines_of

# The pool that hybrid ranks in full: the best matches by BM25, and the closest neighbours above the floor.
POOL = 48
NEIGHBOURS = 16
COSINE_FLOOR = 0.5

SEMANTIC_WEIGHT = 0.3

# A completion counts for a little less than the word as typed.
_COMPLETION = 0.8


@dataclass(slots=True)
class Reranked:
    scores: Floats  # of the pool, in [0, 1]
    keyword_scale: float  # a match outside the pool scores this times its BM25


def term_weights(query: Query, mode: str) -> Floats:
    """count × idf of each term, as a share of the whole query's, so that BM25 lies in [0, 1].

    A word that no document holds keeps its share: the best hit then fits the query badly, and its score says so.
    """
    documents, frequencies = query.terms.snapshot.documents, query.terms.frequencies

    def idf(frequency: int) -> float:
        return math.log1p((documents - frequency + 0.5) / (frequency + 0.5))

    weights = [count * idf(frequency or 1) for count, frequency in zip(query.counts, frequencies, strict=True)]
    total = sum(weights)
    if query.completions:
        last = query.sequence[-1]
        shared = idf(min(sum(frequencies[term] for term in (last, *query.completions)), documents))
        total -= sum(weights[term] for term in (last, *query.completions)) - shared
        weights[last] = shared * (query.counts[last] > 0)
        for term in query.completions:
            weights[term] = _COMPLETION * shared
    return np.array(
        [weight / total if held else 0 for weight, held in zip(weights, frequencies, strict=True)], np.float32
    )


def rerank(query: Query, weights: Floats, pool: Ints, keyword: Floats, semantic_weight: float) -> Reranked:
    """Score the pool's rows, which ascend, given their BM25."""
    best = float(keyword.max())
    scale = (1 - semantic_weight) / math.sqrt(best) if best else 0.0
    scores = keyword * np.float32(scale)
    if query.vector is not None:
        scores += np.float32(semantic_weight) * np.maximum(cosines_of(query.terms.snapshot, query.vector, pool), 0)
    return Reranked(scores, scale)
