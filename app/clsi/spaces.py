"""Terms and documents as k-vectors, and their similarity (Yu's lecture, definitions 8 to 10).

A k-document or k-query vector is `project`'s Qᵀa.
"""

import numpy as np

from clsi.arrays import NOISE, Doubles, Floats, unit_rows


def term_vectors(Q: Floats, singular_values: Doubles) -> Floats:
    """The k-term vectors QΣ, shape (m, k): each term's row of Ã, in the coordinates of Ã's right singular vectors."""
    return Q * singular_values.astype(np.float32)


def cosines(vectors: Floats, others: Floats) -> Floats:
    """The cosine of each of `vectors` (r, k) with each of `others` (s, k), shape (r, s).

    A vector that is only rounding beside the longest of its array has no direction, and its cosines are 0.
    """
    return np.asarray(np.clip(_directions(vectors) @ _directions(others).T, -1, 1), np.float32)


def _directions(Y: Floats) -> Floats:
    sizes = np.abs(Y).max(axis=1, initial=0)
    return unit_rows(Y * (sizes > NOISE * sizes.max(initial=0))[:, None])
