"""The low-rank approximation Ã (phase III), held as two thin factors, and similarity in its k dimensions.

Term and document vectors follow Yu's lecture, definitions 8 to 10. A document's or query's is `project`'s Qᵀa.
"""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from clsi.arrays import NOISE, Doubles, Floats, Matrix, as_rows, unit_rows
from clsi.products import project, row_energy


@dataclass(frozen=True)
class Approximation:
    """Ã = QYᵀ. Q (m, k) has orthonormal columns, and Y (n, k) holds each approximated document's coordinates."""

    Q: Floats
    Y: Floats

    @classmethod
    def onto(cls, X: Matrix, Q: Floats, executor: Executor | None = None) -> "Approximation":
        """Ã = QQᵀA, the closest matrix to A whose columns lie in the span of Q: equation (2.1)."""
        return cls(Q, project(X, Q, executor))

    @property
    def rank(self) -> int:
        return int(self.Q.shape[1])

    def documents(self, rows: slice | list[int] = slice(None)) -> Floats:
        """These documents of Ã, dense, one a row."""
        return self.Y[rows] @ self.Q.T

    def error(self, X: Matrix) -> float:
        """‖A − Ã‖_F, from ‖A‖² − 2⟨A, Ã⟩ + ‖Ã‖². The terms nearly cancel for a close Ã, so they are float64."""
        rows, Q, Y = as_rows(X), self.Q.astype(np.float64), self.Y.astype(np.float64)
        if rows.shape != (len(Y), len(Q)):
            raise ValueError(f"the matrix has shape {rows.shape}, but the approximation {len(Y), len(Q)}")
        squared = row_energy(rows).sum() - 2 * ((rows @ Q) * Y).sum() + np.vdot(Q.T @ Q, Y.T @ Y)
        return float(np.sqrt(max(squared, 0)))

    def singular_values(self) -> Doubles:
        """Ã's k singular values, descending, which approximate A's largest."""
        return np.asarray(np.linalg.svd(self.Y.astype(np.float64), compute_uv=False), np.float64)

    def scores(self, queries: Matrix) -> Floats:
        """The cosine of Qᵀq with each document, for weighted queries (r, m). Shape (r, n)."""
        rows = as_rows(queries)
        projected = project(rows, self.Q)
        projected[np.linalg.norm(projected, axis=1) <= NOISE * np.sqrt(row_energy(rows))] = 0
        return cosines(projected, self.Y)


def term_vectors(Q: Floats, singular_values: Doubles) -> Floats:
    """The k-term vectors QΣ, shape (m, k): each term's row of Ã, in the coordinates of Ã's right singular vectors."""
    return Q * singular_values.astype(np.float32)


def cosines(vectors: Floats, others: Floats) -> Floats:
    """The cosine of each of `vectors` (r, k) with each of `others` (s, k), shape (r, s).

    A vector so much shorter than the longest in its array that it is rounding error gets cosines of 0.
    """
    return np.asarray(np.clip(_directions(vectors) @ _directions(others).T, -1, 1), np.float32)


def _directions(Y: Floats) -> Floats:
    sizes = np.abs(Y).max(axis=1, initial=0)
    return unit_rows(Y * (sizes > NOISE * sizes.max(initial=0))[:, None])
