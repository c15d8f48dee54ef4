"""A document or a text, read as a query."""

import re
from collections import Counter

import numpy as np

from clsi.kernels.compiled import kernel, leaf
from clsi_server.arrays import Bytes, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.index.forward import unpack
from clsi_server.index.packed import Part, part_of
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
    spend(20 * segment.batch.bodies.sizes.item(local))
    spelt = list(map(bytes.decode, _words_and_terms(part_of(segment), local).tobytes().split(b"\xff")))
    piece, terms = Piece("", [Word(word, 0, 0) for word in spelt[:-1:2]]), spelt[1::2]
    query = build(snapshot, [analyse(piece, snapshot.model.lexicon, terms)] if terms else [], scope, visible)
    query.project()
    vector = segment.vectors.take(np.array([local], np.int32))[0]
    query.vector = vector if vector.any() else None
    # A term that only this document holds finds no other.
    return _narrowed(query, least_frequency=2)


@kernel
def _words_and_terms(part: Part, row: int) -> Bytes:
    """The first plain words of a row's searched texts, each followed by its term. The byte 0xFF ends each string."""
    _, fields, offsets, tokens = unpack(part.forward, np.full(1, row, np.int32))
    words, count, size = np.empty(min(len(tokens), _LONGEST), np.int32), 0, 0
    for text, field in enumerate(fields):
        for word in tokens[offsets[text] : offsets[text + 1] if part.field_weights[field] else 0]:
            if word >= part.joined and count < len(words):
                words[count], count, term = word, count + 1, part.word_terms[word]
                size += part.word_offsets[word + 1] - part.word_offsets[word]
                size += part.term_offsets[term + 1] - part.term_offsets[term]
    spelt, filled = np.empty(size + 2 * count, np.uint8), 0
    for word in words[:count]:
        filled = _spell(part.words, part.word_offsets, word, spelt, filled)
        filled = _spell(part.terms, part.term_offsets, part.word_terms[word], spelt, filled)
    return spelt


@leaf
def _spell(data: Bytes, offsets: Ints, index: int, spelt: Bytes, filled: int) -> int:
    for at in range(offsets[index], offsets[index + 1]):
        spelt[filled], filled = data[at], filled + 1
    spelt[filled] = 0xFF
    return filled + 1


def _as_typed(snapshot: Snapshot, pieces: list[Piece], scope: Mask, visible: Mask | None) -> Query:
    return build(snapshot, [analyse(piece, snapshot.model.lexicon) for piece in pieces], scope, visible)


def _narrowed(query: Query, least_frequency: int) -> Query:
    documents, frequencies = query.terms.snapshot.documents, query.terms.frequencies
    weights = np.array(query.counts) * np.log((documents + 1) / (frequencies + 0.5))  # BM25's idf
    useful = ((weights > 0) & (frequencies >= least_frequency)).nonzero()[0]
    query.required = sorted(useful[(-weights[useful]).argsort(kind="stable")[:_KEYWORDS]].tolist())
    counts, query.counts = query.counts, [0.0] * len(weights)
    for column in query.required:
        query.counts[column] = counts[column]
    query.settle()
    return query
