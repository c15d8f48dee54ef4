"""The scores of `keyword` and `hybrid`. docs/ranking.md has the formula."""

import math

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi_server.arrays import Floats, Ints
from clsi_server.index.packed import Packed, cuts
from clsi_server.search.rerank.blend import blend, gather_vectors
from clsi_server.search.rerank.constants import LONGEST, Recipe
from clsi_server.search.rerank.features import read_rows
from clsi_server.search.retrieve.asked import Asked
from clsi_server.search.retrieve.bm25 import score_rows

# A completion counts for a little less than the word as typed, and a rare one for less than the commonest.
_COMPLETION = 0.8
_POPULARITY = 0.1

# Reading costs tokens times terms, so of a longer query only the heaviest terms rank the pool.
_MOST_TERMS = 64


def reading_time(terms: int) -> int:
    """A bound on the nanoseconds that `rerank` takes for each token of the pool, under a query of so many terms."""
    return 10 + 2 * min(terms, _MOST_TERMS)


@kernel
def term_weights(packed: Packed, asked: Asked, hybrid: bool, recipe: Recipe) -> Floats:
    """Each term's weight as a share of the whole query's, so that BM25 lies in [0, 1]. Unless hybrid, count × idf.

    A word that no document holds keeps its share: the best hit then fits the query badly, and its score says so.
    """
    size, frequencies = len(asked.counts), asked.frequencies
    weights, total = np.zeros(size, np.float32), 0.0
    for term in range(size):
        count, holders, row = float(asked.counts[term]), float(frequencies[term]), asked.basis_rows[term]
        if hybrid and count:
            # Raised for terms that name a subject, and lowered for those repeated or numbered late.
            count = count ** (1 - recipe.repetition) * math.exp(-recipe.lateness * term / size)
            if row >= 0:
                count *= packed.bursts[row] ** recipe.burst * packed.coherences[row] ** recipe.coherence
                holders *= packed.substance[row]
        if count:
            weights[term] = count * _idf(packed.documents, holders if holders else 1.0)
            total += weights[term]
    if len(asked.completions):
        last, commonest = asked.sequence[-1], 1
        together = frequencies[last]
        for term in asked.completions:
            together, commonest = together + frequencies[term], max(commonest, frequencies[term])
        shared = _idf(packed.documents, float(min(together, packed.documents)))
        total += shared - weights[last]
        weights[last] = shared * (asked.counts[last] > 0)
        for term in asked.completions:
            total -= weights[term]
            weights[term] = _COMPLETION * shared * (frequencies[term] / commonest) ** _POPULARITY
    for term in range(size):
        weights[term] = weights[term] / total if weights[term] and frequencies[term] else 0
    return weights


@inlined
def _idf(documents: int, holders: float) -> float:
    return math.log1p((documents - holders + 0.5) / (holders + 0.5))


@kernel
def rerank(
    packed: Packed, asked: Asked, weights: Floats, pool: Ints, bm25: Floats, semantic_weight: float, recipe: Recipe
) -> tuple[Floats, float, Floats, Floats, Floats]:
    """Score the pool's rows, which ascend, given their BM25 under `weights`.

    Returns what `blend` does, and then the (rows, terms + 2) fits of `read_rows`.
    """
    weights = _heaviest(weights)
    fits = np.zeros((len(pool), len(weights) + 2), np.float32)
    vectors = np.zeros((len(pool), packed.basis.shape[1]), np.float32)
    bounds, local = cuts(packed.starts, pool), np.empty(len(pool), np.int32)
    for at, part in enumerate(packed.parts):
        low, high = bounds[at], bounds[at + 1]
        if low == high:
            continue
        for i in range(low, high):
            local[i] = pool[i] - packed.starts[at]
        rows = local[low:high]
        if len(part.coarse):
            gather_vectors(part.coarse, part.scales, part.slots, rows, vectors[low:high])
        else:
            gather_vectors(part.exact, part.scales, part.slots, rows, vectors[low:high])
        sought = asked.places[at], asked.kin[at], weights, asked.sequence, asked.completions
        read_rows(part, rows, *sought, packed.mean_length, packed.heaviest, recipe, fits[low:high])
    # What a synonym's phrase or a collocation adds is in the postings, but not in the forward list.
    for term in asked.added:
        if not weights[term]:
            continue
        only = np.zeros(len(weights), np.float32)
        only[term] = 1
        for i, fit in enumerate(score_rows(packed, asked.places, only, LONGEST, pool)):
            fits[i, term] = max(fits[i, term], fit)
    if len(asked.completions):
        _take_best_completion(asked.sequence[-1], asked.completions, weights, fits)
    latent = packed.basis, asked.basis_rows, asked.vector, vectors, np.dot(vectors, vectors.T)
    scores, keyword_scale, parts, final = blend(bm25, fits, weights, *latent, semantic_weight, recipe)
    return scores, keyword_scale, parts, final, fits


@inlined
def _heaviest(weights: Floats) -> Floats:
    """A copy, with 0 for all but the heaviest."""
    if len(weights) <= _MOST_TERMS:
        return weights.copy()
    kept = np.zeros(len(weights), np.float32)
    for term in top(np.arange(len(weights), dtype=np.int32), weights, _MOST_TERMS):
        kept[term] = weights[term]
    return kept


@inlined
def _take_best_completion(last: int, completions: Ints, weights: Floats, fits: Floats) -> None:
    """Put each document's best completion in the last word's column of `fits`, and leave weight on that word alone."""
    heaviest = weights[last]
    for term in completions:
        heaviest = max(heaviest, weights[term])
    for i in range(len(fits) if heaviest else 0):
        fit = fits[i, last] * weights[last]
        for term in completions:
            fit = max(fit, fits[i, term] * weights[term])
        fits[i, last] = fit / heaviest
    for term in completions:
        weights[term] = 0
    weights[last] = heaviest
