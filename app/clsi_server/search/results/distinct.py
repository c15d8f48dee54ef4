"""One match for each value of a field."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.results.sorting import Indices, read_sort, standings, value_groups

# `ufunc.at` holds the GIL, so it takes this many values at a time.
_GROUPED_AT_ONCE = 100_000


def distinct_rows(snapshot: Snapshot, rows: Ints, scores: Floats, field: str, sort: Sequence[str]) -> Indices:
    """Ascending indices of the rows that come first among those with their value, and of the rows with none.

    An array counts as its lowest item.
    """
    keys = read_sort(sort)
    groups = value_groups(snapshot, rows, field)
    spend(10 * len(rows))
    kept = groups < 0
    rivals = np.flatnonzero(~kept)
    if not len(rivals):
        return np.arange(len(rows))
    for key in keys:
        rivals = rivals[_lowest_in_group(groups[rivals], standings(snapshot, rows[rivals], scores[rivals], key))]
    rivals = rivals[_lowest_in_group(groups[rivals], -scores[rivals])]
    # A segment's rows are in id order, so ids need comparing only among the segments' first rows of one value.
    firsts = [rivals[part][_first_in_group(groups[rivals[part]])] for _, _, part in snapshot.by_segment(rows[rivals])]
    rivals = np.concatenate(firsts)
    kept[rivals] = True
    if len(firsts) > 1:
        spend(10 * len(rivals) + 2 * int(groups.max()))
        tied = rivals[np.bincount(groups[rivals])[groups[rivals]] > 1]
        spend(300 * len(tied))
        tied = tied[snapshot.best(rows[tied], scores[tied], len(tied))]
        kept[tied] = _first_in_group(groups[tied])
    return np.flatnonzero(kept)


def _lowest_in_group(groups: Ints, values: NDArray[np.number]) -> Mask:
    spend(35 * len(groups))
    lowest = np.empty(groups.max(initial=0) + 1, values.dtype)
    lowest[groups] = values
    for at in range(0, len(groups), _GROUPED_AT_ONCE):
        np.minimum.at(lowest, groups[at : at + _GROUPED_AT_ONCE], values[at : at + _GROUPED_AT_ONCE])
    is_lowest: Mask = values == lowest[groups]
    return is_lowest


def _first_in_group(groups: Ints) -> Mask:
    return _lowest_in_group(groups, np.arange(len(groups)))
