"""The compared methods that start from clusters."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clsi.approximation import Approximation
from clsi.arrays import NOISE, Floats, Ints, Sparse, compact
from clsi.blocks import Block, fit_blocks, side_by_side
from clsi.parallel import run
from clsi.products import project
from clsi.svd import ritz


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
