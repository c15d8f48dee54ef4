"""The method: cluster the documents, take each cluster's leading singular vectors, orthonormalise them."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from clsi.allocation import allocate
from clsi.arrays import Doubles, Floats, Ints, Matrix, Sparse, as_rows, compact, rescaled, row_energy, sample_rows
from clsi.clustering import spherical_kmeans
from clsi.parallel import run, serial_blas
from clsi.products import parallel_power
from clsi.svd import partial_svd, ritz, whiten


@dataclass(frozen=True)
class Basis:
    """Q (m, k) with orthonormal columns, by falling singular value; the number of clusters that it came from."""

    Q: Floats
    singular_values: Doubles
    clusters: int


@serial_blas()
def fit_basis(
    X: Matrix,
    rank: int,
    clusters: int,
    *,
    allocation: str = "energy",
    refine: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> Basis:
    """Fit Q_U to the (n, m) weighted matrix X. Rank and clusters are lowered to what the data holds."""
    rows, scale = rescaled(as_rows(X))
    n, m = rows.shape
    if not rows.data.any():
        return Basis(np.zeros((m, 0), np.float32), np.zeros(0), 0)
    rng = np.random.default_rng(seed)
    S = rows if n <= 50_000 else rows[sample_rows(n, 50_000, rng)]
    labels = spherical_kmeans(S, min(clusters, rank), rng, sample=8192, executor=executor).labels
    U = _cluster_vectors(S, labels, rank, allocation, None if refine == 0 else 2, seed, executor)
    for _ in range((1 if n > 20_000 else 3) if refine is None else refine):
        U = parallel_power(rows, whiten(U), executor)
    Q, sigma = ritz(S, whiten(U) if refine != 0 else U, rank, executor)
    return Basis(Q, sigma * scale * np.sqrt(n / S.shape[0]), int(labels.max()) + 1)


def _cluster_vectors(
    X: Sparse, labels: Ints, rank: int, rule: str, steps: int | None, seed: int, executor: Executor | None
) -> Floats:
    blocks = [compact(X[labels == label]) for label in range(labels.max() + 1)]
    capacity = np.array([min(block.shape) for block, _ in blocks], np.int32)
    ranks = allocate(np.bincount(labels, row_energy(X)), capacity, rank, rule)
    tasks = [(block, int(k), np.random.default_rng(seed), steps) for (block, _), k in zip(blocks, ranks, strict=True)]
    parts = [U for U, _ in run(partial_svd, tasks, executor)]
    U = np.zeros((X.shape[1], sum(part.shape[1] for part in parts)), np.float32)
    start = 0
    for (_, terms), part in zip(blocks, parts, strict=True):
        U[terms, start : start + part.shape[1]] = part
        start += part.shape[1]
    return U
