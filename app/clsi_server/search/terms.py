"""A few terms, looked up in every segment of a snapshot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask, frozen, joined
from clsi_server.index import Segment, Snapshot
from clsi_server.index.counts import COUNT_UNIT
from clsi_server.search import postings
from clsi_server.strings import Strings

K1, B = 1.2, 0.75
_BASE = np.float32(COUNT_UNIT * K1 * (1 - B))


@dataclass(slots=True)
class Terms:
    """Other code names a term by its index in `texts`. Rows are the snapshot's, and ascend."""

    snapshot: Snapshot
    texts: list[str]
    encoded: Strings  # the same
    places: list[Ints]  # for each segment, where it has each term, or -1
    frequencies: list[int]  # how many live documents hold each term
    longest: float = math.inf  # BM25 takes a longer document to be this many times the mean length

    @staticmethod
    def look_up(snapshot: Snapshot, texts: list[str], visible: Mask | None = None) -> "Terms":
        """A term that no visible document holds is unknown, with a frequency of 0, whoever else holds it."""
        wanted = Strings.of(texts)
        terms = Terms(snapshot, texts, wanted, [segment.terms.find(wanted) for segment in snapshot.segments], [])
        terms.frequencies = terms.count_holders(None)
        if visible is not None:
            seen = terms.count_holders(visible)
            terms.frequencies = [
                count if any_seen else 0 for count, any_seen in zip(terms.frequencies, seen, strict=True)
            ]
        return terms

    def count_holders(self, allowed: Mask | None) -> list[int]:
        """How many allowed documents, or how many live ones, hold each term."""
        totals = np.zeros(len(self.texts), np.int64)
        parts = self._parts(self.snapshot.live if allowed is None else frozen(allowed))
        for (segment, _, places, mask), shadowed in zip(parts, self.snapshot.shadowed, strict=True):
            masked = allowed is not None or shadowed > 0
            postings.count_holders(segment.postings.offsets, segment.postings.rows, places, mask, masked, totals)
        counts: list[int] = totals.tolist()
        return counts

    def score_holders(self, weights: Floats, allowed: Mask, depth: int | None) -> tuple[Ints, Floats, int]:
        """The allowed rows that hold a term of positive weight, Σ weight · saturation for each, and their number.

        Rows that cannot be among the `depth` best may be left out.
        """
        rows, scores, total = [], [], 0
        constants, depth = self.bm25_constants(), len(allowed) if depth is None else depth
        for segment, start, places, mask in self._parts(allowed):
            found, scored, count = postings.score_holders(*segment.scoring, places, weights, *constants, mask, depth)
            rows.append(found + start if start else found)
            scores.append(scored)
            total += count
        return joined(rows), joined(scores), total

    def score_rows(self, weights: Floats, rows: Ints) -> Floats:
        """Σ weight · saturation for the given rows."""
        scores = np.empty(len(rows), np.float32)
        for segment, local, where in self.snapshot.by_segment(rows):
            places = self.places_in(segment)
            scores[where] = postings.score_rows(*segment.scoring, places, weights, *self.bm25_constants(), local)
        return scores

    def saturations(self, term: int, rows: Ints) -> Floats:
        """One term's saturated count in the given rows."""
        weights = np.zeros(len(self.texts), np.float32)
        weights[term] = 1
        return self.score_rows(weights, rows)

    def holders_of_all(self, clauses: Sequence[Sequence[int]], allowed: Mask) -> Ints:
        """The allowed rows that hold a term of every clause."""
        frequency = self.frequencies.__getitem__
        flat = []
        for clause in sorted(clauses, key=lambda clause: sum(map(frequency, clause))):
            flat += len(clause), *clause
        encoded, rows = np.array(flat, np.int32), []
        for segment, start, places, mask in self._parts(allowed):
            found = postings.holders_of_all(segment.postings.offsets, segment.postings.rows, places, encoded, mask)
            rows.append(found + start if start else found)
        return joined(rows)

    def holders_of_phrase(self, phrase: Sequence[int], allowed: Mask) -> Ints:
        """The allowed rows that have these terms side by side."""
        rows = self.holders_of_all([[term] for term in set(phrase)], allowed)
        if len(phrase) == 1:
            return rows
        found = [rows[:0]]
        for segment, local, where in self.snapshot.by_segment(rows):
            places = self.places_in(segment).take(phrase)
            held = postings.holders_of_phrase(*segment.forward, segment.term_words, places, local)
            found.append(held + (rows[where.start] - local[0]))
        return np.concatenate(found)

    def places_in(self, segment: Segment) -> Ints:
        return self.places[self.snapshot.segments.index(segment)]

    def bm25_constants(self) -> tuple[np.float32, np.float32, np.float32]:
        """`base`, `slope` and `longest` for `postings.saturation`, for counts in sixteenths."""
        mean = self.snapshot.mean_length
        return _BASE, np.float32(COUNT_UNIT * K1 * B / mean), np.float32(self.longest * mean)

    def _parts(self, allowed: Mask) -> Iterator[tuple[Segment, int, Ints, Mask]]:
        for segment, start, places in zip(self.snapshot.segments, self.snapshot.starts, self.places, strict=True):
            yield segment, start, places, allowed[start : start + len(segment)]
