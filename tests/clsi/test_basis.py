import subprocess
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pickle import dumps, loads

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import clsi
from tests.matrices import assert_orthonormal, captured, spectrum, topical

pytestmark = pytest.mark.filterwarnings("error")


class Remote(Executor):
    """Tasks and results travel as pickles, and arrays arrive read-only, as on a cluster."""

    def submit(self, task, *arguments):
        def sent(value):
            buffers = []
            stream = dumps(value, 5, buffer_callback=buffers.append)
            return loads(stream, buffers=[bytes(buffer.raw()) for buffer in buffers])

        future = Future()
        future.set_result(sent(sent(task)(*sent(arguments))))
        return future


@st.composite
def awkward_matrices(draw):
    """Of low rank, with repeated and empty documents, and with documents and terms of very different sizes."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, m = (draw(st.sampled_from([1, 2, 3, 10, 60, 200])) for _ in range(2))
    inner = draw(st.sampled_from([0, 1, 2, 8, 200]))
    X = rng.standard_normal((n, inner)) @ (rng.random((inner, m)) * (rng.random((inner, m)) < 0.4))
    X = X[rng.integers(draw(st.integers(1, n)), size=n)] * (rng.random((n, 1)) < draw(st.sampled_from([0.5, 1])))
    spread = draw(st.sampled_from([0, 1, 4]))
    X *= 10 ** rng.uniform(-spread, spread, (n, 1)) * 10 ** rng.uniform(-spread, spread, m)
    return (X * 10.0 ** draw(st.sampled_from([-25, 0, 25]))).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    awkward_matrices(),
    st.sampled_from([1, 3, 20, 300]),
    st.sampled_from([1, 2, 8]),
    st.sampled_from([0, None]),
    st.sampled_from(["kmeans", "pddp"]),
)
def test_any_matrix_gets_an_orthonormal_basis_no_larger_than_its_rank(X, rank, clusters, refine, clustering):
    basis = clsi.fit_basis(X, rank, clusters, refine=refine, clustering=clustering)

    sigma = spectrum(X)
    assert_orthonormal(basis.Q, 1e-4)
    assert basis.Q.shape[1] <= min(rank, np.count_nonzero(sigma > 1e-7 * sigma[0]))
    np.testing.assert_allclose(
        basis.singular_values, np.linalg.norm(X @ basis.Q.astype(float), axis=0), 1e-3, 1e-3 * sigma[0]
    )
    if refine is None or clusters == 1 or rank == 300:
        assert captured(X, basis.Q) >= 0.98 * np.square(sigma[:rank]).sum()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(awkward_matrices(), st.floats(0, 1), st.sampled_from([1, 3, 20, 300]))
def test_any_update_keeps_the_basis_orthonormal_and_most_of_the_energy(X, share, rank):
    old = int(share * len(X))

    basis = clsi.update_basis(clsi.fit_basis(X[:old], rank, 2), X[old:], rank)

    sigma = spectrum(X)
    assert_orthonormal(basis.Q, 1e-4)
    assert basis.Q.shape[1] <= min(rank, np.count_nonzero(sigma > 1e-7 * sigma[0]))
    assert captured(X, basis.Q) >= 0.8 * np.square(sigma[:rank]).sum()


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (3, 0), (3, 4)])
def test_an_empty_matrix_has_an_empty_basis(shape):
    X = sparse.csr_array(shape, dtype=np.float32)
    rank = clsi.choose_rank(X)

    basis = clsi.fit_basis(X, rank, clsi.choose_clusters(X, rank))

    assert (basis.Q.shape, basis.clusters, clsi.project(X, basis.Q).shape) == ((shape[1], 0), 0, (shape[0], 0))


@pytest.mark.parametrize("refine", [0, None])
def test_rank_and_clusters_are_lowered_to_the_data(refine):
    three, identical = (
        clsi.fit_basis(np.eye(3), 100, 8, refine=refine),
        clsi.fit_basis(np.ones((900, 700)), 100, 8, refine=refine),
    )

    assert (three.Q.shape, three.clusters) == ((3, 3), 3)
    assert (identical.Q.shape, identical.clusters) == ((700, 1), 1)


def test_what_a_cluster_of_copies_cannot_give_goes_to_the_others():
    X = sparse.vstack([topical(40), np.full((40, 400), 3, np.float32)], format="csr")

    blocks = clsi.fit_blocks(X, np.arange(80) // 40, 10)

    assert [block.U.shape[1] for block in blocks] == [9, 1]


def crowd_and_ten_others(crowd_weight, other_weight):
    """200,000 documents of one term each: ten have terms of their own, and the rest share 20."""
    terms, weights = 10 + np.arange(200_000) % 20, np.full(200_000, crowd_weight, np.float32)
    terms[:10], weights[:10] = np.arange(10), other_weight
    return sparse.csr_array((weights, terms, np.arange(200_001)))


@pytest.mark.parametrize(("crowd_weight", "rank"), [(1, 30), (0, 10)])
def test_rare_documents_count_towards_the_rank(crowd_weight, rank):
    assert clsi.fit_basis(crowd_and_ten_others(crowd_weight, 1), 40, 2).Q.shape == (30, rank)


def test_the_sample_never_misses_a_document_that_outweighs_the_crowd():
    basis = clsi.fit_basis(crowd_and_ten_others(1, 1000), 12, 2)

    np.testing.assert_allclose(basis.singular_values, [1000] * 10 + [100] * 2, rtol=0.03)


@pytest.mark.parametrize("clusters", [3, np.arange(60_000) % 3], ids=["found", "given"])
def test_a_sampled_fit_is_near_the_optimum_and_labels_every_document(clusters):
    X = topical(60_000, 100, topics=12)
    best = np.linalg.eigvalsh((X.T @ X).toarray().astype(float))[::-1][:10]

    basis = clsi.fit_basis(X, 10, clusters)

    assert captured(X, basis.Q) > 0.99 * best.sum()
    np.testing.assert_allclose(basis.singular_values, np.sqrt(best), rtol=0.03)
    assert np.bincount(basis.clustering.labels).sum() == 60_000 and basis.clusters == 3


def test_each_refinement_captures_more():
    X = topical(1500, 2000, topics=60)

    energies = [captured(X, clsi.fit_basis(X, 20, 4, refine=refine).Q) for refine in (0, 1, 2, 8)]

    assert energies == sorted(set(energies))
    assert energies[-1] > 0.99 * np.square(spectrum(X)[:20]).sum()


def test_the_callers_labels_and_ranks_decide_the_basis():
    X = np.diag([9.0, 8, 7, 3, 2, 1])

    basis = clsi.fit_basis(X, 3, ["b", "b", "b", "a", "a", "a"], allocation=[2, 1], refine=0)

    np.testing.assert_allclose(basis.singular_values, [9, 3, 2], rtol=1e-6)
    assert basis.clustering.labels.tolist() == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("refine", [0, None])
def test_the_executor_and_blas_threads_change_no_bit(refine):
    X = topical(5000, 4500, topics=20)

    def fit(executor):
        basis = clsi.fit_basis(X, 40, 3, refine=refine, executor=executor)
        return basis.Q.tobytes(), clsi.project(X, basis.Q, executor).tobytes()

    expected = fit(None)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(5) as five, threadpool_limits(3):
        assert [fit(executor) == expected for executor in (one, five, Remote())] == [True] * 3
        assert {pool["num_threads"] for pool in threadpool_info()} == {3}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rank": 0}, "at least 1"),
        ({"refine": -1}, "refine"),
        ({"clustering": "ward"}, "'ward'"),
        ({"allocation": "fair"}, "'fair'"),
        ({"allocation": [1, 1]}, "sum to 3"),
        ({"allocation": [4, -1]}, "one rank for each cluster"),
        ({"clusters": [0, 1]}, "each of 5 documents"),
        ({"clusters": [0, 1, 2, 3, 4]}, "more than the rank"),
        ({"X": np.full((2, 2), np.nan)}, "NaN"),
        ({"X": np.full((2, 2), 1e300)}, "too large"),
        ({"X": np.ones(4)}, "shape"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        clsi.fit_basis(**{"X": np.eye(5), "rank": 3, "clusters": 2} | changes)


@pytest.mark.parametrize(
    ("n", "rank", "clusters"), [(1, 1, 1), (3, 3, 1), (100, 22, 1), (1400, 84, 3), (10**5, 128, 4)]
)
def test_automatic_rank_and_clusters_grow_with_the_collection(n, rank, clusters):
    X = sparse.eye_array(n)

    assert (clsi.choose_rank(X), clsi.choose_clusters(X, rank)) == (rank, clusters)


def test_the_functions_need_no_scikit_learn():
    code = "import sys, clsi, clsi.baselines; sys.exit('sklearn' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
