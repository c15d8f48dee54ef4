"""Ordering and sampling documents in the same way in every process.

Processes merge the tail's segments at different moments, so at one revision they may number its documents differently.
Whatever depends on the order of documents takes them in the order of `listed`, which all processes share.
"""

import numpy as np

from clsi.arrays import sample_rows
from clsi.parallel import spans
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index import Snapshot
from clsi_server.strings import Strings

_BLOCK = 1 << 18


def listed(snapshot: Snapshot, documents: Mask) -> Ints:
    """The rows of a mask: the generation's in their order, and then the tail's by id."""
    return relisted(snapshot, np.flatnonzero(documents).astype(np.int32))


def relisted(snapshot: Snapshot, rows: Ints) -> Ints:
    """Ascending live rows, in the order of `listed`."""
    first = int(rows.searchsorted(np.int32(snapshot.generation.size)))
    ids = [segment.batch.ids.take(local) for segment, local, _ in snapshot.by_segment(rows[first:])]
    if len(ids) < 2:
        return rows
    return np.concatenate([rows[:first], rows[first:][Strings.concat(ids).unique()[1].argsort()]])


def sample(rows: Ints, size: int) -> Ints:
    """At most `size` of the rows, in their order: at random, but the same ones each time."""
    return rows[sample_rows(len(rows), size, np.random.default_rng(0))]


def sample_mask(documents: Mask, size: int) -> Ints:
    """The `sample` of a mask's ascending rows, without listing them all at once."""
    places = sample_rows(int(np.count_nonzero(documents)), size, np.random.default_rng(0))
    chosen, passed = np.empty(len(places), np.int32), 0
    for block in spans(len(documents), _BLOCK):
        rows = np.flatnonzero(documents[block])
        here = slice(*places.searchsorted([passed, passed + len(rows)]))
        chosen[here] = block.start + rows[places[here] - passed]
        passed += len(rows)
    return chosen


def vectors_of(snapshot: Snapshot, rows: Ints) -> Floats:
    """The unit vectors of rows in any order; zero for a document with no projection."""
    order = rows.argsort()
    vectors = np.empty((len(rows), snapshot.model.space.rank), np.float32)
    vectors[order] = snapshot.vectors(rows[order])
    return vectors


def with_vectors(snapshot: Snapshot, rows: Ints) -> tuple[Ints, Floats]:
    """Those of the rows that have a projection, and their vectors."""
    vectors = vectors_of(snapshot, rows)
    placed = vectors.any(axis=1)
    return rows[placed], vectors[placed]
