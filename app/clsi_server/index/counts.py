"""How often each document holds each term, field by field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import from_arrays
from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import lowest_bit
from clsi_server.arrays import Floats, Ints, Offsets, frozen
from clsi_server.index.batch import Batch
from clsi_server.index.forward import Texts
from clsi_server.index.patterns import FORM_SHIFT, PART_SHIFT, PatternTable, extend, with_room
from clsi_server.index.phrases import NO_PHRASES, Phrase, build_trie, find_phrases
from clsi_server.index.postings import Counts, Forms
from clsi_server.index.saturation import COUNT_UNIT
from clsi_server.index.vocabulary import Vocabulary
from clsi_server.text import PART, STOP

_NO_PATTERNS = np.zeros((1, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Counted:
    """Some rows of a batch, as a sparse matrix of documents by terms whose values are patterns."""

    offsets: Offsets  # each row's run of entries
    entries: Offsets  # term × 2³² + pattern, ascending in a row
    shapes: Ints  # of each row, the pattern of its length: its words, less stop words and joined words
    patterns: Offsets

    def matrix(self, rows: Ints, counts: Counts, numbers: Ints, size: int) -> Any:
        """Float32 CSR over `size` terms, from each pattern's count. `numbers` ascends, but for -1 at terms to drop."""
        return as_matrix(*_select(self.offsets, self.entries, frozen(rows), counts, frozen(numbers)), size)


class _Kinds(NamedTuple):
    """Where a batch's parts of words and its plain words begin, and its stop words among the terms."""

    first_part: int
    end_part: int
    first_plain: int
    first_stop: int
    end_stop: int


class _Scratch(NamedTuple):
    """All zero between rows."""

    tallies: Offsets  # (terms, 2): the term's tally in this field, and its pattern in the fields before
    seen: Offsets  # Two levels of bits give a row's terms in order, with no sort.
    seen_blocks: Offsets


def count_terms(batch: Batch, vocabulary: Vocabulary, phrases: Sequence[Phrase], rows: Ints) -> Counted:
    size, parts, stop = len(vocabulary.terms), batch.words.starting_with(PART), vocabulary.terms.starting_with(STOP)
    kinds = _Kinds(parts.start, parts.stop, batch.joined, stop.start, stop.stop)
    scratch = _Scratch(np.zeros((size, 2), np.int64), *(np.zeros(size // n + 1, np.int64) for n in (64, 4096)))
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
        _count(texts, added, vocabulary.word_terms, vocabulary.form_bits, kinds, scratch, table, *found)
        done += len(some)
    patterns = frozen(table.patterns[: table.size[0]].copy())
    return Counted(frozen(offsets), frozen(entries[: offsets[-1]]), frozen(shapes), patterns)


def as_matrix(values: NDArray[Any], terms: Ints, offsets: Offsets, size: int) -> Any:
    # scipy wants terms and offsets of one type.
    kind = np.int32 if offsets[-1] < 2**31 else np.int64
    matrix = from_arrays(values, terms.astype(kind, copy=False), offsets.astype(kind, copy=False), size)
    matrix.has_canonical_format = True
    return matrix


@kernel
def _count(
    texts: Texts,
    added: Ints,
    word_terms: Ints,
    form_bits: Forms,
    kinds: _Kinds,
    scratch: _Scratch,
    table: PatternTable,
    offsets: Offsets,
    entries: Offsets,
    shapes: Ints,
) -> None:
    """Fill in the last three for these rows. `added` has the text and the term of each phrase."""
    row_offsets, text_fields, text_offsets, tokens = texts
    first_part, end_part, joined, first_stop, end_stop = kinds
    tallies, seen, seen_blocks = scratch
    touched, phrase = np.empty(len(tokens) + len(added) + 1, np.uint32), 0
    for row in range(len(row_offsets) - 1):
        shape = length = count = 0
        for text in range(row_offsets[row], row_offsets[row + 1]):
            plain_term = -1
            for at in range(np.uint64(text_offsets[text]), np.uint64(text_offsets[text + 1])):
                word = np.uint32(tokens[at])
                term, step = np.uint32(word_terms[word]), 1
                if word >= joined:
                    plain_term, length = int(term), length + int((term < first_stop) | (term >= end_stop))
                elif term == plain_term:  # Charlie's is one use of its stem, though it has two spellings.
                    step = 0
                elif first_part <= word < end_part:
                    step += 1 << PART_SHIFT
                tally = tallies[term, 0]
                tallies[term, 0] = (tally + step) | np.int64(form_bits[word]) << FORM_SHIFT
                touched[np.uint64(count)], count = term, count + (tally == 0)
            while phrase < len(added) and added[phrase, 0] == text:
                touched[count], count = added[phrase, 1], count + (tallies[added[phrase, 1], 0] == 0)
                tallies[added[phrase, 1], 0] += 1
                phrase += 1
            field = text_fields[text]
            if text + 1 == row_offsets[row + 1] or text_fields[text + 1] != field:
                for i in range(count):
                    term = touched[i]
                    tallies[term, 0], tallies[term, 1] = 0, extend(table, tallies[term, 1], field, tallies[term, 0])
                    seen[term >> 6] |= 1 << (term & 63)
                    seen_blocks[term >> 12] |= 1 << ((term >> 6) & 63)
                shape, length, count = extend(table, shape, field, length) if length else shape, 0, 0
        offsets[row + 1], shapes[row] = _end_row(scratch, entries, offsets[row]), shape


@leaf
def _end_row(scratch: _Scratch, entries: Offsets, filled: int) -> int:
    tallies, seen, seen_blocks = scratch
    for group in range(len(seen_blocks)):
        blocks, seen_blocks[group] = seen_blocks[group], 0
        while blocks:
            block = np.uint64(group * 64 + lowest_bit(blocks))
            bits, seen[block] = seen[block], 0
            while bits:
                term = np.int64(block) * 64 + lowest_bit(bits)
                entries[np.uint64(filled)], tallies[np.uint64(term), 1] = term << 32 | tallies[np.uint64(term), 1], 0
                filled, bits = filled + 1, bits & (bits - 1)
            blocks &= blocks - 1
    return filled


@kernel
def _select(
    offsets: Offsets, entries: Offsets, rows: Ints, counts: Counts, numbers: Ints
) -> tuple[Floats, Ints, Offsets]:
    size, filled = 1, 0
    for row in rows:
        size += offsets[row + 1] - offsets[row]
    values, terms, kept = np.empty(size, np.float32), np.empty(size, np.int32), np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            number, count = numbers[np.uint64(entries[at] >> 32)], counts[np.uint32(entries[at])]
            terms[np.uint64(filled)], values[np.uint64(filled)] = number, count / COUNT_UNIT
            filled += (number >= 0) & (count > 0)
        kept[i + 1] = filled
    return values[:filled], terms[:filled], kept
