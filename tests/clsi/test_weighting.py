import itertools

import numpy as np
import pytest
from scipy import sparse

import clsi

SCHEMES = ["bm25", *map("".join, itertools.product("tblanr", "xefgnp", "xc"))]
F = np.array([[2, 1, 0, 0], [0, 3, 1, 0], [1, 0, 0, 0], [0, 0, 0, 5], [0, 0, 0, 0]], float)


def reference(F, scheme):
    n, held, df = len(F), F > 0, (F > 0).sum(axis=0)
    lengths = F.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        if scheme == "bm25":
            X = F * 2.2 / (F + 1.2 * (0.25 + 0.75 * lengths / lengths.mean())) * np.log(1 + (n - df + 0.5) / (df + 0.5))
        else:
            p = F / F.sum(axis=0)
            local = {
                "t": F,
                "b": held,
                "l": np.log2(1 + F),
                "a": 1 + np.log2(F),
                "n": (1 + F / F.max(axis=1, keepdims=True)) / 2,
                "r": F / lengths,
            }
            weight = {
                "x": 1,
                "e": 1 + np.nansum(p * np.log(p), axis=0) / np.log(n),
                "f": np.log2(n / df),
                "g": F.sum(axis=0) / df,
                "n": 1 / np.linalg.norm(F, axis=0),
                "p": np.log2((n - df) / df),
            }
            X = np.where(held, local[scheme[0]], 0) * weight[scheme[1]]
        return X if scheme.endswith("x") else np.nan_to_num(X / np.linalg.norm(X, axis=1, keepdims=True))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme_follows_its_formula(scheme):
    X = clsi.fit_weighting(F, scheme).documents(F)

    assert X.dtype == np.float32
    np.testing.assert_allclose(X.toarray(), reference(F, scheme), rtol=1e-5)


@pytest.mark.parametrize("scheme", [scheme for scheme in SCHEMES if scheme.endswith("x")])
def test_a_query_is_weighted_like_a_document(scheme):
    query = clsi.fit_weighting(F, scheme).query(np.array([0, 1], np.int32), np.array([2, 1], np.float32))

    np.testing.assert_allclose(query, reference(F, scheme)[0, :2], rtol=1e-5)


def test_a_bm25_query_is_count_times_idf():
    query = clsi.fit_weighting(F, "bm25").query(np.array([0, 3], np.int32), np.array([3, 1], np.float32))

    np.testing.assert_allclose(query, [3 * np.log(2.4), np.log(4)], rtol=1e-6)


@pytest.mark.parametrize("scheme", ["bm25", "lec", "tfx"])
def test_folded_in_documents_use_the_collections_weights(scheme):
    np.testing.assert_allclose(
        clsi.fit_weighting(F, scheme).documents(F[1:2]).toarray(), reference(F, scheme)[1:2], 1e-5
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "counts",
    [np.ones((0, 0)), np.ones((0, 3)), np.ones((3, 0)), np.zeros((2, 2)), np.ones((1, 1)), np.full((9, 2), 0.25)],
)
def test_every_count_gets_a_positive_weight_however_degenerate_the_collection(counts):
    for scheme in SCHEMES:
        weighting = clsi.fit_weighting(counts, scheme)
        X = weighting.documents(counts).toarray()

        assert np.isfinite(X).all() and np.isfinite(weighting.weights).all()
        np.testing.assert_array_equal(X > 0, counts > 0)
        assert len(weighting.query(np.zeros(0, np.int32), np.zeros(0, np.float32))) == 0


def test_stored_zeros_and_repeated_entries_count_as_their_sums():
    stored = sparse.csr_array(([1.0, 0, 1, 1], [0, 1, 0, 1], [0, 3, 4]), shape=(2, 2))

    np.testing.assert_allclose(clsi.fit_weighting(stored, "lfx").documents(stored).toarray(), [[np.log2(3), 0], [0, 1]])


@pytest.mark.parametrize(
    ("counts", "scheme", "message"),
    [(F, "tfidf", "unknown weighting 'tfidf'"), (-F, "lec", "negative"), (F * np.nan, "lec", "NaN")],
)
def test_bad_input_is_named(counts, scheme, message):
    with pytest.raises(ValueError, match=message):
        clsi.fit_weighting(counts, scheme)


@pytest.mark.parametrize(
    ("min_df", "max_df", "kept"),
    [
        (None, None, [1, 7, 50, 100]),
        (2, None, [7, 50, 100]),
        (0.07, 0.5, [7, 50]),
        (None, 1, [1]),
        (None, 1.0, [1, 7, 50, 100]),
    ],
)
def test_term_limits_are_counts_or_shares(min_df, max_df, kept):
    df = np.array([0, 1, 7, 50, 100])

    assert df[clsi.select_terms(np.arange(100)[:, None] < df, min_df, max_df)].tolist() == kept


def test_a_large_vocabulary_loses_the_terms_of_single_documents():
    counts = np.ones((2, 6000))
    counts[0, :500] = 0

    np.testing.assert_array_equal(clsi.select_terms(counts), np.arange(6000) >= 500)
