"""How strongly each term names a subject.

`whistlers` and `furthermore` may have the same idf, but only the first repeats within documents that are alike.
"""

from dataclasses import dataclass

import numpy as np

from clsi import Basis
from clsi.arrays import Sparse
from clsi_server.arrays import Doubles, Floats, frozen

# A rare term's figures are mostly chance, so they are smoothed with this many documents at the collection's mean.
_PRIOR_DOCUMENTS = 3
_LEAST = 0.02

# A weighted count below _PASSING comes from boilerplate, and adds only _PASSING_SHARE to the document frequency.
_PASSING = 0.25
_PASSING_SHARE = 1 / 256


@dataclass(frozen=True, eq=False)
class Topicality:
    """One value for each term of the latent space. Bursts and coherences are ratios to the collection's mean."""

    bursts: Floats  # occurrences in a document that holds it
    coherences: Floats  # how far those documents lean the same way in the latent space
    substance: Floats  # its document frequency without boilerplate, as a share of that with it


@dataclass(frozen=True, eq=False)
class Spread:
    """Each term's statistics, with boilerplate discounted."""

    frequencies: Doubles  # document frequencies
    occurrences: Doubles
    substance: Doubles  # as in `Topicality`


def measure_spread(counts: Sparse) -> Spread:
    """From (n, m) counts."""
    size, passing = counts.shape[1], np.flatnonzero(counts.data < _PASSING)
    undiscounted = np.bincount(counts.indices, minlength=size)
    terms, discount = counts.indices[passing], 1 - _PASSING_SHARE
    frequencies = undiscounted - discount * np.bincount(terms, minlength=size)
    occurrences = counts.sum(axis=0) - discount * np.bincount(terms, counts.data[passing], size)
    return Spread(frequencies, occurrences, frequencies / np.maximum(undiscounted, 1))


def measure_topicality(spread: Spread, matrix: Sparse, basis: Basis) -> Topicality:
    """`matrix` is the weighted (n, m) matrix X that the basis was fitted to.

    The sum of a term's documents in the space is its row of XᵀXQ ≈ QΣ², so no document need be read. The first
    direction is left out: every document leans that way.
    """
    frequencies = spread.frequencies
    scales = (basis.singular_values[1:] ** 4).astype(np.float32)
    sums = np.einsum("ij,ij,j->i", basis.Q[:, 1:], basis.Q[:, 1:], scales)
    coherences = sums / np.maximum(matrix.sum(axis=0), 1e-9) ** 2
    return Topicality(
        _relative(spread.occurrences / np.maximum(frequencies, _PASSING_SHARE), frequencies, frequencies),
        # One document is coherent with itself, which is no evidence. Nor is a sum that is mostly boilerplate.
        _relative(coherences, frequencies, np.maximum(frequencies - 1, 0) * spread.substance),
        frozen(spread.substance.astype(np.float32)),
    )


def _relative(values: Doubles, frequencies: Doubles, evidence: Doubles) -> Floats:
    mean = float(values @ frequencies) / (float(frequencies.sum()) or 1)
    ratios = values / mean if mean else np.ones(len(values))
    shrunk = (ratios * evidence + _PRIOR_DOCUMENTS) / (evidence + _PRIOR_DOCUMENTS)
    return frozen(np.maximum(shrunk, _LEAST).astype(np.float32))
