"""The partial SVD of each cluster's block A_i (phase II)."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clsi.allocation import allocate
from clsi.arrays import Doubles, Floats, Ints, Sparse, compact
from clsi.parallel import run
from clsi.products import row_energy
from clsi.svd import partial_svd


@dataclass(frozen=True)
class Block:
    """A cluster: its documents' rows in X, the terms that they use, and U_i (terms, k_i) with its singular values."""

    rows: NDArray[np.intp]
    terms: NDArray[np.intp]
    U: Floats
    singular_values: Doubles


def fit_blocks(
    X: Sparse,
    labels: Ints,
    rank: int,
    allocation: str | Sequence[int] = "energy",
    *,
    steps: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> list[Block]:
    """One block for each label from 0 up, with Σ k_i = k unless the blocks hold less. `steps` is `partial_svd`'s."""
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    matrices, terms = zip(*(compact(X[rows]) for rows in members), strict=True)
    energy = np.bincount(labels, row_energy(X)).astype(np.float64)
    capacity = np.array([min(matrix.shape) for matrix in matrices], np.int32)
    blocks = [Block(r, t, np.zeros((len(t), 0), np.float32), np.zeros(0)) for r, t in zip(members, terms, strict=True)]
    # A block's rank is known only after its SVD. What it turns out unable to give goes to the others.
    while True:
        ranks = allocate(energy, capacity, rank, allocation)
        due = [i for i, block in enumerate(blocks) if block.U.shape[1] != ranks[i]]
        if not due:
            return blocks
        tasks = [(matrices[i], int(ranks[i]), np.random.default_rng([seed, i]), steps) for i in due]
        for i, (U, sigma) in zip(due, run(partial_svd, tasks, executor), strict=True):
            blocks[i] = Block(members[i], terms[i], U, sigma)
            if len(sigma) < ranks[i]:
                capacity[i] = len(sigma)


def side_by_side(blocks: Sequence[Block], m: int) -> Floats:
    """U = [U_1 … U_l] of equation (2.2), shape (m, Σ k_i)."""
    ends = np.cumsum([block.U.shape[1] for block in blocks])
    U = np.zeros((m, ends[-1]), np.float32)
    for block, end in zip(blocks, ends, strict=True):
        U[block.terms, end - block.U.shape[1] : end] = block.U
    return U
