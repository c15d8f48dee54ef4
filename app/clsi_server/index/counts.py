"""How often each document holds each term, field by field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import from_arrays
from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import prefetch
from clsi_server.arrays import Ints, Offsets, frozen
from clsi_server.index.batch import Batch
from clsi_server.index.forward import Texts
from clsi_server.index.patterns import FORM_SHIFT, PART_SHIFT, PatternTable, extend, with_room
from clsi_server.index.phrases import NO_PHRASES, Phrase, build_trie, find_phrases
from clsi_server.index.postings import Forms
from clsi_server.index.vocabulary import Vocabulary
from clsi_server.text import PART, STOP

_NO_PATTERNS = np.zeros((1, 2), np.int64)
_AHEAD = 16


@dataclass(frozen=True, eq=False)
class Counted:
    """A batch as a sparse matrix of documents by terms whose values are patterns."""

    offsets: Offsets  # each row's run of entries
    entries: Offsets  # term × 2³² + pattern, in no order
    shapes: Ints  # of each row, the pattern of its length: its words, less stop words and joined words
    patterns: Offsets


class _Kinds(NamedTuple):
    """Where a batch's parts of words and its plain words begin, and its stop words among the terms."""

    first_part: int
    end_part: int
    first_plain: int
    first_stop: int
    end_stop: int


def count_terms(batch: Batch, vocabulary: Vocabulary, phrases: Sequence[Phrase]) -> Counted:
    size, parts, stop = len(vocabulary.terms), batch.words.starting_with(PART), vocabulary.terms.starting_with(STOP)
    kinds = _Kinds(parts.start, parts.stop, batch.joined, stop.start, stop.stop)
    tallies, rows = np.zeros((size, 2), np.int64), batch.rows()
    trie = build_trie(vocabulary.terms, phrases)
    entries = np.empty(int(batch.forward.heads(rows).sum()), np.int64)
    offsets, shapes = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.int32)
    table, done = with_room(_NO_PATTERNS, 0), 0
    for some, texts in batch.forward.chunks(rows):
        added = find_phrases(texts, vocabulary.word_terms, batch.joined, trie) if trie else NO_PHRASES
        most = len(texts.tokens) + len(texts.text_fields) + len(added)
        if table.size[0] + most >= len(table.patterns):
            table = with_room(table.patterns[: table.size[0]], most)
        if offsets[done] + most > len(entries):
            entries = np.concatenate([entries[: offsets[done]], np.empty(most + len(entries) // 2, np.int64)])
        found = offsets[done:], entries, shapes[done:]
        _count(texts, added, vocabulary.word_terms, vocabulary.form_bits, kinds, tallies, table, *found)
        done += len(some)
    patterns = frozen(table.patterns[: table.size[0]].copy())
    return Counted(frozen(offsets), frozen(entries[: offsets[-1]]), frozen(shapes), patterns)


def as_matrix(values: NDArray[Any], terms: Ints, offsets: Offsets, size: int) -> Any:
    # scipy wants terms and offsets of one type.
    kind = np.int32 if offsets[-1] < 2**31 else np.int64
    return from_arrays(values, terms.astype(kind, copy=False), offsets.astype(kind, copy=False), size, canonical=True)


@kernel
def _count(
    texts: Texts,
    added: Ints,
    word_terms: Ints,
    form_bits: Forms,
    kinds: _Kinds,
    tallies: Offsets,
    table: PatternTable,
    offsets: Offsets,
    entries: Offsets,
    shapes: Ints,
) -> None:
    """Fill in the last three for these rows. `added` has the text and the term of each phrase.

    `tallies` has each term's tally in this field and its pattern in the fields before. It is all zero between rows.
    """
    row_offsets, text_fields, text_offsets, tokens = texts
    first_part, end_part, joined, first_stop, end_stop = kinds
    # In a loop of their own, these reads wait for memory together.
    terms, forms = np.zeros(len(tokens) + _AHEAD, np.uint32), np.empty(len(tokens), np.uint16)
    for i, token in enumerate(tokens):
        terms[i], forms[i] = word_terms[np.uint32(token)], form_bits[np.uint32(token)]
    touched, phrase = np.empty(len(tokens) + len(added) + 1, np.uint32), 0
    for row in range(len(row_offsets) - 1):
        shape = length = count = 0
        filled = offsets[row]
        for text in range(row_offsets[row], row_offsets[row + 1]):
            plain_term = -1
            for at in range(np.uint64(text_offsets[text]), np.uint64(text_offsets[text + 1])):
                word = np.uint32(tokens[at])
                term, step = terms[at], 1
                prefetch(tallies, 2 * terms[at + np.uint64(_AHEAD)], 1)
                if word >= joined:
                    plain_term, length = int(term), length + int((term < first_stop) | (term >= end_stop))
                elif term == plain_term:  # Charlie's is one use of its stem, though it has two spellings.
                    step = 0
                elif first_part <= word < end_part:
                    step += 1 << PART_SHIFT
                tally = tallies[term, 0]
                tallies[term, 0] = (tally + step) | np.int64(forms[at]) << FORM_SHIFT
                touched[np.uint64(count)], count = term, count + (tally == 0)
            while phrase < len(added) and added[phrase, 0] == text:
                touched[count], count = added[phrase, 1], count + (tallies[added[phrase, 1], 0] == 0)
                tallies[added[phrase, 1], 0] += 1
                phrase += 1
            field = text_fields[text]
            if text + 1 == row_offsets[row + 1] or text_fields[text + 1] != field:
                for i in range(count):
                    term = touched[i]
                    before = tallies[term, 1]
                    tallies[term, 0], tallies[term, 1] = 0, extend(table, before, field, tallies[term, 0])
                    entries[np.uint64(filled)], filled = term, filled + (before == 0)
                shape, length, count = extend(table, shape, field, length) if length else shape, 0, 0
        for at in range(np.uint64(offsets[row]), np.uint64(filled)):
            held = np.uint64(entries[at])
            entries[at], tallies[held, 1] = entries[at] << 32 | tallies[held, 1], 0
        offsets[row + 1], shapes[row] = filled, shape
