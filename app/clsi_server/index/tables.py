"""Merging and slicing sorted tables of strings."""

from collections.abc import Sequence

import numpy as np

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import wide
from clsi_server.arrays import Ints, Offsets, offsets_of
from clsi_server.strings import Strings, Table, append_bytes, compare, head


def merge_sorted(tables: Sequence[Strings]) -> tuple[Strings, Ints]:
    """What `Strings.concat(tables).unique()` gives, for sorted tables, reading each once from start to end."""
    joined = Strings.concat(tables)
    starts = offsets_of(np.array([len(table) for table in tables], np.int64))
    merged = Table(np.empty_like(joined.data), np.zeros(len(joined) + 1, np.int32))
    ids = np.empty(len(joined), np.int32)
    count = merge_runs(joined.table, starts, merged, ids)
    return Strings(merged.data[: merged.offsets[count]], merged.offsets[: count + 1]), ids


def between(table: Strings, first: int, last: int) -> Strings:
    """The strings from `first` up to `last`, whose bytes are not copied."""
    offsets = table.offsets[first : last + 1]
    return Strings(table.data[offsets[0] : offsets[-1]], offsets - offsets[0])


@leaf
def _compare_alike(table: Table, i: int, j: int) -> int:
    """`compare` for strings whose 16-byte prefixes are equal, once padded with zeros."""
    data, offsets = table
    left, right = offsets[i + 1] - offsets[i], offsets[j + 1] - offsets[j]
    return int(left - right) if min(left, right) <= 16 else compare(data, offsets, i, data, offsets, j)


@kernel
def merge_runs(joined: Table, starts: Offsets, merged: Table, ids: Ints) -> int:
    """A k-way merge by a loser tree, which compares 16-byte prefixes first. Returns the number of distinct strings."""
    (data, offsets), (out, out_offsets) = joined, merged
    tables = len(starts) - 1
    following = np.empty(tables, np.int64)
    high, low = np.empty(tables, np.uint64), np.empty(tables, np.uint64)
    losers = np.full(tables + 1, -1, np.int64)
    count, winner, last = 0, 0, 0
    last_high = last_low = np.uint64(0)
    for turn in range(tables + len(ids)):
        if turn < tables:  # each table first enters the tournament
            winner = turn
            following[winner] = starts[winner]
        else:
            i = following[winner]
            size = offsets[i + 1] - offsets[i]
            same = count > 0 and high[winner] == last_high and low[winner] == last_low
            if not (same and _compare_alike(joined, i, last) == 0):
                append_bytes(data, wide(offsets[i]), out, wide(out_offsets[count]), size)
                out_offsets[count + 1] = out_offsets[count] + size
                count, last, last_high, last_low = count + 1, i, high[winner], low[winner]
            ids[i] = count - 1
            following[winner] = i + 1
        i = following[winner]
        if i < starts[winner + 1]:
            high[winner] = head(data, offsets[i], offsets[i + 1])
            low[winner] = head(data, offsets[i] + 8, offsets[i + 1])
        else:
            following[winner], high[winner], low[winner] = -1, ~np.uint64(0), ~np.uint64(0)
        node = (winner + tables) >> 1
        while node > 0 and losers[node] >= 0:
            rival = losers[node]
            if high[rival] != high[winner]:
                beaten = high[rival] < high[winner]
            elif low[rival] != low[winner]:
                beaten = low[rival] < low[winner]
            else:
                a, b = following[rival], following[winner]
                beaten = b < 0 or (a >= 0 and _compare_alike(joined, a, b) < 0)
            losers[node], winner = (winner, rival) if beaten else (rival, winner)
            node >>= 1
        if node > 0:  # while the tree is filling, the winner waits here for the other subtree's
            losers[node] = winner
    return count
