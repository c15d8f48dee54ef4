import numpy as np
import pytest
import scipy.linalg

import clsi
from clsi.baselines import METHODS, approximate
from tests.matrices import dense, topical

X = topical(90, 120).multiply(np.random.default_rng(0).uniform(1, 2, (90, 120))).tocsr().astype(np.float32)
A = dense(X).T


def clustering(count):
    return clsi.spherical_kmeans(X, count, np.random.default_rng(0))


def projector(columns):
    return columns @ np.linalg.pinv(columns)


def pivot_projector(matrix, rank):
    return projector(matrix[:, scipy.linalg.qr(matrix, pivoting=True)[2][:rank]])


def assert_approximates(found, expected):
    np.testing.assert_allclose(found.documents().T, expected, atol=0.03)


def test_spqr_projects_onto_the_columns_that_lapack_pivots():
    assert_approximates(approximate(X, "spqr", 10), pivot_projector(A, 10) @ A)


def test_scra_projects_onto_pivot_columns_and_pivot_rows():
    assert_approximates(approximate(X, "scra", 10), pivot_projector(A, 10) @ A @ pivot_projector(A.T, 10))


def test_centroids_is_the_least_squares_fit_by_the_centres():
    assert_approximates(approximate(X, "centroids", 8), projector(clustering(8).centres.T.astype(float)) @ A)


def test_algorithm_1_projects_onto_each_clusters_first_singular_vector():
    labels = clustering(8).labels
    U = np.column_stack([np.linalg.svd(A[:, labels == label])[0][:, 0] for label in range(8)])

    assert_approximates(approximate(X, "algorithm1", 8), projector(U) @ A)


def test_bsvd_truncates_each_cluster_alone():
    labels, expected = clustering(3).labels, np.zeros_like(A)
    ranks = clsi.allocate(np.bincount(labels, np.square(A).sum(axis=0)), np.bincount(labels), 9, "norm")
    for label, k in enumerate(ranks):
        block = A[:, labels == label]
        expected[:, labels == label] = projector(np.linalg.svd(block)[0][:, :k]) @ block

    assert_approximates(approximate(X, "bsvd", 9, 3), expected)


def test_csvd_keeps_the_strongest_principal_components_of_all_clusters():
    labels = clustering(3).labels
    blocks = [A[:, labels == label] for label in range(3)]
    values = np.concatenate([scipy.linalg.svdvals(block - block.mean(axis=1, keepdims=True)) for block in blocks])

    assert approximate(X, "csvd", 9, 3).error(X) == pytest.approx(np.linalg.norm(np.sort(values)[:-9]), rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "matrix", [np.zeros((0, 3)), np.zeros((4, 3)), np.ones((1, 1)), np.ones((9, 4)), np.eye(3) * 1e30]
)
def test_a_rank_above_the_datas_reproduces_it(method, matrix):
    np.testing.assert_allclose(approximate(matrix, method, 8).documents(), matrix, atol=1e-5 * matrix.max(initial=0))


def test_an_unknown_method_is_told_the_known_ones():
    with pytest.raises(ValueError, match=r"'nmf'.*spqr"):
        approximate(X, "nmf", 3)
