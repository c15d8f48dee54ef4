"""Retrieval quality on the public collections."""

from functools import cache

import numpy as np
import pytest
import pytrec_eval

import clsi
from benchmarks.corpora import read_judged
from benchmarks.matrices import count_judged, weigh
from benchmarks.relevance.systems import ndcg_of_scores
from benchmarks.reproduction.experiment import Experiment, eleven_point_precision
from benchmarks.reproduction.paper import COLLECTIONS, TABLE_3
from tests.shared_data import shared


@cache
def experiment(collection):
    return Experiment(shared("judged"), collection, runs=2)


@pytest.mark.parametrize("collection", COLLECTIONS)
@pytest.mark.parametrize("method", [name for name in TABLE_3 if name not in ("SPQR", "SCRA", "BSVD")])
def test_precision_at_the_papers_rank_is_at_most_two_points_below_its_table_3(collection, method):
    printed, printed_rank = TABLE_3[method][list(COLLECTIONS).index(collection)]

    assert experiment(collection).result(method, printed_rank).precision >= printed - 0.02


@pytest.mark.parametrize(("collection", "least"), [("med", 0.75), ("cran", 0.41)])
def test_default_choices_rank_well_whatever_the_seed(collection, least):
    judged = read_judged(shared(f"judged/{collection}"))
    X, queries = weigh(*count_judged(judged, title_weight=2), "bm25")
    rank = clsi.choose_rank(X)

    for seed in range(5):
        Q = clsi.fit_basis(X, rank, clsi.choose_clusters(X, rank), seed=seed).Q
        assert ndcg_of_scores(judged, clsi.Approximation.onto(X, Q).scores(queries)) >= least


def test_eleven_point_precision_agrees_with_trec_eval():
    rng = np.random.default_rng(0)
    relevant = np.arange(200) < np.array([[1], [5], [10], [40]])
    scores = rng.random((4, 200)) + 0.3 * relevant

    def by_id(values):
        return {
            str(query): dict(zip(map(str, range(200)), row, strict=True)) for query, row in enumerate(values.tolist())
        }

    results = pytrec_eval.RelevanceEvaluator(by_id(relevant.astype(int)), {"11pt_avg"}).evaluate(by_id(scores))

    assert eleven_point_precision(scores, relevant) == pytest.approx(np.mean([r["11pt_avg"] for r in results.values()]))
