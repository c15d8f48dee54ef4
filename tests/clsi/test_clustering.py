import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import clsi
from tests.matrices import dense, topical


@pytest.mark.parametrize("form", [lambda X: X, lambda X: X.toarray()], ids=["sparse", "dense"])
def test_kmeans_ends_with_each_document_nearest_to_the_mean_direction_of_its_cluster(form):
    X = topical()
    found = clsi.spherical_kmeans(form(X), 5, np.random.default_rng(0), iterations=100)

    unit = dense(X) / np.linalg.norm(dense(X), axis=1, keepdims=True)
    sums = np.array([unit[found.labels == label].sum(axis=0) for label in range(5)])
    np.testing.assert_allclose(found.centres, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-5)
    np.testing.assert_array_equal(found.labels, (unit @ found.centres.T).argmax(axis=1))


def test_kmeans_on_a_sample_labels_every_document():
    X = topical()
    found = clsi.spherical_kmeans(X, 4, np.random.default_rng(0), sample=50)

    np.testing.assert_array_equal(found.labels, (X @ found.centres.T).argmax(axis=1))


def test_pddp_first_cuts_across_the_principal_direction():
    X = topical(topics=3)
    labels = clsi.pddp(X, 2, np.random.default_rng(0)).labels

    side = np.linalg.svd(dense(X) - dense(X).mean(axis=0), full_matrices=False)[0][:, 0] > 0
    np.testing.assert_array_equal(labels == labels[0], side == side[0])


def test_pddp_recovers_separate_topics():
    X = sparse.csr_array(np.repeat(np.diag([4, 3, 2, 1]), 5, axis=0).astype(np.float32))

    labels = clsi.pddp(X, 10, np.random.default_rng(0)).labels.reshape(4, 5)

    assert sorted(labels[:, 0]) == [0, 1, 2, 3] and (labels == labels[:, :1]).all()


@pytest.mark.parametrize("cluster", [clsi.spherical_kmeans, clsi.pddp])
@pytest.mark.parametrize("value", [0, 0.3])
def test_identical_documents_make_one_cluster(cluster, value):
    found = cluster(sparse.csr_array(np.full((20, 4), value, np.float32)), 5, np.random.default_rng(0))

    assert len(found.centres) == 1 and not found.labels.any()


@pytest.mark.parametrize(
    ("rule", "capacity", "ranks"),
    [
        ("energy", [99, 99, 99], [16, 4, 1]),
        ("norm", [99, 99, 99], [12, 6, 3]),
        ("equal", [99, 99, 99], [7, 7, 7]),
        ("energy", [6, 99, 99], [6, 12, 3]),
        ("energy", [2, 3, 4], [2, 3, 4]),
        ([1, 0, 20], [99, 99, 99], [1, 0, 20]),
        ([1, 0, 20], [99, 99, 5], [16, 0, 5]),
    ],
)
def test_rank_is_shared_by_the_rule_and_what_is_capped_passes_on(rule, capacity, ranks):
    assert clsi.allocate(np.array([16.0, 4, 1]), np.array(capacity), 21, rule).tolist() == ranks


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(1e-20, 1e20), st.integers(0, 30)), min_size=1, max_size=12),
    st.integers(0, 200),
    st.sampled_from(["energy", "norm", "equal"]),
)
def test_shares_sum_to_the_rank_within_each_capacity(clusters, rank, rule):
    energy, capacity = map(np.array, zip(*clusters, strict=True))

    ranks = clsi.allocate(energy, capacity, rank, rule)

    assert ranks.sum() == min(rank, capacity.sum())
    assert ((ranks >= 0) & (ranks <= capacity)).all()
