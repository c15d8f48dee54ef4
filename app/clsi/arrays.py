"""Array types, and the one form in which the steps of the method take a matrix.

The papers write A, m terms by n documents. The code holds X = Aᵀ, one row a document, as scikit-learn does.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int32]
Sparse: TypeAlias = "sparse.csr_array[np.float32, tuple[int, int]]"
Matrix: TypeAlias = "NDArray[Any] | sparse.sparray[Any, Any] | sparse.spmatrix[Any]"


def as_rows(X: Matrix) -> Sparse:
    """X as float32 CSR with no entry stored twice. It shares X's arrays where it can, and never changes them."""
    given: Any = X
    rows: Sparse = given if isinstance(given, sparse.csr_array) else sparse.csr_array(given)
    if rows.ndim != 2:
        raise ValueError(f"expected a matrix of documents by terms, got shape {rows.shape}")
    if rows.dtype != np.float32:
        rows = with_data(rows, rows.data.astype(np.float32))
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def with_data(X: Sparse, data: NDArray[np.floating[Any]]) -> Sparse:
    """A matrix with X's pattern and other values."""
    return sparse.csr_array((data.astype(np.float32, copy=False), X.indices, X.indptr), shape=X.shape)


def reduce_rows(operation: np.ufunc, values: NDArray[Any], indptr: NDArray[np.integer[Any]]) -> Doubles:
    """One number for each row of a CSR matrix, such as its sum under `np.add`; 0 for an empty row."""
    filled = np.flatnonzero(np.diff(indptr))
    result = np.zeros(len(indptr) - 1)
    result[filled] = operation.reduceat(values, indptr[filled])
    return result


def row_energy(X: Sparse) -> Doubles:
    """‖a_j‖² of each document, shape (n,)."""
    return reduce_rows(np.add, np.square(X.data, dtype=np.float64), X.indptr)


def compact(X: Sparse) -> tuple[Sparse, NDArray[np.intp]]:
    """X without the terms that it does not use, and the numbers that the others had."""
    used = np.zeros(X.shape[1], np.bool_)
    used[X.indices] = True
    terms = np.flatnonzero(used)
    numbers = np.cumsum(used, dtype=X.indices.dtype) - 1
    return sparse.csr_array((X.data, numbers.take(X.indices), X.indptr), shape=(X.shape[0], len(terms))), terms


def rescaled(X: Sparse) -> tuple[Sparse, float]:
    """X / scale, and the scale: a power of two that keeps fourth powers of the entries within float32."""
    peak = max(float(X.data.max(initial=0)), -float(X.data.min(initial=0)))
    if not np.isfinite(peak):
        raise ValueError("the matrix holds NaN, infinity or a value too large for float32")
    exponent = int(np.frexp(peak)[1])
    if abs(exponent) <= 6:
        return X, 1.0
    return with_data(X, np.ldexp(X.data, -exponent)), 2.0**exponent


def unit_rows(Y: Floats) -> Floats:
    """Y with each row scaled to length 1. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", Y, Y, dtype=np.float64))
    return np.asarray(Y / np.where(lengths > 0, lengths, 1)[:, None], np.float32)


def sample_rows(n: int, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """At most `size` of the numbers below n, ascending."""
    return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
