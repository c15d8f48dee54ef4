"""Topics: spherical k-means on the documents' vectors."""

from dataclasses import dataclass

import numpy as np

from clsi import spherical_kmeans
from clsi.arrays import unit_rows
from clsi.clustering import centres_of
from clsi.parallel import spans
from clsi_server.arrays import Floats, Ints
from clsi_server.budget import spend
from clsi_server.explore.sampling import sample, vectors_of, with_vectors
from clsi_server.explore.terms import distinctive_words
from clsi_server.index import Snapshot

LEARNT_FROM = 8000
COUNTED = 1_000_000
STARTS = 6

_ITERATIONS = 20
_BLOCK = 2048
_WORDS_IN_LABEL = 3


@dataclass(frozen=True, eq=False)
class Division:
    """A k-means model. The documents' mean is subtracted first, since what they all share separates none."""

    mean: Floats
    centres: Floats
    seed: int
    fit: float

    def assign(self, snapshot: Snapshot, rows: Ints) -> Ints:
        """Each row's nearest centre, or -1 if it has no projection."""
        cells, shift = np.empty(len(rows), np.int32), self.centres @ self.mean
        for block in spans(len(rows), _BLOCK):
            spend(_BLOCK * (1000 + self.centres.size))
            vectors = vectors_of(snapshot, rows[block])
            placed = np.einsum("ij,ij->i", vectors, vectors) > 0
            cells[block] = np.where(placed, (vectors @ self.centres.T - shift).argmax(axis=1), -1)
        return cells


@dataclass(frozen=True, eq=False)
class TopicSummary:
    """A topic, with the live documents that are nearest to its centre."""

    cell: int
    size: int
    terms: list[str]
    centre: Floats  # the unit mean of its documents' vectors
    typical: Ints  # rows, the nearest to the centre first
    cosines: Floats  # of those rows with the centre

    @property
    def label(self) -> str:
        """The first few terms. Codes such as G6 come last, since words tell a reader more."""
        words = sorted(self.terms, key=lambda term: any(map(str.isdigit, term)))
        return ", ".join(words[:_WORDS_IN_LABEL]) or "(no words)"


def divide(snapshot: Snapshot, rows: Ints, count: int, seed: int | None = None) -> Division:
    """Learn at most `count` centres from the rows: from the start that a seed names, or the best of several."""
    spend(len(rows) * 10 + min(len(rows), LEARNT_FROM) * _ITERATIONS * (1000 + count * snapshot.model.space.rank))
    _, vectors = with_vectors(snapshot, sample(rows, LEARNT_FROM))
    if not len(vectors):
        origin = np.zeros((1, snapshot.model.space.rank), np.float32)
        return Division(origin[0], origin, 0, 0)
    mean = vectors.mean(axis=0)
    units = unit_rows(vectors - mean)

    def start(seed: int) -> Division:
        found = spherical_kmeans(units, count, np.random.default_rng(seed), iterations=_ITERATIONS)
        return Division(mean, found.centres, seed, float(np.vdot(units, found.centres[found.labels])))

    return max(map(start, range(STARTS) if seed is None else [seed]), key=lambda division: division.fit)


def summarise_topics(snapshot: Snapshot, division: Division, rows: Ints, examples: int) -> list[TopicSummary]:
    """The topics that some of the rows fall in, largest first. Past `COUNTED` rows, sizes are estimates."""
    counted = sample(rows, COUNTED)
    cells = division.assign(snapshot, counted)
    members = {cell: counted[cells == cell] for cell in np.unique(cells[cells >= 0]).tolist()}
    found = []
    for (cell, own), terms in zip(members.items(), distinctive_words(snapshot, list(members.values())), strict=True):
        seen = sample(own, 4 * LEARNT_FROM // len(members))
        vectors = vectors_of(snapshot, seen)
        centre = centres_of(vectors, np.zeros(len(seen), np.int32), 1)[0]
        cosines = np.einsum("ij,j->i", vectors, centre).clip(-1, 1)
        best, size = snapshot.best(seen, cosines, examples), round(len(own) * len(rows) / len(counted))
        found.append(TopicSummary(cell, size, terms, centre, seen[best], cosines[best]))
    return sorted(found, key=lambda topic: -topic.size)
