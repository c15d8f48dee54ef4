"""A document or a text, read as a query."""

import re
from collections import Counter

import numpy as np

from clsi_server.arrays import Mask
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.search.query.graph import Query, build
from clsi_server.search.query.spans import analyse
from clsi_server.search.query.syntax import Piece, read_pieces
from clsi_server.search.query.terms import Terms
from clsi_server.text import Word

# The whole example is projected, but only its most telling terms are looked up as keywords.
_KEYWORDS = 12
_LONGEST = 2000  # words read from a document; its stored vector covers the rest
_PART_CHARACTERS = 10_000
_PART = re.compile(rf".{{0,{_PART_CHARACTERS}}}\S{{0,1000}}", re.DOTALL)  # up to the end of a word


def like_text(snapshot: Snapshot, text: str, scope: Mask, visible: Mask | None) -> Query:
    """A long text is read a part at a time. Word order counts in the first part, and the others add their terms."""
    parts = (
        _as_typed(snapshot, read_pieces(part[0], operators=False), scope, visible) for part in _PART.finditer(text)
    )
    query = next(parts)
    if len(text) > _PART_CHARACTERS:
        counts = Counter(dict(zip(query.terms.texts, query.counts, strict=True)))
        for part in parts:
            counts.update({part.terms.texts[term]: part.counts[term] for term in part.terms.frequencies.nonzero()[0]})
        query.terms, query.counts = Terms.look_up(snapshot, list(counts), visible=visible), list(counts.values())
    query.project()
    return _narrowed(query, least_frequency=1)


def like_document(snapshot: Snapshot, row: int, scope: Mask, visible: Mask | None) -> Query:
    segment, local = snapshot.locate(row)
    batch = segment.batch
    spend(20 * int(batch.bodies.sizes[local]))
    _, fields, offsets, tokens = batch.forward.take([local])
    is_read = np.repeat(segment.field_weights[fields] > 0, np.diff(offsets)) & (tokens >= batch.joined)
    words = batch.words.take(tokens[is_read][:_LONGEST]).tolist()
    query = _as_typed(snapshot, [Piece("", [Word(word, 0, 0) for word in words])] if words else [], scope, visible)
    query.project()
    vector = snapshot.vectors(np.array([row], np.int32))[0]
    query.vector = vector if vector.any() else None
    # A term that only this document holds finds no other.
    return _narrowed(query, least_frequency=2)


def _as_typed(snapshot: Snapshot, pieces: list[Piece], scope: Mask, visible: Mask | None) -> Query:
    return build(snapshot, [analyse(piece, snapshot.model.lexicon) for piece in pieces], scope, visible)


def _narrowed(query: Query, least_frequency: int) -> Query:
    documents, frequencies = query.terms.snapshot.documents, query.terms.frequencies
    weights = np.array(query.counts) * np.log((documents + 1) / (frequencies + 0.5))  # BM25's idf
    useful = np.flatnonzero((weights > 0) & (frequencies >= least_frequency))
    query.required = np.sort(useful[np.argsort(-weights[useful], kind="stable")[:_KEYWORDS]]).tolist()
    counts, query.counts = query.counts, [0.0] * len(weights)
    for column in query.required:
        query.counts[column] = counts[column]
    query.settle()
    return query
