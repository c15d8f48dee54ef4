"""From counts to the weighted matrix: local × global × normalisation, lettered as in the TMG toolbox, and BM25."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Doubles, Floats, Ints, Matrix, Sparse, as_rows, with_data
from clsi.products import row_energy

_K1, _B = 1.2, 0.75

# idf and entropy give a term that is in every document no weight, and `p` goes negative past half of them.
# Such a term should count for little, yet still find its documents.
_LEAST_WEIGHT = 0.01

# Each takes the positive counts f, and a function that gives each entry a reduction of its own document.
_LOCAL: dict[str, Callable[[Floats, Callable[[np.ufunc], Floats]], NDArray[Any]]] = {
    "t": lambda f, _: f,
    "b": lambda f, _: np.ones_like(f),
    "l": lambda f, _: np.log1p(f) / np.log(np.float32(2)),
    "a": lambda f, _: np.where(f < 1, f, 1 + np.log2(f)),  # a fractional count must not weigh less than nothing
    "n": lambda f, of_document: (1 + f / of_document(np.maximum)) / 2,
    "r": lambda f, of_document: f / of_document(np.add),
}


@dataclass(frozen=True)
class Weighting:
    """A scheme with what it learnt from a collection: each term's global weight, and the mean document length."""

    scheme: str
    weights: Floats
    mean_length: float

    def documents(self, counts: Matrix) -> Sparse:
        """Weigh (n, m) counts, of the collection or of documents folded in later."""
        F = _positive(counts)
        if F.shape[1] != len(self.weights):
            raise ValueError(f"the counts have {F.shape[1]} terms, but the weighting has {len(self.weights)}")
        sizes = np.diff(F.indptr)

        def of_document(operation: np.ufunc) -> Floats:
            filled = sizes > 0
            return np.repeat(operation.reduceat(F.data, F.indptr[:-1][filled]), sizes[filled])

        if self.scheme == "bm25":
            local = F.data / (F.data + _K1 * (1 - _B) + _K1 * _B / self.mean_length * of_document(np.add))
        else:
            local = _LOCAL[self.scheme[0]](F.data, of_document)
        X = with_data(F, local * self.weights.take(F.indices))
        if self.scheme.endswith("x"):
            return X
        lengths = np.sqrt(row_energy(X)).astype(np.float32)
        return with_data(X, X.data / np.repeat(np.where(lengths > 0, lengths, 1), sizes))

    def query(self, terms: Ints, counts: Floats) -> Floats:
        """The weights of a query's distinct terms, from their positive counts. Not normalised: cosines ignore it."""
        return self.local(counts) * self.weights[terms]

    def local(self, counts: Floats) -> Floats:
        """The part of `query` that depends on the counts alone."""
        if self.scheme == "bm25":
            return counts
        return _LOCAL[self.scheme[0]](counts, lambda operation: operation.reduce(counts, initial=0))


def fit_weighting(counts: Matrix, scheme: str = "bm25") -> Weighting:
    """Learn the global weights of (n, m) counts. `scheme` is `bm25` or three letters, such as `lec`."""
    if not re.fullmatch("bm25|[tblanr][xefgnp][xc]", scheme):
        raise ValueError(
            f"unknown weighting {scheme!r}: use 'bm25', or a local weight (t, b, l, a, n, r), "
            "a global weight (x, e, f, g, n, p) and a normalisation (x, c), such as 'lec'"
        )
    F = _positive(counts)
    weights = _global_weights(F, "bm25" if scheme == "bm25" else scheme[1])
    mean_length = float(F.data.sum(dtype=np.float64)) / F.shape[0] if F.nnz else 1.0
    return Weighting(scheme, weights.astype(np.float32), mean_length)


def select_terms(counts: Matrix, min_df: float | None = None, max_df: float | None = None) -> NDArray[np.bool_]:
    """Which terms enter the basis, as bool (m,): those in at least `min_df` and at most `max_df` documents.

    An int is a number of documents and a float a share of them. By default common terms stay, as their global
    weight is already low. Terms of a single document go once 5,000 others remain: they link no documents,
    and are half of a large vocabulary.
    """
    F = _positive(counts)
    df = _per_term(F)

    def documents(limit: float) -> float:
        # Rounding keeps 0.07 of 100 documents at 7.
        return limit if isinstance(limit, int | np.integer) else round(limit * F.shape[0], 6)

    kept = (df > 0) & (df <= (np.inf if max_df is None else documents(max_df)))
    if min_df is None:
        min_df = 2 if np.count_nonzero(kept & (df > 1)) >= 5000 else 1
    return kept & (df >= documents(min_df))


def _positive(counts: Matrix) -> Sparse:
    F = as_rows(counts)
    least = F.data.min(initial=1)
    if not (least >= 0 and np.isfinite(F.data.max(initial=1))):
        raise ValueError("counts must not be negative, NaN or infinite")
    if least == 0 or not F.has_canonical_format:
        F = F.copy()
        F.sum_duplicates()
        F.eliminate_zeros()
    return F


def _per_term(F: Sparse, values: Floats | Doubles | None = None) -> Doubles:
    """The sum of each term's values, or with no values its document frequency."""
    return np.bincount(F.indices, values, F.shape[1]).astype(np.float64)


def _global_weights(F: Sparse, letter: str) -> Doubles:
    n = max(F.shape[0], 1)
    df = np.maximum(_per_term(F), 1)
    match letter:
        case "x":
            return np.ones_like(df)
        case "g":
            return _per_term(F, F.data) / df
        case "n":
            squares = _per_term(F, np.square(F.data, dtype=np.float64))
            return 1 / np.sqrt(np.where(squares > 0, squares, 1))
        case "e":
            p = F.data / _per_term(F, F.data)[F.indices]
            rarity = 1 + _per_term(F, p * np.log(p)) / np.log(max(n, 2))
        case "f":
            rarity = np.log2(n / df)
        case "p":
            rarity = np.log2(np.maximum((n - df) / df, 1))
        case _:
            rarity = np.log1p((n - df + 0.5) / (df + 0.5))
    return np.asarray(np.maximum(rarity, _LEAST_WEIGHT), np.float64)
