"""Clustering documents (phase I): spherical k-means, after Dhillon and Modha."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from clsi.arrays import Floats, Ints, Sparse, row_energy, sample_rows, unit_rows
from clsi.parallel import run, spans
from clsi.products import multiply, multiply_transposed

# Scores of this many (document, centre) pairs make one task.
_SCORES_A_TASK = 2**20


@dataclass(frozen=True)
class Clustering:
    """Each row's cluster, int32 (n,), and the clusters' unit centres, float32 (l, m). No cluster is empty."""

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
    """Cluster the rows of X by cosine into at most `count` clusters: fewer if it has too few distinct rows.

    sample: learn the centres from this many rows, and then assign them all.
    """
    n = X.shape[0]
    S = X if sample is None or n <= sample else X[sample_rows(n, max(sample, count), rng)]
    lengths = np.linalg.norm(S, axis=1) if isinstance(S, np.ndarray) else np.sqrt(row_energy(S))
    filled = np.flatnonzero(lengths)
    if not len(filled):
        return Clustering(np.zeros(n, np.int32), np.zeros((min(n, 1), X.shape[1]), np.float32))
    # Start from documents: the centres of a random partition are all alike, and few part ways.
    seeds = S[rng.choice(filled, min(count, len(filled)), replace=False)]
    centres = unit_rows(seeds if isinstance(seeds, np.ndarray) else seeds.toarray())
    weights = (1 / np.where(lengths > 1e-30, lengths, np.inf)).astype(np.float32)
    labels = nearest_centres(S, centres, executor)
    for _ in range(iterations):
        centres = unit_rows(sum_clusters(S, labels, weights))
        labels, previous = nearest_centres(S, centres, executor), labels
        if np.array_equal(labels, previous):
            break
    if S is not X:
        labels = nearest_centres(X, centres, executor)
    used = np.bincount(labels, minlength=len(centres)) > 0
    return Clustering((np.cumsum(used, dtype=np.int32) - 1)[labels], centres[used])


def nearest_centres(X: "Sparse | Floats", centres: Floats, executor: Executor | None = None) -> Ints:
    """For each row of X (n, m), the first of the unit centres (l ≥ 1, m) with the highest cosine."""
    C = np.ascontiguousarray(centres.T)
    blocks = spans(X.shape[0], max(_SCORES_A_TASK // max(len(centres), 16), 1))
    labels = run(_nearest, [(X if len(blocks) == 1 else X[block], C) for block in blocks], executor)
    return np.concatenate([np.empty(0, np.int32), *labels])


def sum_clusters(X: "Sparse | Floats", labels: Ints, weights: Floats) -> Floats:
    """The weighted sum of each cluster's rows, shape (l, m)."""
    n = len(labels)
    members = sparse.csr_array((weights, labels, np.arange(n + 1)), shape=(n, int(labels.max()) + 1))
    if isinstance(X, np.ndarray):
        return multiply_transposed(members, X)
    return multiply_transposed(X, members.toarray()).T


def _nearest(X: "Sparse | Floats", C: Floats) -> Ints:
    scores = X @ C if isinstance(X, np.ndarray) else multiply(X, C)
    return np.asarray(scores.argmax(axis=1), np.int32)
