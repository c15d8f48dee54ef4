"""`fit_transform` of CLSI beside scikit-learn's TruncatedSVD, gensim's LsiModel and the exact SVD, at defaults.

The matrix is the TF-IDF of a folder of paragraphs, or of a folder in BEIR layout. Energy is the share of ‖A‖² that
a basis captures, relative to the exact SVD's where that runs, and otherwise to TruncatedSVD's.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import svds
from sklearn.decomposition import TruncatedSVD

from benchmarks.matrices import count_words, energy_share, read_texts, tfidf
from benchmarks.tables import figure, markdown_table
from clsi.estimator import CLSI

# A method fits a basis, projects every document, and returns the basis.
Method = Callable[[csr_matrix, int], np.ndarray]

REPEAT_FOR_SECONDS = 2
MOST_RUNS = 9


def transformer(make: Callable[[int], CLSI | TruncatedSVD]) -> Method:
    def method(X: csr_matrix, rank: int) -> np.ndarray:
        model = make(rank)
        model.fit_transform(X)
        return model.components_.T

    return method


def gensim(X: csr_matrix, rank: int) -> np.ndarray:
    """Given the sparse matrix whole and projected by scipy, which spares gensim its loops over documents."""
    from gensim.models import LsiModel  # needs the `peers` extra

    model = LsiModel(X.T, num_topics=rank, id2word=dict.fromkeys(range(X.shape[1]), ""), random_seed=0)
    X @ model.projection.u
    return model.projection.u


def arpack(X: csr_matrix, rank: int) -> np.ndarray:
    return svds(X, rank, rng=0)[2].T


METHODS: dict[str, Method] = {
    "clsi": transformer(CLSI),
    "clsi-l1": transformer(lambda rank: CLSI(rank, 1)),
    "clsi-paper": transformer(lambda rank: CLSI(rank, refine=0)),
    "sklearn": transformer(lambda rank: TruncatedSVD(rank, random_state=0)),
    "gensim": gensim,
    "arpack": arpack,
}


def timed(method: Method, X: csr_matrix, rank: int) -> tuple[float, float]:
    """The median seconds of as many runs as fit in two seconds, and the energy share."""
    seconds: list[float] = []
    while sum(seconds) < REPEAT_FOR_SECONDS and len(seconds) < MOST_RUNS:
        given = X.copy()  # scipy sorts a matrix in place, which would spare the next method that work
        start = time.perf_counter()
        Q = method(given, rank)
        seconds.append(time.perf_counter() - start)
    return median(seconds), energy_share(X, Q)


def compare(X: csr_matrix, rank: int, names: list[str]) -> list[list[str]]:
    results = {name: timed(METHODS[name], X, rank) for name in dict.fromkeys(["clsi", "sklearn", *names])}
    reference = results.get("arpack", results["sklearn"])[1]
    case = [f"{X.shape[0]:,} × {X.shape[1]:,}", str(rank)]
    return [
        [*case, name, figure(seconds), figure(seconds / results["clsi"][0]), f"{energy / reference:.1%}"]
        for name, (seconds, energy) in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.factorisation", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", type=int, nargs="+", help="how many to take (default: all)")
    parser.add_argument("--ranks", type=int, nargs="+", default=[128])
    parser.add_argument("--also", nargs="+", choices=METHODS, default=[], help="methods beside clsi and sklearn")
    arguments = parser.parse_args()
    counts = count_words(read_texts(arguments.folder, max(arguments.documents) if arguments.documents else None))
    # Imports and compiled kernels load once a process, and are not timed.
    for name in ["clsi", "sklearn", *arguments.also]:
        METHODS[name](tfidf(counts[:500]), 4)
    sizes = arguments.documents or [counts.shape[0]]
    rows = [row for n in sizes for rank in arguments.ranks for row in compare(tfidf(counts[:n]), rank, arguments.also)]
    print(markdown_table(["documents × terms", "k", "method", "seconds", "× clsi's", "energy"], rows))


if __name__ == "__main__":
    main()
