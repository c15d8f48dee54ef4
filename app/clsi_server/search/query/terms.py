"""A few terms, looked up in every segment of a snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import read_only
from clsi_server.arrays import Bytes, Floats, Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.index.packed import Packed
from clsi_server.search.retrieve import bm25
from clsi_server.search.retrieve.phrases import with_phrase
from clsi_server.search.retrieve.postings import count_in, flattened, of_all
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.strings import locate

# Terms of letters are kin if they start with this many in common: a stemmer misses derivations and compounds.
_KIN_LETTERS = 5
_NS_A_POSTING = 1.5


@dataclass(slots=True)
class Terms:
    """Other code names a term by its index in `texts`. Rows are the snapshot's, and ascend."""

    snapshot: Snapshot
    texts: list[str]
    places: Ints  # (segments, terms) where each segment has each term, or -1
    kin: Ints  # (segments, 2 · terms) from `_find_kin`
    frequencies: Offsets  # how many live documents hold each term
    postings: list[int]  # of each term, with those of documents since replaced or deleted

    @staticmethod
    def look_up(snapshot: Snapshot, texts: list[str], visible: Mask | None = None) -> "Terms":
        """A term that no visible document holds is unknown, with a frequency of 0, whoever else holds it."""
        spend(2000 * len(texts) * len(snapshot.segments))
        places, kin, postings = _look_up(snapshot.packed, b"\xff".join(map(str.encode, texts)), len(texts))
        terms = Terms(snapshot, texts, places, kin, postings, postings.tolist())
        if any(snapshot.shadowed):
            spend(_NS_A_POSTING * sum(terms.postings))
            terms.frequencies = _count_holders(snapshot.packed, places, snapshot.live, False)
        if visible is not None:
            terms.frequencies *= terms.are_held(visible)
        return terms

    def count_holders(self, allowed: Mask) -> Offsets:
        """How many allowed documents hold each term."""
        spend(_NS_A_POSTING * sum(self.postings))
        return _count_holders(self.snapshot.packed, self.places, frozen(allowed), True)

    def are_held(self, allowed: Mask) -> Mask:
        """Which terms an allowed document holds."""
        spend(_NS_A_POSTING * sum(self.postings))
        return _are_held(self.snapshot.packed, self.places, frozen(allowed))

    def score_rows(self, weights: Floats, rows: Ints, longest: float) -> Floats:
        """The BM25 of the given rows."""
        return bm25.score_rows(self.snapshot.packed, self.places, weights, longest, rows)

    def holders_of_all(self, clauses: Sequence[Sequence[int]], allowed: Mask) -> Ints:
        """The allowed rows that hold a term of every clause."""
        postings = sum(self.postings[term] for clause in clauses for term in clause)
        spend(2 * _NS_A_POSTING * postings + len(allowed) // 8)
        return of_all(self.snapshot.packed, self.places, flattened(clauses), allowed)

    def holders_of_phrase(self, phrase: Sequence[int], allowed: Mask, *, in_title: bool = False) -> Ints:
        """The allowed rows that have these terms side by side, in any searched field or in a title."""
        rows = self.holders_of_all([[term] for term in set(phrase)], allowed)
        if len(phrase) == 1 and not in_title:
            return rows
        found = [rows[:0]]
        for segment, local, where in self.snapshot.by_segment(rows):
            places = self.places[self.snapshot.segments.index(segment)].take(phrase)
            spend(4 * tokens_in(segment.batch, local))
            forward = segment.forward
            if in_title:
                titles = map(self.snapshot.model.lexicon.searchable.is_title, segment.batch.fields.tolist())
                forward = *forward[:2], frozen(np.fromiter(titles, np.int32)), *forward[3:]
            held = with_phrase(*forward, segment.term_words, places, local)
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
    postings = np.zeros(size, np.int64)
    for at, part in enumerate(packed.parts):
        for term, place in enumerate(locate(part.terms, part.term_offsets, data, offsets, True)):
            places[at, term] = place
        _find_kin(part.terms, part.term_offsets, data, offsets, kin[at])
        count_in(part.offsets, part.rows, places[at], packed.live, False, postings)
    return places, kin, postings


@kernel
def _are_held(packed: Packed, places: Ints, allowed: Mask) -> Mask:
    held = np.zeros(places.shape[1], np.bool_)
    for at, part in enumerate(packed.parts):
        rows, first = part.rows, packed.starts[at]
        for term, place in enumerate(places[at]):
            posting, end = (part.offsets[place], part.offsets[place + 1]) if place >= 0 else (0, 0)
            while posting < end and not held[term]:
                held[term], posting = allowed[first + rows[posting]], posting + 1
    return held


@kernel
def _count_holders(packed: Packed, places: Ints, allowed: Mask, filtered: bool) -> Offsets:
    totals = np.zeros(places.shape[1], np.int64)
    for at, part in enumerate(packed.parts):
        mask = allowed[packed.starts[at] : packed.starts[at + 1]]
        count_in(part.offsets, part.rows, places[at], mask, filtered or packed.shadowed[at] > 0, totals)
    return totals


@kernel
def _find_kin(data: Bytes, offsets: Offsets, wanted: Bytes, wanted_offsets: Offsets, kin: Ints) -> None:
    """Fill in where the kin of each wanted term start and end, in turn, in a sorted table of terms. Codes have none."""
    for t in range(len(wanted_offsets) - 1):
        start, letters, size, plain = wanted_offsets[t], 0, 0, True
        for at in range(start, wanted_offsets[t + 1]):
            letters += wanted[at] & 0xC0 != 0x80  # not the rest of a character's bytes
            size += letters <= _KIN_LETTERS
            plain &= wanted[at] >= ord("a")
        for side in range(2 if plain and letters >= _KIN_LETTERS else 0):
            low, high = 0, len(offsets) - 1
            while low < high:
                middle, order = (low + high) >> 1, 0
                for step in range(size):
                    at = offsets[middle] + step
                    order = int(np.int64(data[at]) - np.int64(wanted[start + step])) if at < offsets[middle + 1] else -1
                    if order:
                        break
                low, high = (middle + 1, high) if order < side else (low, middle)
            kin[2 * t + side] = low
