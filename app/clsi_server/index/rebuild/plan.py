"""Which rows are still live, and which batches to merge into which segments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.grouping import grouped
from clsi_server.index.batch import ROW_WEIGHT, Batch
from clsi_server.index.generation import Entry
from clsi_server.index.merge import latest
from clsi_server.strings import Strings

_IDS_AT_ONCE = 500_000
# Segments are merged in tiers, smallest first, up to one that is _GROWTH times those before it. So a document is
# rewritten a logarithmic number of times. A segment under _SMALL_SHARE of the bound is always merged.
_GROWTH = 4
_SMALL_SHARE = 1 / 32
_LEAST_LIVE = 0.75


@dataclass(eq=False)
class Source:
    """A batch that a rebuild reads: number `place` of those in the file `name`."""

    name: str
    place: int
    ids: Strings
    live: Mask
    weights: Floats  # of each row
    entry: Entry | None = None  # if it is a segment of the previous generation
    holds_deleted: bool = False

    @staticmethod
    def of(name: str, place: int, batch: Batch) -> "Source":
        """The batch's weight is shared among its rows by their sizes."""
        shares = batch.bodies.sizes.astype(np.float32) + ROW_WEIGHT
        scale = batch.weight / max(float(shares.sum(dtype=np.float64)), 1)
        return Source(name, place, batch.ids, batch.present(), shares * scale)


class Slice(NamedTuple):
    source: Source
    rows: Ints

    @property
    def weight(self) -> float:
        return float(self.source.weights[self.rows].sum(dtype=np.float64))


def mask_superseded(old: list[Source], new: list[Source]) -> None:
    """Leave each id live only in the last source that has it. The new ones come oldest first, after all the old."""
    earlier = list(old)
    for group in grouped(new, lambda source: len(source.live), _IDS_AT_ONCE):
        ids, places = latest([source.ids for source in group], [np.ones_like(source.live) for source in group])
        deleted = np.zeros(len(ids), np.bool_)
        for source, held in zip(group, places, strict=True):
            deleted[held[(held >= 0) & ~source.live]] = True
            source.live &= held >= 0
        for source in earlier:
            rows, matched = _common(source.ids, ids)
            source.live[rows] = False
            source.holds_deleted |= bool(deleted[matched].any())
        earlier += group


def _common(left: Strings, right: Strings) -> tuple[Ints, Ints]:
    """The places in each of two sorted tables of the strings that both have."""
    if len(left) < len(right):
        return _common(right, left)[::-1]
    places = left.find(right)
    found = np.flatnonzero(places >= 0).astype(np.int32)
    return places[found], found


def plan_segments(old: list[Source], new: list[Source], bound: int, *, purge: bool) -> list[Source | list[Slice]]:
    """Each segment of the next generation: an old one to keep, or slices to merge. `purge` drops all deleted text."""

    def is_sound(source: Source) -> bool:
        return source.entry is not None and source.live.mean() >= _LEAST_LIVE and not (purge and source.holds_deleted)

    units = [[each] for each in _live_slices(old)] + list(_filled(_live_slices(new), bound))
    tiers: list[list[Slice]] = []
    total = 0.0
    for weight, unit in sorted(((sum(each.weight for each in unit), unit) for unit in units), key=lambda pair: pair[0]):
        is_rewritten = bool(tiers) and not (is_sound(unit[0].source) or is_sound(tiers[-1][0].source))
        is_near = weight <= max(_GROWTH * total, _SMALL_SHARE * bound)
        if tiers and total + weight <= bound and (is_near or is_rewritten):
            tiers[-1], total = tiers[-1] + unit, total + weight
        else:
            tiers, total = [*tiers, unit], weight
    return [tier[0].source if len(tier) == 1 and is_sound(tier[0].source) else tier for tier in tiers[::-1]] or [[]]


def _live_slices(sources: list[Source]) -> Iterator[Slice]:
    return (Slice(each, np.flatnonzero(each.live).astype(np.int32)) for each in sources if each.live.any())


def _filled(slices: Iterator[Slice], bound: int) -> Iterator[list[Slice]]:
    """Groups of at most the bound's weight, unless one document is more."""
    group: list[Slice] = []
    room = float(bound)
    for source, rows in slices:
        while len(rows):
            fitting = source.weights[rows].cumsum(dtype=np.float64).searchsorted(room, side="right")
            if count := max(int(fitting), not group):
                group.append(Slice(source, rows[:count]))
                room, rows = room - group[-1].weight, rows[count:]
            if len(rows):
                yield group
                group, room = [], bound
    if group:
        yield group
