"""CLSI as a scikit-learn transformer. It needs the `sklearn` extra; the functions that it wraps do not."""

import copy
from collections.abc import Sequence
from concurrent.futures import Executor
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from clsi.approximation import term_vectors
from clsi.arrays import Floats, Matrix, Sparse, as_rows
from clsi.basis import Basis, choose_clusters, fit_basis, rank_for
from clsi.products import project, row_energy
from clsi.update import update_basis


class CLSI(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]  # they are untyped
    """Clustered latent semantic indexing, where you would use `TruncatedSVD`. X is documents by terms.

    Parameters
    ----------
    n_components : int or "auto"
        The rank k. It is lowered to what the data holds.
    n_clusters : int or "auto"
        The number of clusters l. 1 is classic LSI.
    allocation : "energy", "norm", "equal" or a sequence of int
        How the clusters share k. A sequence gives each cluster's k_i, and so sets k and l where they are "auto".
    clustering : "kmeans" or "pddp"
    refine : int or None
        Power steps on the whole matrix. 0 is the paper's method; None chooses by size.
    random_state : int, RandomState or None
    executor : concurrent.futures.Executor or None
        Runs the parallel steps; by default one thread a core. Clones share it, and a pickle leaves it out.

    Attributes
    ----------
    components_ : float32 array (n_components_, n_features_in_) with orthonormal rows
    singular_values_ : array (n_components_,), descending
    energy_ratio_ : array (n_components_,), each component's share of ‖X‖²
    labels_ : int32 array, the cluster of each document seen
    n_components_, n_clusters_ : the k and l that were used
    basis_ : the `clsi.Basis`
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "n_clusters": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "allocation": [StrOptions({"energy", "norm", "equal"}), "array-like"],
        "clustering": [StrOptions({"kmeans", "pddp"})],
        "refine": [Interval(Integral, 0, None, closed="left"), None],
        "random_state": ["random_state"],
        "executor": [Executor, None],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        n_clusters: int | Literal["auto"] = "auto",
        *,
        allocation: str | Sequence[int] = "energy",
        clustering: str = "kmeans",
        refine: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        executor: Executor | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_clusters = n_clusters
        self.allocation = allocation
        self.clustering = clustering
        self.refine = refine
        self.random_state = random_state
        self.executor = executor

    @property
    def components_(self) -> Floats:
        return self.basis_.Q.T

    def fit(self, X: Matrix, y: object = None, labels: Sequence[object] | None = None) -> Self:
        """Learn the basis. `labels`, one a document, replace the clustering; `y` is ignored."""
        self._fit(X, labels)
        return self

    def fit_transform(self, X: Matrix, y: object = None, labels: Sequence[object] | None = None) -> Floats:
        """`fit`, and then `transform` of the same documents."""
        return project(self._fit(X, labels), self.basis_.Q, self.executor)

    def partial_fit(self, X: Matrix, y: object = None) -> Self:
        """Add documents without the earlier ones. Columns past those seen so far are new terms.

        The basis turns, so transform earlier documents again before comparing them with later ones.
        """
        if not hasattr(self, "basis_"):
            return self.fit(X)
        self._validate_params()
        rows = self._read(X)
        validate_data(self, X, reset=rows.shape[1] > self.n_features_in_, skip_check_array=True)
        rank = self._rank((len(self.labels_) + rows.shape[0], rows.shape[1]))
        self._adopt(update_basis(self.basis_, rows, rank, seed=self._seed(), executor=self.executor))
        return self

    def transform(self, X: Matrix) -> Floats:
        """Each document's coordinates Qᵀa, float32 (n, n_components_)."""
        check_is_fitted(self)
        return project(self._rows(X), self.basis_.Q, self.executor)

    def inverse_transform(self, X: Matrix) -> Floats:
        """The documents of Ã that have these coordinates, dense (n, n_features_in_)."""
        check_is_fitted(self)
        vectors: Floats = check_array(X, dtype=np.float32, estimator=self, input_name="X")
        if vectors.shape[1] != self.n_components_:
            raise ValueError(f"X has {vectors.shape[1]} columns, but the basis has {self.n_components_} components")
        return vectors @ self.components_

    def score(self, X: Matrix, y: object = None) -> float:
        """The share of ‖X‖² that the basis captures. It falls as new documents drift from the fitted ones."""
        check_is_fitted(self)
        rows = self._rows(X)
        Y, energy = project(rows, self.basis_.Q, self.executor), row_energy(rows).sum()
        return float(np.einsum("ij,ij->", Y, Y, dtype=np.float64) / energy) if energy else 1.0

    def term_vectors(self) -> Floats:
        """The k-term vectors, (n_features_in_, n_components_). Compare them with `clsi.cosines`."""
        check_is_fitted(self)
        return term_vectors(self.basis_.Q, self.singular_values_)

    def _fit(self, X: Matrix, labels: Sequence[object] | None) -> Sparse:
        self._validate_params()
        rows = self._read(X)
        rank = self._rank(rows.shape)
        basis = fit_basis(
            rows,
            rank,
            self._clusters(rows, rank) if labels is None else labels,
            allocation=self.allocation,
            clustering=self.clustering,
            refine=self.refine,
            seed=self._seed(),
            executor=self.executor,
        )
        if not basis.energy:
            raise ValueError("X is empty: every entry is zero, or too small for float32")
        validate_data(self, X, skip_check_array=True)
        self._adopt(basis)
        return rows

    def _adopt(self, basis: Basis) -> None:
        self.basis_ = basis
        self.singular_values_ = basis.singular_values
        self.energy_ratio_ = basis.singular_values**2 / basis.energy
        self.labels_ = basis.clustering.labels
        self.n_components_ = self._n_features_out = basis.Q.shape[1]
        self.n_clusters_ = basis.clusters

    def _read(self, X: Matrix) -> Sparse:
        """Check the values alone, so that a refused matrix leaves the fitted width as it was."""
        return as_rows(check_array(X, accept_sparse="csr", estimator=self, input_name="X"))

    def _rows(self, X: Matrix) -> Sparse:
        return as_rows(validate_data(self, X, accept_sparse="csr", reset=False))

    def _rank(self, shape: tuple[int, int]) -> int:
        if self.n_components != "auto":
            return self.n_components
        return rank_for(*shape) if isinstance(self.allocation, str) else sum(self.allocation)

    def _clusters(self, rows: Sparse, rank: int) -> int:
        if self.n_clusters != "auto":
            return self.n_clusters
        return choose_clusters(rows, rank) if isinstance(self.allocation, str) else len(self.allocation)

    def _seed(self) -> int:
        """An integer is the seed itself, so that the estimator and `fit_basis` agree."""
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """An executor holds threads and locks, which cannot be pickled or copied."""
        return {**super().__getstate__(), "executor": None}

    def __sklearn_clone__(self) -> Self:
        """Clone a copy, which has no executor to deep-copy, and then share ours."""
        twin: Self = BaseEstimator.__sklearn_clone__(copy.copy(self))
        twin.executor = self.executor
        return twin
