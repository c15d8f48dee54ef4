"""A document or a text, read as a query."""

import re
from collections import Counter

import numpy as np

from clsi_server.arrays import Mask
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.search.query.graph import Query, parse, project_query
from clsi_server.search.query.syntax import Piece, read_pieces
from clsi_server.search.query.terms import Terms
from clsi_server.text import JOINED, Word

# The whole example is projected, but only its most telling terms are looked up as keywords.
_KEYWORDS = 12
_LONGEST = 2000  # words read from a document; its stored vector covers the rest
_PART_CHARACTERS = 10_000
_PART = re.compile(rf".{{0,{_PART_CHARACTERS}}}\S{{0,1000}}", re.DOTALL)  # up to the end of a word


def like_text(snapshot: Snapshot, text: str, visible: Mask | None) -> Query:
    """A long text is read a part at a time. Word order counts in the first part, and the others add their terms."""
    parts = (parse(snapshot, read_pieces(part[0], operators=False), visible) for part in _PART.finditer(text))
    query = next(parts)
    if len(text) > _PART_CHARACTERS:
        counts = Counter(dict(zip(query.terms.texts, query.counts.tolist(), strict=True)))
        for part in parts:
            counts.update({part.terms.texts[term]: part.counts[term] for term in part.terms.frequencies.nonzero()[0]})
        query.terms = Terms.look_up(snapshot, list(counts), visible)
        query.counts = np.fromiter(counts.values(), np.float32)
        project_query(query)
    return _narrowed(query, least_holders=1)


def like_document(snapshot: Snapshot, document_id: str, visible: Mask | None) -> tuple[Query, int]:
    """The query, and the document's own row."""
    row = snapshot.require_row(document_id, visible)
    segment, local = snapshot.locate(row)
    batch = segment.batch
    words: list[str] = []
    for text in range(batch.row_offsets[local], batch.row_offsets[local + 1]):
        spend()
        if len(words) >= _LONGEST:
            break
        if segment.field_weights[batch.text_fields[text]]:
            tokens = batch.tokens[batch.text_offsets[text] : batch.text_offsets[text + 1]]
            words += batch.words.take(tokens[:_LONGEST]).tolist()
    plain = [Word(word, 0, 0) for word in words if word[0] != JOINED]
    # A term that only this document holds finds no other.
    query = _narrowed(parse(snapshot, [Piece("", plain)] if plain else [], visible), least_holders=2)
    vector = snapshot.vectors(np.array([row], np.int32))[0]
    query.vector = vector if vector.any() else None
    return query, row


def _narrowed(query: Query, least_holders: int) -> Query:
    documents, frequencies = query.terms.snapshot.documents, query.terms.frequencies
    weights = query.counts * np.log((documents + 1) / (frequencies + 0.5))  # BM25's idf
    useful = np.flatnonzero((weights > 0) & (frequencies >= least_holders))
    kept = np.sort(useful[np.argsort(-weights[useful], kind="stable")[:_KEYWORDS]])
    counts, query.counts = query.counts, np.zeros_like(query.counts)
    query.counts[kept] = counts[kept]
    query.clauses = [[term] for term in kept.tolist()]
    return query
