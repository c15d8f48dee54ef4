"""The pipeline's last step: a page of rows becomes hits."""

import numpy as np
from msgspec import Raw

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import prefetch
from clsi_server.arrays import NO_VECTOR, Floats, Ints, Offsets
from clsi_server.budget import add_to_answer, spend
from clsi_server.index.packed import Packed, owner
from clsi_server.search.answer import Hit
from clsi_server.search.highlight.highlights import highlights_of
from clsi_server.search.highlight.passages import passages_of
from clsi_server.search.query.graph import Query
from clsi_server.search.request import Options
from clsi_server.search.results.projection import projection_of
from clsi_server.search.retrieve.vectors import cosine_of


def render(query: Query, rows: Ints, scores: Floats, request: Options, vector_field: str | None = None) -> list[Hit]:
    snapshot = query.terms.snapshot
    spend(3000 * len(rows))
    spans, cosines, size = _find(snapshot.packed, rows, NO_VECTOR if query.vector is None else query.vector)
    (ids, stored), segments, hits = snapshot.stored, snapshot.segments, []
    projection = projection_of(request.fields, vector_field)
    if projection is None:
        add_to_answer(size)
    for (at, a, b, c, d), score, cosine in zip(spans.tolist(), scores.tolist(), cosines.tolist(), strict=True):
        body = segments[at].batch.bodies.restore(stored[at][c:d])
        if projection:
            body = projection.of(memoryview(body))
            add_to_answer(len(body))
        hits.append(Hit(str(ids[at][a:b], "utf-8"), score, cosine if cosine == cosine else None, Raw(body)))
    if request.highlight:
        for hit, highlights in zip(hits, highlights_of(query, rows, () if projection else hits), strict=True):
            hit.highlights = highlights
    if request.passages:
        found = passages_of(query, rows, () if projection else hits, request.passages)
        for hit, passages in zip(hits, found, strict=True):
            hit.passages = passages
    return hits


@kernel
def _find(packed: Packed, rows: Ints, vector: Floats) -> tuple[Offsets, Floats, int]:
    """Of each row: its segment, and where its id and its body start and end there; and its cosine, or NaN.

    Also the size of all their bodies as they were sent.
    """
    spans, cosines = np.empty((len(rows), 5), np.int64), np.empty(len(rows), np.float32)
    size = 0
    for i in range(len(rows)):
        at = owner(packed.starts, rows[i])
        part, row = packed.parts[at], rows[i] - packed.starts[at]
        spans[i, 0], spans[i, 1], spans[i, 2] = at, part.id_offsets[row], part.id_offsets[row + 1]
        spans[i, 3], spans[i, 4] = part.body_offsets[row], part.body_offsets[row + 1]
        size += part.body_sizes[row]
    for i in range(len(rows)):
        part = packed.parts[spans[i, 0]]
        prefetch(part.ids, spans[i, 1], 1)
        prefetch(part.bodies, spans[i, 3], min(spans[i, 4] - spans[i, 3], 512))
        cosines[i] = cosine_of(part, rows[i] - packed.starts[spans[i, 0]], vector)
    return spans, cosines, size
