"""Leading left singular vectors of A by subspace iteration, and the dense steps that it is made of."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import NOISE, Doubles, Floats, Sparse
from clsi.parallel import SERIAL, run, spans, threads_of
from clsi.products import power, project, project_terms

_ROWS_A_TASK = 4096
_TOLERANCE = 1e-5
_MOST_STEPS = 100


def partial_svd(X: Sparse, rank: int, rng: np.random.Generator, steps: int | None = None) -> tuple[Floats, Doubles]:
    """U (m, r) and σ (r,) of A = Xᵀ, largest first, where r = min(rank, the rank of A).

    With no `steps` it iterates until the captured energy stops growing; a few steps give a rough answer quickly.
    """
    n, m = X.shape
    width = rank + (max(rank // 2, 10) if steps is None else 0)
    if min(n, m) <= 2 * width and n * m <= 2**18:
        U, sigma, _ = np.linalg.svd(X.toarray().T.astype(np.float64), full_matrices=False)
        rank = min(rank, _numerical_rank(sigma))
        return U[:, :rank].astype(np.float32), sigma[:rank]
    Z = project_terms(X, rng.random((n, min(width, n, m)), np.float32) - np.float32(0.5), SERIAL)
    if steps is None:
        return ritz(X, whiten(_converge(X, Z, rank)), rank, SERIAL)
    return ritz(X, iterate(X, whiten(Z), steps, SERIAL), rank, SERIAL)


def iterate(X: Sparse, Z: Floats, steps: int, executor: Executor | None) -> Floats:
    """Columns that span (AAᵀ)^steps · Z. Z should be well conditioned; the result need not be."""
    for step in range(steps):
        Z = power(X, whiten(Z) if step else Z, executor)
    return Z


def _converge(X: Sparse, Z: Floats, rank: int) -> Floats:
    previous = np.zeros(1)
    for _ in range(_MOST_STEPS):
        Q = whiten(Z)
        Z = power(X, Q, SERIAL)
        energy = np.linalg.eigvalsh((Q.T @ Z).astype(np.float64))[::-1]
        if np.abs(energy[:rank] - previous).sum() <= _TOLERANCE * energy[:rank].sum():
            break
        previous = energy[:rank]
        # Centring the unwanted eigenvalues on zero makes them fade faster.
        Z -= np.float32(energy[-1] / 2) * Q
    return Z


def whiten(Z: Floats) -> Floats:
    """Nearly orthonormal columns that span Z's, through its Gram matrix in float32.

    The Gram matrix squares the condition number. Directions too faint for it are raised and the step is
    repeated; none is dropped, because the next power step may fill it. `ritz` is the stable finish.
    """
    for _ in range(3):
        scales, values, vectors = _balanced_eigh((Z.T @ Z).astype(np.float64))
        Z = Z @ (scales[:, None] * vectors / np.sqrt(np.maximum(values, 1e-6))).astype(np.float32)
        if values.min(initial=1) > 1e-4:
            break
    return Z


def ritz(X: Sparse, Z: Floats, rank: int, executor: Executor | None = None) -> tuple[Floats, Doubles]:
    """The orthonormal Q (m, r ≤ rank) within the span of Z that captures most of A, and σ_i = ‖Aᵀq_i‖, descending.

    Directions that depend on the others, or that hold none of A, are dropped.
    """
    return best_within(Z, lambda Z: _gram(project(X, Z, executor), np.float64, executor), rank, executor)


def best_within(
    Z: Floats, energy_of: Callable[[Floats], Doubles], rank: int, executor: Executor | None = None
) -> tuple[Floats, Doubles]:
    """`ritz`, for an A that is known only by the function from Z to ZᵀAAᵀZ."""
    Z, W = _orthonormal_factors(Z, executor)
    energy, rotation = np.linalg.eigh(W.T @ energy_of(Z) @ W)
    sigma = np.sqrt(np.maximum(energy[::-1], 0))
    rank = min(rank, _numerical_rank(sigma))
    W = W @ rotation[:, ::-1][:, :rank]
    # A singular vector's sign is arbitrary. Ours is the one that makes its entries sum to a positive number.
    W *= np.where(np.ones(len(Z), np.float32) @ Z @ W < 0, -1, 1)
    Q = np.empty((len(Z), rank), np.float32)
    combine(Z, W.astype(np.float32), Q, executor)
    return Q, sigma[:rank]


def _orthonormal_factors(Z: Floats, executor: Executor | None) -> tuple[Floats, Doubles]:
    """Z′ and W whose product is an orthonormal basis of Z's span, and loses nothing if it is taken in float32."""
    scales, values, vectors = _balanced_eigh(_gram(Z, np.float32, executor))
    if values.min(initial=1) > 0.05:
        return Z, scales[:, None] * vectors / np.sqrt(values)
    scales, values, vectors = _balanced_eigh(_gram(Z, np.float64, executor))
    independent = values > 1e-11
    Q = np.empty((len(Z), np.count_nonzero(independent)), np.float32)
    combine(Z, scales[:, None] * vectors[:, independent] / np.sqrt(values[independent]), Q, executor)
    return Q, np.eye(Q.shape[1])


def _gram(Z: Floats, precision: type[np.floating[Any]], executor: Executor | None) -> Doubles:
    """ZᵀZ. Blocks of rows are multiplied in the given precision, and added up in float64."""
    blocks = run(_block_gram, [(Z[block], precision) for block in spans(len(Z), _ROWS_A_TASK)], threads_of(executor))
    return sum(blocks, np.zeros((Z.shape[1], Z.shape[1])))


def combine(Z: Floats, W: NDArray[np.floating[Any]], product: Floats, executor: Executor | None) -> None:
    """Write ZW into `product`, for a tall Z, computing in W's precision."""
    run(np.matmul, [(Z[block], W, product[block]) for block in spans(len(Z), _ROWS_A_TASK)], threads_of(executor))


def _block_gram(Z: Floats, precision: type[np.floating[Any]]) -> NDArray[Any]:
    block = Z.astype(precision, copy=False)
    return block.T @ block


def _balanced_eigh(G: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The scales that give the Gram matrix's columns unit length, and its eigenvalues and vectors once scaled."""
    scales = 1 / np.sqrt(np.where(G.diagonal() > 0, G.diagonal(), 1))
    values, vectors = np.linalg.eigh(scales[:, None] * G * scales)
    return scales, values, vectors


def _numerical_rank(sigma: Doubles) -> int:
    return int(np.count_nonzero(sigma > NOISE * sigma.max(initial=0)))
