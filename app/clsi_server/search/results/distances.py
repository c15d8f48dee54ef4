"""How far each hit is from the point that it was sorted by."""

import math
from collections.abc import Sequence

import numpy as np

from clsi_server.arrays import Ints
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.answer import Hit
from clsi_server.search.filter.geo import EARTH_RADIUS
from clsi_server.search.results.sorting import read_sort, remoteness


def add_distances(snapshot: Snapshot, hits: list[Hit], rows: Ints, sort: Sequence[str]) -> None:
    """Give each hit that has a point its metres from the sort's first point, if there is one."""
    origin = next((key.origin for key in read_sort(sort) if key.origin), None)
    if not hits or origin is None:
        return
    order = rows.argsort()
    chords = np.sqrt(remoteness(snapshot, rows[order], origin))
    metres = 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1))
    for at, distance in zip(order.tolist(), metres.round(2).tolist(), strict=True):
        hits[at].distance = None if math.isnan(distance) else distance
