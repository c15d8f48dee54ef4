"""The methods that the paper compares, its own among them, behind one interface.

SPQR and SCRA keep some of A's own columns and rows (Stewart; Berry, Pulatova and Stewart).
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clsi.approximation import Approximation
from clsi.arrays import NOISE, Floats, Ints, Matrix, Sparse, as_rows, compact, rescaled
from clsi.basis import fit_basis
from clsi.blocks import Block, fit_blocks, side_by_side
from clsi.clustering import Clustering, spherical_kmeans
from clsi.parallel import run, serial_blas
from clsi.products import project, row_energy
from clsi.svd import ritz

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


def centroids(X: Sparse, centres: Floats, executor: Executor | None) -> Approximation:
    """The least-squares approximation by the clusters' centres (Dhillon and Modha; Park, Jeon and Rosen)."""
    return Approximation.onto(X, ritz(X, np.ascontiguousarray(centres.T), len(centres), executor)[0], executor)


def bsvd(X: Sparse, labels: Ints, rank: int, seed: int, executor: Executor | None) -> Approximation:
    """[best(A_1) … best(A_l)]: Algorithm 2's vectors, but each document uses only those of its own cluster."""
    blocks = fit_blocks(X, labels, rank, "norm", seed=seed, executor=executor)
    return _each_by_its_own(X, blocks, [project(X[block.rows][:, block.terms], block.U) for block in blocks], executor)


def csvd(X: Sparse, labels: Ints, rank: int, executor: Executor | None) -> Approximation:
    """Each cluster's mean, plus its part of the k strongest principal components of all the clusters.

    After Castelli, Thomasian and Li. The means are not counted, so Ã's rank is up to k + l. It takes every
    eigenvalue of every cluster: time cubic, and memory quadratic, in a cluster's documents.
    """
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    spectra = run(_principal_components, [(X[rows], rows, rank) for rows in members], executor)
    strengths = np.concatenate([block.singular_values for block in spectra])
    owners = np.repeat(np.arange(len(spectra)), [len(block.singular_values) for block in spectra])
    ranks = np.bincount(owners[np.argsort(-strengths, kind="stable")[:rank]], minlength=len(spectra))
    blocks, coordinates = [], []
    for block, k in zip(spectra, ranks, strict=True):
        cluster = X[block.rows][:, block.terms]
        scores = project(cluster, block.U[:, :k])
        blocks.append(replace(block, U=np.column_stack([cluster.mean(axis=0), block.U[:, :k]])))
        coordinates.append(np.column_stack([np.ones(len(scores), np.float32), scores - scores.mean(axis=0)]))
    return _each_by_its_own(X, blocks, coordinates, executor)


def _principal_components(X: Sparse, rows: NDArray[np.intp], most: int) -> Block:
    cluster, terms = compact(X)
    wide = cluster.astype(np.float64)
    gram = (wide @ wide.T).toarray()
    values, vectors = np.linalg.eigh(gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean())
    strongest = np.flatnonzero(values > NOISE**2 * gram.trace())[::-1][:most]
    sigma = np.sqrt(values[strongest])
    # These eigenvectors sum to zero, so centring the documents would not change the product.
    return Block(rows, terms, (wide.T @ vectors[:, strongest] / sigma).astype(np.float32), sigma)


def _each_by_its_own(
    X: Sparse, blocks: list[Block], coordinates: list[Floats], executor: Executor | None
) -> Approximation:
    """The matrix whose i-th cluster is U_i · coordinates_iᵀ, restated in one orthonormal basis."""
    Q, _ = ritz(X, side_by_side(blocks, X.shape[1]), sum(block.U.shape[1] for block in blocks), executor)
    Y = np.zeros((X.shape[0], Q.shape[1]), np.float32)
    for block, own in zip(blocks, coordinates, strict=True):
        Y[block.rows] = own @ (block.U.T @ Q[block.terms])
    return Approximation(Q, Y)


def spqr(X: Sparse, rank: int, executor: Executor | None) -> Approximation:
    """Sparse pivoted QR: A projected onto k of its documents."""
    return Approximation.onto(X, _pivot_span(X, rank, executor), executor)


def scra(X: Sparse, rank: int, executor: Executor | None) -> Approximation:
    """Sparse column-row approximation: the best CTRᵀ, for the k documents C and k terms R that pivoted QR picks."""
    by_documents = spqr(X, rank, executor)
    V = _pivot_span(X.T.tocsr(), rank, executor)
    return Approximation(by_documents.Q, V @ (V.T @ by_documents.Y))


def _pivot_span(X: Sparse, rank: int, executor: Executor | None) -> Floats:
    """An orthonormal basis of up to k rows of X, each the farthest from the span of those before it.

    As in quasi-Gram-Schmidt, the choice needs only R, never the dense Q.
    """
    wide = X.astype(np.float64)
    residual = row_energy(X)
    floor = NOISE**2 * residual.max()
    R = np.zeros((min(rank, *X.shape), X.shape[0]))
    pivots: list[int] = []
    while len(pivots) < len(R) and residual.max() > floor:
        step, pivot = len(pivots), int(residual.argmax())
        R[step] = (wide @ wide[[pivot]].toarray()[0] - R[:step, pivot] @ R[:step]) / np.sqrt(residual[pivot])
        residual -= np.square(R[step])
        pivots.append(pivot)
    return ritz(X, np.ascontiguousarray(X[pivots].toarray().T), rank, executor)[0]
