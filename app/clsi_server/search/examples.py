"""A document or a text, read as a query."""

import numpy as np

from clsi_server.arrays import Mask
from clsi_server.index import Snapshot
from clsi_server.search.query import Query, parse
from clsi_server.search.ranking import term_weights
from clsi_server.search.recipe import RECIPE
from clsi_server.search.syntax import Piece, read_pieces
from clsi_server.text import JOINED, Word

# The whole example is projected, but only its most telling terms are looked up as keywords.
_KEYWORDS = 12
_LONGEST = 2000  # words read from a document; its stored vector covers the rest


def like_text(snapshot: Snapshot, text: str, visible: Mask | None) -> Query:
    return _narrowed(parse(snapshot, read_pieces(text, operators=False), visible), least_holders=1)


def like_document(snapshot: Snapshot, document_id: str, visible: Mask | None) -> tuple[Query, int]:
    """The query, and the document's own row."""
    row = snapshot.require_row(document_id, visible)
    segment, local = snapshot.locate(row)
    batch = segment.batch
    words: list[str] = []
    for text in range(batch.row_offsets[local], batch.row_offsets[local + 1]):
        if segment.field_weights[batch.text_fields[text]] and len(words) < _LONGEST:
            tokens = batch.tokens[batch.text_offsets[text] : batch.text_offsets[text + 1]]
            words += batch.words.take(tokens[:_LONGEST]).tolist()
    plain = [Word(word, 0, 0) for word in words if word[0] != JOINED]
    # A term that only this document holds finds no other.
    query = _narrowed(parse(snapshot, [Piece("", plain)] if plain else [], visible), least_holders=2)
    vector = snapshot.vectors(np.array([row], np.int32))[0]
    query.vector = vector if vector.any() else None
    return query, row


def _narrowed(query: Query, least_holders: int) -> Query:
    weights = term_weights(query.terms.snapshot.packed, query.asked(), False, RECIPE).tolist()
    frequencies = query.terms.frequencies.tolist()
    useful = [term for term, weight in enumerate(weights) if weight and frequencies[term] >= least_holders]
    kept = set(sorted(useful, key=lambda term: -weights[term])[:_KEYWORDS])
    query.counts[[term for term in range(len(weights)) if term not in kept]] = 0
    query.clauses = [[term] for term in sorted(kept)]
    return query
