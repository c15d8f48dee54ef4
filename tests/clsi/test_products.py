import numpy as np
import pytest
from scipy import sparse

import clsi
from clsi.arrays import compact, row_span, with_data
from clsi.products import power, project_terms
from tests.matrices import dense


def random_pair(n, m, k, density=0.2):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.standard_normal((n, m)) * (rng.random((n, m)) < density)).astype(np.float32))
    return X, rng.standard_normal((m, k), np.float32)


@pytest.mark.parametrize("k", [0, 1, 31, 32, 33, 100])
@pytest.mark.parametrize(("n", "m"), [(0, 5), (5, 0), (1, 40), (60, 7), (4500, 70)])
def test_products_match_numpy(n, m, k):
    X, Q = random_pair(n, m, k)
    A, Y = dense(X), clsi.project(X, Q)

    np.testing.assert_allclose(Y, A @ Q, atol=1e-4)
    np.testing.assert_allclose(project_terms(X, Y), A.T @ Y, atol=2e-2)
    np.testing.assert_allclose(power(X, Q), A.T @ (A @ Q), atol=2e-2)
    np.testing.assert_allclose(clsi.row_energy(X), np.square(A).sum(axis=1), rtol=1e-6)


def test_a_document_projects_to_the_same_bits_alone_and_in_a_crowd():
    X, Q = random_pair(2000, 300, 50)

    np.testing.assert_array_equal(clsi.project(X[[7]], Q)[0], clsi.project(X, Q)[7])


def test_more_documents_than_one_task_takes_are_all_projected():
    X, Q = random_pair(300_000, 3, 33)

    np.testing.assert_allclose(clsi.project(X, Q), X @ Q, atol=1e-5)


def test_unsorted_repeated_and_64_bit_entries_add_up_and_are_left_as_they_were():
    indices = np.array([2, 0, 2, 1], np.int64)
    X = sparse.csr_array((np.array([1.0, 2, 3, 4]), indices, np.array([0, 3, 4], np.int64)), shape=(2, 3))

    np.testing.assert_array_equal(clsi.project(X, np.eye(3)), [[2, 0, 4], [0, 4, 0]])
    np.testing.assert_array_equal(clsi.row_energy(X), [20, 16])
    np.testing.assert_allclose(clsi.fit_basis(X, 2, 1).singular_values, [20**0.5, 4], rtol=1e-6)
    np.testing.assert_array_equal(X.indices, [2, 0, 2, 1])


@pytest.mark.parametrize("product", [clsi.project, power, project_terms])
def test_a_dense_side_of_the_wrong_height_is_refused(product):
    X, Q = random_pair(5, 8, 2)

    with pytest.raises(ValueError, match="shape"):
        product(X, Q[:3])


def test_matrices_that_skip_the_constructor_are_sound_to_scipy():
    X, _ = random_pair(30, 200, 1, density=0.02)
    A, (narrow, terms) = dense(X), compact(X)

    for made, expected in [(row_span(X, slice(4, 9)), A[4:9]), (with_data(X, -X.data), -A), (narrow, A[:, terms])]:
        made.check_format(full_check=True)
        np.testing.assert_array_equal(made.tocsc().toarray(), expected)
