"""Products of the sparse matrix with dense blocks, where nearly all of a fit's time goes."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Floats, Ints, Matrix, Sparse, as_rows
from clsi.compiled import kernel
from clsi.parallel import run, shares_memory, spans

_DOCUMENTS_A_TASK = 16_384
_COLUMNS_A_TASK = 64


def project(X: Matrix, Q: Floats, executor: Executor | None = None) -> Floats:
    """Each document's coordinates Qᵀa. X is (n, m), Q is (m, k), and the result is (n, k) float32."""
    rows = as_rows(X)
    if Q.ndim != 2 or rows.shape[1] != len(Q):
        raise ValueError(f"the documents have {rows.shape[1]} terms, but the basis has shape {Q.shape}")
    blocks = spans(rows.shape[0], _DOCUMENTS_A_TASK)
    Q = _input(Q, np.float32)
    Y = np.empty((rows.shape[0], Q.shape[1]), np.float32)
    if shares_memory(executor):
        run(_multiply, [(*_arrays(rows, block), Q, Y[block]) for block in blocks], executor)
    elif blocks:
        np.concatenate(run(multiply, [(rows[block], Q) for block in blocks], executor), out=Y)
    return Y


def multiply(X: Sparse, Q: Floats) -> Floats:
    """XQ on this thread: (n, m) by (m, k)."""
    Y = np.empty((X.shape[0], Q.shape[1]), np.float32)
    _multiply(*_arrays(X, slice(0, X.shape[0])), _input(Q, np.float32), Y)
    return Y


def multiply_transposed(X: Sparse, Y: Floats) -> Floats:
    """XᵀY on this thread: (m, n) by (n, k)."""
    Z = np.zeros((X.shape[1], Y.shape[1]), np.float32)
    _add_transposed(*_arrays(X, slice(0, X.shape[0])), _input(Y, np.float32), Z)
    return Z


def power(X: Sparse, Q: Floats) -> Floats:
    """AAᵀQ = Xᵀ(XQ) on this thread, shape (m, k)."""
    return multiply_transposed(X, multiply(X, Q))


def parallel_power(X: Sparse, Q: Floats, executor: Executor | None) -> Floats:
    """`power`, in tasks that each take some of Q's columns, so that no partial sums need adding up."""
    return np.hstack(run(power, [(X, Q[:, part]) for part in spans(Q.shape[1], _COLUMNS_A_TASK)], executor))


def _arrays(X: Sparse, rows: slice) -> tuple[NDArray[np.int64], Ints, Floats]:
    indptr = X.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return (
        _input(indptr - indptr[0], np.int64),
        _input(X.indices[entries], np.int32),
        _input(X.data[entries], np.float32),
    )


def _input(array: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """A read-only view, so that mapped and ordinary arrays share one compiled kernel."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _multiply(indptr: NDArray[np.int64], indices: Ints, data: Floats, Q: Floats, Y: Floats) -> None:
    for row in range(len(indptr) - 1):
        for column in range(Q.shape[1]):
            Y[row, column] = 0
        for entry in range(indptr[row], indptr[row + 1]):
            term, value = np.uint32(indices[entry]), data[entry]
            for column in range(Q.shape[1]):
                Y[row, column] += value * Q[term, column]


@kernel
def _add_transposed(indptr: NDArray[np.int64], indices: Ints, data: Floats, Y: Floats, Z: Floats) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            term, value = np.uint32(indices[entry]), data[entry]
            for column in range(Y.shape[1]):
                Z[term, column] += value * Y[row, column]
