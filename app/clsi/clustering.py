"""Clustering documents (phase I): spherical k-means, after Dhillon and Modha, and Boley's PDDP."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from clsi.arrays import Doubles, Floats, Ints, Sparse, compact, row_span, sample_rows, unit_rows
from clsi.parallel import SERIAL, run, spans
from clsi.products import project, row_energy

# Scores of this many (document, centre) pairs make one task.
_SCORES_A_TASK = 2**20


@dataclass(frozen=True)
class Clustering:
    """Each row's cluster, int32 (n,), and the clusters' unit centres, float32 (l, m)."""

    labels: Ints
    centres: Floats


def spherical_kmeans(
    X: "Sparse | Floats",
    count: int,
    rng: np.random.Generator,
    *,
    iterations: int = 10,
    sample: int | None = None,
    executor: Executor | None = None,
) -> Clustering:
    """Cluster the rows of X by cosine into at most `count` clusters: fewer if some end up empty.

    sample: learn the centres from this many rows, and then assign them all.
    """
    n = X.shape[0]
    S = X if sample is None or n <= sample else X[sample_rows(n, max(sample, count), rng)]
    lengths = np.linalg.norm(S, axis=1) if isinstance(S, np.ndarray) else np.sqrt(row_energy(S))
    filled = np.flatnonzero(lengths)
    if not len(filled):
        return Clustering(np.zeros(n, np.int32), np.zeros((min(n, 1), X.shape[1]), np.float32))
    # Start from documents: the centres of a random partition are nearly equal, and seldom separate.
    seeds = S[rng.choice(filled, min(count, len(filled)), replace=False)]
    centres = unit_rows(seeds if isinstance(seeds, np.ndarray) else seeds.toarray())
    weights = (1 / np.where(lengths > 1e-30, lengths, np.inf)).astype(np.float32)
    labels = nearest_centres(S, centres, executor)
    for _ in range(iterations):
        centres = centres_of(S, labels, int(labels.max()) + 1, weights)
        labels, previous = nearest_centres(S, centres, executor), labels
        if np.array_equal(labels, previous):
            break
    if S is not X:
        labels = nearest_centres(X, centres, executor)
    used = np.bincount(labels, minlength=len(centres)) > 0
    return Clustering((np.cumsum(used, dtype=np.int32) - 1)[labels], centres[used])


def pddp(X: Sparse, count: int, rng: np.random.Generator) -> Clustering:
    """Principal direction divisive partitioning into at most `count` clusters.

    The cluster with the most scatter is cut across its principal direction, at its mean, until there are enough.
    """
    labels = np.zeros(X.shape[0], np.int32)
    scatter = [_scatter(X)]
    while len(scatter) < count and max(scatter) > 0:
        widest = int(np.argmax(scatter))
        rows = np.flatnonzero(labels == widest)
        beyond = _principal_scores(compact(X[rows])[0], rng) > 0
        labels[rows[beyond]] = len(scatter)
        scatter[widest] = _scatter(X[rows[~beyond]])
        scatter.append(_scatter(X[rows[beyond]]))
    return Clustering(labels, centres_of(X, labels, len(scatter)))


def centres_of(X: "Sparse | Floats", labels: Ints, count: int, weights: Floats | None = None) -> Floats:
    """The direction of each cluster's (weighted) mean, shape (count, m); zero for a cluster with nothing in it."""
    n = len(labels)
    rows = np.arange(n + 1, dtype=np.int32)
    members = sparse.csc_array((np.ones(n, np.float32) if weights is None else weights, labels, rows), shape=(count, n))
    sums = members.tocsr() @ X
    return unit_rows(sums if isinstance(sums, np.ndarray) else sums.toarray())


def nearest_centres(X: "Sparse | Floats", centres: Floats, executor: Executor | None = None) -> Ints:
    """For each row of X (n, m), the first of the unit centres (l ≥ 1, m) with the highest cosine."""
    C = np.ascontiguousarray(centres.T)
    blocks = spans(X.shape[0], _SCORES_A_TASK // len(centres) + 1)
    tasks = [(X[block] if isinstance(X, np.ndarray) else row_span(X, block), C) for block in blocks]
    return np.concatenate([np.empty(0, np.int32), *run(_nearest, tasks, executor)])


def _nearest(X: "Sparse | Floats", C: Floats) -> Ints:
    scores = X @ C if isinstance(X, np.ndarray) else project(X, C, SERIAL)
    return np.asarray(scores.argmax(axis=1), np.int32)


def _scatter(X: Sparse) -> float:
    """Σ ‖a_j − mean‖², or 0 where that is only rounding."""
    energy = float(row_energy(X).sum())
    scatter = energy - float(np.square(np.bincount(X.indices, X.data)).sum()) / max(X.shape[0], 1)
    return scatter if scatter > 1e-9 * energy else 0.0


def _principal_scores(X: Sparse, rng: np.random.Generator) -> Doubles:
    """Each document's coordinate along the principal direction, by power iteration on the centred matrix."""
    wide = X.astype(np.float64)
    scores = rng.standard_normal(X.shape[0])
    for _ in range(200):
        scores, previous = wide @ (wide.T @ (scores - scores.mean())), scores
        scores -= scores.mean()
        scores /= np.linalg.norm(scores)
        if np.linalg.norm(scores - previous) < 1e-3:
            break
    return scores
