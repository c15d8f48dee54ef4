"""Phase II of the paper's Table 1: share the rank k among the l clusters, and take each block A_i's partial SVD."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Doubles, Floats, Ints, Sparse, compact
from clsi.parallel import run
from clsi.products import row_energy
from clsi.svd import partial_svd

# A cluster's share goes with this power of ‖A_i‖_F². `norm` is the paper's ratio (2.3).
_POWERS = {"energy": 1.0, "norm": 0.5, "equal": 0.0}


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


def allocate(energy: Doubles, capacity: Ints, rank: int, rule: str | Sequence[int] = "energy") -> Ints:
    """k_i for each cluster, shape (l,), with k_i ≤ capacity_i and Σ k_i = min(k, Σ capacity_i).

    energy: (l,) ‖A_i‖_F². A cluster with none gets nothing, whatever its capacity.
    capacity: (l,) the most vectors that each cluster can give.
    rule: `energy`, `norm`, `equal`, or the k_i that the caller wants; what a cluster cannot give is passed on.
    The paper rounds each k·‖A_i‖_F/‖A‖_F alone, which sums to as much as k√l. Here they go by largest remainder.
    """
    check_allocation(rule)
    shares = energy ** _POWERS[rule] if isinstance(rule, str) else np.array(rule[: len(energy)], np.float64)
    capacity = np.where((energy > 0) & (shares > 0), capacity, 0)
    rank = min(rank, int(capacity.sum()))
    quota = np.zeros(len(energy))
    uncapped = capacity > 0
    while uncapped.any():
        quota[uncapped] = (rank - quota[~uncapped].sum()) * (shares[uncapped] / shares[uncapped].sum())
        if (quota <= capacity).all():
            break
        uncapped &= quota <= capacity
        quota = np.minimum(quota, capacity)
    ranks = np.floor(quota).astype(np.int32)
    ranks[np.lexsort((-energy, ranks - quota))[: rank - ranks.sum()]] += 1
    return ranks


def check_allocation(rule: str | Sequence[int]) -> None:
    if not (
        rule in _POWERS if isinstance(rule, str) else all(isinstance(k, int | np.integer) and k >= 0 for k in rule)
    ):
        raise ValueError(f"unknown allocation {rule!r}: use 'energy', 'norm', 'equal' or one rank for each cluster")
