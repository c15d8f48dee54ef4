"""Matrices for the tests of the numeric core."""

import numpy as np
from scipy import sparse


def topical(documents=300, terms=400, topics=6, seed=0):
    """Counts of short documents, each drawn from one of a few topics."""
    rng = np.random.default_rng(seed)
    words = rng.dirichlet(np.full(terms, 0.05), topics)
    return sparse.csr_array(rng.multinomial(30, words[np.arange(documents) % topics]).astype(np.float32))


def dense(X):
    return (X.toarray() if sparse.issparse(X) else np.asarray(X)).astype(np.float64)


def spectrum(X):
    return np.linalg.svd(dense(X), compute_uv=False)


def captured(X, Q):
    return float(np.square(X @ Q.astype(np.float64)).sum())


def assert_orthonormal(Q, tolerance=1e-5):
    wide = Q.astype(np.float64)
    np.testing.assert_allclose(wide.T @ wide, np.eye(Q.shape[1]), atol=tolerance)
