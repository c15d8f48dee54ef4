"""Each system's nDCG@10 on one judged collection, by the name of its column."""

import random
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pytrec_eval

from benchmarks.corpora import Judged, full_text
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Engine, Query
from benchmarks.engines.opensearch import OpenSearch
from benchmarks.relevance.keywords import GRAM_SIZES, UNSPACED, bm25_scores, grams, stems

DEPTH = 10
MODES = ("keyword", "semantic", "hybrid")
TAIL_SHARE = 0.1


def ndcg(judged: Judged, rankings: list[list[str]]) -> float:
    """trec_eval's ndcg_cut.10 of one ranking for each query. A query with no hits counts as 0."""
    # Positions stand in for scores, because trec_eval would reorder ties.
    run = {
        query: {document: float(-position) for position, document in enumerate(ranking)}
        for query, ranking in zip(judged.queries, rankings, strict=True)
        if ranking
    }
    results = pytrec_eval.RelevanceEvaluator(judged.judgments, {f"ndcg_cut.{DEPTH}"}).evaluate(run)
    return mean(results[query][f"ndcg_cut_{DEPTH}"] if query in run else 0.0 for query in judged.queries)


def ndcg_of_scores(judged: Judged, scores: np.ndarray) -> float:
    best = [[column for column in np.argsort(-row, kind="stable")[:DEPTH] if row[column] > 0] for row in scores]
    return ndcg(judged, [[judged.documents[column]["id"] for column in columns] for columns in best])


def ndcg_over_http(judged: Judged, engine: Engine, **parameters: str) -> float:
    return ndcg(judged, [engine.ids(engine.search(Query(text), **parameters)) for text in judged.queries.values()])


def keyword_baselines(judged: Judged, language: str) -> dict[str, float]:
    """BM25 over stems, and outside English over the n-gram sizes that do best on these very queries."""
    results = {}
    if language not in UNSPACED:
        results["BM25"] = ndcg_of_scores(judged, bm25_scores(judged, stems(language)))
    if language != "en":
        results["n-grams"] = max(ndcg_of_scores(judged, bm25_scores(judged, grams(sizes))) for sizes in GRAM_SIZES)
    return results


def minilm(judged: Judged, cache_folder: Path) -> dict[str, float]:
    """The model's cosine alone, and blended evenly with BM25 after scaling each query's scores to 0..1."""
    from benchmarks.relevance.minilm import embed  # needs the `peers` extra

    documents = embed([full_text(document) for document in judged.documents], cache_folder)
    cosines = embed(list(judged.queries.values()), cache_folder) @ documents.T
    blend = unit_range(cosines) + unit_range(bm25_scores(judged, stems("en")))
    return {"MiniLM": ndcg_of_scores(judged, cosines), "MiniLM + BM25": ndcg_of_scores(judged, blend)}


def unit_range(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min(axis=1, keepdims=True)) / np.ptp(scores, axis=1, keepdims=True).clip(1e-9)


def opensearch(judged: Judged, engine: OpenSearch, language: str) -> dict[str, float]:
    engine.create("judged", language)
    # Its mapping knows only `title` and `text`, which it indexes as one field.
    engine.load(engine.uploads([{"id": document["id"], "text": full_text(document)} for document in judged.documents]))
    results = {"OpenSearch": ndcg_over_http(judged, engine)}
    engine.drop()
    return results


def clsi(judged: Judged, engine: Clsi, settings: dict[str, Any]) -> dict[str, float]:
    engine.build("judged", judged.documents, **settings)
    results = {mode: ndcg_over_http(judged, engine, mode=mode) for mode in MODES}
    engine.drop()
    return results


def clsi_with_embedder(judged: Judged, engine: Clsi, settings: dict[str, Any]) -> dict[str, float]:
    engine.build("judged", judged.documents, **settings | {"embed": True})
    results = {"hybrid with `embed`": ndcg_over_http(judged, engine)}
    engine.drop()
    return results


def clsi_with_tail(judged: Judged, engine: Clsi, settings: dict[str, Any]) -> dict[str, float]:
    """The default mode when a random tenth of the documents came after the last rebuild."""
    documents = random.Random(0).sample(judged.documents, len(judged.documents))
    tail = round(TAIL_SHARE * len(documents))
    engine.build("judged", documents[tail:], **settings | {"auto_reindex": False})
    engine.load(engine.uploads(documents[:tail]))
    results = {f"hybrid, {TAIL_SHARE:.0%} tail": ndcg_over_http(judged, engine)}
    engine.expect(tail, "the tail", engine.stats()["pending"])
    engine.drop()
    return results
