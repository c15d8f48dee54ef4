"""Choosing k and l with no labels. docs/method.md has the measurements behind the rules."""

import math

import numpy as np

from clsi.arrays import Matrix, as_rows


def choose_rank(X: Matrix) -> int:
    """k = 2.5·√n for the n documents that hold a term: at most 128, n or m, and at least 1."""
    rows = as_rows(X)
    n = int(np.count_nonzero(np.diff(rows.indptr)))
    return max(1, min(round(2.5 * math.sqrt(n)), 128, n, rows.shape[1]))


def choose_clusters(X: Matrix, rank: int) -> int:
    """l = one cluster for every 32 dimensions, as long as the clusters average 256 documents."""
    return max(1, min(-(-rank // 32), as_rows(X).shape[0] // 256))
