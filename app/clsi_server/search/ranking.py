"""The scores of `keyword` and `hybrid`. docs/ranking.md has the formula."""

import math
from dataclasses import dataclass

import numpy as np

from clsi.neighbours import top
from clsi_server.arrays import Floats, Ints, joined
from clsi_server.search.blending import blend, gather_vectors
from clsi_server.search.query import Query
from clsi_server.search.reading import find_kin, read_rows
from clsi_server.search.recipe import Recipe

# A completion counts for a little less than the word as typed.
_COMPLETION = 0.8

# Reading costs tokens times terms, so of a longer query only the heaviest terms rank the pool.
_MOST_TERMS = 64


@dataclass(slots=True)
class Reranked:
    rows: Ints  # the pool, ascending
    fits: Floats  # (rows, terms + 2) from `read_rows`
    scores: Floats  # in [0, 1]
    keyword_scale: float  # a match outside the pool scores this times its BM25, and so stays below the leaders
    parts: Floats  # (rows, PARTS) which add up to the scores
    weights: Floats  # of the terms in the keyword part


def term_weights(query: Query, recipe: Recipe | None = None) -> Floats:
    """Each term's weight as a share of the whole query's, so that BM25 lies in [0, 1]. With no recipe, count × idf.

    A word that no document holds keeps its share: the best hit then fits the query badly, and its score says so.
    """
    documents, frequencies = query.terms.snapshot.documents, query.terms.frequencies

    def idf(frequency: int) -> float:
        return math.log1p((documents - frequency + 0.5) / (frequency + 0.5))

    counts = query.counts if recipe is None else _emphasised(query, recipe)
    weights = [count and count * idf(frequency or 1) for count, frequency in zip(counts, frequencies, strict=True)]
    total = sum(weights)
    if query.completions:
        last = query.sequence[-1]
        shared = idf(min(sum(frequencies[term] for term in (last, *query.completions)), documents))
        total -= sum(weights[term] for term in (last, *query.completions)) - shared
        weights[last] = shared * (query.counts[last] > 0)
        for term in query.completions:
            weights[term] = _COMPLETION * shared
    return np.array(
        [weight / total if weight and held else 0 for weight, held in zip(weights, frequencies, strict=True)],
        np.float32,
    )


def _emphasised(query: Query, recipe: Recipe) -> list[float]:
    """The query's counts, raised for terms that name a subject, and lowered for those repeated or coming late."""
    bursts, coherences = query.terms.snapshot.model.topicality.views
    step = recipe.lateness / max(len(query.sequence), 1)
    # A term that spans several words has no position, and stands as if in the middle.
    falls = {term: math.exp(recipe.lateness / 2 - step * (at + 0.5)) for at, term in [*enumerate(query.sequence)][::-1]}
    counts = []
    for term, (count, row) in enumerate(zip(query.counts, query.basis_rows, strict=True)):
        if count > 1:
            count **= 1 - recipe.repetition
        if count and row >= 0:
            count *= bursts[row] ** recipe.burst * coherences[row] ** recipe.coherence
        counts.append(count * falls.get(term, 1.0))
    return counts


def rerank(query: Query, weights: Floats, pool: Ints, bm25: Floats, semantic_weight: float, recipe: Recipe) -> Reranked:
    """Score the pool's rows, which ascend, given their BM25 under `weights`."""
    snapshot = query.terms.snapshot
    if len(weights) > _MOST_TERMS:
        kept, every = top(np.arange(len(weights), dtype=np.int32), weights, _MOST_TERMS), weights
        weights = np.zeros_like(every)
        weights[kept] = every[kept]
    fits, vectors = _read(query, weights, pool, recipe)
    basis = snapshot.model.space.basis
    vector = np.zeros(basis.shape[1], np.float32) if query.vector is None else query.vector
    latent = basis, np.array(query.basis_rows, np.int32), vector, vectors, vectors @ vectors.T
    return Reranked(pool, fits, *blend(bm25, fits, weights, *latent, float(semantic_weight), recipe))


def _read(query: Query, weights: Floats, pool: Ints, recipe: Recipe) -> tuple[Floats, Floats]:
    """How well each of the pool's documents holds the query, and its vector."""
    terms, snapshot = query.terms, query.terms.snapshot
    asked = weights, np.array(query.sequence, np.int32), snapshot.mean_length
    heaviest = snapshot.model.lexicon.searchable.heaviest
    read, gathered = [], []
    for segment, rows, _ in snapshot.by_segment(pool):
        kin = find_kin(segment.terms.data, segment.terms.offsets, terms.encoded.data, terms.encoded.offsets)
        sought = terms.places_in(segment), kin
        read.append(read_rows(*segment.forward, segment.lengths, rows, *sought, *asked, heaviest, recipe))
        gathered.append(gather_vectors(segment.vectors.values, segment.vectors.scales, segment.vectors.slots, rows))
    fits = joined(read)
    # What a synonym's phrase or a collocation adds is in the postings, but not in the forward list.
    for term in query.concepts:
        fits[:, term] = np.maximum(fits[:, term], terms.saturations(term, pool))
    return fits, joined(gathered)
