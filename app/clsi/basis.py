"""The method: cluster the documents, take each cluster's leading singular vectors, and orthonormalise them."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Doubles, Floats, Ints, Matrix, Sparse, as_rows, rescaled, widen, with_data
from clsi.blocks import check_allocation, fit_blocks, side_by_side
from clsi.clustering import Clustering, centres_of, nearest_centres, pddp, spherical_kmeans
from clsi.parallel import serial_blas
from clsi.products import power, row_energy
from clsi.svd import iterate, ritz, whiten

# A refined fit starts on a sketch: a sample of the documents, cut down to their heaviest terms.
_SKETCH_DOCUMENTS = 50_000
_SKETCH_TERMS_A_DIMENSION = 24
_SKETCH_STEPS = 2
_SPARE_COLUMNS = 32
_ROUGH_KMEANS = {"sample": 8192, "iterations": 4}


@dataclass(frozen=True)
class Basis:
    """Q_U, and the clustering that it came from.

    Q: (m, k) orthonormal columns, by falling singular value.
    singular_values: (k,) those of Ã = QQᵀA. A refined fit of over 50,000 documents estimates them from a sample.
    energy: ‖A‖_F², of which the squared singular values are the captured part.
    """

    Q: Floats
    singular_values: Doubles
    energy: float
    clustering: Clustering

    @property
    def clusters(self) -> int:
        return len(self.clustering.centres)


@dataclass(frozen=True)
class _Plan:
    rank: int
    clusters: int
    labels: Ints | None
    allocation: str | Sequence[int]
    clustering: str
    seed: int
    executor: Executor | None


@serial_blas()
def fit_basis(
    X: Matrix,
    rank: int,
    clusters: int | Sequence[object] | NDArray[np.generic],
    *,
    allocation: str | Sequence[int] = "energy",
    clustering: str = "kmeans",
    refine: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> Basis:
    """Fit Q_U to the weighted (n, m) matrix X. Rank and clusters are lowered to what the data holds.

    clusters: l, or a label for each document. Clusters are then numbered in the labels' sorted order.
    allocation: `energy`, `norm`, `equal`, or each cluster's k_i.
    clustering: `kmeans` or `pddp`.
    refine: power steps on all of A. 0 is the paper's method, with SVDs run to convergence; None chooses by size.
    """
    rows, scale = rescaled(as_rows(X))
    n, m = rows.shape
    count, labels = _read_clusters(clusters, n)
    plan = _Plan(rank, count, labels, allocation, clustering, seed, executor)
    _check(plan, refine)
    energy = row_energy(rows)
    if not energy.any():
        nothing = Clustering(np.zeros(n, np.int32), np.zeros((0, m), np.float32))
        return Basis(np.zeros((m, 0), np.float32), np.zeros(0), 0.0, nothing)
    plan = replace(plan, rank=min(rank, n, m))
    if refine == 0:
        basis = _fit_whole(rows, energy, plan, 0)
    else:
        steps = refine or (1 if n > 20_000 else 2)
        basis = _fit_sketched(rows, energy, plan, steps) or _fit_whole(rows, energy, plan, steps)
    return replace(basis, singular_values=basis.singular_values * scale, energy=basis.energy * scale**2)


def choose_rank(X: Matrix) -> int:
    """`rank_for` the documents of X that hold a term."""
    rows = as_rows(X)
    return rank_for(int(np.count_nonzero(np.diff(rows.indptr))), rows.shape[1])


def rank_for(documents: int, terms: int) -> int:
    """k = 2.25·√n, at most 128, n or m, and at least 1. docs/method.md has the reasons for this and l."""
    return max(1, min(round(2.25 * math.sqrt(documents)), 128, documents, terms))


def choose_clusters(X: Matrix, rank: int) -> int:
    """l = one cluster for every 32 dimensions, as long as the clusters average 256 documents."""
    return max(1, min(-(-rank // 32), as_rows(X).shape[0] // 256))


def _fit_whole(X: Sparse, energy: Doubles, plan: _Plan, steps: int) -> Basis:
    """Table 1 of the paper, and then any power steps."""
    clustering = _cluster(X, plan)
    blocks = fit_blocks(X, clustering.labels, plan.rank, plan.allocation, seed=plan.seed, executor=plan.executor)
    U = side_by_side(blocks, X.shape[1])
    for _ in range(steps):
        U = whiten(power(X, U, plan.executor))
    return Basis(*ritz(X, U, plan.rank, plan.executor), energy.sum(), clustering)


def _fit_sketched(X: Sparse, energy: Doubles, plan: _Plan, steps: int) -> Basis | None:
    """Run the method roughly on a sketch of A, and refine the result with power steps on all of A.

    None if that yields fewer than k directions: the sketch may lack some that A has.
    """
    (n, m), executor = X.shape, plan.executor
    rng = np.random.default_rng(plan.seed)
    width = plan.rank + _SPARE_COLUMNS
    S, rows = _sample_by_energy(X, energy, _SKETCH_DOCUMENTS, rng)
    terms = _heaviest_terms(S, max(min(_SKETCH_TERMS_A_DIMENSION * width, len(rows)), 4 * width))
    S = S[:, terms]
    found = _cluster(S, plan if plan.labels is None else replace(plan, labels=plan.labels[rows]), **_ROUGH_KMEANS)
    blocks = fit_blocks(S, found.labels, width, plan.allocation, steps=1, seed=plan.seed, executor=executor)
    U = iterate(S, side_by_side(blocks, len(terms)), _SKETCH_STEPS, executor)
    U = iterate(X, widen(ritz(S, U, plan.rank, executor)[0], terms, m), steps, executor)
    # A new sample: on the one that the basis started from, its singular values would look too large.
    Q, sigma = ritz(_sample_by_energy(X, energy, _SKETCH_DOCUMENTS, rng)[0], U, plan.rank, executor)
    if len(sigma) < plan.rank:
        return None
    centres = widen(found.centres.T, terms, m).T
    labels = plan.labels
    if labels is None:
        labels = found.labels if len(rows) == n else nearest_centres(X, centres, executor)
    return Basis(Q, sigma, energy.sum(), Clustering(labels, centres))


def _sample_by_energy(
    X: Sparse, energy: Doubles, size: int, rng: np.random.Generator
) -> tuple[Sparse, NDArray[np.intp]]:
    """At most `size` documents S, scaled so that SᵀS estimates XᵀX without bias, and their rows in X.

    energy: (n,) ‖a_j‖². This is priority sampling. A uniform sample would miss the few long documents that make
    the leading singular vectors of a matrix with no normalisation.
    """
    if len(energy) <= size:
        return X, np.arange(len(energy))
    priority = energy / (1 - rng.random(len(energy)))
    threshold = np.partition(priority, -size - 1)[-size - 1]
    rows = np.flatnonzero(priority > threshold)
    S = X[rows]
    scales = np.sqrt(np.maximum(threshold / energy[rows], 1)).astype(np.float32)
    return with_data(S, S.data * np.repeat(scales, np.diff(S.indptr))), rows


def _heaviest_terms(X: Sparse, count: int) -> NDArray[np.intp]:
    """The `count` terms with the most energy, or as many more as hold half of it, ascending."""
    energy = np.bincount(X.indices, np.square(X.data), X.shape[1])
    falling = np.sort(energy)[::-1]
    count = max(count, int(np.searchsorted(np.cumsum(falling), energy.sum() / 2)) + 1)
    return np.flatnonzero((energy >= falling[:count][-1]) & (energy > 0))


def _cluster(X: Sparse, plan: _Plan, **kmeans: int) -> Clustering:
    if plan.labels is not None:
        return Clustering(plan.labels, centres_of(X, plan.labels, plan.clusters))
    count, rng = min(plan.clusters, plan.rank), np.random.default_rng(plan.seed)
    if plan.clustering == "pddp":
        return pddp(X, count, rng)
    return spherical_kmeans(X, count, rng, executor=plan.executor, **kmeans)


def _read_clusters(clusters: int | Sequence[object] | NDArray[np.generic], n: int) -> tuple[int, Ints | None]:
    if isinstance(clusters, int | np.integer):
        return int(clusters), None
    given = np.asarray(clusters)
    if given.shape != (n,):
        raise ValueError(
            f"expected a number of clusters, or a label for each of {n} documents; got shape {given.shape}"
        )
    names, labels = np.unique(given, return_inverse=True)
    return len(names), labels.astype(np.int32)


def _check(plan: _Plan, refine: int | None) -> None:
    if plan.rank < 1 or plan.clusters < 1:
        raise ValueError(f"rank and clusters must be at least 1, got {plan.rank} and {plan.clusters}")
    if refine is not None and refine < 0:
        raise ValueError(f"refine must not be negative, got {refine}")
    if plan.clustering not in ("kmeans", "pddp"):
        raise ValueError(f"unknown clustering {plan.clustering!r}: use 'kmeans' or 'pddp'")
    if plan.labels is not None and plan.clusters > plan.rank:
        raise ValueError(f"the labels name {plan.clusters} clusters, more than the rank {plan.rank}: raise the rank")
    check_allocation(plan.allocation)
    ranks = plan.allocation
    if not isinstance(ranks, str) and (len(ranks) != plan.clusters or sum(ranks) != plan.rank):
        raise ValueError(f"the allocation {plan.allocation} must be {plan.clusters} ranks that sum to {plan.rank}")
