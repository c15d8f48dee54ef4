"""A snapshot: a generation, the tail and the deletion mask, at one revision. A request reads exactly one."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.errors import no_document
from clsi_server.index.generation import Generation
from clsi_server.index.ids import live_row
from clsi_server.index.leaders import best
from clsi_server.index.merge import merge_batches
from clsi_server.index.model import Model
from clsi_server.index.packed import NO_DELETIONS, Deletions, Packed, pack
from clsi_server.index.searchable import Searchable, title_by_name
from clsi_server.index.segment import Segment, build_segment
from clsi_server.lazy import lazy, remembered

# Each segment costs every search some microseconds, and each merge costs more than a write. The smallest tail segments
# are merged, up to one that is _GROWTH times their size, once they number _FEWEST_MERGED. Those with many rows wait
# for the rebuild, unless they are a sliver of the tail, and so do heavy ones, which would take much memory to merge.
_GROWTH = 4
_FEWEST_MERGED = 5
_ALWAYS_MERGED = 16
_LARGE = 500
_LARGE_SHARE = 1 / 256
_HEAVY = 2 << 20


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A row is a document's number here: its segment's start plus its row in that segment."""

    generation: Generation
    revision: int
    segments: tuple[Segment, ...]  # the generation's, then the tail; an id is live in at most one
    live: Mask  # false for tombstones, and for documents since replaced or deleted
    deletions: tuple[Deletions, ...]  # of each segment
    documents: int
    total_length: float  # of the live documents
    searchable: Searchable  # the weights that all the segments have

    @staticmethod
    def of(generation: Generation, revision: int) -> "Snapshot":
        live, start, length = np.ones(generation.size, np.bool_), 0, 0.0
        for segment, dead in zip(generation.segments, generation.dead, strict=True):
            live[start + dead] = False
            start, length = start + len(segment), length + _length_without(segment, dead)
        deletions = tuple(NO_DELETIONS.plus(len(dead)) for dead in generation.dead)
        totals = int(np.count_nonzero(live)), length, generation.model.lexicon.searchable
        return Snapshot(generation, revision, generation.segments, frozen(live), deletions, *totals)

    def weighted(self, searchable: Searchable) -> "Snapshot":
        """The same documents, searched with other field weights."""
        if searchable == self.searchable:
            return self

        def make() -> Snapshot:
            spend(self.size)
            segments = tuple(segment.weighted(searchable) for segment in self.segments)
            return replace(self, segments=segments, total_length=self.live_length(segments), searchable=searchable)

        key = (*searchable.weights.items(), searchable.automatic, searchable.titles_of is None)
        return remembered(self._variants, key, make)

    def live_length(self, segments: Sequence[Segment]) -> float:
        """`total_length`, given this snapshot's segments under other field weights."""
        length = 0.0
        for at, segment in enumerate(segments):
            dead = np.flatnonzero(~self.live_in(at)) if self.deletions[at].count else np.empty(0)
            length += _length_without(segment, dead.astype(np.int32))
        return length

    @lazy
    def _variants(self) -> "dict[object, Snapshot]":
        return {}

    @lazy
    def is_narrowed(self) -> bool:
        """Whether the vectors hold the words of a field that is not searched here."""
        learnt = self.model.lexicon.searchable
        return self.searchable is not learnt and any(
            (segment.field_weights[segment.weights_under(learnt)[0] > 0] == 0).any() for segment in self.segments
        )

    def extended(self, segments: Iterable[Segment], revision: int) -> "Snapshot":
        """This snapshot after later writes, given as segments under its model, oldest first."""
        snapshot = replace(self, revision=revision)
        for segment in segments:
            snapshot = snapshot._with(segment)._pruned()._compacted()
        return snapshot

    def _with(self, added: Segment) -> "Snapshot":
        added, present = self._weighted_alike(added), added.batch.present()
        live, deletions = np.concatenate([self.live, present]), list(self.deletions)
        documents, length = self.documents + int(np.count_nonzero(present)), self.total_length + added.total_length
        for at, (segment, start) in enumerate(zip(self.segments, self.starts, strict=True)):
            rows = segment.batch.ids.find(added.batch.ids)
            if len(rows := rows[rows >= 0]) and len(rows := rows[live[start + rows]]):
                live[start + rows], deletions[at] = False, deletions[at].plus(len(rows))
                documents, length = documents - len(rows), length - float(segment.lengths(rows).sum(dtype=np.float64))
        parts = (*self.segments, added), frozen(live), (*deletions, NO_DELETIONS)
        return Snapshot(self.generation, self.revision, *parts, documents, length, self.searchable)

    def _weighted_alike(self, segment: Segment) -> Segment:
        """Before the first rebuild, even a segment of the same model may have been saved under other weights."""
        is_alike = self.model.documents and self.searchable is self.model.lexicon.searchable
        return segment if is_alike else segment.weighted(self.searchable)

    @property
    def tail(self) -> range:
        """The tail's places in `segments`."""
        return range(len(self.generation.segments), len(self.segments))

    def _pruned(self) -> "Snapshot":
        """Rewrite each tail segment in which fewer than half the rows are live, keeping only those."""
        snapshot = self
        for at in reversed(self.tail):
            # Only the newest can have tombstones that no earlier call has seen.
            if self.deletions[at].count or at == len(self.segments) - 1:
                live = self.live_in(at)
                if 2 * np.count_nonzero(live) < len(live):
                    snapshot = snapshot._merged([at])
        return snapshot

    def _compacted(self) -> "Snapshot":
        if len(self.tail) < _FEWEST_MERGED:
            return self
        large = max(_LARGE, (self.size - self.generation.size) * _LARGE_SHARE)
        chosen: list[int] = []
        rows = 0
        for size, at in sorted((len(self.segments[at]), at) for at in self.tail):
            if size >= large or (chosen and size >= max(_ALWAYS_MERGED, _GROWTH * rows)):
                break
            if self.segments[at].batch.weight < _HEAVY:
                chosen.append(at)
                rows += size
        return self._merged(chosen) if len(chosen) >= _FEWEST_MERGED else self

    def _merged(self, chosen: Sequence[int]) -> "Snapshot":
        """Replace these tail segments by one new last segment of their live documents, if there are any."""
        kept = [at for at in range(len(self.segments)) if at not in chosen]
        segments, deletions = [self.segments[at] for at in kept], [self.deletions[at] for at in kept]
        live, moved = [self.live_in(at) for at in kept], [self.live_in(at) for at in chosen]
        if any(mask.any() for mask in moved):
            batch = merge_batches([self.segments[at].batch for at in chosen], keep_tombstones=False, only=moved)
            segments.append(self._weighted_alike(build_segment(batch, self.model)))
            deletions.append(NO_DELETIONS)
            live.append(batch.present())
        return replace(self, segments=tuple(segments), live=frozen(np.concatenate(live)), deletions=tuple(deletions))

    def live_in(self, at: int) -> Mask:
        return self.live[self.starts[at] : self.starts[at] + len(self.segments[at])]

    @property
    def model(self) -> Model:
        return self.generation.model

    @property
    def size(self) -> int:
        """The number of rows, live or not."""
        return len(self.live)

    @lazy
    def mean_length(self) -> float:
        """Of the live documents; 1 where they have no words."""
        return self.total_length / self.documents if self.total_length > 0 and self.documents else 1.0

    @lazy
    def starts(self) -> list[int]:
        return list(accumulate(map(len, self.segments[:-1]), initial=0))

    @lazy
    def packed(self) -> Packed:
        totals = self.documents, self.mean_length, self.searchable.heaviest
        return pack(self.model, self.segments, self.deletions, self.live, *totals)

    @lazy
    def is_whole(self) -> bool:
        """Whether every posting counts: none is of a document that is gone, or only of fields that are not searched."""
        return not any(each.count for each in self.deletions) and not any(s.postings.has_hidden for s in self.segments)

    @lazy
    def stored(self) -> tuple[list[memoryview], list[memoryview]]:
        """Each segment's ids, and its bodies as they are stored, as bytes."""
        batches = [segment.batch for segment in self.segments]
        return [batch.ids.data.data for batch in batches], [batch.bodies.stored.data.data for batch in batches]

    def most_in_lists(self, count: int) -> int:
        """A bound on the vectors in that many lists."""
        return remembered(self._list_totals, count, lambda: sum(each.most_in_lists(count) for each in self.segments))

    @lazy
    def _list_totals(self) -> dict[int, int]:
        return {}

    @lazy
    def has_spaced_id(self) -> bool:
        return any(segment.has_spaced_id for segment in self.segments)

    @property
    def drift(self) -> float:
        """The share of the tail's energy that the basis captures, as a ratio to the generation's share."""
        old, new = (_captured(each) for each in (self.generation.segments, self.segments[self.tail.start :]))
        if not self.model.space.rank:
            return 0.0 if any(self.segments[at].total_length for at in self.tail) else 1.0
        return 1.0 if new is None else new / old if old else 0.0

    @lazy
    def title(self) -> str | None:
        """The field that names a document: the last rebuild's choice, or before the first, the best by its name."""
        if self.model.documents:
            return self.model.lexicon.searchable.title
        return title_by_name(sorted({field for segment in self.segments for field in segment.batch.fields.tolist()}))

    def locate(self, row: int) -> tuple[Segment, int]:
        """The segment that holds a row, and its number there."""
        at = bisect_right(self.starts, row) - 1
        return self.segments[at], row - self.starts[at]

    def id(self, row: int) -> str:
        segment, local = self.locate(row)
        return segment.batch.ids[local]

    def body(self, row: int) -> memoryview:
        segment, local = self.locate(row)
        return segment.batch.bodies.view(local)

    def row_of(self, *ids: str) -> int:
        """The row of the live document that has the first of these ids that any has, or -1."""
        for id in dict.fromkeys(ids):
            if (row := live_row(self.packed, id.encode())) >= 0:
                return row
        return -1

    def require_row(self, id: str, visible: Mask | None = None) -> int:
        """The row of a live document. One that is not visible does not exist."""
        row = self.row_of(id)
        if row < 0 or (visible is not None and not visible[row]):
            raise no_document(id)
        return row

    def by_segment(self, rows: Ints) -> Iterator[tuple[Segment, Ints, slice]]:
        """Split ascending rows by segment. Yields the segment, the rows' numbers in it, and their slice of `rows`."""
        if len(self.segments) == 1:
            if len(rows):
                yield self.segments[0], rows, slice(0, len(rows))
            return
        cuts = [*rows.searchsorted(np.array(self.starts, np.int32)).tolist(), len(rows)]
        for segment, start, low, high in zip(self.segments, self.starts, cuts, cuts[1:], strict=False):
            if low < high:
                yield segment, rows[low:high] - start, slice(low, high)

    def vectors(self, rows: Ints) -> Floats:
        """The unit vectors of ascending rows; zero for a document with no projection."""
        parts = [segment.vectors.take(local) for segment, local, _ in self.by_segment(rows)]
        return np.concatenate([np.empty((0, self.model.space.rank), np.float32), *parts])

    def best(self, rows: Ints, scores: Floats, count: int) -> Ints:
        """Indices of the `count` highest scores, best first; ties go by id."""
        return best(self.packed, rows, scores, count)

    def in_id_order(self, mask: Mask, after: str | None = None) -> Iterator[int]:
        """The rows of a mask by id, from the first id past `after`."""

        def walk(segment: Segment, start: int) -> Iterator[int]:
            first = 0 if after is None else segment.batch.ids.lower_bound(after + "\0")
            for low in range(start + first, start + len(segment), 4096):
                yield from (np.flatnonzero(mask[low : min(low + 4096, start + len(segment))]) + low).tolist()

        return heapq.merge(*map(walk, self.segments, self.starts), key=self.id)


def _length_without(segment: Segment, dead: Ints) -> float:
    return segment.total_length - float(segment.lengths(dead).sum(dtype=np.float64))


def _captured(segments: Sequence[Segment]) -> float | None:
    """The mean share of a document that the basis captures, if any has words."""
    texts = sum(segment.projected.texts for segment in segments)
    return sum(segment.projected.captured for segment in segments) / texts if texts else None
