"""The lecture's worked example, and the theorems that both papers rest on."""

import numpy as np
import pytest

import clsi
from clsi.baselines import METHODS, approximate
from tests.matrices import assert_orthonormal, dense, spectrum, topical

LECTURE = np.array(
    [
        [2, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        [3, 0, 0, 2, 2, 1, 0, 0, 0, 0, 0, 0, 0],
        [2, 0, 0, 0, 0, 0, 1, 3, 1, 2, 1, 2, 1],
    ]
)
INTEGER, NATURAL_NUMBER, MATHEMATICS, PRIME_NUMBER, PRIME_FACTOR, _, MESON, BOSON = range(8)

# As the lecture prints them: the first two singular values and columns of V, and those of U for the terms above.
SIGMA = np.array([5.5182, 3.9498])
V = np.array([[0.2959, 0.3063], [0.5266, 0.7379], [0.7969, -0.6014]])
U = np.array(
    [
        [0.6824, 0.1073, 0.0536, 0.1909, 0.1909, 0.0954, 0.1444, 0.4332],
        [0.4111, 0.1551, 0.0776, 0.3736, 0.3736, 0.1868, -0.1523, -0.4568],
    ]
).T


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("refine", [0, None])
def test_lecture_singular_values(refine):
    np.testing.assert_allclose(
        clsi.fit_basis(LECTURE, 3, 1, refine=refine).singular_values, [*SIGMA, 2.4390], atol=1e-4
    )


def test_lecture_query_finds_the_document_on_integers_that_lacks_its_term():
    Q = clsi.fit_basis(LECTURE, 2, 1).Q

    scores = clsi.Approximation.onto(LECTURE, Q).scores(np.eye(13)[[PRIME_NUMBER]])[0]

    np.testing.assert_allclose(scores, unit(V * SIGMA) @ unit(U[PRIME_NUMBER]), atol=1e-3)
    assert scores[1] > scores[0] > 0.8 > 0 > scores[2]


def test_lecture_term_and_document_cosines():
    basis = clsi.fit_basis(LECTURE, 2, 1)
    terms, documents = clsi.term_vectors(basis.Q, basis.singular_values)[:8], clsi.project(LECTURE, basis.Q)

    np.testing.assert_allclose(clsi.cosines(terms, terms), unit(U * SIGMA) @ unit(U * SIGMA).T, atol=1e-3)
    np.testing.assert_allclose(clsi.cosines(documents, documents), unit(V * SIGMA) @ unit(V * SIGMA).T, atol=1e-3)


def test_a_vector_of_rounding_noise_has_no_cosine():
    vectors = np.array([[1, 0], [1e-17, 1e-17], [0, 0]], np.float32)

    np.testing.assert_array_equal(clsi.cosines(vectors, vectors), np.diag([1, 0, 0]))


def test_a_query_orthogonal_to_the_basis_scores_nothing():
    found = clsi.Approximation(np.array([[1], [1e-12]], np.float32), np.ones((3, 1), np.float32))

    assert not found.scores(np.array([[0, 1]])).any()


@pytest.mark.parametrize("rank", [1, 5, 40, 200])
def test_one_cluster_meets_the_eckart_young_bound(rank):
    X = topical()
    found = approximate(X, "svd", rank)

    assert found.error(X) == pytest.approx(np.linalg.norm(spectrum(X)[rank:]), rel=1e-4, abs=1e-3)
    np.testing.assert_allclose(found.singular_values(), spectrum(X)[: found.rank], rtol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_error_and_singular_values_are_those_of_the_formed_approximation(method):
    X = topical() * 1000
    found = approximate(X, method, 12, 3)

    assert_orthonormal(found.Q)
    assert found.error(X) == pytest.approx(np.linalg.norm(dense(X) - found.documents()), rel=1e-5)
    assert np.linalg.norm(spectrum(X)[found.rank :]) * (1 - 1e-6) <= found.error(X) < 0.8 * np.linalg.norm(dense(X))
    np.testing.assert_allclose(found.singular_values(), spectrum(found.documents())[: found.rank], rtol=1e-4, atol=1)


@pytest.mark.parametrize("clusters", [3, 12])
def test_projecting_beats_the_block_svd_of_the_same_clusters(clusters):
    """Inequality (2.5)."""
    X = topical()

    assert approximate(X, "algorithm2", 12, clusters).error(X) < approximate(X, "bsvd", 12, clusters).error(X)


@pytest.mark.parametrize("ranks", [[1] * 6, [3, 1, 2]], ids=["algorithm 1", "algorithm 2"])
def test_the_residual_is_guttmans_rank_reduction(ranks):
    A = np.random.default_rng(0).random((40, 24))
    labels = np.arange(24) % len(ranks)
    U, VS = np.zeros((40, 6)), np.zeros((24, 6))
    for label, end in enumerate(np.cumsum(ranks)):
        u, s, vt = np.linalg.svd(A[:, labels == label])
        k = ranks[label]
        U[:, end - k : end], VS[labels == label, end - k : end] = u[:, :k], vt[:k].T * s[:k]

    Q = clsi.fit_basis(A.T, 6, labels, allocation=ranks, refine=0).Q
    residual = A - clsi.Approximation.onto(A.T, Q).documents().T

    np.testing.assert_allclose(residual, A - A @ VS @ np.linalg.solve(U.T @ A @ VS, U.T @ A), atol=1e-5)
    assert np.linalg.matrix_rank(residual, tol=1e-4) == 24 - 6
