"""How far each hit is from the point that it was sorted by."""

from collections.abc import Sequence

import numpy as np

from clsi_server.arrays import Ints
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.answer import Hit
from clsi_server.search.filter.geo import EARTH_RADIUS
from clsi_server.search.results.sorting import SortKey, read_sort, standings


def add_distances(snapshot: Snapshot, hits: list[Hit], rows: Ints, sort: Sequence[str]) -> None:
    """Give each hit that has a point its metres from the sort's first point, if there is one."""
    if not hits or not (points := [key for key in sort if key.startswith("_geoPoint(")]):
        return
    (key,), order = read_sort(points[:1]), rows.argsort()
    squared_chords = standings(snapshot, rows[order], SortKey(key.field, False, key.origin))
    metres = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.minimum(squared_chords, 4)) / 2)
    for at, distance, has_point in zip(order, metres.round(2).tolist(), np.isfinite(squared_chords), strict=True):
        hits[at].distance = distance if has_point else None
