"""Cutting a matrix down to the documents and terms that stand in for it at the start of a refined fit."""

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Doubles, Sparse, with_data


def sample_by_energy(
    X: Sparse, energy: Doubles, size: int, rng: np.random.Generator
) -> tuple[Sparse, NDArray[np.intp]]:
    """At most `size` documents S, scaled so that SᵀS estimates XᵀX without bias, and their rows in X.

    energy: (n,) ‖a_j‖². This is priority sampling. A uniform sample would miss the few long documents that make
    the leading singular vectors of a matrix with no normalisation.
    """
    if len(energy) <= size:
        return X, np.arange(len(energy))
    priority = energy / (1 - rng.random(len(energy)))
    threshold = np.partition(priority, -size - 1)[-size - 1]
    rows = np.flatnonzero(priority > threshold)
    S = X[rows]
    scales = np.sqrt(np.maximum(threshold / energy[rows], 1)).astype(np.float32)
    return with_data(S, S.data * np.repeat(scales, np.diff(S.indptr))), rows


def heaviest_terms(X: Sparse, count: int) -> NDArray[np.intp]:
    """The `count` terms with the most energy, or as many more as hold half of it, ascending."""
    energy = np.bincount(X.indices, np.square(X.data), X.shape[1])
    falling = np.sort(energy)[::-1]
    count = max(count, int(np.searchsorted(np.cumsum(falling), energy.sum() / 2)) + 1)
    return np.flatnonzero((energy >= falling[:count][-1]) & (energy > 0))
