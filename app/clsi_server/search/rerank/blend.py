"""The kernels that make the pool's scores from what its documents hold and where they lie in the latent space."""

import math
from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import dot
from clsi.neighbours import NEGLIGIBLE
from clsi_server.arrays import Floats, Mask
from clsi_server.search.rerank.constants import SEMANTIC_WEIGHT, Recipe
from clsi_server.search.retrieve.lists import Asked

# The columns that `blend` fills. A score is their sum.
PARTS = ("keyword", "pairs", "verbatim", "related", "cosine", "feedback", "neighbours")
_KEYWORD, _PAIRS, _VERBATIM, _RELATED, _COSINE, _FEEDBACK, _NEIGHBOURS = range(len(PARTS))

# Of the softmax over BM25 that says which terms the leading hits already hold.
COVERING_TEMPERATURE = 0.15
# A document is its own neighbour with this weight, so one that has no others loses nothing by smoothing.
ISOLATED = 1e-4
# Where only the cosine counts and there is none, a match keeps this much of its BM25, and so its place in the order.
_LEAST_RATIO = 1e-6
_CLEAR = 1.02
# Even where the cosine has no share, it orders the close neighbours, after the matches.
_LEAST_WEIGHT = 0.01


class Pool(NamedTuple):
    """The documents to rank, and what is known of each."""

    bm25: Floats  # by which they were chosen
    fits: Floats  # (rows, columns + 2) from `read_features`
    leads: Mask  # its title answers the query, and it comes before all that do not lead
    vectors: Floats  # (rows, k) at unit length, or zero


class Blended(NamedTuple):
    scores: Floats
    least_ratio: float  # of a score to its BM25. Matches outside the pool are scaled by it.
    parts: Floats  # (rows, PARTS)
    weights: Floats  # the columns' final weights


@kernel
def blend(pool: Pool, weights: Floats, basis: Floats, asked: Asked, semantic_weight: float, recipe: Recipe) -> Blended:
    bm25, fits, leads, vectors = pool
    basis_rows, query = asked.basis_rows, asked.vector
    size, terms = len(fits), len(weights)
    # Every use of the latent space fades out with the cosine's share.
    latent = min(semantic_weight / SEMANTIC_WEIGHT, 1.0)
    final, known = _favour_uncovered(bm25, fits, weights, recipe.novelty)
    parts = np.zeros((size, len(PARTS)), np.float32)
    for t in range(terms):
        if final[t] > 0:
            _add_term(parts, fits, t, final[t], basis, basis_rows[t], vectors, latent * recipe.related)
    best_words, best_cosine = 0.0, 0.0
    for i in range(size):
        parts[i, _PAIRS], parts[i, _VERBATIM] = fits[i, terms], fits[i, terms + 1]
        best_words = max(best_words, _total(parts, i))
        parts[i, _COSINE] = max(dot(vectors, i, query), 0.0)  # an empty query gives 0
        best_cosine = max(best_cosine, parts[i, _COSINE])

    own = np.empty(size, np.float32)
    for i in range(size):
        for part in range(_COSINE):
            parts[i, part] *= (1 - semantic_weight) / best_words if best_words else 0.0
        parts[i, _COSINE] *= semantic_weight if bm25[i] > 0 else max(semantic_weight, _LEAST_WEIGHT)
        own[i] = _total(parts, i)
    if latent:
        _lend(parts, own, np.dot(vectors, vectors.T), latent, recipe)
    _lift(parts, leads)

    # So far scores are relative. The best hit gets one that says how well it fits, and the others keep their ratios.
    level = (1 - semantic_weight) * math.tanh(2 * best_words) + semantic_weight * min(best_cosine * known, 1.0)
    scores, least = _scale(parts, bm25, max(level, _LEAST_WEIGHT * best_cosine))
    return Blended(scores, least, parts, final)


@leaf
def _total(parts: Floats, i: int) -> float:
    total = 0.0
    for part in range(len(PARTS)):
        total += parts[i, part]
    return total


@kernel
def _softmax(scores: Floats, temperature: float) -> tuple[Floats, float]:
    """The softmax of the scores as shares of the largest, and that largest."""
    largest, total = 0.0, 0.0
    for score in scores:
        largest = max(largest, score)
    shares = np.empty(len(scores), np.float32)
    for i in range(len(scores)):
        shares[i] = math.exp((scores[i] / largest - 1) / temperature) if largest else 1.0
        total += shares[i]
    for i in range(len(scores)):
        shares[i] /= total
    return shares, largest


