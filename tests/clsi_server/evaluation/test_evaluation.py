"""POST /admin/evaluate and /admin/tune."""

import numpy as np
import pytest
import pytrec_eval

from clsi_server.evaluation.tuning import cross_validate
from tests.indexes import topical_documents

TREC_NAMES = {
    "ndcg@10": "ndcg_cut_10",
    "map": "map",
    "mrr": "recip_rank",
    "recall@100": "recall_100",
    "precision_11pt": "11pt_avg",
}
DOCUMENTS = topical_documents(400)


@pytest.fixture
def loaded(client):
    client.post("/documents", json=[{"id": key} | document for key, document in DOCUMENTS.items()])
    client.post("/admin/reindex", params={"wait": True})
    return client


def judgments():
    """A query is one rare word of a topic, and a document is as relevant as it is full of that topic."""
    queries, qrels = {}, {}
    for topic in range(12):
        counts = {key: document["text"].count(f"t{topic}w") for key, document in DOCUMENTS.items()}
        queries[f"q{topic}"] = f"t{topic}w30"
        qrels[f"q{topic}"] = {key: min(count // 4, 3) for key, count in counts.items() if count}
    return {"queries": queries, "qrels": qrels}


def test_every_metric_agrees_with_trec_eval(loaded):
    body = judgments()
    body["queries"] |= {"no hits": "zzzzzz", "none relevant": "t1w0", "wide": "t1w0 t2w0 t3w0 t4w0 t5w0"}
    body["qrels"] |= {"no hits": {"d1": 1}, "none relevant": {"d1": 0}, "wide": body["qrels"]["q5"] | {"gone": 2}}
    body["qrels"]["q0"]["d0"] = -1

    modes = loaded.post("/admin/evaluate", json=body).json()["modes"]

    assert set(modes) == {"hybrid", "semantic", "keyword"}
    for mode, metrics in modes.items():
        run = {}
        for query, q in body["queries"].items():
            hits = loaded.get("/search", params={"q": q, "mode": mode, "limit": 1000}).json()["hits"]
            run[query] = {hit["id"]: float(-position) for position, hit in enumerate(hits)}
        referee = pytrec_eval.RelevanceEvaluator(body["qrels"], set(TREC_NAMES.values()))
        results = referee.evaluate({query: hits for query, hits in run.items() if hits}).values()
        expected = {ours: sum(each[theirs] for each in results) / len(run) for ours, theirs in TREC_NAMES.items()}
        assert metrics == pytest.approx(expected)


def test_judged_queries_are_prose_and_unusable_judgments_are_reported(client):
    client.post("/documents", json=[{"id": 1, "text": "cats nap"}, {"id": 2, "text": "dogs bark"}])
    queries = {"a": '"nap cats" -cats', "lonely": "dogs"}

    answer = client.post("/admin/evaluate", json={"queries": queries, "qrels": {"a": {1: 1, 9: 1}, "b": {2: 1}}}).json()

    assert answer["modes"]["keyword"]["mrr"] == 1
    assert answer["modes"]["keyword"]["recall@100"] == 0.5
    reported = [answer[key] for key in ("queries", "unknown_queries", "unjudged_queries", "unknown_documents")]
    assert reported == [1, ["b"], ["lonely"], ["9"]]


@pytest.mark.parametrize("route", ["/admin/evaluate", "/admin/tune"])
@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"queries": {"a": "x"}, "qrels": {"b": {"1": 1}}}, "same query ids"),
        ({"queries": {"a": "x"}, "qrels": {"a": {"1": "high"}}}, "qrels"),
        ({"queries": {"long": "x" * 10_001}, "qrels": {"long": {"1": 1}}}, "'long'"),
        ({"queries": {"a": "x"}}, "qrels"),
    ],
)
def test_judgments_that_cannot_be_used_are_refused(client, route, body, named):
    client.post("/documents", json={"id": 1, "text": "x"})

    response = client.post(route, json=body)

    assert 400 <= response.status_code < 500
    assert named in response.json()["error"]["message"]


def test_tuning_proposes_settings_that_score_as_it_says_and_changes_nothing(client):
    # A word with digits is a code, which has no neighbours by meaning.
    letters, body = str.maketrans("0123456789", "bcfghjkpqx"), judgments()
    body["queries"] = {key: q.translate(letters) for key, q in body["queries"].items()}
    client.post("/documents", json=[{"id": key, "text": d["text"].translate(letters)} for key, d in DOCUMENTS.items()])
    before = client.patch("/settings", json={"semantic_weight": 0.0}).json()
    client.post("/admin/reindex", params={"wait": True})

    result = client.post("/admin/tune", params={"wait": True}, json=body).json()["result"]

    def ndcg():
        return client.post("/admin/evaluate", json=body).json()["modes"]["hybrid"]["ndcg@10"]

    assert client.get("/settings").json() == before
    assert ndcg() == pytest.approx(result["current"])
    assert result["gain"] > 2 * result["standard_error"] > 0
    client.patch("/settings", json=result["settings"])
    client.post("/admin/reindex", params={"wait": True})
    assert ndcg() == pytest.approx(result["best"])


def test_cross_validation_finds_no_gain_in_noise():
    scores = np.random.default_rng(0).random((100, 200))

    assert scores.mean(axis=1).max() > 0.54 > cross_validate(scores).mean()
