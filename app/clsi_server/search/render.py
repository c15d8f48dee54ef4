"""The pipeline's last step: a page of rows becomes hits."""

import msgspec
import numpy as np

from clsi_server.arrays import Floats, Ints
from clsi_server.search.answer import Hit
from clsi_server.search.highlights import highlights_of
from clsi_server.search.passages import passages_of
from clsi_server.search.projection import project_fields
from clsi_server.search.query import Query
from clsi_server.search.request import Options
from clsi_server.search.semantic import cosines_of


def render(query: Query, rows: Ints, scores: Floats, request: Options) -> list[Hit]:
    snapshot = query.terms.snapshot
    cosines = [None] * len(rows) if query.vector is None else cosines_of(snapshot, query.vector, rows).tolist()
    hits = []
    for row, score, cosine in zip(rows.tolist(), scores.tolist(), cosines, strict=True):
        segment, local = snapshot.locate(row)
        body = segment.batch.bodies.view(local)
        if cosine == 0 and not segment.vectors.take(np.array([local])).any():
            cosine = None
        document = msgspec.Raw(body if request.fields is None else project_fields(body, request.fields))
        hits.append(Hit(segment.batch.ids[local], score, cosine, document))
    if request.highlight:
        for hit, highlights in zip(hits, highlights_of(query, rows), strict=True):
            hit.highlights = highlights
    if request.passages:
        for hit, passages in zip(hits, passages_of(query, rows, request.passages), strict=True):
            hit.passages = passages
    return hits
