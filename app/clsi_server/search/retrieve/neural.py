"""The neural retriever: cosines with a second vector of each document, from the latent space's own kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from clsi.neighbours import cosines_at
from clsi_server.arrays import NO_VECTOR, Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index import Segment, Snapshot
from clsi_server.index.neural import NeuralVectors
from clsi_server.index.packed import Packed, pack
from clsi_server.lazy import lazy
from clsi_server.search.retrieve.vectors import POSITIVE, scan

# Up to this many vectors are all scanned. Of more, the nearest lists are, until they have held as many or this share.
_SCANNED, _LEAST_SHARE = 50_000, 0.05

# A segment with its neural vectors in place of the latent ones. Many snapshots in turn share it.
_TWINS: WeakKeyDictionary[Segment, Segment] = WeakKeyDictionary()


class QueryEmbedder(Protocol):
    """Each of these raises `Unavailable` where the search must do without."""

    def check(self) -> None: ...

    def query(self, text: str, *, example: bool = False) -> Floats: ...

    def is_nonsense(self, vector: Floats) -> bool: ...


class Near(NamedTuple):
    rows: Ints  # in no order
    cosines: Floats
    complete: bool


@dataclass(frozen=True, eq=False)
class NeuralIndex:
    snapshot: Snapshot
    parts: Sequence[NeuralVectors]  # of each segment
    is_embedded: bool  # and not the documents' own
    embedder: QueryEmbedder | None

    @lazy
    def unembedded(self) -> int:
        live = map(self.snapshot.live_in, range(len(self.parts)))
        return sum(int(np.count_nonzero(own > part.settled)) for own, part in zip(live, self.parts, strict=True))

    def vector(self, row: int) -> Floats:
        """Empty if the row has none."""
        segment, local = self.snapshot.locate(row)
        vectors = self.parts[self.snapshot.segments.index(segment)].vectors
        vector = NO_VECTOR if vectors is None else vectors.take(np.array([local]))[0]
        return vector if vector.any() else NO_VECTOR

    def mean_cosine(self, vector: Floats) -> float:
        parts = [part for part in self.parts if len(part.total) == len(vector)]
        return sum(float(part.total @ vector) for part in parts) / max(sum(part.count for part in parts), 1)

    def near(self, vector: Floats, allowed: Mask, *, exact: bool) -> Near:
        """The allowed rows that were scanned and have a positive cosine."""
        snapshot = self.snapshot
        share = 1.0 if exact else min(max(_SCANNED / max(snapshot.documents, 1), _LEAST_SHARE), 1.0)
        spend(snapshot.size * (0.5 + 2 * share * (20 + len(vector) / 4)) + 30_000 * len(self.parts))
        found = [Near(np.empty(0, np.int32), np.empty(0, np.float32), True)]
        for start, part, packed in zip(snapshot.starts, self.parts, self._packed, strict=True):
            if packed is not None and len(part.total) == len(vector):
                own, probes = allowed[start : start + len(part.settled)], int(np.ceil(share * len(part.centres)))
                rows, cosines, complete = scan(packed, vector, own, POSITIVE, probes)
                found.append(Near(rows + start, cosines, complete))
        all_rows, all_cosines, completes = zip(*found, strict=True)
        return Near(np.concatenate(all_rows), np.concatenate(all_cosines), all(completes))

    def cosines(self, vector: Floats, rows: Ints) -> Floats:
        """Of ascending rows; NaN where one has no vector."""
        cosines, segments = np.full(len(rows), np.nan, np.float32), self.snapshot.segments
        for segment, local, span in self.snapshot.by_segment(rows):
            part = self.parts[segments.index(segment)]
            if part.vectors is not None and len(part.total) == len(vector):
                values, scales, slots = part.vectors.values, part.vectors.scales, part.vectors.slots[local]
                cosines[span] = np.where(scales[slots], cosines_at(values, scales, slots, vector), np.nan)
        return cosines

    @lazy
    def _packed(self) -> list[Packed | None]:
        """Each segment alone, as each has centres of its own."""
        return list(map(self._pack, range(len(self.parts))))

    def _pack(self, at: int) -> Packed | None:
        snapshot, segment, part = self.snapshot, self.snapshot.segments[at], self.parts[at]
        if part.vectors is None:
            return None
        if (twin := _TWINS.get(segment)) is None or twin.vectors is not part.vectors:
            twin = _TWINS[segment] = replace(segment, projected=replace(segment.projected, vectors=part.vectors))
        model, live = replace(snapshot.model, centres=part.centres), snapshot.live_in(at)
        return pack(model, [twin], [snapshot.deletions[at]], live, int(np.count_nonzero(live)), 1.0, 1.0)
