"""Ways to add documents to a fitted basis, in time and energy relative to a fresh fit of them all.

Random new documents are the easy case, since the old basis already suits them. `--subject` takes them from another
corpus instead. Either way the terms that only they hold are new columns.
"""

import argparse
import copy
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import clsi
from benchmarks.matrices import Sparse, count_words, energy_share, read_texts, tfidf
from benchmarks.tables import figure, markdown_table
from clsi.estimator import CLSI
from clsi.svd import ritz

RUNS = 3
CLUSTER_STEPS = 3


def cluster_refit(model: CLSI, X: Sparse, old: int) -> Callable[[], np.ndarray]:
    """The alternative to `partial_fit`: keep every document, and redo the SVDs of the clusters that gained some."""
    centres = np.pad(model.basis_.clustering.centres, ((0, 0), (0, X.shape[1] - model.n_features_in_)))
    blocks = clsi.fit_blocks(X[:old], model.labels_, model.n_components_, steps=CLUSTER_STEPS)

    def refit() -> np.ndarray:
        joined = clsi.nearest_centres(X[old:], centres)
        labels, touched = np.concatenate([model.labels_, joined]), np.unique(joined)
        rows = np.isin(labels, touched)
        ranks = [blocks[i].U.shape[1] for i in touched]
        fresh = clsi.fit_blocks(X[rows], np.searchsorted(touched, labels[rows]), sum(ranks), ranks, steps=CLUSTER_STEPS)
        kept = [block for i, block in enumerate(blocks) if i not in touched]
        return ritz(X, clsi.side_by_side([*kept, *fresh], X.shape[1]), model.n_components_)[0]

    return refit


def compare(X: Sparse, old: int, rank: int) -> list[list[str]]:
    seen = X[:old].count_nonzero(axis=0) > 0
    X = X[:, np.argsort(~seen, kind="stable")]
    new = X[old:]
    model = CLSI(rank).fit(X[:old, : seen.sum()])
    ways: dict[str, Callable[[], np.ndarray]] = {
        "fresh fit": lambda: CLSI(rank).fit(X).components_.T,
        "fold in": lambda: np.pad(model.components_.T, ((0, (~seen).sum()), (0, 0))),
        "refit touched clusters": cluster_refit(model, X, old),
        "block update (`partial_fit`)": lambda: copy.copy(model).partial_fit(new).components_.T,
    }
    results = {}
    for name, way in ways.items():
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            Q = way()
            seconds.append(time.perf_counter() - start)
        results[name] = np.array([median(seconds), energy_share(X, Q), energy_share(new, Q)])
    return [
        [name, figure(values[0]), *(f"{share:.1%}" for share in values / results["fresh fit"])]
        for name, values in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.updating", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", type=int, help="how many to take (default: all)")
    parser.add_argument("--share", type=float, default=0.01, help="the share of them that is new (default: 0.01)")
    parser.add_argument("--subject", type=Path, help="a folder for the new documents to come from")
    parser.add_argument("--rank", type=int, default=128)
    arguments = parser.parse_args()
    texts = read_texts(arguments.folder, arguments.documents)
    old = round(len(texts) * (1 - arguments.share))
    if arguments.subject:
        texts[old:] = read_texts(arguments.subject, len(texts) - old)
    print(f"{old:,} documents and {len(texts) - old:,} new ones")
    rows = compare(Sparse(tfidf(count_words(texts))), old, arguments.rank)
    print(markdown_table(["way", "seconds", "time", "energy", "energy of the new documents"], rows))


if __name__ == "__main__":
    main()
