"""Sharing the rank k among the l clusters (Zeimpekis and Gallopoulos, Table 1, phase II)."""

from collections.abc import Sequence

import numpy as np

from clsi.arrays import Doubles, Ints

# A cluster's share goes with this power of ‖A_i‖_F². `norm` is the paper's ratio (2.3).
_POWERS = {"energy": 1.0, "norm": 0.5, "equal": 0.0}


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
