"""Cosines in the latent space, across a snapshot's segments."""

from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask, joined
from clsi_server.index import Snapshot
from clsi_server.search.postings import rows_of

# With this few documents to choose from, scanning them all costs no more than choosing lists.
_FEW = 2000


@dataclass(slots=True)
class Scanned:
    rows: Ints  # in no order
    cosines: Floats
    complete: bool  # no allowed vector went unscanned


def scan(snapshot: Snapshot, vector: Floats, allowed: Mask, floor: float, probes: int | None) -> Scanned:
    """The allowed documents with a cosine above the floor, from about `probes` lists, or from all if None.

    A filter thins the lists out, so more of them are read. The scan stops by the number of vectors that passed,
    so it reaches them however far from the query they lie.
    """
    lists = snapshot.model.centres.nearness(vector)
    share = 1.0 if probes is None else min(probes / len(lists), 1.0)
    rows, cosines, complete = [], [], True
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        size = len(segment)
        mask = allowed[start : start + size]
        passing = size if allowed is snapshot.live else int(np.count_nonzero(mask))
        wanted = max(round(share * (passing * size) ** 0.5), _FEW if passing <= _FEW else 0)
        if wanted >= passing and len(lists) > 1:
            found = rows_of(mask, passing)
            scores = segment.vectors.cosines(vector, found)
            found, scores = found[scores > floor], scores[scores > floor]
        else:
            least = round(share * len(lists))
            found, scores = segment.vectors.scan(
                vector, lists, mask, floor=floor, least_lists=least, least_vectors=wanted
            )
            complete &= wanted >= passing
        rows.append(found + start if start else found)
        cosines.append(scores)
    return Scanned(joined(rows), joined(cosines), complete)


def cosines_of(snapshot: Snapshot, vector: Floats, rows: Ints) -> Floats:
    """The cosines of rows in any order; 0 for a document with no projection."""
    if len(snapshot.segments) == 1:
        return snapshot.segments[0].vectors.cosines(vector, rows)
    order = rows.argsort()
    cosines = np.empty(len(rows), np.float32)
    for segment, local, where in snapshot.by_segment(rows[order]):
        cosines[order[where]] = segment.vectors.cosines(vector, local)
    return cosines
