import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import clsi
from clsi.estimator import CLSI
from tests.matrices import assert_orthonormal, captured, dense, spectrum, topical

X = topical()


@pytest.mark.parametrize("model", [CLSI(), CLSI(2, 2, refine=0, clustering="pddp")], ids=repr)
def test_scikit_learns_own_checks_pass(model):
    check_estimator(model, on_skip=None)


def test_a_grid_search_over_a_pipeline_finds_the_rank_that_separates_the_topics():
    with ThreadPoolExecutor(2) as executor:
        pipeline = make_pipeline(TfidfTransformer(), CLSI(executor=executor), RidgeClassifier())
        search = GridSearchCV(pipeline, {"clsi__n_components": [1, 6]}, cv=2).fit(X, np.arange(300) % 6)

    assert search.best_params_ == {"clsi__n_components": 6} and search.best_score_ > 0.95
    assert search.best_estimator_["clsi"].executor is executor


def test_a_pickle_leaves_the_executor_behind_and_transforms_alike():
    with ThreadPoolExecutor(2) as executor:
        model = CLSI(8, executor=executor).fit(X)
        copy = pickle.loads(pickle.dumps(model))

        assert model.executor is executor and copy.executor is None
        np.testing.assert_array_equal(copy.transform(X), model.transform(X))


def test_fitted_attributes_describe_the_projection():
    model = CLSI(8, 3)
    Y = model.fit_transform(X)

    np.testing.assert_array_equal(model.components_, clsi.fit_basis(X, 8, 3).Q.T)
    np.testing.assert_allclose(Y, X @ model.components_.T, atol=1e-4)
    np.testing.assert_allclose(model.singular_values_, np.linalg.norm(Y, axis=0), rtol=1e-4)
    np.testing.assert_allclose(model.term_vectors(), model.components_.T * model.singular_values_, rtol=1e-5)
    share = np.square(Y).sum() / np.square(dense(X)).sum()
    assert model.score(X) == pytest.approx(share, 1e-4) and model.energy_ratio_.sum() == pytest.approx(share, 1e-4)
    assert (len(model.labels_), set(model.labels_), model.n_clusters_) == (300, {0, 1, 2}, 3)
    assert model.get_feature_names_out().tolist() == [f"clsi{i}" for i in range(8)]


@pytest.mark.parametrize("form", [dense, sparse.csc_matrix, sparse.coo_array, lambda X: dense(X).astype(int).tolist()])
def test_every_form_of_a_matrix_gives_the_same_vectors(form):
    np.testing.assert_array_equal(CLSI(5).fit_transform(form(X)), CLSI(5).fit_transform(X))


def test_a_rank_above_the_datas_is_lowered_and_inverts_exactly():
    low = dense(X)[np.arange(50) % 4]
    model = CLSI(100, 8).fit(low)

    assert model.n_components_ == 4
    np.testing.assert_allclose(model.inverse_transform(model.transform(low)), low, atol=1e-4)


def test_explicit_ranks_set_k_and_l_and_labels_replace_the_clustering():
    model = clone(CLSI(allocation=[2, 3], refine=0)).fit(X, labels=np.arange(300) % 2)

    assert (model.n_components_, model.n_clusters_) == (5, 2)
    np.testing.assert_array_equal(model.labels_, np.arange(300) % 2)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (sparse.csr_array([[1, np.nan]]), "NaN"),
        ([[1, np.inf]], "infinity"),
        ([[1, 1e300]], "too large"),
        (np.ones((0, 2)), "0 sample"),
        (np.ones((2, 0)), "0 feature"),
        (np.ones(2), "2D"),
        (np.ones((2, 2, 2)), "dim 3"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "transform", "partial_fit"])
def test_bad_input_is_named_and_leaves_the_model_as_it_was(method, bad, message):
    model = CLSI().fit(np.eye(2))

    with pytest.raises(ValueError, match=message):
        getattr(model, method)(bad)

    assert model.transform(np.eye(2)).shape == (2, 2)


def test_zeros_and_wrong_widths_are_named():
    model = CLSI(3).fit(X)

    with pytest.raises(ValueError, match="empty"):
        model.fit(np.zeros((3, 3)))
    with pytest.raises(ValueError, match="expecting 400 features"):
        model.transform(X[:, :9])
    with pytest.raises(ValueError, match="3 components"):
        model.inverse_transform(np.ones((2, 4)))


def test_partial_fit_learns_a_new_subject_in_new_terms():
    old, subject = topical(2000, 400, topics=10), 2 * topical(100, 200, topics=2, seed=1)
    everything = sparse.block_diag([old, subject], format="csr")
    model, fresh = CLSI(16).fit(old), CLSI(16).fit(everything)

    model.partial_fit(everything[2000:])

    assert_orthonormal(model.components_.T)
    assert (model.n_features_in_, len(model.labels_)) == (600, 2100)
    assert model.score(everything) > 0.99 * fresh.score(everything)
    assert model.score(everything[2000:]) > 0.99 * fresh.score(everything[2000:]) > 0.5
    assert model.energy_ratio_.sum() == pytest.approx(model.score(everything), rel=0.01)


@pytest.mark.parametrize("batch", [2, 100])
def test_a_stream_of_batches_ends_near_the_exact_svd(batch):
    model = CLSI(12)
    for start in range(0, 300, batch):
        model.partial_fit(X[start : start + batch])

    assert_orthonormal(model.components_.T, 1e-4)
    assert model.n_components_ == 12
    assert captured(X, model.components_.T) > 0.99 * np.square(spectrum(X)[:12]).sum()
