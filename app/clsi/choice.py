"""Choosing k and l with no labels. docs/method.md has the measurements behind the rules."""

import math

import numpy as np

from clsi.arrays import Matrix, as_rows


def choose_rank(X: Matrix) -> int:
    """`rank_for` the documents of X that hold a term."""
    rows = as_rows(X)
    return rank_for(int(np.count_nonzero(np.diff(rows.indptr))), rows.shape[1])


def rank_for(documents: int, terms: int) -> int:
    """k = 2.25·√n, at most 128, n or m, and at least 1."""
    return max(1, min(round(2.25 * math.sqrt(documents)), 128, documents, terms))


def choose_clusters(X: Matrix, rank: int) -> int:
    """l = one cluster for every 32 dimensions, as long as the clusters average 256 documents."""
    return max(1, min(-(-rank // 32), as_rows(X).shape[0] // 256))
