"""A few terms, looked up in every segment of a snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clsi.compiled import kernel
from clsi.primitives import read_only
from clsi_server.arrays import Floats, Ints, Mask, Offsets, frozen
from clsi_server.index import Snapshot
from clsi_server.index.packed import Packed
from clsi_server.search import holders, scoring
from clsi_server.search.reading import find_kin
from clsi_server.strings import locate


@dataclass(slots=True)
class Terms:
    """Other code names a term by its index in `texts`. Rows are the snapshot's, and ascend."""

    snapshot: Snapshot
    texts: list[str]
    places: Ints  # (segments, terms) where each segment has each term, or -1
    kin: Ints  # (segments, 2 · terms) from `find_kin`
    frequencies: Offsets  # how many live documents hold each term

    @staticmethod
    def look_up(snapshot: Snapshot, texts: list[str], visible: Mask | None = None) -> "Terms":
        """A term that no visible document holds is unknown, with a frequency of 0, whoever else holds it."""
        terms = Terms(snapshot, texts, *_look_up(snapshot.packed, b"\xff".join(map(str.encode, texts)), len(texts)))
        if visible is not None:
            terms.frequencies *= terms.count_holders(visible) > 0
        return terms

    def count_holders(self, allowed: Mask) -> Offsets:
        """How many allowed documents hold each term."""
        return _count_holders(self.snapshot.packed, self.places, frozen(allowed), True)

    def score_rows(self, weights: Floats, rows: Ints, longest: float) -> Floats:
        """The BM25 of the given rows."""
        return scoring.score_rows(self.snapshot.packed, self.places, weights, longest, rows)

    def holders_of_all(self, clauses: Sequence[Sequence[int]], allowed: Mask) -> Ints:
        """The allowed rows that hold a term of every clause."""
        return holders.of_all(self.snapshot.packed, self.places, holders.flattened(clauses), allowed)

    def holders_of_phrase(self, phrase: Sequence[int], allowed: Mask) -> Ints:
        """The allowed rows that have these terms side by side."""
        rows = self.holders_of_all([[term] for term in set(phrase)], allowed)
        if len(phrase) == 1:
            return rows
        found = [rows[:0]]
        for segment, local, where in self.snapshot.by_segment(rows):
            places = self.places[self.snapshot.segments.index(segment)].take(phrase)
            held = holders.of_phrase(*segment.forward, segment.term_words, places, local)
            found.append(held + (rows[where.start] - local[0]))
        return np.concatenate(found)


@kernel
def _look_up(packed: Packed, joined: bytes, size: int) -> tuple[Ints, Ints, Offsets]:
    """`joined` has the terms' UTF-8 with the byte 0xFF, which no UTF-8 holds, between them."""
    written, bounds = np.empty(len(joined), np.uint8), np.zeros(size + 1, np.int64)
    term, filled = 1, 0
    for byte in joined:
        if byte == 0xFF:
            bounds[term], term = filled, term + 1
        else:
            written[filled], filled = byte, filled + 1
    bounds[size] = filled
    data, offsets, parts = read_only(written), read_only(bounds), len(packed.parts)
    places, kin = np.empty((parts, size), np.int32), np.zeros((parts, 2 * size), np.int32)
    for at, part in enumerate(packed.parts):
        for term, place in enumerate(locate(part.terms, part.term_offsets, data, offsets, size > 0)):
            places[at, term] = place
        find_kin(part.terms, part.term_offsets, data, offsets, kin[at])
    return places, kin, _count_holders(packed, places, packed.live, size < 0)


@kernel
def _count_holders(packed: Packed, places: Ints, allowed: Mask, filtered: bool) -> Offsets:
    totals = np.zeros(places.shape[1], np.int64)
    for at, part in enumerate(packed.parts):
        mask = allowed[packed.starts[at] : packed.starts[at + 1]]
        holders.count_in(part.offsets, part.rows, places[at], mask, filtered or packed.shadowed[at] > 0, totals)
    return totals
