"""What the rank k and the number of clusters l do to the plain cosine's nDCG@10, on folders in BEIR layout.

Documents are weighted as the service does it by default: `bm25`, with titles counted twice.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np

import clsi
from benchmarks.corpora import Judged, read_judged
from benchmarks.matrices import Sparse, count_judged, weigh
from benchmarks.relevance.systems import ndcg_of_scores
from benchmarks.tables import markdown_table

Choice = Callable[[Sparse], tuple[int, int]]

RELEVANT_A_QUERY = 8


def with_rank(rank: Callable[[Sparse], float]) -> Choice:
    return lambda X: (round(rank(X)), clsi.choose_clusters(X, round(rank(X))))


CHOICES: dict[str, Choice] = {
    "auto": with_rank(clsi.choose_rank),
    **{f"k = {c}√n": with_rank(lambda X, c=c: c * math.sqrt(X.shape[0])) for c in (1, 4)},
    **{f"k = {k}": with_rank(lambda _, k=k: k) for k in (32, 128, 256)},
    **{f"auto k, l = {l}": lambda X, l=l: (clsi.choose_rank(X), l) for l in (1, 16)},
}


def small_collection(judged: Judged, size: int, rng: np.random.Generator) -> Judged:
    """A few of the relevant documents of random queries, `size` in all: a small collection on several subjects."""
    chosen: dict[str, None] = {}
    queries = {}
    for query in rng.permutation(list(judged.queries)).tolist():
        if len(chosen) < size:
            chosen |= dict.fromkeys(rng.permutation(list(judged.judgments[query]))[:RELEVANT_A_QUERY].tolist())
            queries[query] = judged.queries[query]
    judgments = {query: {d: grade for d, grade in judged.judgments[query].items() if d in chosen} for query in queries}
    documents = [document for document in judged.documents if document["id"] in chosen]
    return replace(judged, documents=documents, queries=queries, judgments=judgments)


def measure(judged: Judged, seeds: range) -> dict[str, list[float]]:
    X, queries = weigh(*count_judged(judged, title_weight=2), "bm25")

    def ndcg(choice: Choice, seed: int) -> float:
        Q = clsi.fit_basis(X, *choice(X), seed=seed).Q
        return ndcg_of_scores(judged, clsi.Approximation.onto(X, Q).scores(queries))

    return {name: [ndcg(choice, seed) for seed in seeds] for name, choice in CHOICES.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rank", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="runs to average (default: 3)")
    parser.add_argument("--size", type=int, help="cut each collection down to about this many documents, anew each run")
    arguments = parser.parse_args()
    columns = {}
    for judged in map(read_judged, arguments.folders):
        if arguments.size is None:
            runs = [measure(judged, range(arguments.seeds))]
        else:
            samples = (
                small_collection(judged, arguments.size, np.random.default_rng(s)) for s in range(arguments.seeds)
            )
            runs = [measure(sample, range(1)) for sample in samples]
        columns[judged.name] = {name: mean(value for run in runs for value in run[name]) for name in CHOICES}
    rows = [[column[name] for column in columns.values()] for name in CHOICES]
    cells = [[name, *(f"{value:.3f}" for value in (*row, mean(row)))] for name, row in zip(CHOICES, rows, strict=True)]
    print(markdown_table(["choice", *columns, "mean"], cells))


if __name__ == "__main__":
    main()
