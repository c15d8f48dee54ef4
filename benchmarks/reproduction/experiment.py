"""The paper's methods on one judged collection."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.corpora import read_judged
from benchmarks.matrices import Sparse, count_judged, weigh
from benchmarks.reproduction.paper import COLLECTIONS, METHODS
from clsi import Approximation
from clsi.baselines import approximate
from clsi.parallel import SERIAL

UNCLUSTERED = {"svd", "spqr", "scra"}


class Result(NamedTuple):
    error: float
    seconds: float
    precision: float


class Experiment:
    """A collection's matrix and queries. Results are kept, because the figures and tables share them."""

    def __init__(self, judged_folder: Path, name: str, runs: int) -> None:
        scheme, split = COLLECTIONS[name]
        judged = read_judged(judged_folder / name, split)
        self.X, self.queries = weigh(*count_judged(judged), scheme, min_df=2)
        ids = [document["id"] for document in judged.documents]
        self.relevant = np.array([np.isin(ids, list(judged.judgments[query])) for query in judged.queries])
        self._runs = runs
        self._results: dict[tuple[str, int], Result] = {}

    def result(self, name: str, rank: int) -> Result:
        """The mean over the runs."""
        if (name, rank) not in self._results:
            runs = [
                (found.error(self.X), seconds, eleven_point_precision(found.scores(self.queries), self.relevant))
                for found, seconds in timed_runs(self.X, name, rank, self._runs)
            ]
            self._results[name, rank] = Result(*np.mean(runs, axis=0))
        return self._results[name, rank]


def timed_runs(X: Sparse, name: str, rank: int, runs: int) -> Iterator[tuple[Approximation, float]]:
    """Each run's approximation and processor time, on one thread. A method that does not cluster runs once."""
    method, clusters = METHODS[name]
    for seed in range(1 if method in UNCLUSTERED else runs):
        start = time.thread_time()
        found = approximate(X, method, rank, clusters, seed=seed, executor=SERIAL)
        yield found, time.thread_time() - start


def eleven_point_precision(scores: np.ndarray, relevant: np.ndarray) -> float:
    """The mean, over queries and recalls of 0, 0.1 … 1, of the best precision at that recall or more."""
    found = np.take_along_axis(relevant, np.argsort(-scores, axis=1), axis=1).cumsum(axis=1)
    precision = found / np.arange(1, found.shape[1] + 1)
    interpolated = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    needed = -(-np.arange(11) * found[:, -1:] // 10)
    return float(np.mean([best[np.searchsorted(f, n)] for best, f, n in zip(interpolated, found, needed, strict=True)]))
