"""One entry to every method."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from clsi.approximation import Approximation
from clsi.arrays import Matrix, Sparse, as_rows, rescaled
from clsi.baselines.clustered import bsvd, centroids, csvd
from clsi.baselines.pivoted import scra, spqr
from clsi.basis import fit_basis
from clsi.clustering import Clustering, spherical_kmeans
from clsi.parallel import serial_blas

METHODS = ("svd", "algorithm1", "algorithm2", "centroids", "bsvd", "csvd", "spqr", "scra")


@serial_blas()
def approximate(
    X: Matrix, method: str, rank: int, clusters: int | None = None, *, seed: int = 0, executor: Executor | None = None
) -> Approximation:
    """The (n, m) matrix X approximated at rank k by one of `METHODS`.

    clusters: l, for `algorithm2`, `bsvd` and `csvd`; k if left out. One seed gives them all the same clusters.
    """
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}: use one of {', '.join(METHODS)}")
    count = rank if clusters is None or method in ("algorithm1", "centroids") else min(clusters, rank)
    if count < 1:
        raise ValueError(f"rank and clusters must be at least 1, got {rank} and {clusters}")
    rows, scale = rescaled(as_rows(X))
    if not rows.data.any():
        return Approximation.onto(rows, np.zeros((rows.shape[1], 0), np.float32))
    found = _approximate(rows, method, rank, count, seed, executor)
    return Approximation(found.Q, np.ldexp(found.Y, int(np.log2(scale))))


def _approximate(X: Sparse, method: str, rank: int, count: int, seed: int, executor: Executor | None) -> Approximation:
    def clsi(clusters: int, allocation: str) -> Approximation:
        basis = fit_basis(X, rank, clusters, allocation=allocation, refine=0, seed=seed, executor=executor)
        return Approximation.onto(X, basis.Q, executor)

    def cluster() -> Clustering:
        return spherical_kmeans(X, count, np.random.default_rng(seed), executor=executor)

    methods: dict[str, Callable[[], Approximation]] = {
        "svd": lambda: clsi(1, "equal"),
        "algorithm1": lambda: clsi(count, "equal"),
        "algorithm2": lambda: clsi(count, "norm"),
        "centroids": lambda: centroids(X, cluster().centres, executor),
        "bsvd": lambda: bsvd(X, cluster().labels, rank, seed, executor),
        "csvd": lambda: csvd(X, cluster().labels, rank, executor),
        "spqr": lambda: spqr(X, rank, executor),
        "scra": lambda: scra(X, rank, executor),
    }
    return methods[method]()
