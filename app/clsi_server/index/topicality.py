"""Which terms name a subject. Idf cannot tell `whistlers` from `furthermore`; how they are spread can."""

from dataclasses import dataclass

import numpy as np

from clsi import Basis
from clsi.arrays import Sparse
from clsi_server.arrays import Doubles, Floats, frozen

# A rare term's figures are mostly chance, so each term gets this many more documents of the average kind.
_PRIOR_DOCUMENTS = 3
_LEAST = 0.02

# A document that holds a term less than this has it only in boilerplate, and barely counts as a holder.
_PASSING = 0.25
_PASSING_SHARE = 1 / 256


@dataclass(frozen=True, eq=False)
class Topicality:
    """Of each of the space's terms. Bursts and coherences are ratios to the collection's mean."""

    bursts: Floats  # occurrences in a document that holds it
    coherences: Floats  # how far those documents lean the same way in the latent space
    substance: Floats  # the share of its holders that count for its idf


@dataclass(frozen=True, eq=False)
class Spread:
    """Of each term, with boilerplate discounted."""

    holders: Doubles
    occurrences: Doubles
    substance: Doubles  # holders, as a share of all that hold it


def measure_spread(counts: Sparse) -> Spread:
    """From (n, m) counts."""
    size, passing = counts.shape[1], np.flatnonzero(counts.data < _PASSING)
    everyone, terms, discount = np.bincount(counts.indices, minlength=size), counts.indices[passing], 1 - _PASSING_SHARE
    holders = everyone - discount * np.bincount(terms, minlength=size)
    occurrences = counts.sum(axis=0) - discount * np.bincount(terms, counts.data[passing], size)
    return Spread(holders, occurrences, holders / np.maximum(everyone, 1))


def measure_topicality(spread: Spread, matrix: Sparse, basis: Basis) -> Topicality:
    """`matrix` is the weighted (n, m) matrix X that the basis was fitted to.

    The sum of a term's documents in the space is its row of XᵀXQ ≈ QΣ², so no document need be read. The first
    direction is left out: every document leans that way.
    """
    holders = spread.holders
    scales = (basis.singular_values[1:] ** 4).astype(np.float32)
    sums = np.einsum("ij,ij,j->i", basis.Q[:, 1:], basis.Q[:, 1:], scales)
    coherences = sums / np.maximum(matrix.sum(axis=0), 1e-9) ** 2
    return Topicality(
        _relative(spread.occurrences / np.maximum(holders, _PASSING_SHARE), holders, holders),
        # One document is coherent with itself, which is no evidence. Nor is a sum that is mostly boilerplate.
        _relative(coherences, holders, np.maximum(holders - 1, 0) * spread.substance),
        frozen(spread.substance.astype(np.float32)),
    )


def _relative(values: Doubles, holders: Doubles, evidence: Doubles) -> Floats:
    mean = float(values @ holders) / (float(holders.sum()) or 1)
    ratios = values / mean if mean else np.ones(len(values))
    shrunk = (ratios * evidence + _PRIOR_DOCUMENTS) / (evidence + _PRIOR_DOCUMENTS)
    return frozen(np.maximum(shrunk, _LEAST).astype(np.float32))
