"""Adding documents and terms to a fitted basis without the old documents: a block update, after Zha and Simon."""

from concurrent.futures import Executor

import numpy as np

from clsi.arrays import Doubles, Floats, Matrix, Sparse, as_rows, compact, rescaled, with_data
from clsi.basis import Basis
from clsi.clustering import Clustering, nearest_centres
from clsi.parallel import SERIAL, serial_blas
from clsi.products import power, project, project_terms, row_energy
from clsi.svd import best_within, combine, whiten

_NEW_DIRECTIONS = 32
_STEPS = 3
# FᵀF squares the singular values. As shares of the largest: below the first float32 has lost them,
# and below the second their vectors need orthonormalising again.
_LOST, _FAINT = 1e-3, 0.05


@serial_blas()
def update_basis(basis: Basis, X: Matrix, rank: int, *, seed: int = 0, executor: Executor | None = None) -> Basis:
    """The basis of the old documents and the new ones X (b, m′). Columns past the basis's m are new terms.

    QΣ stands in for the old documents, so the new basis is the leading left singular vectors of F = [QΣ, B].
    They are found on F's short side: for Ritz vectors V of FᵀF, which are k + b long, FV has orthogonal columns.
    That one product is the only work in proportion to the vocabulary.
    """
    rows, scale = rescaled(as_rows(X))
    m, k = basis.Q.shape
    if rows.shape[1] < m:
        raise ValueError(f"the new documents have {rows.shape[1]} terms, fewer than the basis's {m}")
    clustering = _extended(basis.clustering, rows, executor)
    # Work in units of the larger part of F, so that neither overflows float32.
    unit = float(basis.singular_values.max(initial=scale if rows.data.any() else 0)) or 1.0
    rows, old = with_data(rows, rows.data * np.float64(scale / unit)), (basis.singular_values / unit).astype(np.float32)
    B, terms = compact(rows)
    energy = float(row_energy(B).sum())
    Y = project(rows[:, :m], basis.Q, executor)

    V, sigma = _right_vectors(old, B.T.tocsr(), Y, energy, rank, np.random.default_rng(seed), executor)
    Q = np.zeros((rows.shape[1], len(sigma)), np.float32)
    combine(basis.Q, old[:, None] * V[:k] / sigma, Q[:m], executor)
    Q[terms] += project_terms(B, V[k:] / sigma, executor)
    values = sigma.astype(np.float64)
    if len(values) and values[-1] < _FAINT * values[0]:
        Q, values = _orthonormalised(Q, values, executor)
    return Basis(Q, values * unit, basis.energy + energy * unit**2, clustering)


def _right_vectors(
    old: Floats, Bt: Sparse, Y: Floats, energy: float, rank: int, rng: np.random.Generator, executor: Executor | None
) -> tuple[Floats, Floats]:
    """V and σ of F, sought among FᵀQ and the leading directions of the part of B that Q misses.

    old: (k,) the diagonal of Σ. Bt: the new documents, terms by documents. Y: (b, k) their projections. energy: ‖B‖_F².
    """
    b, k = Y.shape
    # A batch that holds much of the energy may replace as much of the basis.
    share = energy / (energy + np.square(old).sum()) if energy else 0
    R = rng.standard_normal((b, min(max(rank - k, 0) + max(_NEW_DIRECTIONS, int(rank * share)), b)), np.float32)
    if R.shape[1] == b:
        R = np.eye(b, dtype=np.float32)
    else:
        for _ in range(_STEPS):
            R = whiten(power(Bt, R, SERIAL) - Y @ (Y.T @ R))

    def energy_of(V: Floats) -> Doubles:
        kept = old[:, None] * V[:k]
        FtFV = np.vstack([old[:, None] * (kept + Y.T @ V[k:]), Y @ kept + power(Bt, V[k:], executor)])
        return np.asarray(V.T.astype(np.float64) @ FtFV, np.float64)

    start = np.block([[np.diag(old), np.zeros((k, R.shape[1]), np.float32)], [Y, R]])
    V, sigma = best_within(start, energy_of, rank, SERIAL)
    clear = sigma > _LOST * sigma.max(initial=0)
    return V[:, clear], sigma[clear].astype(np.float32)


def _orthonormalised(Q: Floats, sigma: Doubles, executor: Executor | None) -> tuple[Floats, Doubles]:
    """The left singular vectors and values of QΣ."""

    def energy_of(Z: Floats) -> Doubles:
        coordinates = np.diag(sigma) @ (Q.T @ Z)
        return coordinates.T @ coordinates

    return best_within(Q, energy_of, len(sigma), executor)


def _extended(clustering: Clustering, X: Sparse, executor: Executor | None) -> Clustering:
    """Each new document joins the nearest cluster. The centres stay where they are."""
    count, m = clustering.centres.shape
    centres = np.zeros((max(count, 1), X.shape[1]), np.float32)
    centres[:count, :m] = clustering.centres
    return Clustering(np.concatenate([clustering.labels, nearest_centres(X, centres, executor)]), centres)
