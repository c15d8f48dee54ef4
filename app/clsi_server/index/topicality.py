"""Which terms name a subject. Idf cannot tell `whistlers` from `furthermore`; how they are spread can."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clsi import Basis
from clsi.arrays import Sparse
from clsi_server.arrays import Floats, frozen

# A rare term's figures are mostly chance, so each term gets this many more documents of the average kind.
_PRIOR_DOCUMENTS = 3
_LEAST = 0.02


@dataclass(frozen=True, eq=False)
class Topicality:
    """Of each of the space's terms, as ratios to the collection's mean."""

    bursts: Floats  # occurrences in a document that holds it
    coherences: Floats  # how far those documents lean the same way in the latent space

    @cached_property
    def views(self) -> tuple[memoryview, memoryview]:
        """Both, in the form that is quickest to index."""
        return self.bursts.data, self.coherences.data


def measure_topicality(occurrences: Floats, matrix: Sparse, basis: Basis) -> Topicality:
    """From each term's total count, and the weighted (n, m) matrix X with its basis.

    The sum of a term's documents in the space is its row of XᵀXQ ≈ QΣ², so no document need be read. The first
    direction is left out: every document leans that way.
    """
    holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
    scales = (basis.singular_values[1:] ** 4).astype(np.float32)
    sums = np.einsum("ij,ij,j->i", basis.Q[:, 1:], basis.Q[:, 1:], scales)
    coherences = sums / np.maximum(matrix.sum(axis=0), 1e-9) ** 2
    bursts = occurrences / np.maximum(holders, 1)
    # One document is coherent with itself, which is no evidence.
    return Topicality(_relative(bursts, holders, holders), _relative(coherences, holders, np.maximum(holders - 1, 0)))


def _relative(values: NDArray[np.floating], holders: NDArray[np.integer], evidence: NDArray[np.integer]) -> Floats:
    mean = float(values @ holders) / max(int(holders.sum()), 1)
    ratios = values / mean if mean else np.ones(len(values))
    shrunk = (ratios * evidence + _PRIOR_DOCUMENTS) / (evidence + _PRIOR_DOCUMENTS)
    return frozen(np.maximum(shrunk, _LEAST).astype(np.float32))