@inlined
def _favour_uncovered(bm25: Floats, fits: Floats, weights: Floats, novelty: float) -> tuple[Floats, float]:
    """Move weight from the terms that all leading hits hold to those that tell them apart. Also returns its sum."""
    leaders, _ = _softmax(bm25, COVERING_TEMPERATURE)
    final, before, after = np.zeros(len(weights), np.float32), 0.0, 0.0
    for t in range(len(weights)):
        covered = 0.0
        for i in range(len(fits) if weights[t] else 0):
            covered += leaders[i] * (fits[i, t] > 0)
        final[t] = weights[t] * math.exp(-novelty * covered)
        before, after = before + weights[t], after + final[t]
    for t in range(len(weights)):
        final[t] *= before / after if after else 0.0
    return final, before if before else 1.0


@leaf
def _add_term(
    parts: Floats, fits: Floats, t: int, weight: float, basis: Floats, row: int, vectors: Floats, related: float
) -> None:
    """A term gives its saturated count, and of what that leaves, a share by its cosine with the document."""
    length = math.sqrt(dot(basis, row, basis[row])) if row >= 0 else 0.0
    for i in range(len(parts)):
        parts[i, _KEYWORD] += weight * fits[i, t]
    if related and length > NEGLIGIBLE:
        direction, share = basis[row], weight * related / length
        for i in range(len(parts)):
            parts[i, _RELATED] += share * (1 - fits[i, t]) * max(dot(vectors, i, direction), 0.0)


@inlined
def _lend(parts: Floats, own: Floats, gram: Floats, latent: float, recipe: Recipe) -> None:
    """Feedback from the leaders, then smoothing over neighbours."""
    leaders, largest = _softmax(own, recipe.temperature)
    for i in range(len(own)):
        likeness = max(dot(gram, i, leaders), 0.0)
        parts[i, _FEEDBACK] = latent * largest * recipe.feedback * likeness
        own[i] += parts[i, _FEEDBACK]
    for i in range(len(own)):
        # Summing over the document itself too, and then taking it out, gives equal documents equal sums.
        lent, total = 0.0, 0.0
        for j in range(len(own)):
            closeness = _closeness(gram[i, j])
            lent, total = lent + closeness * own[j], total + closeness
        itself = _closeness(gram[i, i])
        mean = (max(lent - itself * own[i], 0.0) + ISOLATED * own[i]) / (total - itself + ISOLATED)
        parts[i, _NEIGHBOURS] = latent * recipe.smoothing * mean


@leaf
def _lift(parts: Floats, leads: Mask) -> None:
    """Raise all the rows that lead by one amount, just enough to put the last of them first among the others."""
    last, rival = np.inf, 0.0
    for i in range(len(parts)):
        last, rival = (min(last, _total(parts, i)), rival) if leads[i] else (last, max(rival, _total(parts, i)))
    for i in range(len(parts)):
        parts[i, _VERBATIM] += max(_CLEAR * rival - last, 0.0) if leads[i] else 0.0


@leaf
def _closeness(cosine: float) -> float:
    """cosine⁸ leaves the nearest few with nearly all the weight, and needs no sort."""
    square = np.float64(cosine * (cosine > 0)) ** 2
    return float((square * square) ** 2)


@inlined
def _scale(parts: Floats, bm25: Floats, level: float) -> tuple[Floats, float]:
    largest = 0.0
    for i in range(len(parts)):
        largest = max(largest, _total(parts, i))
    scores, ratios = np.empty(len(parts), np.float32), np.zeros(len(parts), np.float32)
    for i in range(len(parts)):
        for part in range(len(PARTS)):
            parts[i, part] *= level / largest if largest else 0.0
        scores[i] = _total(parts, i)
        if bm25[i] > 0:
            ratios[i] = max(scores[i] / bm25[i], _LEAST_RATIO)
    # Rounded as a match outside the pool will be, which must tie with an equal document inside.
    least = np.float32(np.inf)
    for i in range(len(parts)):
        if bm25[i] > 0:
            scores[i], least = bm25[i] * ratios[i], min(least, ratios[i])
    return scores, float(least) if least < np.inf else 0.0
