"""The scores of `keyword` and `hybrid`. docs/ranking.md has the formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clsi.neighbours import top
from clsi_server.arrays import Floats, Ints, joined
from clsi_server.search.blending import blend, gather_vectors
from clsi_server.search.query import Query
from clsi_server.search.reading import find_kin, read_rows
from clsi_server.search.recipe import Recipe
from clsi_server.text import CONCEPT

# A completion counts for a little less than the word as typed, and a rare one for less than the commonest.
_COMPLETION = 0.8
_POPULARITY = 0.1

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

    def idf(frequency: float) -> float:
        return math.log1p((documents - frequency + 0.5) / (frequency + 0.5))

    counts, holders = (query.counts, frequencies) if recipe is None else _emphasised(query, recipe)
    weights = [count and count * idf(frequency or 1) for count, frequency in zip(counts, holders, strict=True)]
    total = sum(weights)
    if query.completions:
        last = query.sequence[-1]
        shared = idf(min(sum(frequencies[term] for term in (last, *query.completions)), documents))
        total -= sum(weights[term] for term in (last, *query.completions)) - shared
        weights[last] = shared * (query.counts[last] > 0)
        commonest = max(frequencies[term] for term in query.completions) or 1
        for term in query.completions:
            weights[term] = _COMPLETION * shared * (frequencies[term] / commonest) ** _POPULARITY
    return np.array(
        [weight / total if weight and held else 0 for weight, held in zip(weights, frequencies, strict=True)],
        np.float32,
    )


def _emphasised(query: Query, recipe: Recipe) -> tuple[list[float], Sequence[float]]:
    """The query's counts, raised for terms that name a subject and lowered for those repeated or coming late;
    and the terms' frequencies outside boilerplate.
    """
    holders: list[float] = [*query.terms.frequencies]
    bursts, coherences, substance = query.terms.snapshot.model.topicality.views
    # Terms are numbered as they first appear.
    fall, counts = math.exp(-recipe.lateness / max(len(query.counts), 1)), query.counts.copy()
    for term, count in enumerate(counts):
        if count:
            counts[term] = count ** (1 - recipe.repetition) * fall**term
            if (row := query.basis_rows[term]) >= 0:
                counts[term] *= bursts[row] ** recipe.burst * coherences[row] ** recipe.coherence
                holders[term] *= substance[row]
    return counts, holders


def rerank(query: Query, weights: Floats, pool: Ints, bm25: Floats, semantic_weight: float, recipe: Recipe) -> Reranked:
    """Score the pool's rows, which ascend, given their BM25 under `weights`."""
    snapshot = query.terms.snapshot
    if len(weights) > _MOST_TERMS:
        kept, every = top(np.arange(len(weights), dtype=np.int32), weights, _MOST_TERMS), weights
        weights = np.zeros_like(every)
        weights[kept] = every[kept]
    fits, vectors = _read(query, weights, pool, recipe)
    if query.completions:
        weights = _best_completion(query, weights, fits)
    basis = snapshot.model.space.basis
    vector = np.zeros(basis.shape[1], np.float32) if query.vector is None else query.vector
    latent = basis, np.array(query.basis_rows, np.int32), vector, vectors, vectors @ vectors.T
    return Reranked(pool, fits, *blend(bm25, fits, weights, *latent, float(semantic_weight), recipe))


def _best_completion(query: Query, weights: Floats, fits: Floats) -> Floats:
    """Put each document's best completion in the last word's column of `fits`. Returns weights for that word alone."""
    last = query.sequence[-1]
    group, folded = [last, *query.completions], weights.copy()
    folded[group] = 0
    if heaviest := weights[group].max():
        folded[last], fits[:, last] = heaviest, (fits[:, group] * weights[group]).max(axis=1) / heaviest
    return folded


def _read(query: Query, weights: Floats, pool: Ints, recipe: Recipe) -> tuple[Floats, Floats]:
    """How well each of the pool's documents holds the query, and its vector."""
    terms, snapshot = query.terms, query.terms.snapshot
    sequence, completions = np.array(query.sequence, np.int32), np.array(query.completions, np.int32)
    constants = snapshot.mean_length, snapshot.model.lexicon.searchable.heaviest, recipe
    read, gathered = [], []
    for segment, rows, _ in snapshot.by_segment(pool):
        kin = find_kin(segment.terms.data, segment.terms.offsets, terms.encoded.data, terms.encoded.offsets)
        asked = terms.places_in(segment), kin, weights, sequence, completions
        read.append(read_rows(*segment.forward, segment.lengths, rows, *asked, *constants))
        gathered.append(gather_vectors(segment.vectors.values, segment.vectors.scales, segment.vectors.slots, rows))
    fits = joined(read)
    # What a synonym's phrase or a collocation adds is in the postings, but not in the forward list.
    for term, text in enumerate(terms.texts if snapshot.model.lexicon.phrases else ()):
        if weights[term] and (text[0] == CONCEPT or " " in text):
            fits[:, term] = np.maximum(fits[:, term], terms.saturations(term, pool))
    return fits, joined(gathered)
