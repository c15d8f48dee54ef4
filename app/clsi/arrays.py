"""Array types, and the one form in which the steps of the method take a matrix.

The papers write A, m terms by n documents. The code holds X = Aᵀ, one row a document, as scikit-learn does.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int32]
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = "sparse.csr_array[np.float32, tuple[int, int]]"
Matrix: TypeAlias = "NDArray[Any] | sparse.sparray[Any, Any] | sparse.spmatrix[Any]"

# float32 cannot tell a length below this share of the largest from rounding.
NOISE = 1e-6

_NO_ROWS: Any = sparse.csr_array((0, 0))


def as_rows(X: Matrix) -> Sparse:
    """X as float32 CSR. It shares X's arrays where it can, and never changes them.

    A row's entries may stay unsorted, as scikit-learn's vectorisers leave them: sorting would take half a fit's time.
    """
    given: Any = X
    if np.ndim(given) != 2:
        raise ValueError(f"expected a matrix of documents by terms, got shape {np.shape(given)}")
    rows: Sparse = given if isinstance(given, sparse.csr_array) else sparse.csr_array(given)
    return rows if rows.dtype == np.float32 else with_data(rows, rows.data)


def from_arrays(
    data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], width: int, canonical: bool = False
) -> Sparse:
    """The CSR matrix of arrays that are known to fit together, sharing them. See `is_known_canonical`.

    scipy's constructor copies a slice of a larger array, and its checks take longer than folding in a document.
    This sets its private attributes instead, so pyproject.toml caps its version.
    """
    X: Sparse = object.__new__(sparse.csr_array)
    vars(X).update(vars(_NO_ROWS), data=data, indices=indices, indptr=indptr, _shape=(len(indptr) - 1, width))
    if canonical:
        X.has_canonical_format = True
    return X


def is_known_canonical(X: Sparse) -> bool:
    """Whether each row's terms are known to ascend strictly. Asking scipy would make it read them all."""
    return bool(vars(X).get("_has_canonical_format"))


def with_data(X: Sparse, data: NDArray[np.floating[Any]]) -> Sparse:
    """A matrix with X's pattern and other values."""
    try:
        with np.errstate(over="raise"):
            narrow = data.astype(np.float32, copy=False)
    except FloatingPointError:
        raise ValueError("the matrix holds a value too large for float32: scale it down") from None
    return from_arrays(narrow, X.indices, X.indptr, X.shape[1], is_known_canonical(X))


def row_span(X: Sparse, rows: slice) -> Sparse:
    """X[rows] for a run of rows, sharing X's entries, which scipy would copy."""
    indptr = X.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return from_arrays(X.data[entries], X.indices[entries], indptr - indptr[0], X.shape[1], is_known_canonical(X))


def compact(X: Sparse) -> tuple[Sparse, NDArray[np.intp]]:
    """X without the terms that it does not use, and the original column of each term that remains."""
    used = np.zeros(X.shape[1], np.bool_)
    used[X.indices] = True
    terms = np.flatnonzero(used)
    numbers = np.empty(X.shape[1], X.indices.dtype)
    numbers[terms] = np.arange(len(terms))
    return from_arrays(X.data, numbers.take(X.indices), X.indptr, len(terms)), terms


def rescaled(X: Sparse) -> tuple[Sparse, float]:
    """X / scale, and the scale: a power of two that keeps fourth powers of the entries within float32."""
    peak = max(float(X.data.max(initial=0)), -float(X.data.min(initial=0)))
    if not np.isfinite(peak):
        raise ValueError("the matrix holds NaN or infinity")
    exponent = int(np.frexp(peak)[1])
    if abs(exponent) <= 6:
        return X, 1.0
    return with_data(X, np.ldexp(X.data, -exponent)), 2.0**exponent


def unit_rows(Y: Floats) -> Floats:
    """Y with each row scaled to length 1. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", Y, Y, dtype=np.float64))
    return np.asarray(Y / np.where(lengths > 0, lengths, 1)[:, None], np.float32)


def widen(Z: Floats, terms: NDArray[np.intp], m: int) -> Floats:
    """Z's rows, which belong to `terms`, among the zero rows of the other terms. Shape (m, k)."""
    wide = np.zeros((m, Z.shape[1]), np.float32)
    wide[terms] = Z
    return wide


def aligned_zeros(shape: tuple[int, ...], kind: type[np.generic]) -> NDArray[Any]:
    """Zeros that start on a cache line. numpy's own start 16 bytes in, which makes every load straddle two."""
    buffer = np.zeros(math.prod(shape) * np.dtype(kind).itemsize + 64, np.uint8)
    return np.ndarray(shape, kind, buffer, -buffer.ctypes.data % 64)


def sample_rows(n: int, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """At most `size` of the numbers below n, ascending."""
    return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
