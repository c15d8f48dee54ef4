"""Topics: spherical k-means on the documents' vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from clsi import spherical_kmeans
from clsi.arrays import unit_rows
from clsi.clustering import centres_of
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.explore.cells import Cells, fill_cells, select_cell, unknown_cells
from clsi_server.explore.sampling import sample, sample_mask, vectors_of, with_vectors
from clsi_server.explore.terms import distinctive_words
from clsi_server.index import Segment, Snapshot

LEARNT_FROM = 8000
COUNTED = 1_000_000
STARTS = 6

_ITERATIONS = 20
_WORDS_IN_LABEL = 3


@dataclass(frozen=True, eq=False)
class Division:
    """A k-means model. The documents' mean is subtracted first, since what they all share separates none."""

    mean: Floats
    centres: Floats
    seed: int
    fit: float
    _cells: WeakKeyDictionary[Segment, Cells] = field(default_factory=WeakKeyDictionary, init=False, repr=False)

    def assign(self, snapshot: Snapshot, rows: Ints) -> Cells:
        """Each row's nearest centre, or -1 if it has no projection."""
        wanted = np.zeros(snapshot.size, np.bool_)
        wanted[rows] = True
        self.place(snapshot, wanted)
        return np.concatenate([np.empty(0, np.int8), *map(self._cells_of, snapshot.segments)])[rows]

    def place(self, snapshot: Snapshot, wanted: Mask) -> None:
        """Find the cells of these rows now, for later calls to read."""
        for segment, rows in _segments_under(snapshot, wanted):
            self._fill(segment, wanted[rows])

    def in_cell(self, snapshot: Snapshot, among: Mask, cell: int) -> Mask:
        """The rows of `among` whose nearest centre is this one. The mask covers the snapshot, or its generation."""
        spend(len(among) // 4 + 10_000 * len(snapshot.segments))
        selected = np.empty(len(among), np.bool_)
        for segment, rows in _segments_under(snapshot, among):
            arguments = self._cells_of(segment), among[rows], cell, selected[rows]
            if not select_cell(*arguments):
                self._fill(segment, among[rows])
                select_cell(*arguments)
        return selected

    def _cells_of(self, segment: Segment) -> Cells:
        cells = self._cells.get(segment)
        return self._cells.setdefault(segment, unknown_cells(len(segment))) if cells is None else cells

    def _fill(self, segment: Segment, wanted: Mask) -> None:
        fill_cells(self._cells_of(segment), wanted, segment.vectors, self.centres, self.centres @ self.mean)


def _segments_under(snapshot: Snapshot, mask: Mask) -> Iterator[tuple[Segment, slice]]:
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        if start < len(mask):
            yield segment, slice(start, start + len(segment))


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


def divide(snapshot: Snapshot, teachers: Mask, count: int, seed: int | None = None) -> Division:
    """Learn at most `count` centres from these rows: from the start that a seed names, or the best of several."""
    spend(len(teachers) * 3)
    rows = sample_mask(teachers, LEARNT_FROM)
    spend(len(rows) * _ITERATIONS * (1000 + count * snapshot.model.space.rank))
    _, vectors = with_vectors(snapshot, rows)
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
