"""Leading left singular vectors of A by subspace iteration, and the dense steps that it is made of."""

from concurrent.futures import Executor

import numpy as np

from clsi.arrays import Doubles, Floats, Sparse
from clsi.parallel import run, spans
from clsi.products import multiply_transposed, power, project

# float32 cannot tell a singular value below this share of the largest from rounding.
NOISE = 1e-6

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
        rank = min(rank, _held(sigma))
        return U[:, :rank].astype(np.float32), sigma[:rank]
    Z = multiply_transposed(X, rng.random((n, min(width, n, m)), np.float32) - np.float32(0.5))
    if steps is None:
        Z = _converge(X, Z, rank)
    for _ in range(steps or 0):
        Z = power(X, whiten(Z))
    return ritz(X, whiten(Z), rank)


def _converge(X: Sparse, Z: Floats, rank: int) -> Floats:
    previous = np.zeros(1)
    for _ in range(_MOST_STEPS):
        Q = whiten(Z)
        Z = power(X, Q)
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
    return best_within(Z, gram(project(X, Z, executor), executor), rank, executor)


def best_within(Z: Floats, H: Doubles, rank: int, executor: Executor | None = None) -> tuple[Floats, Doubles]:
    """`ritz`, given H = ZᵀAAᵀZ."""
    scales, values, vectors = _balanced_eigh(gram(Z, executor))
    independent = values > 1e-9
    W = scales[:, None] * vectors[:, independent] / np.sqrt(values[independent])
    energy, rotation = np.linalg.eigh(W.T @ H @ W)
    sigma = np.sqrt(np.maximum(energy[::-1], 0))
    rank = min(rank, _held(sigma))
    W = W @ rotation[:, ::-1][:, :rank]
    # A singular vector's sign is arbitrary. Ours is the one that makes its entries sum to a positive number.
    W *= np.where(Z.sum(axis=0) @ W < 0, -1, 1)
    blocks = run(_combine, [(Z[block], W) for block in spans(len(Z), _ROWS_A_TASK)], executor)
    return np.concatenate([np.empty((0, rank), np.float32), *blocks]), sigma[:rank]


def gram(Z: Floats, executor: Executor | None = None) -> Doubles:
    """ZᵀZ in float64."""
    blocks = run(_gram, [(Z[block],) for block in spans(len(Z), _ROWS_A_TASK)], executor)
    return sum(blocks, np.zeros((Z.shape[1], Z.shape[1])))


def _gram(Z: Floats) -> Doubles:
    wide = Z.astype(np.float64)
    return wide.T @ wide


def _combine(Z: Floats, W: Doubles) -> Floats:
    return (Z @ W).astype(np.float32)


def _balanced_eigh(G: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The scales that give the Gram matrix's columns unit length, and its eigenvalues and vectors once scaled."""
    scales = 1 / np.sqrt(np.where(G.diagonal() > 0, G.diagonal(), 1))
    values, vectors = np.linalg.eigh(scales[:, None] * G * scales)
    return scales, values, vectors


def _held(sigma: Doubles) -> int:
    return int(np.count_nonzero(sigma > NOISE * sigma.max(initial=0)))
