"""Products of the sparse matrix with dense ones, where most of a fit's time goes.

The dense side is taken 32 columns at a time, copied into a *slab*. A slab's rows are whole cache lines, a sum over
them stays in registers, and a slab fits in a cache that the whole matrix would not. Slabs need nothing from each
other, so they are also the parallel tasks, and no partial sums need adding up.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import (
    Doubles,
    Floats,
    Ints,
    Matrix,
    Sparse,
    aligned_zeros,
    as_rows,
    compact,
    is_known_canonical,
    row_span,
)
from clsi.kernels.compiled import kernel
from clsi.kernels.simd import WIDTH, add_scaled, load, store, zeros
from clsi.parallel import SERIAL, run, shares_memory, spans

_DOCUMENTS_A_TASK = 2**18
_DOCUMENTS_IN_CACHE = 2048
# Below this many entries, handing out tasks takes longer than doing them.
_FEW_ENTRIES = 50_000
# Copying Q into slabs repays itself once each of its rows is read about this often.
_READS_TO_COPY = 16


def project(X: Matrix, Q: Floats, executor: Executor | None = None) -> Floats:
    """Each document's coordinates Qᵀa: X (n, m) by Q (m, k), as (n, k) float32.

    A document's result is the same to the bit whichever others come with it.
    """
    rows = as_rows(X)
    _check_height(Q, rows.shape[1], "terms")
    is_whole_slabs = Q.shape[1] % WIDTH == 0 and Q.dtype == np.float32 and Q.flags.c_contiguous
    if is_whole_slabs and executor is SERIAL and rows.nnz < _READS_TO_COPY * len(Q):
        Y = np.empty((rows.shape[0], Q.shape[1]), np.float32)
        _gather(*_inputs(rows.indptr, rows.indices, rows.data), _read_only(Q), Y, 0)
        return Y
    if rows.nnz < len(Q):
        rows, terms = compact(rows)
        Q = Q[terms]
    Y = _aligned(rows.shape[0], Q.shape[1])
    executor = SERIAL if rows.nnz < _FEW_ENTRIES else executor
    blocks = spans(len(Y), _DOCUMENTS_A_TASK)
    if shares_memory(executor):
        indptr, *entries = _inputs(rows.indptr, rows.indices, rows.data)
        tasks = [
            ((indptr[block.start : block.stop + 1], *entries), Q[:, part], Y[block], part.start)
            for block in blocks
            for part in _parts(Q)
        ]
        run(_project_slab, tasks, executor)
    else:
        np.concatenate(run(project, [(row_span(rows, block), Q, SERIAL) for block in blocks], executor), out=Y)
    return Y


def project_terms(X: Sparse, Y: Floats, executor: Executor | None = None) -> Floats:
    """AY = XᵀY, for Y (n, k). Shape (m, k)."""
    _check_height(Y, X.shape[0], "documents")
    return _by_slab(_transposed_slab, X, Y, executor)


def power(X: Sparse, Q: Floats, executor: Executor | None = None) -> Floats:
    """AAᵀQ = Xᵀ(XQ), for Q (m, k), with no n × k temporary. Shape (m, k)."""
    _check_height(Q, X.shape[1], "terms")
    return _by_slab(_power_slab, X, Q, executor)


def row_energy(X: Matrix) -> Doubles:
    """‖a_j‖² of each document, shape (n,)."""
    rows = as_rows(X)
    energy = np.zeros(rows.shape[0])
    document = np.zeros(0 if is_known_canonical(rows) else rows.shape[1])
    _add_squares(*_inputs(rows.indptr, rows.indices, rows.data), document, energy)
    return energy


def _check_height(dense: Floats, height: int, what: str) -> None:
    if dense.ndim != 2 or len(dense) != height:
        raise ValueError(f"the matrix has {height} {what}, but what multiplies it has shape {dense.shape}")


def _by_slab(task: Callable[..., Floats], X: Sparse, dense: Floats, executor: Executor | None) -> Floats:
    parts = _parts(dense)
    arrays = _inputs(X.indptr, X.indices, X.data)
    tasks = [(arrays, dense[:, part], X.shape[1]) for part in parts]
    Z = np.empty((X.shape[1], dense.shape[1]), np.float32)
    for part, slab in zip(parts, run(task, tasks, SERIAL if X.nnz < _FEW_ENTRIES else executor), strict=True):
        Z[:, part] = slab[:, : part.stop - part.start]
    return Z


Arrays = tuple[NDArray[np.int64], Ints, Floats]


def _project_slab(X: Arrays, Q: Floats, Y: Floats, column: int) -> None:
    if Q.shape[1] == WIDTH:
        _gather(*X, _slab(Q), Y, column)
    else:
        padded = _aligned(len(Y), WIDTH)
        _gather(*X, _slab(Q), padded, 0)
        Y[:, column:] = padded[:, : Q.shape[1]]


def _transposed_slab(X: Arrays, Y: Floats, m: int) -> Floats:
    Z = _aligned(m, WIDTH)
    _scatter(*_inputs(*X), _slab(Y), Z)
    return Z


def _power_slab(X: Arrays, Q: Floats, m: int) -> Floats:
    indptr, indices, data = _inputs(*X)
    slab, Y, Z = _slab(Q), _aligned(_DOCUMENTS_IN_CACHE, WIDTH), _aligned(m, WIDTH)
    for block in spans(len(indptr) - 1, _DOCUMENTS_IN_CACHE):
        bounds = indptr[block.start : block.stop + 1]
        _gather(bounds, indices, data, slab, Y, 0)
        _scatter(bounds, indices, data, _read_only(Y), Z)
    return Z


def _parts(dense: Floats) -> list[slice]:
    return [slice(start, min(start + WIDTH, dense.shape[1])) for start in range(0, dense.shape[1], WIDTH)]


def _slab(columns: Floats) -> Floats:
    slab = _aligned(len(columns), WIDTH)
    slab[:, : columns.shape[1]] = columns
    return _read_only(slab)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.setflags(write=False)
    return view


def _aligned(height: int, width: int) -> Floats:
    return aligned_zeros((height, width), np.float32)


def _inputs(indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any]) -> Arrays:
    """Read-only views of fixed types, so that mapped, unpickled and ordinary arrays share one compiled kernel."""
    return (
        _read_only(np.ascontiguousarray(indptr, np.int64)),
        _read_only(np.ascontiguousarray(indices, np.int32)),
        _read_only(np.ascontiguousarray(data, np.float32)),
    )


@kernel
def _gather(indptr: NDArray[np.int64], indices: Ints, data: Floats, slab: Floats, Y: Floats, column: int) -> None:
    """Y[:, column:] starts with X · slab, for one slab or several side by side.

    Unsigned positions spare the test for negative ones.
    """
    width = slab.shape[1]
    for row in range(len(indptr) - 1):
        for part in range(0, width, WIDTH):
            total = zeros()
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total = add_scaled(total, data[entry], load(slab, indices[entry] * width + part))
            store(Y, row * Y.shape[1] + column + part, total)


@kernel
def _scatter(indptr: NDArray[np.int64], indices: Ints, data: Floats, slab: Floats, Z: Floats) -> None:
    """Z += Xᵀ · slab."""
    for row in range(len(indptr) - 1):
        vector = load(slab, row * WIDTH)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            start = indices[entry] * WIDTH
            store(Z, start, add_scaled(load(Z, start), data[entry], vector))


@kernel
def _add_squares(indptr: NDArray[np.int64], indices: Ints, data: Floats, document: Doubles, energy: Doubles) -> None:
    """Each row is laid out in `document` first, unless that is empty: CSR may store an entry as several that add up."""
    for row in range(len(indptr) - 1):
        entries, total = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])), 0.0
        if len(document):
            for entry in entries:
                document[np.uint32(indices[entry])] += data[entry]
            for entry in entries:
                term = np.uint32(indices[entry])
                total += document[term] * document[term]
                document[term] = 0
        else:
            for entry in entries:
                total += np.float64(data[entry]) * np.float64(data[entry])
        energy[row] = total
