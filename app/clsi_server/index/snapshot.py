"""A snapshot: a generation, the tail and the deletion mask, at one revision. A request reads exactly one."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask, frozen
from clsi_server.errors import no_document
from clsi_server.index.generation import Generation
from clsi_server.index.merge import merge_batches
from clsi_server.index.model import Model
from clsi_server.index.packed import Packed, best, pack
from clsi_server.index.searchable import title_by_name
from clsi_server.index.segment import Segment, build_segment
from clsi_server.lazy import lazy
from clsi_server.strings import Strings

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
    shadowed: tuple[int, ...]  # how many of each segment's documents were since replaced or deleted
    documents: int
    total_length: float  # of the live documents

    @staticmethod
    def of(generation: Generation, revision: int) -> "Snapshot":
        segment = generation.segment
        live = frozen(np.ones(len(segment), np.bool_))
        length = float(segment.lengths.sum(dtype=np.float64))
        return Snapshot(generation, revision, (segment,), live, (0,), len(segment), length)

    def extended(self, segments: Iterable[Segment], revision: int) -> "Snapshot":
        """This snapshot after later writes, given as segments under its model, oldest first."""
        snapshot = replace(self, revision=revision)
        for segment in segments:
            snapshot = snapshot._with(segment)._pruned()._compacted()
        return snapshot

    def _with(self, added: Segment) -> "Snapshot":
        present = added.batch.present()
        live, shadowed = np.concatenate([self.live, present]), []
        length = self.total_length + float(added.lengths.sum(dtype=np.float64))
        for segment, start, before in zip(self.segments, self.starts, self.shadowed, strict=True):
            rows = segment.batch.ids.find(added.batch.ids)
            rows = rows[rows >= 0]
            if len(rows):
                rows = rows[live[start + rows]]
                live[start + rows] = False
                length -= float(segment.lengths[rows].sum(dtype=np.float64))
            shadowed.append(before + len(rows))
        segments, documents = (*self.segments, added), int(np.count_nonzero(live))
        return Snapshot(self.generation, self.revision, segments, frozen(live), (*shadowed, 0), documents, length)

    def _pruned(self) -> "Snapshot":
        """Rewrite each tail segment in which fewer than half the rows are live, keeping only those."""
        snapshot = self
        for at in range(len(self.segments) - 1, 0, -1):
            # Only the newest can have tombstones that no earlier call has seen.
            if self.shadowed[at] or at == len(self.segments) - 1:
                live = self._live_in(at)
                if 2 * np.count_nonzero(live) < len(live):
                    snapshot = snapshot._merged([at])
        return snapshot

    def _compacted(self) -> "Snapshot":
        if len(self.segments) <= _FEWEST_MERGED:
            return self
        large = max(_LARGE, (self.size - self.starts[1]) * _LARGE_SHARE)
        chosen: list[int] = []
        rows = 0
        for size, at in sorted((len(segment), at) for at, segment in enumerate(self.segments) if at):
            if size >= large or (chosen and size >= max(_ALWAYS_MERGED, _GROWTH * rows)):
                break
            if self.segments[at].batch.weight < _HEAVY:
                chosen.append(at)
                rows += size
        return self._merged(chosen) if len(chosen) >= _FEWEST_MERGED else self

    def _merged(self, chosen: Sequence[int]) -> "Snapshot":
        """Replace these tail segments by one new last segment of their live documents, if there are any."""
        kept = [at for at in range(len(self.segments)) if at not in chosen]
        segments, shadowed = [self.segments[at] for at in kept], [self.shadowed[at] for at in kept]
        live, moved = [self._live_in(at) for at in kept], [self._live_in(at) for at in chosen]
        if any(mask.any() for mask in moved):
            batch = merge_batches([self.segments[at].batch for at in chosen], keep_tombstones=False, only=moved)
            segments.append(build_segment(batch, self.model))
            shadowed.append(0)
            live.append(batch.present())
        return replace(self, segments=tuple(segments), live=frozen(np.concatenate(live)), shadowed=tuple(shadowed))

    def _live_in(self, at: int) -> Mask:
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
        return pack(self.model, self.segments, self.shadowed, self.live, self.documents, self.mean_length)

    @lazy
    def stored(self) -> tuple[list[memoryview], list[memoryview]]:
        """Each segment's ids, and its bodies, as bytes."""
        batches = [segment.batch for segment in self.segments]
        return [batch.ids.data.data for batch in batches], [batch.bodies.data.data for batch in batches]

    @lazy
    def has_spaced_id(self) -> bool:
        return any(segment.has_spaced_id for segment in self.segments)

    @property
    def drift(self) -> float:
        """The share of the tail's energy that the basis captures, as a ratio to the generation's share."""
        first, *tail = self.segments
        texts = sum(segment.texts for segment in tail)
        if not texts:
            return 1.0
        captured = sum(segment.captured for segment in tail)
        return captured / texts / (first.captured / first.texts) if first.captured else 0.0

    @lazy
    def title(self) -> str | None:
        """The field that names a document: the last rebuild's choice, or before the first, the best by its name."""
        if len(self.generation.segment):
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
        wanted, best = Strings.of(ids), (len(ids), -1)
        for segment, start in zip(self.segments, self.starts, strict=True):
            for which, row in enumerate(segment.batch.ids.find(wanted).tolist()):
                if row >= 0 and self.live[start + row]:
                    best = min(best, (which, start + row))
        return best[1]

    def has_words(self, words: list[str]) -> list[bool]:
        """Which words any segment has, even if only in documents that are gone."""
        wanted = Strings.of(words)
        found: list[bool] = np.any([each.batch.words.find(wanted) >= 0 for each in self.segments], axis=0).tolist()
        return found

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
        """Indices of the `count` highest scores, best first; ties go by id. The rows must come segment by segment."""
        return best(self.packed, rows, scores, count)

    def in_id_order(self, mask: Mask, after: str | None = None) -> Iterator[int]:
        """The rows of a mask by id, from the first id past `after`."""

        def walk(segment: Segment, start: int) -> Iterator[int]:
            first = 0 if after is None else segment.batch.ids.lower_bound(after + "\0")
            for low in range(start + first, start + len(segment), 4096):
                yield from (np.flatnonzero(mask[low : min(low + 4096, start + len(segment))]) + low).tolist()

        return heapq.merge(*map(walk, self.segments, self.starts), key=self.id)
