"""Where the pool's documents lie in the latent space. A long one lies where its best passage does."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import prefetch
from clsi_server.arrays import Floats, Ints, Offsets
from clsi_server.index.packed import Packed, Part, cuts
from clsi_server.search.rerank.features import BLOCK
from clsi_server.search.retrieve.links import searched_words

# Products of unit vectors on this grid are exact in float32, so equal documents tie in whatever order BLAS sums.
_GRID = np.float32(2048)


@kernel
def vectors_of(packed: Packed, rows: Ints, passage_ends: Offsets) -> Floats:
    """(rows, k) at unit length and rounded to the grid, or zero."""
    vectors, bounds = np.zeros((len(rows), packed.basis.shape[1]), np.float32), cuts(packed.starts, rows)
    for at, part in enumerate(packed.parts):
        low, high, first = bounds[at], bounds[at + 1], packed.starts[at]
        if len(part.coarse):
            _gather(part.coarse, part.scales, part.slots, rows[low:high], first, vectors[low:])
        else:
            _gather(part.exact, part.scales, part.slots, rows[low:high], first, vectors[low:])
        for i in range(low, high):
            if passage_ends[i]:
                tokens = searched_words(part, rows[i] - first)
                _project(packed, part, tokens[max(passage_ends[i] - 2 * BLOCK, 0) : passage_ends[i]], vectors[i])
    return vectors


@leaf
def _gather(values: NDArray[Any], scales: Floats, slots: Ints, rows: Ints, first: int, vectors: Floats) -> None:
    rank = values.shape[1]
    for row in rows:
        prefetch(values, slots[row - first] * rank, rank)
        prefetch(scales, slots[row - first], 1)
    for i, row in enumerate(rows):
        stored, scale = values[slots[row - first]], scales[slots[row - first]] * _GRID
        for j in range(rank):
            vectors[i, j] = np.rint(stored[j] * scale) / _GRID


@inlined
def _project(packed: Packed, part: Part, words: Ints, vector: Floats) -> None:
    """A passage is too short for its counts to need a local weight."""
    basis, weights, basis_rows, word_terms = packed.basis, packed.global_weights, part.basis_rows, part.word_terms
    vector[:], squares = 0, 0.0
    for word in words:
        row = basis_rows[word_terms[word]] if word >= part.joined else -1
        for j in range(len(vector) if row >= 0 else 0):
            vector[j] += weights[row] * basis[row, j]
    for value in vector:
        squares += value * value
    for j in range(len(vector) if squares else 0):
        vector[j] = np.rint(vector[j] * _GRID / math.sqrt(squares)) / _GRID
