"""The compared methods that keep some of A's own columns and rows (Stewart; Berry, Pulatova and Stewart)."""

from concurrent.futures import Executor

import numpy as np

from clsi.approximation import Approximation
from clsi.arrays import NOISE, Floats, Sparse
from clsi.products import row_energy
from clsi.svd import ritz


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
